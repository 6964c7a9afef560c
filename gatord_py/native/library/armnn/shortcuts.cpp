// Cheaper versions of the functions that Arm NN calls for each layer. They write the same messages. A build that binds
// its own symbols first never calls them, and pays more.
#include "../symbols.h"
#include "timeline_writer.h"

// Arm NN's own makes a system call for each event.
REPLACE("_ZN10armnnUtils7Threads18GetCurrentThreadIdEv", int, old_thread_id) { return thread_id(); }
REPLACE("_ZN3arm4pipe18GetCurrentThreadIdEv", int, new_thread_id) { return thread_id(); }

template <class Function> static Function remembered(Function& known, const char* symbol, const void* caller) {
    KeepErrno keep_errno;
    if (!load(known)) store(known, reinterpret_cast<Function>(original(symbol, caller)));
    return load(known);
}

#define START(scope) \
    "_ZN" scope "22TimelineUtilityMethods42RecordWorkloadInferenceAndStartOfLifeEventENS0_13ProfilingGuidES2_"
#define END(scope) "_ZN" scope "22TimelineUtilityMethods20RecordEndOfLifeEventENS0_13ProfilingGuidE"

// Arm NN's own take a mutex for each of a layer's eight GUIDs. The object that they belong to begins with its writer.
#define REPLACE_LAYER_EVENTS(scope) \
    REPLACE(START(scope), Guid, start_layer, void** utilities, Guid workload, Guid inference) { \
        if (can_write_layers(*utilities)) return {write_layer_start(*utilities, workload.value)}; \
        static decltype(&start_layer) armnns; \
        return remembered(armnns, START(scope), __builtin_return_address(0))(utilities, workload, inference); \
    } \
    REPLACE(END(scope), void, end_layer, void** utilities, Guid execution) { \
        if (can_write_layers(*utilities)) return write_layer_end(*utilities, execution.value); \
        static decltype(&end_layer) armnns; \
        remembered(armnns, END(scope), __builtin_return_address(0))(utilities, execution); \
    }

namespace up_to_22_02 {
REPLACE_LAYER_EVENTS("5armnn9profiling")
}
namespace from_22_05 {
REPLACE_LAYER_EVENTS("3arm4pipe")
}
