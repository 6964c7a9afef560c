#include "counters.h"

#include "shared_ring.h"

namespace counters {
namespace {

constexpr uint32_t SHORTEST_PERIOD_US = 10000;

struct State {
    uint32_t unsent[COUNT];
    bool left_out[COUNT];
    uint64_t period;  // 0 while nothing is sampled
    uint64_t next_sample;
    bool left_to_service;
} state;

struct [[gnu::packed]] Sample {
    PacketHeader header{COUNTER_SAMPLE, sizeof(uint64_t)};
    uint64_t time;
    struct [[gnu::packed]] {
        uint16_t uid;
        uint32_t value;
    } values[COUNT];
};

void add_selection(Packets& packets, uint32_t period_us) {
    packets.begin_packet(COUNTER_SELECTION);
    packets.add_fields(period_us);
    for (uint16_t uid = 0; uid < COUNT; ++uid) {
        if (!state.left_out[uid]) packets.add_fields(uid);
    }
}

void sample_or_hold(uint64_t time) {
    Sample sample;
    sample.time = time;
    int selected = 0;
    for (uint16_t uid = 0; uid < COUNT; ++uid) {
        if (!state.left_out[uid]) sample.values[selected++] = {uid, state.unsent[uid]};
    }
    sample.header.length += selected * sizeof sample.values[0];
    size_t size = sizeof sample.header + sample.header.length;

    Lane& lane = ring.lane(COUNTERS_LANE);
    lane.restart(COUNTER_SAMPLE, RING_DUE_AT_LAST_READ);
    if (!selected || state.left_to_service) return;
    if (state.period && time >= state.next_sample && ring.room() >= size) {
        ring.append(&sample, size);
        ring.publish();
        state.next_sample = time + state.period;
        for (int uid = 0; uid < COUNT; ++uid) {
            if (!state.left_out[uid]) state.unsent[uid] = 0;
        }
    } else {
        memcpy(lane.bytes, reinterpret_cast<char*>(&sample) + sizeof sample.header, sample.header.length);
        lane.show(sample.header.length);
    }
}

}  // namespace

void restart(Packets& opening) {
    state = {};
    state.period = SHORTEST_PERIOD_US * uint64_t(1000);
    if (const char* uids = getenv("GATORD_PY_PRELOAD_COUNTERS")) {
        for (int uid = 0; uid < COUNT; ++uid) state.left_out[uid] = !strchr(uids, '0' + uid);
    }
    add_selection(opening, SHORTEST_PERIOD_US);
}

void leave_to_service() {
    state.left_to_service = true;
    if (ring.attached) sample_or_hold(now());
}

void select(const char* body, size_t size, Packets& answer) {
    uint32_t period_us = 0;
    if (size >= sizeof period_us) memcpy(&period_us, body, sizeof period_us);
    if (period_us && period_us < SHORTEST_PERIOD_US) period_us = SHORTEST_PERIOD_US;
    for (bool& each : state.left_out) each = true;
    for (size_t at = sizeof period_us; period_us && at + sizeof(uint16_t) <= size; at += sizeof(uint16_t)) {
        uint16_t uid;
        memcpy(&uid, body + at, sizeof uid);
        if (uid < COUNT) state.left_out[uid] = false;
    }
    add_selection(answer, period_us);
    state.period = 0;  // so that no sample comes before the echo
    sample_or_hold(now());
    state.period = period_us * uint64_t(1000);
    state.next_sample = 0;
}

void add(Counter counter, uint32_t amount, uint64_t time) {
    if (!ring.attached || !amount) return;
    state.unsent[counter] += amount;
    sample_or_hold(time);
}

}  // namespace counters
