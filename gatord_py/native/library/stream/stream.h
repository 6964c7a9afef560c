// The one stream that a process sends: finding a reader for it, obeying that reader, and adding to it.
#pragma once
#include "guids.h"
#include "packets.h"

namespace stream {

// Whether a reader wants the timeline. It looks for a reader, and obeys its commands, when that is due.
bool recording();

// The same, for an inference that now begins. Any later reader is told that it has missed the first.
bool records_inference();

// Changes with each new ring: for a new reader, in a forked child, and when Arm NN is first reached.
uint32_t generation();

// These send all or nothing, and say which. An inference that does not fit is counted as dropped.
bool send(const Packets& packets);
// It must finish with its end event and that one's link. That event gets the time at which the rest had been copied.
bool send_inference(uint64_t network, const Packets& before, const Packets& inference);

// A description is sent before any later inference, and again in each new ring, until it is forgotten.
void keep(uint64_t key, const Packets& description);
void forget(uint64_t key);
uint64_t label(const char* text);  // the GUID of a label that is kept for good

void announce_exit(int status);  // it is safe in a signal's handler

// The rest is for callers that hold the lock.
namespace locked {

void armnn_reached(const char* software, clockid_t clock, const WellKnown& guids);
void program_wants_timeline();
void look_for_reader();  // at once
bool recording();
bool records_inference();
bool has_room_for(size_t bytes);  // after any descriptions that are waiting
bool send(const Packets& packets);
void count_drop();
void report_limit(const char* what);  // that left something unrecorded

}  // namespace locked
}  // namespace stream
