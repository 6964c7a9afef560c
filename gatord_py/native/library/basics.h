// The clock, the thread's id and the library's one lock. There is no C++ runtime to take them from.
#pragma once
#include <errno.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

// The fastest kind of thread-local. A library that is opened late has room for only a few words of it.
#define THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))

constexpr uint64_t MS = 1000000;  // times are in nanoseconds, unless a name says otherwise

template <class T> T least(T first, T second) { return first < second ? first : second; }

// For values that are shared without a lock.
template <class T> T load(const T& value) { return __atomic_load_n(&value, __ATOMIC_ACQUIRE); }
template <class T, class V> void store(T& place, V value) { __atomic_store_n(&place, T(value), __ATOMIC_RELEASE); }

inline clockid_t stream_clock = CLOCK_MONOTONIC;  // the one that Arm NN stamps its events with

inline uint64_t now() {
    timespec time;
    clock_gettime(load(stream_clock), &time);
    return time.tv_sec * (1000 * MS) + time.tv_nsec;
}

inline THREAD_LOCAL int known_thread_id;  // forgotten after a fork

inline int thread_id() {
    if (!known_thread_id) known_thread_id = syscall(SYS_gettid);
    return known_thread_id;
}

inline bool variable_is(const char* name, const char* value) {
    const char* found = getenv(name);
    return found && strcmp(found, value) == 0;
}

struct KeepErrno {
    int before = errno;
    ~KeepErrno() { errno = before; }
};

// Guards all that threads share. Nothing that can block is done under it.
// It is false if this thread has it already, as when a signal's handler calls `exit`; the caller must then do nothing.
class Lock {
public:
    Lock() : taken(take()) {}
    explicit Lock(uint64_t patience) : taken(take_within(patience)) {}
    ~Lock() {
        if (taken) release();
    }
    explicit operator bool() const { return taken; }

    static bool take();
    static bool take_within(uint64_t patience);
    static void release();

private:
    KeepErrno keep_errno;
    bool taken;
};
