// These are raw system calls, since the C library's are points at which a thread can be cancelled.
#include "hand_over.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include "../../ring.h"
#include "../basics.h"

namespace {

// From <linux/memfd.h> and <linux/fcntl.h>, which an old C library does not pass on.
constexpr int CLOSE_ON_EXEC = 1, ALLOW_SEALING = 2;
constexpr int ADD_SEALS = 1033, SEAL_SEALS = 1, SEAL_SHRINKING = 2, SEAL_GROWING = 4;

struct Descriptor {
    int number;
    explicit Descriptor(long opened) : number(opened) {}
    ~Descriptor() {
        if (number >= 0) syscall(SYS_close, number);
    }
    operator int() const { return number; }
};

int new_socket(int type) { return socket(AF_UNIX, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0); }

// No other socket has this name, now or later, though a process in another container may have the same pid.
// It ends with the mark that `run` gives its command, since a short program may be gone before it can be looked at.
bool give_name(int socket, const char* role, sockaddr_un& address, unsigned& size) {
    const char* job = getenv("GATORD_PY_JOB");
    address = {AF_UNIX, {}};
    size = offsetof(sockaddr_un, sun_path) + 1;
    size += snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "gatord-py-%s-%d-%llx-%.32s", role, getpid(),
                     static_cast<unsigned long long>(now()), job ? job : "");
    return bind(socket, reinterpret_cast<sockaddr*>(&address), size) == 0;
}

bool connect_to_reader(int connection) {
    sockaddr_un own, address{AF_UNIX, "\0" RING_SOCKET};
    unsigned own_size;
    give_name(connection, "client", own, own_size);
    return syscall(SYS_connect, connection, &address, sizeof address) == 0;
}

bool size_and_seal(int file, size_t bytes) {
    return may_have_file_of(bytes) && ftruncate(file, bytes) == 0
        && fcntl(file, ADD_SEALS, SEAL_SHRINKING | SEAL_GROWING | SEAL_SEALS) == 0;
}

// Under `mlockall`, a new mapping is filled and locked at once. One that grows from an unlocked page is not.
char* map_unlocked(int file, char* place, size_t bytes) {
    void* page = mmap(nullptr, RING_HEADER_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (page == MAP_FAILED) return nullptr;
    munlock(page, RING_HEADER_BYTES);
    madvise(page, RING_HEADER_BYTES, MADV_DONTDUMP);
    void* whole = mremap(page, RING_HEADER_BYTES, bytes, MREMAP_MAYMOVE | (place ? MREMAP_FIXED : 0), place);
    if (whole != MAP_FAILED) return static_cast<char*>(whole);
    munmap(page, RING_HEADER_BYTES);
    if (place) disown(place, bytes);  // the kernel may have unmapped the last ring already
    return nullptr;
}

bool send_descriptors(int connection, int file, int bell) {
    int descriptors[] = {file, bell};
    alignas(cmsghdr) char control[CMSG_SPACE(sizeof descriptors)] = {};
    char byte = 0;
    iovec data{&byte, 1};
    msghdr message{};
    message.msg_iov = &data;
    message.msg_iovlen = 1;
    message.msg_control = control;
    message.msg_controllen = sizeof control;
    cmsghdr* rights = CMSG_FIRSTHDR(&message);
    *rights = {CMSG_LEN(sizeof descriptors), SOL_SOCKET, SCM_RIGHTS};
    memcpy(CMSG_DATA(rights), descriptors, sizeof descriptors);
    return syscall(SYS_sendmsg, connection, &message, MSG_NOSIGNAL) == 1;
}

}  // namespace

bool may_have_file_of(size_t bytes) {
    rlimit limit;
    return getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur >= bytes;
}

void Doorbell::ring() const {
    Descriptor sender(new_socket(SOCK_DGRAM));
    syscall(SYS_sendto, sender.number, "", size_t(1), MSG_NOSIGNAL, &address, address_size);
}

// Connecting a datagram socket wakes nobody.
bool Doorbell::is_held() const {
    Descriptor probe(new_socket(SOCK_DGRAM));
    return syscall(SYS_connect, probe.number, &address, address_size) == 0 || errno != ECONNREFUSED;
}

bool hand_over(char*& memory, size_t bytes, Doorbell& doorbell) {
    Descriptor connection(new_socket(SOCK_STREAM));
    if (!connect_to_reader(connection)) return false;
    Descriptor file(syscall(SYS_memfd_create, "gatord-py-ring", CLOSE_ON_EXEC | ALLOW_SEALING));
    Descriptor bell(new_socket(SOCK_DGRAM));
    if (!size_and_seal(file, bytes) || flock(file, LOCK_EX | LOCK_NB) != 0) return false;
    if (!give_name(bell, "doorbell", doorbell.address, doorbell.address_size)) return false;
    char* mapped = map_unlocked(file, memory, bytes);
    if (!mapped) return false;
    if (!memory) memory = mapped;
    return send_descriptors(connection, file, bell);
}

void disown(char* memory, size_t bytes) {
    mmap(memory, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED, -1, 0);
}
