// What a C library would provide: the entry point, the instruction that calls the kernel, and a few helpers.
#include "system.h"

char** environment;
uint32_t page_bytes, ticks_a_second;

#if defined(__x86_64__)
__asm__(".text\n .global _start\n _start: mov %rsp, %rdi\n call start_from_stack");

long system_call(long number, long a, long b, long c, long d, long e, long f) {
    register long r10 __asm__("r10") = d, r8 __asm__("r8") = e, r9 __asm__("r9") = f;
    __asm__ volatile("syscall" : "+a"(number) : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9) : "rcx", "r11", "memory");
    return number;
}
#elif defined(__aarch64__)
__asm__(".text\n .global _start\n _start: mov x0, sp\n bl start_from_stack");

long system_call(long number, long a, long b, long c, long d, long e, long f) {
    register long x8 __asm__("x8") = number, x0 __asm__("x0") = a, x1 __asm__("x1") = b, x2 __asm__("x2") = c;
    register long x3 __asm__("x3") = d, x4 __asm__("x4") = e, x5 __asm__("x5") = f;
    __asm__ volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5) : "memory");
    return x0;
}
#else
__asm__(".text\n .global _start\n _start: mov r0, sp\n bl start_from_stack");

long system_call(long number, long a, long b, long c, long d, long e, long f) {
    register long r7 __asm__("r7") = number, r0 __asm__("r0") = a, r1 __asm__("r1") = b, r2 __asm__("r2") = c;
    register long r3 __asm__("r3") = d, r4 __asm__("r4") = e, r5 __asm__("r5") = f;
    __asm__ volatile("svc 0" : "+r"(r0) : "r"(r7), "r"(r1), "r"(r2), "r"(r3), "r"(r4), "r"(r5) : "memory");
    return r0;
}
#endif

// The stack has the count of arguments, the arguments, the environment, and then pairs of a key and a value.
__attribute__((used)) _Noreturn void start_from_stack(long* stack) {
    enum { AT_PAGESZ = 6, AT_CLKTCK = 17, READY_TO_RUN = 42 };
    // With any argument it only shows that it can run here.
    if (stack[0] > 1) exit_now(READY_TO_RUN);
    environment = (char**)(stack + stack[0] + 2);
    long* pair = (long*)environment;
    while (*pair) ++pair;
    for (++pair; pair[0]; pair += 2) {
        if (pair[0] == AT_PAGESZ) page_bytes = pair[1];
        if (pair[0] == AT_CLKTCK) ticks_a_second = pair[1];
    }
    exit_now(agent_main());
}

_Noreturn void exit_now(int status) {
    for (;;) sys(exit_group, status);
}

int64_t read_clock(int clock) {
    int64_t time[2] = {0, 0};
    if (sys(clock_gettime, clock, time) == 0) return time[0] * SECOND + (long)time[1];
    long narrow[2] = {0, 0};
#if defined(__arm__)
    enum { SYS_clock_gettime_before_linux_5_1 = 263 };
    sys(clock_gettime_before_linux_5_1, clock, narrow);
#endif
    return narrow[0] * SECOND + narrow[1];
}

int open_file(const char* path, int flags) { return sys(openat, AT_FDCWD, path, flags | O_CLOEXEC | O_NOCTTY); }

long fork_process(void) { return sys(clone, SIGCHLD); }

void wait_for_files(struct pollfd* files, size_t count, int64_t longest) {
    // It may return early. Within 32 bits, armv7 can divide without a library.
    uint32_t nanoseconds = longest < 0 ? 0 : MIN(longest, 4 * SECOND);
#if defined(__arm__)
    sys(poll, files, count, (nanoseconds + 999999u) / 1000000u);
#else
    long time[2] = {nanoseconds / SECOND, nanoseconds % SECOND};
    sys(poll, files, count, time);
#endif
}

void* memcpy(void* restrict to, const void* restrict from, size_t size) {
    for (size_t i = 0; i < size; ++i) ((char*)to)[i] = ((const char*)from)[i];
    return to;
}

void* memset(void* to, int byte, size_t size) {
    for (size_t i = 0; i < size; ++i) ((char*)to)[i] = byte;
    return to;
}

#if defined(__arm__)
// The names under which a compiler for armv7 calls those two.
void __aeabi_memcpy(void* to, const void* from, size_t size) { memcpy(to, from, size); }
void __aeabi_memcpy4(void* to, const void* from, size_t size) { memcpy(to, from, size); }
void __aeabi_memcpy8(void* to, const void* from, size_t size) { memcpy(to, from, size); }
void __aeabi_memclr(void* to, size_t size) { memset(to, 0, size); }
void __aeabi_memclr4(void* to, size_t size) { memset(to, 0, size); }
void __aeabi_memclr8(void* to, size_t size) { memset(to, 0, size); }
#endif

size_t strlen(const char* text) {
    size_t size = 0;
    while (text[size]) ++size;
    return size;
}

size_t write_number(char* to, uint32_t number) {
    size_t before = number >= 10 ? write_number(to, number / 10) : 0;
    to[before] = '0' + number % 10;
    to[before + 1] = 0;
    return before + 1;
}
