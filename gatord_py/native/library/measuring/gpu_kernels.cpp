// GpuAcc reaches OpenCL through the Compute Library's `CLSymbols`, an object that holds the address of each function.
// Three of those are replaced: so that queues keep times, so that the program is not told that they do, and so that each
// kernel leaves an event to ask.
#include <dlfcn.h>

#include "../symbols.h"
#include "kernels.h"

namespace {

// From OpenCL's headers.
enum : uint32_t {
    CL_QUEUE_PROFILING_ENABLE = 2,
    CL_QUEUE_CONTEXT = 0x1090,
    CL_QUEUE_DEVICE = 0x1091,
    CL_QUEUE_PROPERTIES = 0x1093,
    CL_KERNEL_FUNCTION_NAME = 0x1190,
    CL_PROFILING_COMMAND_QUEUED = 0x1280,
    CL_PROFILING_COMMAND_START = 0x1282,
    CL_PROFILING_COMMAND_END = 0x1283,
};
using Ask = int (*)(void* object, uint32_t question, size_t room, void* answer, size_t* size);
using Count = int (*)(void* object);

void* create_queue(void* context, void* device, uint64_t properties, int* status);
int enqueue(void* queue, void* kernel, uint32_t dimensions, const size_t* offset, const size_t* work,
            const size_t* group, uint32_t waits, void* const* waited_for, void** event);

struct {
    decltype(&::create_queue) create_queue;
    decltype(&::enqueue) enqueue;
    Ask ask_queue, ask_kernel, ask_times;
    Count retain_event, release_event, release_queue;
} opencl;

template <class Answer> bool ask(Ask function, void* object, uint32_t question, Answer& answer) {
    return function(object, question, sizeof answer, &answer, nullptr) == 0;
}

// The latest queues that keep times only for us. Arm NN has one at a time.
constexpr unsigned MOST_QUEUES = 16;
void* changed_queues[MOST_QUEUES];
unsigned changed_count;

void* create_queue(void* context, void* device, uint64_t properties, int* status) {
    void* made = opencl.create_queue(context, device, properties | CL_QUEUE_PROFILING_ENABLE, status);
    for (void*& earlier : changed_queues) {
        if (load(earlier) == made) store(earlier, nullptr);  // its address has been used again
    }
    if (!(properties & CL_QUEUE_PROFILING_ENABLE))
        store(changed_queues[__atomic_fetch_add(&changed_count, 1, __ATOMIC_RELAXED) % MOST_QUEUES], made);
    return made;
}

// The built-in profiler waits for each kernel, and times it, if it finds that the queue keeps times.
int ask_queue(void* queue, uint32_t question, size_t room, void* answer, size_t* size) {
    int status = opencl.ask_queue(queue, question, room, answer, size);
    if (status != 0 || question != CL_QUEUE_PROPERTIES || !answer) return status;
    for (void*& changed : changed_queues) {
        if (load(changed) == queue) *static_cast<uint64_t*>(answer) &= ~uint64_t(CL_QUEUE_PROFILING_ENABLE);
    }
    return status;
}

// Until it is read, a part has the time of this call as its start, and the event as its duration.
constexpr PartKind UNREAD = PartKind(-1);
void* event_of(const Part& part) { return reinterpret_cast<void*>(part.duration); }

int enqueue(void* queue, void* kernel, uint32_t dimensions, const size_t* offset, const size_t* work,
            const size_t* group, uint32_t waits, void* const* waited_for, void** event) {
    Parts* parts = running_layers_parts;
    if (!parts) return opencl.enqueue(queue, kernel, dimensions, offset, work, group, waits, waited_for, event);
    void* own_event = nullptr;
    uint64_t called = now();
    int status = opencl.enqueue(queue, kernel, dimensions, offset, work, group, waits, waited_for, &own_event);
    if (status != 0) return status;
    if (event) opencl.retain_event(*event = own_event);
    char name[256];
    if (!ask(opencl.ask_kernel, kernel, CL_KERNEL_FUNCTION_NAME, name)) name[0] = 0;
    if (!parts->add(UNREAD, kernel_label(name), called, reinterpret_cast<uintptr_t>(own_event))) {
        opencl.release_event(own_event);
    }
    return status;
}

// The size of `CLSymbols` is not exported. What we want of it is well within its first words.
Table first_words_of(void* symbols) {
    Table table(nullptr);
    table.slots = static_cast<void**>(symbols);
    Dl_info start, end;
    if (!dladdr(symbols, &start)) return table;
    for (table.count = 256; table.count; table.count -= 32) {
        if (dladdr(table.slots + table.count - 1, &end) && end.dli_fbase == start.dli_fbase) break;
    }
    return table;
}

// The library whose functions it holds, if the Compute Library has loaded OpenCL at all.
Library opencl_in(const Table& symbols) {
    Dl_info holder;
    if (!symbols.count || !dladdr(symbols.slots, &holder)) return {nullptr};
    for (size_t slot = 0; slot < symbols.count; ++slot) {
        void* word = symbols.slots[slot];
        Dl_info found;
        bool is_elsewhere = word && (word < holder.dli_fbase || word > symbols.slots);
        bool is_function = is_elsewhere && dladdr(word, &found) && found.dli_saddr == word;
        if (is_function && strcmp(found.dli_sname, "clEnqueueNDRangeKernel") == 0) return Library::holding(word);
    }
    return {nullptr};
}

template <class Function> bool find(const Library& library, Function& function, const char* name) {
    function = reinterpret_cast<Function>(library.find(name));
    return function != nullptr;
}

// The runtime has just made this queue, so there is nothing in it, and nobody else has it yet.
void swap_for_one_that_keeps_times(void*& queue) {
    void *context, *device;
    uint64_t properties;
    bool known = queue && ask(opencl.ask_queue, queue, CL_QUEUE_CONTEXT, context)
        && ask(opencl.ask_queue, queue, CL_QUEUE_DEVICE, device)
        && ask(opencl.ask_queue, queue, CL_QUEUE_PROPERTIES, properties);
    if (!known || properties & CL_QUEUE_PROFILING_ENABLE) return;
    if (void* made = create_queue(context, device, properties, nullptr)) {
        opencl.release_queue(queue);
        queue = made;
    }
}

bool taken_over;

}  // namespace

