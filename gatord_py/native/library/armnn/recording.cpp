#include "recording.h"

#include "../stream/repeats.h"

static bool lane_in_use[RING_LANES];

Lane* take_lane() {
    for (int number = FIRST_INFERENCE_LANE; number < RING_LANES; ++number) {
        if (lane_in_use[number]) continue;
        lane_in_use[number] = true;
        ring.lane(number).restart();
        return &ring.lane(number);
    }
    return nullptr;
}

void give_back(Lane* lane) {
    if (lane) lane_in_use[lane - &ring.lane(0)] = false;
}

Recording* Recording::begin() {
    Lock lock;
    if (!lock || !stream::locked::records_inference()) return nullptr;
    // What waits in a lane may be read at any time, so all that it refers to must be in the stream first.
    Lane* lane = stream::locked::has_room_for(0) ? take_lane() : nullptr;
    auto* made = static_cast<Recording*>(malloc(sizeof(Recording) + (lane ? 0 : RING_LANE_BYTES)));
    if (!made) {
        give_back(lane);
        stream::locked::report_limit("there was no memory to record an inference");
        return nullptr;
    }
    made->lane = lane;
    made->bytes = lane ? lane->bytes : reinterpret_cast<char*>(made + 1);
    made->length = 0;
    made->generation = stream::generation();
    made->partly_sent = made->dropped = false;
    return made;
}

// With a `network`, this is the whole of an inference, unless the reader has taken some.
bool Recording::move_to_stream(const Packets& before, size_t spare, const uint64_t* network) {
    uint32_t taken = lane ? lane->taken(length) : 0;
    PacketHeader header{TIMELINE_MESSAGES, length - taken};
    size_t size_before = before.whole() ? before.size() : 0;
    bool fits = !dropped && generation == stream::generation()
        && stream::locked::has_room_for(size_before + sizeof header + header.length + spare);
    if (fits) {
        ring.append(before.data(), size_before);
        if (!network || taken || !repeats::append(*network, bytes, length)) {
            ring.append(&header, sizeof header);
            ring.append(bytes + taken, header.length);
        }
    }
    // In this order, the reader never finds it both in the stream and in the lane.
    if (lane) lane->restart();
    if (fits) ring.publish();
    return fits;
}

// An inference of more than about 850 layers outgrows its lane. It is begun only if the rest is all but sure to fit.
void Recording::send_first_part() {
    Lock lock;
    dropped = !lock || !move_to_stream(Packets(), partly_sent ? 0 : ring.capacity() / 4);
    partly_sent = true;
    length = 0;
}

void Recording::finish(uint64_t network, const Packets& before) {
    bool is_for_this_reader = generation == stream::generation();
    if (!move_to_stream(before, 0, partly_sent ? nullptr : &network) && is_for_this_reader) stream::locked::count_drop();
    give_back(lane);
    free(this);
}
