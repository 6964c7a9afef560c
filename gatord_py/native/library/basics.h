// The little that would otherwise come from the C++ library.
#pragma once
#include <poll.h>
#include <pthread.h>
#include <stdint.h>
#include <time.h>

namespace {

constexpr int64_t MS = 1000000;  // times are in nanoseconds, unless a name ends in _MS

int64_t now() {
    timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * (1000 * MS) + time.tv_nsec;
}

void sleep_ms(int milliseconds) { poll(nullptr, 0, milliseconds); }

template <class T> T least(T first, T second) { return first < second ? first : second; }

// For values that threads share without a lock.
template <class T> T load(const T& value) { return __atomic_load_n(&value, __ATOMIC_ACQUIRE); }
template <class T, class V> void store(T& place, V value) { __atomic_store_n(&place, T(value), __ATOMIC_RELEASE); }
bool store_if_null(void*& place, void* value) { return __sync_bool_compare_and_swap(&place, nullptr, value); }

struct Lock {
    pthread_mutex_t& mutex;
    explicit Lock(pthread_mutex_t& held) : mutex(held) { pthread_mutex_lock(&mutex); }
    ~Lock() { pthread_mutex_unlock(&mutex); }
};

// False if this very thread holds it, as it may in a signal handler.
bool comes_free(pthread_mutex_t& mutex) {
    int64_t deadline = now() + 500 * MS;
    while (pthread_mutex_trylock(&mutex) != 0) {
        if (now() > deadline) return false;
        sleep_ms(1);
    }
    pthread_mutex_unlock(&mutex);
    return true;
}

}  // namespace
