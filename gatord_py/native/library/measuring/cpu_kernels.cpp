// CpuAcc hands each kernel to a scheduler, through its table of virtual functions, and waits until it is done.
#include <stdio.h>

#include "../symbols.h"
#include "kernels.h"

namespace {

const char* const SCHEDULERS[] = {"12CPPScheduler", "12OMPScheduler", "21SingleThreadScheduler"};
#define KERNEL_AND_HINTS "EPNS_10ICPPKernelERKNS_10IScheduler5HintsE"
const char* const METHODS[] = {
    "8schedule" KERNEL_AND_HINTS,
    "11schedule_op" KERNEL_AND_HINTS "RKNS_6WindowERNS_11ITensorPackE",
    "11schedule_op" KERNEL_AND_HINTS "RNS_11ITensorPackE",  // up to 20.11
};
#define RUN_TAGGED \
    "_ZN11arm_compute10IScheduler20run_tagged_workloadsERSt6vectorISt8functionIFvRKNS_10ThreadInfoEEESaIS7_EEPKc"
constexpr int SCHEDULER_COUNT = sizeof SCHEDULERS / sizeof *SCHEDULERS, METHOD_COUNT = sizeof METHODS / sizeof *METHODS;

// Each takes at most these, and ignores any more.
using Schedule = void (*)(void* scheduler, void* kernel, void*, void*, void*);
Schedule real_schedule[SCHEDULER_COUNT][METHOD_COUNT];
void (*real_run_tagged)(void* scheduler, void* workloads, const char* tag);
size_t name_slot;  // of `ICPPKernel::name()`

// While a kernel runs, its thread is in no layer, so one scheduling function that calls another is timed once.
template <class Run, class Name> void timed(Run run, Name name) {
    Parts* parts = running_layers_parts;
    if (!parts) return run();
    running_layers_parts = nullptr;
    uint64_t start = now();
    run();
    uint64_t duration = now() - start;
    running_layers_parts = parts;
    const char* text = name();
    parts->add(CPU_KERNEL, kernel_label(text ? text : ""), start, duration);
}

const char* name_of(void* kernel) {
    void** table = *static_cast<void***>(kernel);
    return reinterpret_cast<const char* (*)(void*)>(table[name_slot])(kernel);
}

template <int KIND, int METHOD> void schedule(void* scheduler, void* kernel, void* hints, void* first, void* second) {
    Schedule real = real_schedule[KIND][METHOD];
    timed([=] { real(scheduler, kernel, hints, first, second); }, [=] { return name_of(kernel); });
}

void run_tagged(void* scheduler, void* workloads, const char* tag) {
    timed([=] { real_run_tagged(scheduler, workloads, tag); }, [=] { return tag; });
}

const Schedule REPLACEMENTS[SCHEDULER_COUNT][METHOD_COUNT] = {
    {schedule<0, 0>, schedule<0, 1>, schedule<0, 2>},
    {schedule<1, 0>, schedule<1, 1>, schedule<1, 2>},
    {schedule<2, 0>, schedule<2, 1>, schedule<2, 2>},
};

// Every kernel has `name()` in the same slot. That is known from one whose table and `name()` are both exported.
bool find_name_slot() {
    const char* const examples[][2] = {
        {"_ZTVN11arm_compute20NEStridedSliceKernelE", "_ZNK11arm_compute20NEStridedSliceKernel4nameEv"},
        {"_ZTVN11arm_compute14CPPTopKVKernelE", "_ZNK11arm_compute14CPPTopKVKernel4nameEv"},
    };
    for (auto [table_name, function_name] : examples) {
        Library library = Library::exporting(table_name);
        Table table(library.find(table_name));
        if (void** slot = table.slot_of(library.find(function_name))) {
            name_slot = slot - (table.slots + 2);  // an object points past the offset and the type
            return true;
        }
    }
    return false;
}

void* find_member(const Library& library, const char* form, const char* scheduler, const char* method = "") {
    char symbol[200];
    snprintf(symbol, sizeof symbol, form, scheduler, method);
    return library.find(symbol);
}

}  // namespace

void cpu_kernels::take_over() {
    if (real_run_tagged) return;
    Library library = Library::exporting(RUN_TAGGED);
    if (!library.handle || !find_name_slot()) return;
    real_run_tagged = reinterpret_cast<decltype(real_run_tagged)>(library.find(RUN_TAGGED));
    for (int kind = 0; kind < SCHEDULER_COUNT; ++kind) {
        Table table(find_member(library, "_ZTVN11arm_compute%sE%s", SCHEDULERS[kind]));
        void* found[METHOD_COUNT];
        int in_table = 0;
        for (int method = 0; method < METHOD_COUNT; ++method) {
            found[method] = find_member(library, "_ZN11arm_compute%s%s", SCHEDULERS[kind], METHODS[method]);
            real_schedule[kind][method] = reinterpret_cast<Schedule>(found[method]);
            in_table += table.slot_of(found[method]) != nullptr;
        }
        if (in_table < 2) continue;  // `schedule` and one `schedule_op`
        for (int method = 0; method < METHOD_COUNT; ++method) {
            table.replace(found[method], reinterpret_cast<void*>(REPLACEMENTS[kind][method]));
        }
        table.replace(reinterpret_cast<void*>(real_run_tagged), reinterpret_cast<void*>(run_tagged));
    }
}
