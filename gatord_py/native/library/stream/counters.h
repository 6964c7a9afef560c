// Arm NN's five counters. With no thread to sample them, a sample is taken when one changes and the period has passed.
// Until then the counts wait in a lane, so the totals are right however the process ends. Use all this under the lock.
#pragma once
#include "packets.h"

namespace counters {

enum Counter { LOADS, UNLOADS, BACKENDS_REGISTERED, BACKENDS_UNREGISTERED, INFERENCES, COUNT };

// For a new ring. All are sampled until the server says otherwise, since a short program may end before it can.
void restart(Packets& opening);

void leave_to_service();  // Arm NN's own service reports them to this server

// Obeys a selection, and adds its echo.
void select(const char* body, size_t size, Packets& answer);

void add(Counter counter, uint32_t amount, uint64_t time);

}  // namespace counters
