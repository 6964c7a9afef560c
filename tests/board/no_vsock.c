// The tests' adbd asks for no key, and would also listen on vsock, which a network namespace does not confine.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <sys/socket.h>

int socket(int family, int type, int protocol) {
    if (family == AF_VSOCK) {
        errno = EAFNOSUPPORT;
        return -1;
    }
    int (*real)(int, int, int) = dlsym(RTLD_NEXT, "socket");
    return real(family, type, protocol);
}
