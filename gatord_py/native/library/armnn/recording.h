// One inference's messages, from its first until they are moved to the stream together. One thread writes them.
#pragma once
#include "../stream/shared_ring.h"
#include "../stream/stream.h"

// Under the lock. The lane is empty, or null if all are in use.
Lane* take_lane();
void give_back(Lane* lane);

class Recording : public MessageWriter<Recording> {
public:
    // Null if nobody wants the timeline.
    static Recording* begin();

    // Lets the reader see what is written, should the inference never end.
    void show() {
        if (lane && !dropped && generation == stream::generation()) lane->show(length);
    }

    // Under the lock. Sends it after the packets of `before`, or drops both; then frees it.
    void finish(uint64_t network, const Packets& before);

    char* room_for_message(size_t size) {
        if (length + size >= RING_LANE_BYTES) send_first_part();
        length += size;
        return bytes + length - size;
    }

private:
    void send_first_part();
    bool move_to_stream(const Packets& before, size_t spare, const uint64_t* network = nullptr);

    Lane* lane;  // null if all were in use: the bytes are then private, and die with the process
    char* bytes;
    uint32_t length;
    uint32_t generation;
    bool partly_sent, dropped;
};
