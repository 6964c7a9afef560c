// The numbers by which a stream refers to things. They are Arm NN's own, once it has been reached.
#pragma once
#include <pthread.h>

#include "packets.h"

constexpr uint64_t STATIC_GUID = 1ull << 63;  // set in a label's
constexpr uint64_t NOTICE_GUID = 0xE761746F72642D70;

struct WellKnown {
    uint64_t name, type, index, backend_id, child, execution_of, process_id;  // the roles of links
    uint64_t layer, workload, network, connection, inference, workload_execution;  // types
    uint64_t start_label, end_label, start_class, end_class;

    void learn_label(uint64_t guid, const char* text);
    void learn_class(uint64_t guid, uint64_t label);
    bool complete();
    void declare(Packets& packets);  // first makes up any that it has not learnt
};

extern WellKnown well_known;  // valid once `stream::recording` has been true

// As Arm NN's ProfilingGuid, which 32-bit Arm returns in another way than a number.
struct Guid {
    uint64_t value;
};

struct ArmnnGuidGenerator {
    void* table;
    char hash;
    uint64_t sequence;
    pthread_mutex_t mutex;
};

inline Guid (*armnn_next_guid)();
inline ArmnnGuidGenerator* armnn_generator;  // null if this build's is of another size

uint64_t next_guid();
uint64_t take_armnn_guids(uint64_t count);  // the first of so many in a row; it needs `armnn_generator`
uint64_t guid_of_text(const char* text);
