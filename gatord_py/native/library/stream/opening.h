// The packets with which a client introduces itself.
#pragma once
#include "packets.h"

// Ends the metadata's `info`, in a ring and on a socket of Arm NN's own.
#define PRELOAD_MARK " (gatord-py preload)"

void add_metadata(Packets& packets, const char* software);
void add_counter_directory(Packets& packets, bool with_armnn);
void add_timeline_directory(Packets& packets);
