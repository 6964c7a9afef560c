// Where an Arm NN application enters the library: the few functions that LD_PRELOAD replaces.
// docs/reference/library.md says what the library does.
// It has no thread, keeps no descriptor, changes no signal and never waits for the server.
//
//   armnn/       what Arm NN is given in place of its own parts, and what is kept of its networks and inferences
//   measuring/   what the library measures itself: kernels, and the thread's use of a core
//   tflite/      the nodes that TFLite runs
//   stream/      the process's one stream, and the memory that carries it
//   process_calls     exits and mlockall, which concern the ring too
//   symbols, basics   names, tables, the clock and the lock
#include <pthread.h>

#include "armnn/own_socket.h"
#include "armnn/service.h"
#include "armnn/timeline_writer.h"
#include "measuring/measurements.h"
#include "stream/counters.h"
#include "stream/stream.h"

extern "C" int __register_atfork(void (*before)(), void (*in_parent)(), void (*in_child)(), void* library);

#define CREATE "_ZN5armnn8IRuntime6CreateERKNS0_15CreationOptionsE"
#define CREATE_RAW "_ZN5armnn8IRuntime9CreateRawERKNS0_15CreationOptionsE"
// With another C++ library, or libstdc++'s old strings, this name differs, and so does the layout of a label.
#define LIBSTDCXX_STRING "RKNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEE"
#if __SIZEOF_POINTER__ == 8
#define UINT64 "m"
#else
#define UINT64 "y"
#endif

namespace {

void* reached_create_raw;  // of the Arm NN that is recorded
void* (*backend_registry)();
size_t (*count_backends)(void* registry);
size_t known_backends;

// Its mutex is taken far more often while Arm NN is recorded. A forked child would hang if another thread had held it.
void adopt_generator(void* generator) {
    if (symbol_size(generator) != sizeof(ArmnnGuidGenerator)) return;
    store(armnn_generator, generator);
    __register_atfork(nullptr, nullptr, [] { armnn_generator->mutex = PTHREAD_MUTEX_INITIALIZER; }, nullptr);
}

// It changes nothing until it has found all that it needs.
bool take_over(const Armnn& armnn) {
    Guid (*next)();
    void (*declare_well_known)(void*);
    backend_registry = reinterpret_cast<decltype(backend_registry)>(armnn.find("_ZN5armnn23BackendRegistryInstanceEv"));
    count_backends = reinterpret_cast<decltype(count_backends)>(armnn.find("_ZNK5armnn15BackendRegistry4SizeEv"));
    bool old = armnn.is_old();
    bool found = backend_registry && count_backends
        && armnn.find("_ZN", "18SendTimelinePacket29SendTimelineLabelBinaryPacketE" UINT64 LIBSTDCXX_STRING)
        && armnn.find(next, "_ZN", old ? "16ProfilingService11GetNextGuidEv" : "17IProfilingService11GetNextGuidEv")
        && armnn.find(declare_well_known, "_ZN",
                      "22TimelineUtilityMethods34SendWellKnownLabelsAndEventClassesERNS0_19ISendTimelinePacketE");
    WellKnown guids = found ? learn_well_known(declare_well_known) : WellKnown{};
    if (!guids.complete() || !service::find(armnn)) return false;

    static char software[32];
    armnn.describe_release(software, sizeof software);
    store(armnn_next_guid, next);
    if (Lock lock; lock) stream::locked::armnn_reached(software, old ? CLOCK_MONOTONIC_RAW : CLOCK_MONOTONIC, guids);
    const char* generator = old ? "16ProfilingService15m_GuidGeneratorE" : "17IProfilingService15m_GuidGeneratorE";
    adopt_generator(armnn.find("_ZN", generator));
    own_socket::take_over(armnn);
    service::take_over();
    return true;
}

// This has a mutex of its own, because it searches: the loader's lock must never be waited for under the library's.
bool reach(void* create) {
    static pthread_mutex_t reaching = PTHREAD_MUTEX_INITIALIZER;
    Armnn armnn(create);
    void* create_raw = armnn.find(CREATE_RAW);
    if (!load(reached_create_raw)) {
        pthread_mutex_lock(&reaching);
        if (!reached_create_raw && take_over(armnn)) store(reached_create_raw, create_raw);
        pthread_mutex_unlock(&reaching);
    }
    Lock lock;
    if (!lock || !load(reached_create_raw)) return false;
    stream::locked::look_for_reader();
    if (create_raw != reached_create_raw) stream::locked::report_limit("a second copy of Arm NN is not recorded");
    return create_raw == reached_create_raw;
}

// Arm NN counts all backends for each new runtime, and a runtime unregisters those that it loaded as it ends.
void count_backend_changes(bool new_runtime) {
    Lock lock;
    if (!lock) return;
    size_t backends = count_backends(backend_registry());
    if (new_runtime) counters::add(counters::BACKENDS_REGISTERED, backends, now());
    if (backends < known_backends) counters::add(counters::BACKENDS_UNREGISTERED, known_backends - backends, now());
    known_backends = backends;
}

[[gnu::destructor]] void count_last_changes() {
    if (load(reached_create_raw)) count_backend_changes(false);
}

// `Create` may call `CreateRaw`, so that both see the same runtime.
THREAD_LOCAL void* prepared_runtime;

bool before_creating(void* create) {
    KeepErrno keep_errno;
    prepared_runtime = nullptr;
    bool reached = reach(create);
    if (reached) count_backend_changes(false);
    return reached;
}

void after_creating(void* runtime) {
    if (runtime == prepared_runtime) return;
    KeepErrno keep_errno;
    prepared_runtime = runtime;
    service::runtime_created(runtime);
    count_backend_changes(true);
    runtime_created();
}

}  // namespace

// A std::unique_ptr with a function as its deleter, as libstdc++ lays it out.
struct OwnedRuntime {
    void* deleter;
    void* runtime;
    ~OwnedRuntime() {}
};

REPLACE(CREATE, OwnedRuntime, create, const void* options) {
    void* armnn_create = original(CREATE, __builtin_return_address(0));
    bool reached = before_creating(armnn_create);
    OwnedRuntime made = reinterpret_cast<decltype(&create)>(armnn_create)(options);
    if (reached) after_creating(made.runtime);
    return made;
}

REPLACE(CREATE_RAW, void*, create_raw, const void* options) {
    void* armnn_create = original(CREATE_RAW, __builtin_return_address(0));
    bool reached = before_creating(armnn_create);
    void* made = reinterpret_cast<decltype(&create_raw)>(armnn_create)(options);
    if (reached) after_creating(made);
    return made;
}

// AddressSanitizer refuses to start behind a preloaded library, in case that replaces malloc. This one does not.
REPLACE("__asan_default_options", const char*, asan_options) { return "verify_asan_link_order=0"; }
