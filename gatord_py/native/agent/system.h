// The few system calls that the agent makes, on its three architectures. It has no C library, so it runs on any Linux.
// Each call returns minus an error number if it fails.
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#if defined(__x86_64__)
#define BY_ARCHITECTURE(x86_64, aarch64, armv7) x86_64
#elif defined(__aarch64__)
#define BY_ARCHITECTURE(x86_64, aarch64, armv7) aarch64
#else
#define BY_ARCHITECTURE(x86_64, aarch64, armv7) armv7
#endif

enum {
    SYS_accept4 = BY_ARCHITECTURE(288, 242, 366),
    SYS_bind = BY_ARCHITECTURE(49, 200, 282),
    SYS_chdir = BY_ARCHITECTURE(80, 49, 12),
    SYS_clock_gettime = BY_ARCHITECTURE(228, 113, 403),  // with 64-bit seconds
    SYS_clone = BY_ARCHITECTURE(56, 220, 120),
    SYS_close = BY_ARCHITECTURE(3, 57, 6),
    SYS_dup3 = BY_ARCHITECTURE(292, 24, 358),
    SYS_execve = BY_ARCHITECTURE(59, 221, 11),
    SYS_exit_group = BY_ARCHITECTURE(231, 94, 248),
    SYS_faccessat = BY_ARCHITECTURE(269, 48, 334),
    SYS_fcntl = BY_ARCHITECTURE(72, 25, 221),
    SYS_flock = BY_ARCHITECTURE(73, 32, 143),
    SYS_getdents64 = BY_ARCHITECTURE(217, 61, 217),
    SYS_getpid = BY_ARCHITECTURE(39, 172, 20),
    SYS_getsockopt = BY_ARCHITECTURE(55, 209, 295),
    SYS_ioctl = BY_ARCHITECTURE(16, 29, 54),
    SYS_kill = BY_ARCHITECTURE(62, 129, 37),
    SYS_listen = BY_ARCHITECTURE(50, 201, 284),
    SYS_lseek = BY_ARCHITECTURE(8, 62, 19),
    SYS_madvise = BY_ARCHITECTURE(28, 233, 220),
    SYS_mmap = BY_ARCHITECTURE(9, 222, 192),
    SYS_munmap = BY_ARCHITECTURE(11, 215, 91),
    SYS_openat = BY_ARCHITECTURE(257, 56, 322),
    SYS_pipe2 = BY_ARCHITECTURE(293, 59, 359),
    SYS_poll = BY_ARCHITECTURE(271, 73, 168),  // ppoll, but on armv7, where its time has two layouts
    SYS_prctl = BY_ARCHITECTURE(157, 167, 172),
    SYS_read = BY_ARCHITECTURE(0, 63, 3),
    SYS_recvmsg = BY_ARCHITECTURE(47, 212, 297),
    SYS_rt_sigaction = BY_ARCHITECTURE(13, 134, 174),
    SYS_rt_sigprocmask = BY_ARCHITECTURE(14, 135, 175),
    SYS_sched_setaffinity = BY_ARCHITECTURE(203, 122, 241),
    SYS_setsid = BY_ARCHITECTURE(112, 157, 66),
    SYS_shutdown = BY_ARCHITECTURE(48, 210, 293),
    SYS_signalfd4 = BY_ARCHITECTURE(289, 74, 355),
    SYS_socket = BY_ARCHITECTURE(41, 198, 281),
    SYS_wait4 = BY_ARCHITECTURE(61, 260, 114),
    SYS_waitid = BY_ARCHITECTURE(247, 95, 280),
    SYS_write = BY_ARCHITECTURE(1, 64, 4),
};

enum { E2BIG = 7, EAGAIN = 11, EISDIR = 21, EMFILE = 24, ENOSYS = 38 };
enum { SIGHUP = 1, SIGINT = 2, SIGKILL = 9, SIGPIPE = 13, SIGTERM = 15, SIGCHLD = 17, SIGCONT = 18, LAST_SIGNAL = 64 };
enum { O_RDONLY = 0, O_RDWR = 2, O_NOCTTY = 0400, O_NONBLOCK = 04000, O_CLOEXEC = 02000000, AT_FDCWD = -100 };
enum { F_SETFL = 4, F_SETPIPE_SZ = 1031, F_GET_SEALS = 1034 };
enum { CLOCK_MONOTONIC = 1, CLOCK_THREAD_CPU = 3, CLOCK_MONOTONIC_RAW = 4, CLOCK_BOOTTIME = 7 };
enum { POLLIN = 1, POLLOUT = 4 };
enum { STANDARD_INPUT, STANDARD_OUTPUT, STANDARD_ERROR };

struct pollfd {
    int fd;
    short events, revents;
};

long system_call(long number, long a, long b, long c, long d, long e, long f);

// sys(read, file, buffer, size), with any number of arguments up to six.
#define sys(name, ...) SIX_ARGUMENTS(SYS_##name, __VA_ARGS__, 0, 0, 0, 0, 0, 0)
#define SIX_ARGUMENTS(number, a, b, c, d, e, f, ...) \
    system_call(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define MIN(a, b) ((a) < (b) ? (a) : (b))

// Times are in nanoseconds.
#define MILLISECOND 1000000ll
#define SECOND 1000000000ll
#define NEVER INT64_MAX

int64_t read_clock(int clock);
int open_file(const char* path, int flags);
long fork_process(void);
void wait_for_files(struct pollfd* files, size_t count, int64_t longest);
_Noreturn void exit_now(int status);

void* memcpy(void* restrict to, const void* restrict from, size_t size);
void* memset(void* to, int byte, size_t size);
size_t strlen(const char* text);
size_t write_number(char* to, uint32_t number);  // in decimal, with a NUL; returns the count of digits

// What the kernel gave the process as it started.
extern char** environment;
extern uint32_t page_bytes, ticks_a_second;

int agent_main(void);
