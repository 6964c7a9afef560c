// Reading the preloaded library's rings, by the steps in ring.h. A ring's process is not trusted.
#include "../ring.h"
#include "agent.h"

// After the opening, and after a command, an answer is likely. The pause between readings starts short then, and grows.
static const int64_t SHORTEST_PAUSE = 20 * MILLISECOND, LONGEST_PAUSE = SECOND;
static const int64_t STUCK_AFTER = 950 * MILLISECOND, LONGEST_OFFER = 5 * SECOND;

enum { HELD_COMMAND_BYTES = 4096 };

struct ring {
    struct RingHeader* shared;
    size_t size;
    int memory;  // the channel's own descriptor is the doorbell
    bool is_behind;  // the queue had no room for all of it
    uint32_t read, commands_given, commands_written;
    char held_commands[HELD_COMMAND_BYTES];
    struct {
        uint32_t state, taken;
        int64_t since;
    } lanes[RING_LANES];
};

static struct ring rings[MOST_CHANNELS];  // each has its channel's place
static int64_t due, pause;

static void read_again_soon(void) { due = read_clock(CLOCK_MONOTONIC) + (pause = SHORTEST_PAUSE); }

#define LOAD(field) __atomic_load_n(&(field), __ATOMIC_ACQUIRE)
#define STORE(field, value) __atomic_store_n(&(field), value, __ATOMIC_RELEASE)

static uint32_t block_count(const struct ring* ring) { return (ring->size - RING_BLOCKS_AT) / RING_BLOCK_BYTES; }

static bool map_memory(struct ring* ring, int sent) {
    enum { F_SEAL_SHRINK = 2, SEEK_END = 2, PROT_READ_WRITE = 3, MAP_SHARED = 1 };
    char path[32] = "/proc/self/fd/";
    write_number(path + strlen(path), sent);
    long seals = sys(fcntl, sent, F_GET_SEALS);
    if (seals < 0 || !(seals & F_SEAL_SHRINK) || (ring->memory = open_file(path, O_RDWR | O_NONBLOCK)) < 0) return false;
    long size = sys(lseek, ring->memory, 0, SEEK_END);
    ring->size = size;
    uint32_t blocks = size > RING_BLOCKS_AT && size <= RING_BLOCKS_AT + RING_MOST_BLOCKS * RING_BLOCK_BYTES ? block_count(ring) : 0;
    if (blocks && (blocks & (blocks - 1)) == 0) {
        unsigned long address = sys(mmap, NULL, size, PROT_READ_WRITE, MAP_SHARED, ring->memory, 0);
        ring->shared = (void*)address;
        if (address < -4096ul) return true;  // the highest values are error numbers
    }
    sys(close, ring->memory);
    return false;
}

void take_ring(struct channel* channel) {
    struct {
        size_t length;
        int level, type, files[2];
    } control = {0, 0, 0, {-1, -1}};
    struct {
        void* start;
        size_t size;
    } data = {scratch, 1};
    struct {
        void* name;
        uint32_t name_length;
        void* data;
        size_t data_count;
        void* control;
        size_t control_size;
        int flags;
    } message = {NULL, 0, &data, 1, &control, sizeof control, 0};
    enum { MSG_CMSG_CLOEXEC = 0x40000000 };
    if (sys(recvmsg, channel->file, &message, MSG_CMSG_CLOEXEC) == -EAGAIN) return;
    struct ring* ring = &rings[channel - channels];
    memset(ring, 0, sizeof *ring);
    bool is_whole = control.length == sizeof control && map_memory(ring, control.files[0]);
    sys(close, control.files[0]);
    if (!is_whole) {
        sys(close, control.files[1]);
        return end_channel(channel);
    }
    sys(close, channel->file);
    sys(fcntl, channel->file = control.files[1], F_SETFL, O_NONBLOCK);
    channel->role = RING;
    read_again_soon();
    read_ring(channel, false);
}

void unmap_ring(struct channel* channel) {
    struct ring* ring = &rings[channel - channels];
    sys(munmap, ring->shared, ring->size);
    sys(close, ring->memory);
}

enum progress { CAUGHT_UP, NO_ROOM, BROKEN };

static enum progress copy_stream(struct channel* channel, struct ring* ring, bool is_last) {
    uint32_t written = LOAD(ring->shared->written), blocks = block_count(ring);
    if (written - ring->read > blocks * RING_BLOCK_BYTES) return BROKEN;
    while (ring->read != written) {
        if (is_last ? !queue_has_reserve() : !has_room(channel)) {
            if (is_last) channel->dropped += written - ring->read;
            return NO_ROOM;
        }
        uint32_t block = LOAD(ring->shared->blocks[ring->read / RING_BLOCK_BYTES & (blocks - 1)]);
        uint32_t at = ring->read % RING_BLOCK_BYTES, size = MIN(written - ring->read, RING_BLOCK_BYTES - at);
        if (block >= blocks) return BROKEN;
        send_frame(DATA, channel->number, (char*)ring->shared + RING_BLOCKS_AT + block * RING_BLOCK_BYTES + at, size);
        STORE(ring->shared->read, ring->read += size);
    }
    return CAUGHT_UP;
}

