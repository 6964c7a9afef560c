#include "measurements.h"

#include <sched.h>
#include <sys/resource.h>

#include "kernels.h"

constexpr uint32_t MEASUREMENTS = packet_type(48, 0);

static uint64_t thread_cpu_time() {
    timespec time{};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec * (1000 * MS) + time.tv_nsec;
}

// Between layers, the CPU time is read no more often than keeps its cost under 1%. A layer that is longer always gets a
// reading, so all that is ever missed is a time off the core that is shorter than this.
static uint64_t least_reading_interval() {
    static uint64_t known;
    if (!load(known)) {
        uint64_t costs[9];
        for (uint64_t& cost : costs) {
            uint64_t start = now();
            thread_cpu_time();
            cost = now() - start;
        }
        uint64_t quickest = costs[0];
        for (uint64_t cost : costs) quickest = least(quickest, cost);
        store(known, 125 * quickest + 1);  // a reading with cold caches takes longer than the quickest
    }
    return load(known);
}

// The counts of the thread's whole life so far, less those in `usage`. Taken twice, that leaves those in between.
static void take_counts(Usage& usage) {
    rusage counts{};
    getrusage(RUSAGE_THREAD, &counts);
    usage.voluntary_switches = counts.ru_nvcsw - usage.voluntary_switches;
    usage.involuntary_switches = counts.ru_nivcsw - usage.involuntary_switches;
    usage.minor_faults = counts.ru_minflt - usage.minor_faults;
    usage.major_faults = counts.ru_majflt - usage.major_faults;
}

Measurements::~Measurements() {
    if (running_layers_parts == &parts) running_layers_parts = nullptr;  // the layer threw
    gpu_kernels::release_events(parts);
}

void Measurements::inference_started(uint64_t guid, uint64_t time) {
    KeepErrno keep_errno;
    usage = {guid};
    take_counts(usage);
    usage.first_core = sched_getcpu();
    reading_interval = least_reading_interval();
    parts.inference_start = time;
    read_cpu_time(latest_event);
    usage.cpu = cpu_time;
}

void Measurements::read_cpu_time(uint64_t& time) {
    cpu_time = thread_cpu_time();
    read_at = time = now();
}

void Measurements::note_time_off_core(uint64_t& time) {
    uint64_t earlier = read_at, earlier_cpu_time = cpu_time;
    read_cpu_time(time);
    int64_t off_core = (time - earlier) - (cpu_time - earlier_cpu_time);
    if (off_core > int64_t(reading_interval)) parts.add(OFF_CORE, 0, parts.inference_start, off_core);
}

void Measurements::inference_ended(uint64_t& time, Packets& before) {
    KeepErrno keep_errno;
    // Some of an inference's kernels would pass for all of them.
    if (!gpu_kernels::read_events(parts) || parts.lacks_some) parts.drop_kernels();
    usage.last_core = sched_getcpu();
    usage.cpu = thread_cpu_time() - usage.cpu;
    take_counts(usage);
    time = now();
    before.packet(MEASUREMENTS, &usage, sizeof usage);
    before.add(parts.begin(), parts.bytes());
}

void runtime_created() {
    static bool searching;
    if (kernels_declined() || __atomic_test_and_set(&searching, __ATOMIC_ACQUIRE)) return;
    cpu_kernels::take_over();
    gpu_kernels::take_over();
    __atomic_clear(&searching, __ATOMIC_RELEASE);
}
