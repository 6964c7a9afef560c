// Showing the reader which node an invoke is in, should it never end. sources/armnn/subgraphs/progress.py reads it.
//
// An invoke's own messages are written once it has ended, when its steps are known. Until then a lane holds a notice
// for each node that it has begun. They reach the stream only if a node stands still, or the process ends in one.
#pragma once
#include "../armnn/recording.h"

namespace {
namespace tflite_watch {

constexpr size_t NODE_NAME_BYTES = 48;

// It begins as all zeros.
class Progress {
public:
    // `network` is the GUID of the one that such invokes are sent as, or 0.
    void begin(uint64_t time, uint64_t network) {
        end();
        Lock lock;
        if (!lock || !(lane = take_lane())) return;
        generation = stream::generation();
        length = answered = 0;
        memcpy(text, PREFIX, sizeof PREFIX);
        invoke_size = put(put(text + strlen(PREFIX), time), thread_id()) - text;
        shared_size = put(text + invoke_size, network) - text;
    }

    // Arm NN shows where its own inference is stuck. It may also throw, and the node is then never seen to end.
    void node_started(uint64_t time, int index, int code, const char* name, bool of_armnn) {
        if (!has_lane()) return;
        char* rest = put(put(put(text + shared_size, time), index), uint32_t(code));
        size_t size = stpcpy(rest, name) - text;
        if (length + 2 * sizeof text >= RING_LANE_BYTES) lane->restart(), length = 0;
        Writer{{}, *this}.label(NOTICE_GUID, text, size);
        store(lane->shared->due, of_armnn ? RING_DUE_WHEN_ENDED : RING_DUE_WHEN_STUCK);
        lane->show(length);
    }

    // Nothing is shown between nodes, since TFLite can give an invoke up there without a word.
    void node_ended() {
        if (!has_lane()) return;
        lane->show(0);
        uint32_t taken = load(lane->shared->taken);
        if (taken == answered) return;
        answered = taken;
        Packets moved_on;
        moved_on.label(NOTICE_GUID, text, invoke_size);
        stream::send(moved_on);
    }

    void end() {
        if (!lane) return;
        node_ended();
        if (Lock lock; lock) give_back(lane);
        lane = nullptr;
    }

private:
    static constexpr char PREFIX[] = "gatord-py invoke ";

    struct Writer : MessageWriter<Writer> {
        Progress& owner;
        char* room_for_message(size_t size) { return owner.lane->bytes + (owner.length += size) - size; }
    };

    // In hexadecimal, and then a space. `snprintf` would take as long as a small operator.
    static char* put(char* place, uint64_t value) {
        for (int shift = (63 - __builtin_clzll(value | 1)) & ~3; shift >= 0; shift -= 4)
            *place++ = "0123456789abcdef"[value >> shift & 15];
        *place = ' ';
        return place + 1;
    }

    bool has_lane() const { return lane && generation == stream::generation(); }

    Lane* lane;  // null if all were in use
    uint32_t generation, length;
    uint32_t answered;  // the lane's `taken`, when the reader was last told that the node had ended
    char text[sizeof PREFIX + 6 * 17 + NODE_NAME_BYTES];
    size_t invoke_size, shared_size;  // of its beginnings: which invoke it is, and all that its nodes share
};

}  // namespace tflite_watch
}  // namespace