static void take_lane(struct channel* channel, struct ring* ring, size_t index) {
    struct RingLane* lane = &ring->shared->lanes[index];
    uint32_t state = ring->lanes[index].state, taken = ring->lanes[index].taken;
    // The serial number comes round again, but the process clears `taken` each time that it moves on.
    bool is_begun = taken / RING_LANE_BYTES == state / RING_LANE_BYTES && LOAD(lane->taken);
    uint32_t from = is_begun ? taken % RING_LANE_BYTES : 0;
    if (state % RING_LANE_BYTES <= from || !queue_has_reserve()) return;
    uint32_t header[2] = {LOAD(lane->packet_type), state % RING_LANE_BYTES - from};
    memcpy(scratch, header, sizeof header);
    memcpy(scratch + sizeof header, (char*)ring->shared + RING_LANES_AT + index * RING_LANE_BYTES + from, header[1]);
    __atomic_thread_fence(__ATOMIC_SEQ_CST);
    if (LOAD(lane->state) / RING_LANE_BYTES != state / RING_LANE_BYTES) return;
    STORE(lane->taken, ring->lanes[index].taken = state);
    send_frame(DATA, channel->number, scratch, sizeof header + header[1]);
}

static void pass_commands(struct ring* ring) {
    uint32_t read = LOAD(ring->shared->commands_read), at = ring->commands_written;
    for (; at != ring->commands_given && at - read < RING_COMMAND_BYTES; ++at)
        ring->shared->commands[at % RING_COMMAND_BYTES] = ring->held_commands[at % HELD_COMMAND_BYTES];
    STORE(ring->shared->commands_written, ring->commands_written = at);
}

void read_ring(struct channel* channel, bool is_last) {
    enum { LOCK_EX_NOW = 2 | 4 };
    struct ring* ring = &rings[channel - channels];
    int64_t now = read_clock(CLOCK_MONOTONIC);
    bool has_ended = sys(flock, ring->memory, LOCK_EX_NOW) == 0;
    for (size_t i = 0; i < RING_LANES; ++i) {
        uint32_t state = LOAD(ring->shared->lanes[i].state);
        if (state != ring->lanes[i].state) ring->lanes[i].since = now;
        ring->lanes[i].state = state;
    }
    enum progress progress = copy_stream(channel, ring, is_last);
    ring->is_behind = progress == NO_ROOM;
    // The first lane says that the process ended, so it goes last.
    for (size_t i = RING_LANES; i-- && progress == CAUGHT_UP;) {
        uint32_t when = LOAD(ring->shared->lanes[i].due);
        bool is_stuck = when == RING_DUE_WHEN_STUCK && now - ring->lanes[i].since >= STUCK_AFTER;
        if (has_ended || is_stuck || (is_last && when == RING_DUE_AT_LAST_READ)) take_lane(channel, ring, i);
    }
    pass_commands(ring);
    send_soon();
    if (is_last || progress == BROKEN || (has_ended && progress == CAUGHT_UP)) end_channel(channel);
}

void answer_doorbell(struct channel* channel) {
    // Whatever else a process may send in its place would be ready to read for ever.
    long size = sys(read, channel->file, scratch, 1);
    read_ring(channel, size <= 0 && size != -EAGAIN);
}

// Commands that not even the agent has room for are dropped together, so that none is cut.
void write_ring(struct channel* channel, const char* commands, size_t size) {
    struct ring* ring = &rings[channel - channels];
    if (size > HELD_COMMAND_BYTES - (ring->commands_given - ring->commands_written)) return;
    for (size_t i = 0; i < size; ++i) ring->held_commands[ring->commands_given++ % HELD_COMMAND_BYTES] = commands[i];
    pass_commands(ring);
    read_again_soon();
}

// A process whose ring is full has nothing to ring the doorbell for, so a backlog is due as soon as there is room.
int64_t rings_due(void) {
    int64_t soonest = NEVER;
    for (const struct channel* each = channels; each < channels + MOST_CHANNELS; ++each) {
        if (each->role == RING && rings[each - channels].is_behind && has_room(each)) return 0;
        if (each->role == RING || each->role == RING_OFFER) soonest = due;
    }
    return soonest;
}

void read_rings(void) {
    int64_t now = read_clock(CLOCK_MONOTONIC);
    pause = pause ? MIN(4 * pause, LONGEST_PAUSE) : SHORTEST_PAUSE;
    due = now + pause;
    for (struct channel* each = channels; each < channels + MOST_CHANNELS; ++each) {
        if (each->role == RING) read_ring(each, false);
        else if (each->role == RING_OFFER && now - each->began > LONGEST_OFFER) end_channel(each);
    }
}
