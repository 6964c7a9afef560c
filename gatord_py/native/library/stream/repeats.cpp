#include "repeats.h"

#include "shared_ring.h"
#include "stream.h"

namespace repeats {
namespace {

constexpr uint32_t SHAPE = packet_type(48, 1), REPEAT = packet_type(48, 2);
constexpr uint32_t SLOTS = 128;  // a shape replaces the one whose number is the same modulo this
constexpr size_t MOST_KEPT_BYTES = 2 << 20;
constexpr uint32_t MOST_EVENTS = 2048, MOST_BYTES_AN_EVENT = 512;
constexpr uint32_t RESEND_AFTER = 1024;  // repeats; so that the end of a stream can be listed when its middle is gone

template <class T> T read_at(const char* bytes, uint32_t at) {
    T value;
    memcpy(&value, bytes + at, sizeof value);
    return value;
}

void write_at(char* bytes, uint32_t at, uint64_t value) { memcpy(bytes + at, &value, sizeof value); }

// An inference begins with an entity and ends with a link, and takes its GUIDs in order.
struct OwnGuids {
    uint64_t first, last;

    static OwnGuids of(const char* messages, uint32_t size) {
        return {read_at<uint64_t>(messages, 4), read_at<uint64_t>(messages, size - LINK_BYTES + 8)};
    }
    uint64_t span() const { return last - first; }
};

// Calls these with the place of each of the inference's own GUIDs, and of each time. False if it is not an inference.
template <class AtGuid, class AtTime> bool walk(const char* messages, uint32_t size, AtGuid at_guid, AtTime at_time) {
    OwnGuids own = OwnGuids::of(messages, size);
    auto guid = [&](uint32_t at) {
        if (read_at<uint64_t>(messages, at) - own.first <= own.span()) at_guid(at);
    };
    uint32_t at = 0, id = read_at<uint32_t>(messages, 0);
    if (id != ENTITY) return false;
    while (size - at >= ENTITY_BYTES) {
        id = read_at<uint32_t>(messages, at);
        uint32_t left = size - at;
        if (id == ENTITY) {
            guid(at + 4);
            at += ENTITY_BYTES;
        } else if (id == LINK && left >= LINK_BYTES) {
            guid(at + 8), guid(at + 16), guid(at + 24);
            at += LINK_BYTES;
        } else if (id == EVENT && left >= EVENT_BYTES) {
            at_time(at + 4), guid(at + 16);
            at += EVENT_BYTES;
        } else if (id == LABEL && left >= LABEL_BYTES) {
            uint32_t text_size = read_at<uint32_t>(messages, at + 12) - 1;
            if (text_size > LONGEST_LABEL || LABEL_BYTES + padded(text_size) > left) return false;
            at += LABEL_BYTES + padded(text_size);
        } else {
            return false;
        }
    }
    return at == size && id == LINK && own.first < own.last && own.last < STATIC_GUID;
}

struct Shape {
    uint64_t network;
    int thread;
    uint32_t number;
    uint32_t sent_in, repeats_since_sent;  // `sent_in` is a generation of the stream, or 0
    char* messages;                        // null if the slot is free; the places follow them in memory
    uint32_t size, guid_count, event_count;

