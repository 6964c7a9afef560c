// The library's own ISendTimelinePacket. Arm NN makes one for each load, unload and inference, and for each input's and
// output's workload just before an inference. The first two messages tell which it is.
#pragma once
#include "../stream/guids.h"

// Stands for a std::unique_ptr, which a function returns through memory because it has a destructor.
struct Owned {
    void* object;
    ~Owned() {}
};

// `also` is Arm NN's own writer, if the program reads its timeline itself, or null.
Owned new_timeline_writer(void* also);

// A layer's start or end in one call, if this is the library's writer of an inference. The first gives the execution.
bool can_write_layers(void* writer);
uint64_t write_layer_start(void* writer, uint64_t workload);
void write_layer_end(void* writer, uint64_t execution);

// Learns Arm NN's well-known GUIDs from its function that declares them.
WellKnown learn_well_known(void (*declare_to)(void* writer));

// The GUID of the network that this thread ran last.
uint64_t latest_network();
