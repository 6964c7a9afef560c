// Carrying clients' sockets and processes' output. A client is always read, since a full socket would hold it up.
#include "agent.h"

// A client's first packets are answered, and say what all the others mean. They neither wait nor are dropped.
enum { OPENING_READS = 4 };

struct channel channels[MOST_CHANNELS];

struct channel* new_channel(enum role role, uint32_t number, int file) {
    for (struct channel* each = channels; each < channels + MOST_CHANNELS; ++each) {
        if (each->role != UNUSED) continue;
        *each = (struct channel){.role = role, .number = number, .file = file, .began = read_clock(CLOCK_MONOTONIC)};
        return each;
    }
    return NULL;
}

struct channel* find_channel(uint32_t number) {
    for (struct channel* each = channels; each < channels + MOST_CHANNELS; ++each)
        if (each->role != UNUSED && each->number == number) return each;
    return NULL;
}

bool has_room(const struct channel* channel) { return !channel->paused && !queue_is_full(); }

bool wants_reading(const struct channel* channel) {
    if (channel->draining) return true;
    switch (channel->role) {
    case LISTENER: return !channel->paused;
    case CLIENT: return queue_has_reserve();
    case RING_OFFER: return true;
    case RING:
    case PROCESS_OUTPUT: return has_room(channel);
    default: return false;
    }
}

static void report_drops(struct channel* channel) {
    if (channel->dropped) send_frame(DROPPED, channel->number, &channel->dropped, sizeof channel->dropped);
    channel->dropped = 0;
}

void end_channel(struct channel* channel) {
    if (!channel->draining) {
        report_drops(channel);
        send_frame(CLOSE, channel->number, NULL, 0);
        send_soon();
    }
    if (channel->role == RING) unmap_ring(channel);
    sys(close, channel->file);
    channel->role = UNUSED;
    for (struct channel* each = channels; each < channels + MOST_CHANNELS; ++each)
        if (each->role == LISTENER) each->paused = false;
}

// Python has no more use for it. Arm NN dies if its socket closes, so that is asked to be quiet, and drained.
void let_go(struct channel* channel) {
    enum { SHUT_RD = 0 };
    if (channel->draining) return;
    if (channel->role == LISTENER) {
        // From here on the kernel refuses newcomers. Those who are in its queue are connected already.
        sys(shutdown, channel->file, SHUT_RD);
        while (accept_client(channel)) {}
    }
    if (channel->role == RING_OFFER) take_ring(channel);
    if (channel->role == RING) return read_ring(channel, true);
    if (channel->role == UNUSED) return;
    if (!channel->must_stay_open) return end_channel(channel);
    sys(write, channel->file, channel->farewell, channel->farewell_length);
    report_drops(channel);
    send_frame(CLOSE, channel->number, NULL, 0);
    channel->draining = true;
}

static uint32_t word_at(const uint8_t* bytes, bool big_endian) {
    uint32_t word;
    memcpy(&word, bytes, sizeof word);
    return big_endian ? __builtin_bswap32(word) : word;
}

// How many of these bytes belong to the packet that is under way, or to the one that they begin.
static size_t rest_of_packet(struct packet_place* place, const char* data, size_t size) {
    enum { TIMELINE_FAMILY = 1, FAMILY_SHIFT = 26, TIMELINE_LENGTH_BITS = 0xFFFFFF };
    size_t used = 0;
    if (place->header_filled < sizeof place->header) {
        used = MIN(size, sizeof place->header - place->header_filled);
        memcpy(place->header + place->header_filled, data, used);
        if ((place->header_filled += used) < sizeof place->header) return used;
        // The first packet is short, and so its length shows the client's byte order.
        if (!place->order_known) place->big_endian = word_at(place->header + 4, false) > 0xFFFF;
        place->order_known = true;
        place->body_left = word_at(place->header + 4, place->big_endian);
        if (word_at(place->header, place->big_endian) >> FAMILY_SHIFT == TIMELINE_FAMILY)
            place->body_left &= TIMELINE_LENGTH_BITS;
    }
    size_t of_body = MIN(size - used, place->body_left);
    if ((place->body_left -= of_body) == 0) place->header_filled = 0;
    return used + of_body;
}

static void pass_packets(struct channel* client, const char* data, size_t size) {
    bool dropping = !has_room(client) && client->reads > OPENING_READS;
    // What is kept is in one piece: only a packet that was under way can differ from those after it.
    const char* kept = data;
    size_t kept_size = 0;
    for (size_t at = 0, length; at < size; at += length) {
        if (client->packet.header_filled == 0) client->packet.dropping = dropping;
        length = rest_of_packet(&client->packet, data + at, size - at);
        if (client->packet.dropping) {
            client->dropped += length;
            continue;
        }
        if (!kept_size) kept = data + at;
        kept_size += length;
    }
    if (kept_size) send_frame(DATA, client->number, kept, kept_size);
    if (!dropping) report_drops(client);
}

bool read_channel(struct channel* channel) {
    if (channel->role == LISTENER) return accept_client(channel);
    if (channel->role == RING_OFFER || channel->role == RING) {
        (channel->role == RING ? answer_doorbell : take_ring)(channel);
        return false;
    }
    long size = sys(read, channel->file, scratch, sizeof scratch);
    if (size == -EAGAIN) return false;
    if (size <= 0) {
        end_channel(channel);
        return false;
    }
    if (channel->draining) return true;
    if (channel->reads <= OPENING_READS) ++channel->reads;
    if (channel->role == PROCESS_OUTPUT) send_frame(DATA, channel->number, scratch, size);
    else if (channel->manner == AS_PACKETS) pass_packets(channel, scratch, size);
    else if (channel->dropped || !has_room(channel)) channel->dropped += size;
    else send_frame(DATA, channel->number, scratch, size);
    if (channel->role == PROCESS_OUTPUT || channel->reads <= OPENING_READS) send_soon();
    return true;
}

// A process's input blocks, so Python gives one only to what reads it. A client that does not read misses the bytes.
void write_channel(struct channel* channel, const char* data, size_t size) {
    if (channel->role == RING) return write_ring(channel, data, size);
    for (long written; size && (written = sys(write, channel->file, data, size)) > 0; size -= written) data += written;
}

void collect_channels(void) {
    enum { MOST_READS = 64 };  // a client that is still running may never fall silent
    for (struct channel* each = channels; each < channels + MOST_CHANNELS; ++each) {
        bool was_paused = each->paused;
        each->paused = false;
        for (int reads = 0; reads < MOST_READS && each->role != UNUSED && wants_reading(each); ++reads)
            if (!read_channel(each)) break;
        if (each->role != LISTENER) each->paused = was_paused;
    }
}
