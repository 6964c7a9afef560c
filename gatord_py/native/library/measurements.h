// What the library measures itself around an inference and its layers. It lives as long as one recorded inference, and
// is called on that one's thread, just before each event is written. `time` is the event's.
#pragma once
#include "packets.h"

struct Measurements {
    void inference_started(uint64_t guid) {}
    void layer_started(uint64_t& time) {}
    void layer_ended(uint64_t& time) {}
    // The packets added to `before` are sent just ahead of the inference's own, or dropped with it.
    void inference_ended(uint64_t& time, Packets& before) {}
};

// After Arm NN has made a runtime, and so has loaded its backends.
inline void runtime_created() {}