    uint32_t* guid_places() const { return reinterpret_cast<uint32_t*>(messages + size); }
    uint32_t* time_places() const { return guid_places() + guid_count; }
    size_t kept_bytes() const { return size + size / 3; }  // no message has more than a place for each 12 bytes
};

Shape shapes[SLOTS];
uint32_t slots_used, next_to_evict, shapes_made;
size_t kept_bytes;
uint32_t steps[MOST_EVENTS];  // too many for the stack of a small thread

void clear(Shape& shape) {
    if (!shape.messages) return;
    kept_bytes -= shape.kept_bytes();
    free(shape.messages);
    shape.messages = nullptr;
}

Shape& evict() {
    Shape& shape = shapes[next_to_evict++ % slots_used];
    clear(shape);
    return shape;
}

Shape* find(uint64_t network) {
    for (Shape* shape = shapes; shape != shapes + slots_used; ++shape) {
        if (shape->network == network && shape->thread == thread_id()) return shape;
    }
    return nullptr;
}

Shape& slot_for(uint64_t network) {
    if (Shape* known = find(network)) return *known;
    Shape& shape = slots_used < SLOTS ? shapes[slots_used++] : evict();
    shape.network = network, shape.thread = thread_id();
    return shape;
}

void remember(Shape& shape, const char* messages, uint32_t size) {
    clear(shape);
    shape.size = size;
    while (kept_bytes + shape.kept_bytes() > MOST_KEPT_BYTES) evict();
    if (!(shape.messages = static_cast<char*>(malloc(shape.kept_bytes())))) return;
    kept_bytes += shape.kept_bytes();
    memcpy(shape.messages, messages, size);  // first, since the reader could change a lane
    uint32_t guids = 0, events = 0;
    bool is_inference = walk(shape.messages, size, [&](uint32_t) { ++guids; }, [&](uint32_t) { ++events; });
    if (!is_inference || events > MOST_EVENTS || size > events * MOST_BYTES_AN_EVENT) return clear(shape);
    shape.guid_count = guids, shape.event_count = events;
    guids = events = 0;
    auto note_guid = [&](uint32_t at) { shape.guid_places()[guids++] = at; };
    auto note_time = [&](uint32_t at) { shape.time_places()[events++] = at; };
    walk(shape.messages, size, note_guid, note_time);
    shape.number = ++shapes_made * SLOTS + (&shape - shapes);
    shape.sent_in = 0;
}

// Moves the shape on to these messages' GUIDs and times, and sees whether it has become them.
bool becomes(Shape& shape, const char* messages) {
    char* kept = shape.messages;
    uint64_t rise = OwnGuids::of(messages, shape.size).first - OwnGuids::of(kept, shape.size).first;
    for (const uint32_t *at = shape.guid_places(), *end = shape.time_places(); at != end; ++at) {
        write_at(kept, *at, read_at<uint64_t>(kept, *at) + rise);
    }
    for (const uint32_t *at = shape.time_places(), *end = at + shape.event_count; at != end; ++at) {
        write_at(kept, *at, read_at<uint64_t>(messages, *at));
    }
    return memcmp(kept, messages, shape.size) == 0;
}

// From each time to the next. False if one does not fit.
bool measure_steps(const Shape& shape, End end) {
    uint64_t all_bits = 0, before = read_at<uint64_t>(shape.messages, shape.time_places()[0]);
    for (uint32_t event = 1; event < shape.event_count; ++event) {
        bool is_now = end == End::NOW && event + 1 == shape.event_count;
        uint64_t time = is_now ? now() : read_at<uint64_t>(shape.messages, shape.time_places()[event]);
        all_bits |= time - before;
        steps[event - 1] = time - before;
        before = time;
    }
    return all_bits <= UINT32_MAX;
}

bool append_shape_if_due(Shape& shape, size_t spare) {
    if (shape.sent_in == stream::generation() && shape.repeats_since_sent < RESEND_AFTER) return true;
    uint32_t head[] = {SHAPE, uint32_t(sizeof shape.number + shape.size), shape.number};
    if (ring.room() < sizeof head + shape.size + spare) return false;
    ring.append(head, sizeof head);
    ring.append(shape.messages, shape.size);
    shape.sent_in = stream::generation(), shape.repeats_since_sent = 0;
    return true;
}

bool append_repeat(Shape& shape, End end) {
    struct [[gnu::packed]] {
        PacketHeader header;
        uint32_t shape;
        uint64_t first_guid, first_time;
    } head{{REPEAT, 0}, shape.number, OwnGuids::of(shape.messages, shape.size).first,
           read_at<uint64_t>(shape.messages, shape.time_places()[0])};
    size_t step_bytes = (shape.event_count - 1) * sizeof steps[0];
    head.header.length = sizeof head - sizeof head.header + step_bytes;
    if (!measure_steps(shape, end) || !append_shape_if_due(shape, sizeof head + step_bytes)) return false;
    ring.append(&head, sizeof head);
    ring.append(steps, step_bytes);
    ++shape.repeats_since_sent;
    return true;
}

}  // namespace

bool append(uint64_t network, const char* messages, uint32_t size, End end) {
    if (size < ENTITY_BYTES + LINK_BYTES || size >= RING_LANE_BYTES) return false;
    Shape& shape = slot_for(network);
    if (shape.messages && shape.size == size) {
        // Another thread took GUIDs meanwhile, and is unlikely to do so in just the same way again.
        if (OwnGuids::of(messages, size).span() > OwnGuids::of(shape.messages, size).span()) return false;
        if (becomes(shape, messages)) return append_repeat(shape, end);
    }
    remember(shape, messages, size);
    return false;
}

uint32_t expected_events(uint64_t network) {
    const Shape* shape = find(network);
    return shape && shape->messages ? shape->event_count : 0;
}

}  // namespace repeats
