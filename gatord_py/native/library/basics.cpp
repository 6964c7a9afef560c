#include "basics.h"

#include <pthread.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static THREAD_LOCAL volatile bool held_by_this_thread;

bool Lock::take() {
    if (held_by_this_thread) return false;
    held_by_this_thread = true;
    pthread_mutex_lock(&mutex);
    return true;
}

void Lock::release() {
    pthread_mutex_unlock(&mutex);
    held_by_this_thread = false;
}
