// The C library's calls that concern the whole process, and so its ring too. Each still does what it does alone.
#include <dlfcn.h>

#include "basics.h"
#include "stream/shared_ring.h"
#include "stream/stream.h"
#include "symbols.h"

namespace {

void (*next_exit)(int status);
void (*next_quick_exit)(int status);

// Searching is not safe in a signal's handler, from which a program may well end.
[[gnu::constructor]] void find_exits() {
    next_exit = reinterpret_cast<decltype(next_exit)>(dlsym(RTLD_NEXT, "_exit"));
    next_quick_exit = reinterpret_cast<decltype(next_quick_exit)>(dlsym(RTLD_NEXT, "quick_exit"));
}

// These run no exit handler. With no notice, the server would take the process to have been killed.
void exit_through(void (*next)(int), int status) {
    stream::announce_exit(status);
    if (next) next(status);
    syscall(SYS_exit_group, status);  // another library's constructor has ended the process before ours ran
}

}  // namespace

REPLACE("_exit", void, exit_at_once, int status) { exit_through(next_exit, status); }
REPLACE("_Exit", void, standard_exit_at_once, int status) { exit_through(next_exit, status); }
REPLACE("quick_exit", void, exit_quickly, int status) { exit_through(next_quick_exit, status); }

// A real-time program locks its memory once it has loaded its networks. That must not fill the ring.
REPLACE("mlockall", int, lock_all_memory, int flags) {
    int result, error;
    {
        Lock lock;
        if (lock) ring.hide_blocks();
        result = syscall(SYS_mlockall, flags);
        error = errno;
        if (lock) ring.show_blocks();
    }
    if (result != 0) errno = error;
    return result;
}
