// One runtime's connection to the server: when the queue is sent, when the application waits, and what is dropped.
#pragma once
#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

#include "basics.h"
#include "queue.h"

namespace {

constexpr int SEND_EVERY_MS = 20;
constexpr uint64_t WAIT_ABOVE = 12 << 20;  // bytes in the queue
constexpr uint64_t WAIT_AT_ONCE_ABOVE = Queue::CAPACITY - (64 << 10);
constexpr uint64_t WAIT_UNTIL = 11 << 20;
constexpr uint64_t STOP_DROPPING_BELOW = 4 << 20;
constexpr int64_t LONGEST_WAIT = 2000 * MS;
constexpr int64_t ELAPSED_FOR_EACH_WAITED = 4;  // how slowly the allowance grows back
constexpr size_t FULL_PACKET = LARGEST_PACKET - 64;  // too full for another message
constexpr int WANTED_SOCKET_BUFFER = 2 << 20;

struct Connection {
    // The locks are taken in this order.
    pthread_mutex_t flushing;  // keeps Arm NN's packets in order on their way to the queue
    pthread_mutex_t sending;   // held across a write to the socket, so a running inference does not wait for it
    pthread_mutex_t state;     // never held across a system call

    // Arm NN's own objects and functions. With no service, this connection is free for another runtime.
    void* service;
    void* send_thread;
    void* armnn_connection;
    void (*flush_buffer)(void* send_thread, void* armnn_connection, bool notify);
    uint64_t (*timestamp)();

    pid_t pid;
    int fd;
    int largest_socket_buffer;
    bool open, stopping, server_gone;
    unsigned counter_samples;

    bool should_wait;  // guarded by `flushing`

    // Guarded by `state`.
    Queue queue;
    bool dropping;
    uint64_t dropped_bytes;
    unsigned waiting_threads;
    int64_t allowance;     // how long the application may still be held,
    int64_t allowance_at;  // as of this time

    void begin(int socket) {
        fd = socket;
        pid = getpid();
        socklen_t size = sizeof largest_socket_buffer;
        resize_socket_buffer(WANTED_SOCKET_BUFFER);
        getsockopt(fd, SOL_SOCKET, SO_SNDBUF, &largest_socket_buffer, &size);
        resize_socket_buffer(largest_socket_buffer / 4 * 3);  // the rest is kept for `finish`
        queue.clear();
        dropping = stopping = server_gone = false;
        dropped_bytes = counter_samples = waiting_threads = 0;
        allowance = LONGEST_WAIT;
        allowance_at = now();
        store(open, true);
    }

    // Moves Arm NN's finished buffers to the queue. Arm NN calls `write` for each.
    void flush(bool notify) {
        bool wait;
        {
            Lock lock(flushing);
            should_wait = false;
            flush_buffer(send_thread, armnn_connection, notify);
            wait = should_wait;
        }
        if (wait) wait_for_room(false);  // with no lock held, so that other threads can finish their inferences
    }

    void write(const char* packet, size_t size) {
        if (load(server_gone)) return;
        uint64_t backlog = 0;
        {
            Lock lock(state);
            if (!queue.fits(size + sizeof(Notice))) dropping = true;
            if (dropping) {
                dropped_bytes += size;
            } else {
                queue.append(packet, size);
                backlog = queue.size();
            }
        }
        uint32_t family = header_of(packet).type >> FAMILY_SHIFT;
        // Arm NN sends a packet that is not full only between inferences, where a wait spoils no figure.
        should_wait = backlog > WAIT_ABOVE && family == TIMELINE && size < FULL_PACKET;
        if (backlog > WAIT_AT_ONCE_ABOVE) wait_for_room(true);
        if (family == CONTROL) send_queued();
        if (family == COUNTERS) store(counter_samples, counter_samples + 1);
    }

    // Tells the server that this client has the library, with a longer `info` text at the packet's end.
    void write_metadata(const char* packet, size_t size) {
        Metadata metadata;
        char* copy = static_cast<char*>(memcpy(&metadata, packet, size));
        const char* info = packet + sizeof(Header) + metadata.info_offset;
        int added = snprintf(copy + size, sizeof metadata - size, "%.128s (gatord-py preload)", info) + 1;
        metadata.info_offset = metadata.header.length;
        metadata.header.length += added;
        write(copy, size + added);
    }

    uint64_t queued() {
        Lock lock(state);
        return queue.size();
    }

    // Sends as much as the socket takes without blocking.
    void send_queued() {
        Lock lock(sending);
        ssize_t taken = 0;
        while (taken >= 0 && load(open) && !load(server_gone)) {
            const char* data;
            size_t size;
            {
                Lock inner(state);
                queue.mark_sent(taken);
                if (dropping && queue.size() < STOP_DROPPING_BELOW) stop_dropping();
                data = queue.front();
                size = queue.front_size();
            }
            if (size == 0) return;
            taken = send(fd, data, size, MSG_DONTWAIT | MSG_NOSIGNAL);
            if (taken < 0 && (errno == EPIPE || errno == ECONNRESET)) store(server_gone, true);
        }
    }

    // Sends what is left. If the server does not take it, the stream still ends with a whole packet and a notice.
    void finish() {
        if (load(server_gone)) return;
        if (!drain_to(0)) {
            Lock lock(sending);
            Lock inner(state);
            dropped_bytes += queue.discard_unsent_packets();
            stop_dropping();
        }
        resize_socket_buffer(largest_socket_buffer);
        send_queued();
        store(server_gone, true);
    }

private:
    void resize_socket_buffer(int size) {
        size /= 2;  // the kernel doubles it
        setsockopt(fd, SOL_SOCKET, SO_SNDBUF, &size, sizeof size);
    }

    void stop_dropping() {
        dropping = false;
        queue.append_notice("gatord-py dropped bytes=%llu", dropped_bytes);
    }

    // Within an inference the notice says when the wait began, so that it can be taken out of a layer's time.
    void wait_for_room(bool within_inference) {
        uint64_t start = timestamp();
        int64_t began = now();
        bool found_room = drain_to(WAIT_UNTIL);
        int64_t waited = now() - began;
        Lock lock(state);
        if (within_inference) {
            queue.append_notice("gatord-py waited start=%llu ns=%llu", start, waited);
        } else {
            queue.append_notice("gatord-py waited ns=%llu", waited);
        }
        if (!found_room) dropping = true;
    }

    // Holds the calling thread until the queue is this short. Returns false if the allowance ran out first.
    bool drain_to(uint64_t size) {
        int64_t deadline = begin_waiting();
        send_queued();
        while (queued() > size && !load(server_gone) && now() < deadline) {
            pollfd socket{fd, POLLOUT, 0};
            poll(&socket, 1, SEND_EVERY_MS);
            send_queued();
        }
        end_waiting(deadline);
        return queued() <= size;
    }

    // Returns the deadline, which threads that wait together share.
    int64_t begin_waiting() {
        int64_t time = now();
        Lock lock(state);
        if (waiting_threads == 0) {
            allowance = least(LONGEST_WAIT, allowance + (time - allowance_at) / ELAPSED_FOR_EACH_WAITED);
            allowance_at = time;
        }
        ++waiting_threads;
        return allowance_at + allowance;
    }

    void end_waiting(int64_t deadline) {
        int64_t time = now();
        Lock lock(state);
        --waiting_threads;
        if (waiting_threads == 0) {
            allowance = deadline - time;
            allowance_at = time;
        }
    }
};

}  // namespace
