// What the agent and Python say to each other, little-endian. wire/agent_frames.py has the same layouts.
// Python numbers the channels that it asks for, and an answer has the number of its request.
#pragma once
#include <stdint.h>

// All before this, on the agent's output, is a login's chatter. A HELLO follows it.
#define GREETING "\ngatord-py agent\n"

struct __attribute__((packed)) header {
    uint32_t kind, channel, length;
};

enum kind {
    // Either way.
    DATA = 1,
    CLOSE,
    // To the agent.
    PING = 10,  // a uint32_t: the seconds of silence after which the link counts as dead; 0 is for ever
    LISTEN,     // struct listen, then the bytes to send to a client that is to be drained
    START,      // struct start, then its folder, its program, its arguments and its environment, each with a NUL
    SIGNAL,     // struct signal
    READ,       // struct read, then patterns, each with a NUL
    PAUSE,      // a uint32_t: whether Python has no room for more of this channel
    RELEASE,    // this client survives a closed socket
    COLLECT,    // pass on all that the channels hold, paused or not
    // From the agent.
    HELLO = 30,  // struct hello, then its environment
    DONE,        // an int32_t: the result, or minus an error number
    CLOCKS,      // struct clocks
    OPENED,      // struct opened
    EXITED,      // struct exited
    FILES,       // an int64_t of CLOCK_MONOTONIC, then for each file a struct file, its path and its contents
    DROPPED,     // a uint64_t: bytes of a client, clients of a listener, or readings of files
};

// How a listener's clients are carried.
enum manner {
    AS_BYTES,    // when there is no room, all the rest is dropped
    AS_PACKETS,  // Arm NN's. When there is no room, whole packets are dropped. Its socket is never closed on it
    AS_RINGS,    // the preloaded library's. When there is no room, they wait in the ring
};

struct __attribute__((packed)) listen {
    uint32_t manner, name_length;
    char name[108];
};

// A process has three channels in a row: its input and its ending, its output, and its errors.
enum start_flags { WITH_INPUT = 1, OUTPUT_IS_TERMINAL = 2, ERRORS_ARE_TERMINAL = 4, ERRORS_JOIN_OUTPUT = 8 };

struct __attribute__((packed)) start {
    uint32_t flags, argument_count;
    uint16_t rows, columns;
    uint8_t cores[128];  // a bit for each; none means any
};

enum signal_scope { THE_PROCESS, ITS_GROUP, ALL_THAT_WAS_STARTED };

struct __attribute__((packed)) signal {
    uint32_t process, number, scope;  // the process is given by its channel
};

// In a pattern, these stand for the rest of a name, and for the pid of each client.
enum { ANY_ENDING = 1, EACH_CLIENT = 2 };

struct __attribute__((packed)) read {
    uint32_t period_ms;    // 0 to read once. Otherwise they are read as a client comes, and while there is one, until CLOSE
    uint32_t rest_factor;  // after a reading, it rests at least so many times as long as that took
    uint32_t only_programs;
};

struct __attribute__((packed)) file {
    uint32_t path_length, length;
};

struct __attribute__((packed)) hello {
    uint32_t pid, page_bytes, ticks_a_second;
};

struct __attribute__((packed)) clocks {
    int64_t monotonic, raw, boot;
};

struct __attribute__((packed)) opened {
    uint32_t listener, pid;
};

struct __attribute__((packed)) exited {
    uint64_t wait_status, duration_ns, cpu_us, peak_kilobytes;
};
