#include "own_socket.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "../stream/counters.h"
#include "../stream/opening.h"
#include "../stream/shared_ring.h"
#include "timeline_writer.h"

namespace own_socket {
namespace {

// A runtime that is being destroyed waits for this to pass. Arm NN's own choice is a second.
constexpr uint32_t LONGEST_WAIT_MS = 100;

struct Connection {  // Arm NN's SocketProfilingConnection
    void* table;
    const char* name;
    pollfd socket;
};

using Write = bool (*)(void* connection, const char* packet, uint32_t size);

// Arm NN's own functions. A command is returned through memory, and is only passed on.
Owned (*read_command)(Connection*, uint32_t timeout_ms);
Owned (*counter_registry)(void* backend, uint16_t highest_uid);
Write write_to_file, write_to_both;

bool counters_registered, another_server, copied_to_file;

bool has_a_server(int socket) {
    sockaddr_un peer;
    socklen_t size = sizeof peer;
    return getpeername(socket, reinterpret_cast<sockaddr*>(&peer), &size) == 0 && size > sizeof peer.sun_family;
}

// Puts a socket in this one's place, whose other end has sent an acknowledgement and closed.
void acknowledge_in_servers_place(int socket) {
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, pair) != 0) return;
    PacketHeader acknowledgement{ACKNOWLEDGEMENT, 0};
    send(pair[1], &acknowledgement, sizeof acknowledgement, MSG_NOSIGNAL);
    int to_server = fcntl(socket, F_DUPFD_CLOEXEC, 0);
    dup3(pair[0], socket, O_CLOEXEC);
    shutdown(to_server, SHUT_RDWR);  // which wakes the thread that waits for a command
    close(to_server);
    close(pair[0]);
    close(pair[1]);
}

// Before the metadata is sent. True if the socket stays open to the reader of the ring.
bool settle(int socket) {
    Lock lock;
    if (!lock || load(another_server) || !has_a_server(socket)) return false;
    if (!ring.attached) {
        store(another_server, true);
    } else if (load(counters_registered)) {
        counters::leave_to_service();
        return true;
    } else {
        acknowledge_in_servers_place(socket);
    }
    return false;
}

// The same metadata, with an `info` text that tells the server that this client cannot be harmed.
void mark_metadata(const char* packet, uint32_t size, Packets& marked) {
    constexpr size_t INFO_OFFSET_AT = 16;
    const char* body = packet + sizeof(PacketHeader);
    uint32_t length = size - sizeof(PacketHeader), rest = INFO_OFFSET_AT + sizeof length;
    marked.packet(METADATA, body, INFO_OFFSET_AT);
    marked.add_fields(length);
    marked.add(body + rest, length - rest);
    marked.add("ArmNN" PRELOAD_MARK, sizeof "ArmNN" PRELOAD_MARK);
}

bool write_packet(Connection* connection, const char* packet, uint32_t size) {
    PacketHeader header;
    memcpy(&header, packet, sizeof header);
    Packets marked;
    if (header.type == METADATA && settle(connection->socket.fd)) {
        mark_metadata(packet, size, marked);
        if (marked.whole()) packet = marked.data(), size = marked.size();
    }
    return send(connection->socket.fd, packet, size, MSG_NOSIGNAL) >= 0 || errno == EPIPE || errno == ECONNRESET;
}

bool has_command(int socket) {
    int unread = 0;
    return ioctl(socket, FIONREAD, &unread) == 0 && size_t(unread) >= sizeof(PacketHeader);
}

Owned wait_for_command(Connection* connection, uint32_t timeout_ms) {
    int socket = connection->socket.fd, wait_ms = least(timeout_ms, LONGEST_WAIT_MS);
    pollfd waiting{socket, POLLIN, 0};
    bool woke_early = poll(&waiting, 1, wait_ms) > 0;
    if (has_command(socket)) return read_command(connection, 0);
    if (woke_early) poll(nullptr, 0, wait_ms);  // the server has gone
    // Given no socket, Arm NN throws the time-out that its caller expects.
    Connection silent{connection->table, connection->name, {-1, POLLIN, 0}};
    return read_command(&silent, 0);
}

Owned note_counters(void* backend, uint16_t highest_uid) {
    store(counters_registered, true);
    return counter_registry(backend, highest_uid);
}

template <Write* armnn_write> bool note_file(void* connection, const char* packet, uint32_t size) {
    store(copied_to_file, true);
    return (*armnn_write)(connection, packet, size);
}

template <class Function, class Replacement>
void replace(const Armnn& armnn, const char* table, const char* name, Function& function, Replacement replacement) {
    if (!armnn.find(function, "_ZN", name)) return;
    Table(armnn.find("_ZTVN", table)).replace(reinterpret_cast<void*>(function), reinterpret_cast<void*>(replacement));
}

}  // namespace

void take_over(const Armnn& armnn) {
    Write unused;
#define METHOD(class_name, method) class_name "E", class_name method
    replace(armnn, METHOD("25SocketProfilingConnection", "11WritePacketEPKhj"), unused, write_packet);
    replace(armnn, METHOD("25SocketProfilingConnection", "10ReadPacketEj"), read_command, wait_for_command);
    replace(armnn, METHOD("16BackendProfiling", "31GetCounterRegistrationInterfaceEt"), counter_registry, note_counters);
    replace(armnn, METHOD("27FileOnlyProfilingConnection", "11WritePacketEPKhj"), write_to_file, note_file<&write_to_file>);
    replace(armnn, METHOD("38ProfilingConnectionDumpToFileDecorator", "11WritePacketEPKhj"), write_to_both,
            note_file<&write_to_both>);
}

bool backend_has_counters() { return load(counters_registered); }
bool leads_to_another_server() { return load(another_server); }
bool is_copied_to_file() { return load(copied_to_file); }

}  // namespace own_socket
