#include "basics.h"

#include <pthread.h>
#include <sched.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static THREAD_LOCAL volatile bool held_by_this_thread;

bool Lock::take() {
    if (held_by_this_thread) return false;
    held_by_this_thread = true;
    pthread_mutex_lock(&mutex);
    return true;
}

bool Lock::take_within(uint64_t patience) {
    if (held_by_this_thread) return false;
    held_by_this_thread = true;
    for (uint64_t until = now() + patience; now() < until; sched_yield()) {
        if (pthread_mutex_trylock(&mutex) == 0) return true;
    }
    held_by_this_thread = false;
    return false;
}

void Lock::release() {
    pthread_mutex_unlock(&mutex);
    held_by_this_thread = false;
}
