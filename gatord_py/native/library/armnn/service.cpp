#include "service.h"

#include <malloc.h>

#include "../stream/shared_ring.h"
#include "../stream/stream.h"
#include "own_socket.h"
#include "timeline_writer.h"

namespace service {
namespace {

enum State { UNINITIALISED, NOT_CONNECTED, WAITING_FOR_ACKNOWLEDGEMENT, ACTIVE };
constexpr unsigned ACKNOWLEDGEMENT_MS = 3000;  // as long as Arm NN waits itself
constexpr size_t SMALLEST_RUNTIME = 256;       // anything smaller only points to the real one

// How Arm NN's profiling options begin, in every release.
struct Options {
    bool profiling, timeline;
};

bool old, may_switch_on;
Table table;
void **state_slot, **timeline_slot;

// Arm NN's own functions.
int (*state_of)(void* service);
bool (*is_enabled)(void* service);
bool (*has_timeline)(void* service);  // from 22.05
Owned (*own_writer)(void* service);
void (*reset_options)(void* service, const Options&, bool reset);
int (*configure)(void* service, const Options&, bool reset);
void (*wait_until_active)(void* service, unsigned timeout_ms);

bool old_program_has_timeline;

// A service's own copy is its first member, after a pointer into its table for each base class.
Options& options_in(void* service) {
    void** word = static_cast<void**>(service);
    while (*word >= table.slots && *word < table.slots + table.count) ++word;
    return *reinterpret_cast<Options*>(word);
}

bool program_has_timeline(void* service) {
    return is_enabled(service) && (old ? load(old_program_has_timeline) : has_timeline(service));
}

// The program has switched profiling on, and a server that takes no ring has answered.
bool is_left_alone(void* service) { return own_socket::leads_to_another_server() && is_enabled(service); }

bool has_reader() {
    Lock lock;
    return lock && ring.attached;
}

void switch_on_if_asked(void* service) {
    static bool busy;
    if (!may_switch_on || !own_socket::backend_has_counters()) return;
    if (__atomic_exchange_n(&busy, true, __ATOMIC_ACQUIRE)) return;
    if (!is_enabled(service) && has_reader()) {
        configure(service, options_in(service) = {true, true}, false);
        if (state_of(service) == WAITING_FOR_ACKNOWLEDGEMENT) wait_until_active(service, ACKNOWLEDGEMENT_MS);
    }
    store(busy, false);
}

int answer_state(void* service) {
    switch_on_if_asked(service);
    return is_left_alone(service) ? state_of(service) : ACTIVE;
}

// It is always on, since a load must be seen for the sake of a reader who comes later.
bool answer_timeline(void* service) { return !is_left_alone(service) || has_timeline(service); }

Owned answer_writer(void* service) {
    if (is_left_alone(service)) return own_writer(service);
    if (!program_has_timeline(service)) return new_timeline_writer(nullptr);
    if (Lock lock; lock) stream::locked::program_wants_timeline();
    bool is_read = own_socket::is_copied_to_file() && state_of(service) == ACTIVE;
    return new_timeline_writer(is_read ? own_writer(service).object : nullptr);
}

// Up to 22.02 the service is a member of the runtime, and is known by its table.
void** service_in(void* runtime) {
    if (malloc_usable_size(runtime) < SMALLEST_RUNTIME) runtime = *static_cast<void**>(runtime);
    void** words = static_cast<void**>(runtime);
    for (size_t at = 0; at < malloc_usable_size(runtime) / sizeof(void*); ++at) {
        if (table.is_class_of(words + at)) return words + at;
    }
    return nullptr;
}

// Its state is not read through the table, so it is set. Asking for the state of a block of counting numbers tells where.
int& state_in(void* service) {
    int numbers[512];
    for (int place = 0; place < 512; ++place) numbers[place] = place;
    return static_cast<int*>(service)[state_of(numbers)];
}

}  // namespace

bool find(const Armnn& armnn) {
    old = armnn.is_old();
    may_switch_on = variable_is("GATORD_PY_PRELOAD_SERVICE", "on");
#define OPTIONS(function) \
    old ? "16ProfilingService" function "ERKNS_8IRuntime15CreationOptions24ExternalProfilingOptionsEb" \
        : "16ProfilingService" function "ERKNS0_16ProfilingOptionsEb"
    bool found = armnn.find(state_of, "_ZNK", "16ProfilingService15GetCurrentStateEv")
        && armnn.find(is_enabled, "_ZNK", "16ProfilingService18IsProfilingEnabledEv")
        && armnn.find(own_writer, "_ZNK", "16ProfilingService21GetSendTimelinePacketEv")
        && armnn.find(reset_options, "_ZN", OPTIONS("29ResetExternalProfilingOptions"))
        && armnn.find(configure, "_ZN", OPTIONS("25ConfigureProfilingService"))
        && armnn.find(wait_until_active, "_ZN", "16ProfilingService33WaitForProfilingServiceActivationEj");
    table = Table(armnn.find("_ZTVN", "16ProfilingServiceE"));
    if (!found || !table.slot_of(reinterpret_cast<void*>(own_writer))) return false;
    if (!old) {
        // IsTimelineReportingEnabled is inline, so it may have no symbol. It lies between two that have.
        void** enabled_slot = table.slot_of(reinterpret_cast<void*>(is_enabled));
        state_slot = table.slot_of(reinterpret_cast<void*>(state_of));
        if (!enabled_slot || state_slot != enabled_slot + 3) return false;
        timeline_slot = enabled_slot + 1;
        has_timeline = reinterpret_cast<decltype(has_timeline)>(*timeline_slot);
    }
    return table.make_writable();
}

void take_over() {
    table.replace(reinterpret_cast<void*>(own_writer), reinterpret_cast<void*>(answer_writer));
    if (old) return;
    store(*timeline_slot, reinterpret_cast<void*>(answer_timeline));
    store(*state_slot, reinterpret_cast<void*>(answer_state));
}

void runtime_created(void* runtime) {
    if (!old) return;
    void** service = service_in(runtime);
    if (!service) {
        if (Lock lock; lock) stream::locked::report_limit("a runtime's profiling service could not be found");
        return;
    }
    if (is_left_alone(service)) return;
    if (options_in(service).timeline) store(old_program_has_timeline, true);
    switch_on_if_asked(service);
    options_in(service).timeline = true;
    reset_options(service, options_in(service), false);
    if (state_of(service) != WAITING_FOR_ACKNOWLEDGEMENT) store(state_in(service), ACTIVE);
}

}  // namespace service
