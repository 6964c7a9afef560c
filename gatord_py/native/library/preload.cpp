// Loaded into an Arm NN application with LD_PRELOAD; docs/preload.md says what it does and why.
//
// The thread that fills one of Arm NN's buffers copies it into a queue and frees it at once, so Arm NN never runs out.
// Arm NN's command thread, which would otherwise sleep in `Poll`, sends the queue. No C++ runtime is needed.
//
// This is the one file to compile. It holds the functions that replace Arm NN's, and includes their parts:
//   runtimes.h     switching profiling on in a new runtime, and stopping it
//   connection.h   when the queue is sent, when the application waits, and what is dropped
//   queue.h        the ring of packets
//   symbols.h      replacing a function, and finding the original
//   basics.h       clocks and locks
#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "runtimes.h"

namespace {

constexpr unsigned BUFFERS = 256;  // Arm NN may grow to three times this. A thread holds one while it infers.

// Arm NN throws, and the network fails to load, if a layer's name is not ASCII or does not fit a buffer.
struct PlainLabel {
    struct String {  // libstdc++'s std::string
        const char* text;
        size_t size;
        char rest[16];
    } string;
    char text[2048];

    explicit PlainLabel(const String& label) : string{text, least(label.size, sizeof text - 1), {}} {
        for (size_t at = 0; at < string.size; ++at) {
            bool ascii = static_cast<unsigned char>(label.text[at]) < 128;
            text[at] = ascii ? label.text[at] : '?';
        }
        text[string.size] = 0;
    }
};

// Sends the queue, and waits one period for a command. Arm NN is never shown a closed socket, since 20.08 would abort.
bool command_arrives(Connection& connection) {
    connection.send_queued();
    if (load(connection.server_gone)) {
        sleep_ms(SEND_EVERY_MS);
        return false;
    }
    pollfd socket{connection.fd, POLLIN, 0};
    if (connection.queued() > 0) socket.events |= POLLOUT;
    poll(&socket, 1, SEND_EVERY_MS);
    if (socket.revents & (POLLHUP | POLLERR | POLLNVAL)) {
        store(connection.server_gone, true);
    } else if (socket.revents & POLLIN) {
        int unread = 0;
        ioctl(socket.fd, FIONREAD, &unread);
        if (size_t(unread) >= sizeof(Header)) return true;
        sleep_ms(SEND_EVERY_MS);  // half a header, or a server that will say no more
    }
    return false;
}

// These are found in advance, since a signal handler or the child of a vfork may call them, and cannot search.
void (*system_exit)(int);
void (*system_abort)();

[[gnu::constructor]] void find_endings() {
    system_exit = reinterpret_cast<void (*)(int)>(dlsym(RTLD_NEXT, "_exit"));
    system_abort = reinterpret_cast<void (*)()>(dlsym(RTLD_NEXT, "abort"));
}

}  // namespace

// Arm NN's socket functions, in arm::pipe. They are thin covers for the system's, which any other socket gets.
#define WRITE "_ZN3arm4pipe5WriteEiPKv" SIZE_T
#define POLL "_ZN3arm4pipe4PollEP6pollfdmi"

REPLACE("_ZN3arm4pipe14SetNonBlockingEi", bool, set_non_blocking, int fd) {
    if (being_configured) being_configured->begin(fd);
    return fcntl(fd, F_SETFL, fcntl(fd, F_GETFL) | O_NONBLOCK) == 0;
}

REPLACE(WRITE, long, write_packet, int fd, const char* packet, size_t size) {
    Connection* connection = by_socket(fd);
    if (!connection) return write(fd, packet, size);
    if (header_of(packet).type == METADATA_TYPE && size <= LARGEST_PACKET) {
        connection->write_metadata(packet, size);
    } else {
        connection->write(packet, size);
    }
    return size;
}

REPLACE(POLL, int, wait_for_command, pollfd* sockets, nfds_t count, int timeout_ms) {
    Connection* connection = count == 1 ? by_socket(sockets->fd) : nullptr;
    if (!connection) return poll(sockets, count, timeout_ms);
    int64_t deadline = now() + timeout_ms * MS;
    while (now() < deadline && !load(connection->stopping)) {
        if (command_arrives(*connection)) {
            sockets->revents = POLLIN;
            return 1;
        }
    }
    sleep_ms(1);  // Arm NN asks again at once, until it sees that it is stopping
    return 0;
}

