// Sending an inference as a repeat of an earlier one, in 8 bytes a layer and not 264.
//
// A thread's inferences of one network are the same messages, but for their GUIDs and times. Those messages are sent once,
// as a shape. gatord_py/wire/repeats.py has the layouts, and makes the very same messages of them again.
#pragma once
#include "packets.h"

namespace repeats {

enum class End { AS_WRITTEN, NOW };

// Under the lock. `messages` are one whole inference of this thread's. If they repeat its last one of this network, that
// is appended to the ring. Otherwise nothing is, and they are remembered for the next.
bool append(uint64_t network, const char* messages, uint32_t size, End end = End::AS_WRITTEN);

// Under the lock. How many events this thread's last inference of the network had; 0 if that is not known.
uint32_t expected_events(uint64_t network);

}  // namespace repeats
