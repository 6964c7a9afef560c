// The bounded queue of frames for the link, as a circle of bytes. Only the pages that a backlog fills take memory.
#include "agent.h"

enum {
    FULL_BYTES = 32 << 20,  // half a minute of 115 layers at 30 a second
    CAPACITY = FULL_BYTES + 8 * LARGEST_BODY,
    BATCH_BYTES = 512 << 10,
    KEPT_BYTES = 2 << 20,
    MADV_DONTNEED = 4,
};
static const int64_t BATCH_TIME = SECOND;

char scratch[LARGEST_BODY];
bool link_is_open = true;

static char circle[CAPACITY] __attribute__((aligned(65536)));
static size_t first, waiting;
static bool has_grown;
static int64_t due = NEVER;

static void append(const char* data, size_t size) {
    size_t end = first + waiting < CAPACITY ? first + waiting : first + waiting - CAPACITY;
    size_t before_wrap = MIN(size, CAPACITY - end);
    memcpy(circle + end, data, before_wrap);
    memcpy(circle, data + before_wrap, size - before_wrap);
    waiting += size;
    has_grown |= end + size > KEPT_BYTES;
}

void send_greeting(void) { append(GREETING, sizeof GREETING - 1); }

void send_frame(enum kind kind, uint32_t channel, const void* body, size_t size) {
    struct header header = {kind, channel, size};
    // Only a peer that asks and never listens can use up the reserve.
    if (waiting + sizeof header + size > CAPACITY) close_link();
    if (!link_is_open) return;
    append((const char*)&header, sizeof header);
    append(body, size);
    if (waiting >= BATCH_BYTES) send_soon();
    else if (due == NEVER) due = read_clock(CLOCK_MONOTONIC) + BATCH_TIME;
}

void send_done(uint32_t channel, int32_t result) {
    send_frame(DONE, channel, &result, sizeof result);
    send_soon();
}

void send_soon(void) {
    if (waiting) due = 0;
}

bool queue_is_full(void) { return waiting >= FULL_BYTES; }

bool queue_has_reserve(void) { return waiting < CAPACITY - 4 * LARGEST_BODY; }

int64_t queue_due(void) { return due; }

static void empty_queue(void) {
    if (has_grown) sys(madvise, circle + KEPT_BYTES, CAPACITY - KEPT_BYTES, MADV_DONTNEED);
    first = waiting = 0;
    has_grown = false;
    due = NEVER;
}

void write_queue(void) {
    long written = sys(write, STANDARD_OUTPUT, circle + first, MIN(waiting, CAPACITY - first));
    if (written == -EAGAIN) return;
    if (written < 0) return close_link();
    waiting -= written;
    first = first + written < CAPACITY ? first + written : 0;
    if (!waiting) empty_queue();
}

void close_link(void) {
    link_is_open = false;
    empty_queue();
}