REPLACE("_ZN3arm4pipe5CloseEi", int, close_socket, int fd) {
    if (Connection* connection = by_socket(fd)) {
        connection->finish();
        release_connection(*connection);
    }
    return close(fd);
}

#define CONFIGURE(scope, options) "_ZN" scope "16ProfilingService25ConfigureProfilingServiceE" options "b"
#define STOP(scope) "_ZN" scope "16ProfilingService4StopEv"
#define MAKE_BUFFERS(scope) "_ZN" scope "13BufferManagerC1Ejj"
#define START(scope) "_ZN" scope "10SendThread5StartERNS0_20IProfilingConnectionE"
#define FLUSH(scope) "_ZN" scope "10SendThread11FlushBufferERNS0_20IProfilingConnectionEb"
#define WAKE(scope) SECOND_BASE "N" scope "10SendThread14SetReadyToReadEv"
#define LABEL(scope) "_ZN" scope "18SendTimelinePacket29SendTimelineLabelBinaryPacketE" UINT64 \
    "RKNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEE"

// The functions whose names differ between releases: `scope` is their namespace, and `options` a type, both mangled.
#define REPLACE_IN(scope, options) \
    REPLACE(CONFIGURE(scope, options), int, configure_service, void* self, void* switches, bool reset) { \
        static const Names names{CONFIGURE(scope, options), \
            "_ZN" scope "16ProfilingService33WaitForProfilingServiceActivationEj", FLUSH(scope), \
            "_ZN" scope "12GetTimestampEv", {STOP(scope), START(scope), WAKE(scope), WRITE, POLL}}; \
        return configure(names, self, *static_cast<Switches*>(switches), reset); \
    } \
    REPLACE(STOP(scope), void, stop_service, void* self) { \
        before_stop(self); \
        CALL_ORIGINAL(STOP(scope), stop_service, vtable(self), self); \
    } \
    /* On 32-bit Arm a constructor returns its object. */ \
    REPLACE(MAKE_BUFFERS(scope), void*, make_buffers, void* self, unsigned count, unsigned size) { \
        if (count < BUFFERS) count = BUFFERS; \
        return CALL_ORIGINAL(MAKE_BUFFERS(scope), make_buffers, __builtin_return_address(0), self, count, size); \
    } \
    REPLACE(START(scope), void, start_sending, void* self, void* target) { \
        if (being_configured && load(being_configured->open)) { \
            being_configured->armnn_connection = target; \
            store(being_configured->send_thread, self); \
        } \
        CALL_ORIGINAL(START(scope), start_sending, vtable(self), self, target); \
    } \
    REPLACE(FLUSH(scope), void, flush_buffer, void* self, void* target, bool notify) { \
        Connection* connection = by_send_thread(self); \
        if (!connection) return CALL_ORIGINAL(FLUSH(scope), flush_buffer, vtable(self), self, target, notify); \
        connection->flush(notify); \
    } \
    /* Arm NN calls this for each full buffer, to wake its sending thread. Here the caller does that thread's work. */ \
    /* It is called through the object's second base class, which begins one pointer in. */ \
    REPLACE(WAKE(scope), void, wake_sender, void** second_base) { \
        Connection* connection = by_send_thread(second_base - 1); \
        if (!connection) return CALL_ORIGINAL(WAKE(scope), wake_sender, vtable(second_base), second_base); \
        connection->flush(false); \
    } \
    REPLACE(LABEL(scope), void, send_label, void* self, uint64_t guid, const void* label) { \
        PlainLabel plain(*static_cast<const PlainLabel::String*>(label)); \
        CALL_ORIGINAL(LABEL(scope), send_label, vtable(self), self, guid, &plain.string); \
    }

namespace release_20_08 {
REPLACE_IN("5armnn9profiling", "RKNS_8IRuntime15CreationOptions24ExternalProfilingOptionsE")
}
namespace release_23_08 {
REPLACE_IN("3arm4pipe", "RKNS0_16ProfilingOptionsE")
}

// Python's multiprocessing ends a worker with the first, and an uncaught exception ends a program with the second.
REPLACE("_exit", void, exit_at_once, int status) {
    finish_all();
    if (!system_exit) find_endings();
    system_exit(status);
}

REPLACE("abort", void, abort_program) {
    finish_all();
    if (!system_abort) find_endings();
    system_abort();
}

// AddressSanitizer refuses to start behind a preloaded library, in case that replaces malloc. This one does not.
REPLACE("__asan_default_options", const char*, asan_options) { return "verify_asan_link_order=0"; }
