// The process's Arm NN runtimes: switching profiling on in a new one, finding its connection, and stopping it.
#pragma once
#include <stdlib.h>
#include <sys/mman.h>

#include "connection.h"
#include "symbols.h"

// pthread_atfork by its inner name, which is weak here so that a program on musl still starts.
extern "C" [[gnu::weak]] int __register_atfork(void (*before)(), void (*in_parent)(), void (*in_child)(), void* owner);

namespace {

constexpr int ACKNOWLEDGEMENT_MS = 3000;
constexpr int64_t LAST_SAMPLE_WAIT = 30 * MS;

Connection connections[64];
// This model needs nothing from glibc's loader, which a program on musl does not have.
[[gnu::tls_model("initial-exec")]] thread_local Connection* being_configured;

template <class Test> Connection* find_open(Test test) {
    for (Connection& each : connections) {
        if (load(each.open) && test(each)) return &each;
    }
    return nullptr;
}

Connection* by_socket(int fd) {
    return find_open([=](Connection& each) { return each.fd == fd; });
}

Connection* by_send_thread(void* send_thread) {
    return find_open([=](Connection& each) { return load(each.send_thread) == send_thread; });
}

// A forked child shares the socket, and must not write to it. The threads that held any locks are gone.
void after_fork() {
    for (Connection& each : connections) {
        each.flushing = each.sending = each.state = {};
        each.server_gone = true;
    }
}

// Null if there is no room, and the runtime is then left alone.
Connection* claim_connection(void* service) {
    for (Connection& each : connections) {
        if (!store_if_null(each.service, service)) continue;
        if (each.queue.memory) return &each;
        void* memory = mmap(nullptr, Queue::CAPACITY, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (memory == MAP_FAILED) {
            store(each.service, nullptr);
            return nullptr;
        }
        each.queue.memory = static_cast<char*>(memory);
        if (__register_atfork) __register_atfork(nullptr, nullptr, after_fork, nullptr);
        return &each;
    }
    return nullptr;
}

void release_connection(Connection& connection) {
    Lock lock(connection.sending);
    store(connection.open, false);
    store(connection.send_thread, nullptr);
    madvise(connection.queue.memory, Queue::CAPACITY, MADV_DONTNEED);
    store(connection.service, nullptr);
}

// How Arm NN's profiling options begin, in every release.
struct Switches {
    bool profiling;
    bool timeline;
};

bool wanted_timeline(bool applications_choice) {
    const char* setting = getenv("GATORD_PY_PRELOAD_TIMELINE");
    if (setting && strcmp(setting, "keep") == 0) return applications_choice;
    return !setting || strcmp(setting, "off") != 0;
}

// The mangled names that differ between releases.
struct Names {
    const char *configure, *wait_for_activation, *flush_buffer, *timestamp;
    const char* also_needed[5];
};

// Switches profiling on, if this release has all the functions that the library needs.
int configure(const Names& names, void* service, Switches& switches, bool reset) {
    int (*armnn_configure)(void*, Switches&, bool);
    void (*wait_for_activation)(void*, unsigned);
    decltype(Connection::flush_buffer) flush_buffer = nullptr;
    decltype(Connection::timestamp) timestamp = nullptr;
    void* armnn = vtable(service);
    find_original(armnn_configure, names.configure, armnn);
    bool known = find_original(wait_for_activation, names.wait_for_activation, armnn)
        && find_original(flush_buffer, names.flush_buffer, armnn)
        && find_original(timestamp, names.timestamp, armnn);
    for (const char* name : names.also_needed) {
        known = known && original(name, armnn);
    }
    Connection* connection = known ? claim_connection(service) : nullptr;
    if (!connection) return armnn_configure(service, switches, reset);
    connection->flush_buffer = flush_buffer;
    connection->timestamp = timestamp;

    // Arm NN copies the options, so the application's own are changed only for a moment.
    Switches applications = switches;
    switches = {true, wanted_timeline(applications.timeline)};
    being_configured = connection;
    int state = armnn_configure(service, switches, reset);
    being_configured = nullptr;
    switches = applications;

    if (!load(connection->open)) {
        release_connection(*connection);  // no server is listening
    } else if (!applications.profiling) {
        wait_for_activation(service, ACKNOWLEDGEMENT_MS);  // as Arm NN does itself if the application asked
    }
    return state;
}

// Arm NN takes no counter sample as it stops, and would wait up to a second for its command thread.
void before_stop(void* service) {
    Connection* connection = find_open([=](Connection& each) { return load(each.service) == service; });
    if (!connection) return;
    unsigned samples = load(connection->counter_samples);
    int64_t deadline = now() + LAST_SAMPLE_WAIT;
    while (samples > 0 && samples == load(connection->counter_samples) && now() < deadline) {
        sleep_ms(1);
    }
    store(connection->stopping, true);
}

// For a process that ends without destroying its runtime. The child of a vfork shares our memory, but not our pid.
[[gnu::destructor]] void finish_all() {
    for (Connection& each : connections) {
        if (load(each.open) && each.pid == getpid() && comes_free(each.sending) && comes_free(each.state)) {
            each.finish();
        }
    }
}

}  // namespace