void gpu_kernels::take_over() {
    if (load(taken_over)) return;
    // Without Arm NN's backend, any queue would be the program's own.
    Library backend = Library::exporting("_ZN5armnn16ClContextControl12ClearClCacheEv");
    void *(*symbols)(), *(*scheduler)();
    bool (*is_initialised)(void* scheduler);
    void** (*queue_of)(void* scheduler);  // a `cl::CommandQueue` is nothing but its handle
    bool found = find(backend, symbols, "_ZN11arm_compute9CLSymbols3getEv")
        && find(backend, scheduler, "_ZN11arm_compute11CLScheduler3getEv")
        && find(backend, is_initialised, "_ZNK11arm_compute11CLScheduler14is_initialisedEv")
        && find(backend, queue_of, "_ZN11arm_compute11CLScheduler5queueEv");
    if (!found) return;

    Table held = first_words_of(symbols());
    Library driver = opencl_in(held);
    found = find(driver, opencl.create_queue, "clCreateCommandQueue")
        && find(driver, opencl.enqueue, "clEnqueueNDRangeKernel")
        && find(driver, opencl.ask_queue, "clGetCommandQueueInfo")
        && find(driver, opencl.ask_kernel, "clGetKernelInfo")
        && find(driver, opencl.ask_times, "clGetEventProfilingInfo")
        && find(driver, opencl.retain_event, "clRetainEvent")
        && find(driver, opencl.release_event, "clReleaseEvent")
        && find(driver, opencl.release_queue, "clReleaseCommandQueue");
    void** creating = held.slot_of(reinterpret_cast<void*>(opencl.create_queue));
    void** enqueuing = held.slot_of(reinterpret_cast<void*>(opencl.enqueue));
    void** asking = held.slot_of(reinterpret_cast<void*>(opencl.ask_queue));
    if (!found || !creating || !enqueuing || !asking || !is_initialised(scheduler())) return;

    swap_for_one_that_keeps_times(*queue_of(scheduler()));
    store(*asking, reinterpret_cast<void*>(ask_queue));
    store(*creating, reinterpret_cast<void*>(create_queue));
    store(*enqueuing, reinterpret_cast<void*>(enqueue));
    store(taken_over, true);
}

// The GPU has a clock of its own. A kernel was queued no sooner than `enqueue` was called, which places that clock.
bool gpu_kernels::read_events(Parts& parts) {
    if (!load(taken_over)) return true;
    int64_t shift = INT64_MIN;
    for (Part& part : parts) {
        if (part.kind != UNREAD) continue;
        uint64_t queued, start, end;
        void* event = event_of(part);
        bool finished = ask(opencl.ask_times, event, CL_PROFILING_COMMAND_END, end)
            && ask(opencl.ask_times, event, CL_PROFILING_COMMAND_START, start)
            && ask(opencl.ask_times, event, CL_PROFILING_COMMAND_QUEUED, queued);
        if (!finished) return release_events(parts), false;
        opencl.release_event(event);
        if (int64_t(part.start - queued) > shift) shift = part.start - queued;
        part = {GPU_KERNEL, part.execution, part.name, start, end > start ? end - start : 0};
    }
    for (Part& part : parts) {
        if (part.kind == GPU_KERNEL) part.start = int64_t(part.start + shift) > 0 ? part.start + shift : 0;
    }
    return true;
}

void gpu_kernels::release_events(Parts& parts) {
    for (Part& part : parts) {
        if (part.kind != UNREAD) continue;
        opencl.release_event(event_of(part));
        part.kind = GPU_KERNEL;
    }
}
