// Preloaded into an Arm NN program, this makes one of CpuRef's convolutions take a quarter longer.
// SLOW_CONVOLUTION says which, counting from 0 in execution order.
#include <dlfcn.h>

#include <chrono>
#include <cstdlib>
#include <map>

#define EXECUTE "_ZNK5armnn24RefConvolution2dWorkload7ExecuteEv"

void execute(const void* workload) asm(EXECUTE);

void execute(const void* workload) {
    using Clock = std::chrono::steady_clock;
    // The backend is loaded privately, so it is found from the workload's own virtual table.
    static const auto original = [&] {
        Dl_info backend;
        dladdr(*static_cast<void* const*>(workload), &backend);
        return reinterpret_cast<void (*)(const void*)>(dlsym(dlopen(backend.dli_fname, RTLD_LAZY | RTLD_NOLOAD), EXECUTE));
    }();
    static const size_t slow = std::atoi(std::getenv("SLOW_CONVOLUTION"));
    static std::map<const void*, size_t> order;

    const auto began = Clock::now();
    original(workload);
    if (order.emplace(workload, order.size()).first->second == slow) {
        const auto due = began + (Clock::now() - began) * 5 / 4;
        while (Clock::now() < due) {}
    }
}
