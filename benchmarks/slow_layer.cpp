// Preloaded into an Arm NN 20.08 program, this makes CpuRef's convolutions take SLOW_PERCENT longer.
// SLOW_LAYER says which: "all", or one of them, counting from 0 in execution order.
// SLOW_AFTER, if it is set, is how many times each runs at its own speed first.
#include <dlfcn.h>

#include <chrono>
#include <cstdlib>
#include <map>
#include <string>

#define PLAIN "_ZNK5armnn24RefConvolution2dWorkload7ExecuteEv"
#define DEPTHWISE "_ZNK5armnn33RefDepthwiseConvolution2dWorkload7ExecuteEv"

using Execute = void (*)(const void*);

// The backend is loaded privately, so it is found from the workload's own virtual table.
static Execute original(const void* workload, const char* name) {
    Dl_info backend;
    dladdr(*static_cast<void* const*>(workload), &backend);
    return reinterpret_cast<Execute>(dlsym(dlopen(backend.dli_fname, RTLD_LAZY | RTLD_NOLOAD), name));
}

static void run(Execute execute, const void* workload) {
    using Clock = std::chrono::steady_clock;
    static const std::string slow = std::getenv("SLOW_LAYER");
    static const int percent = std::atoi(std::getenv("SLOW_PERCENT"));
    static const int after = std::getenv("SLOW_AFTER") ? std::atoi(std::getenv("SLOW_AFTER")) : 0;
    static std::map<const void*, std::string> places;
    static std::map<const void*, int> executions;

    const auto began = Clock::now();
    execute(workload);
    const std::string& place = places.emplace(workload, std::to_string(places.size())).first->second;
    if (++executions[workload] > after && (slow == "all" || slow == place)) {
        const auto due = began + (Clock::now() - began) * (100 + percent) / 100;
        while (Clock::now() < due) {}
    }
}

void plain(const void* workload) asm(PLAIN);
void plain(const void* workload) {
    static const Execute execute = original(workload, PLAIN);
    run(execute, workload);
}

void depthwise(const void* workload) asm(DEPTHWISE);
void depthwise(const void* workload) {
    static const Execute execute = original(workload, DEPTHWISE);
    run(execute, workload);
}
