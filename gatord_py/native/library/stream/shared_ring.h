// The process's side of the ring that `../ring.h` describes.
#pragma once
#include "../../ring.h"
#include "hand_over.h"
#include "packets.h"

// Its length is the caller's to keep, since the reader could change what is in the ring.
struct Lane {
    RingLane* shared;
    char* bytes;
    uint32_t serial;

    // Empties it, for a new packet.
    void restart(uint32_t type = TIMELINE_MESSAGES, RingDue due = RING_DUE_WHEN_STUCK) {
        ++serial;
        show(0);
        store(shared->taken, 0);
        store(shared->packet_type, type);
        store(shared->due, due);
#ifndef __SANITIZE_THREAD__  // which knows no fences
        __atomic_thread_fence(__ATOMIC_RELEASE);  // the reader must not see new bytes under the old serial number
#endif
    }
    void show(uint32_t length) { store(shared->state, serial * RING_LANE_BYTES + length); }

    // How many of its `length` bytes the reader has passed on already.
    uint32_t taken(uint32_t length) const {
        uint32_t bytes_taken = load(shared->taken) - serial * RING_LANE_BYTES;
        return bytes_taken <= length ? bytes_taken : 0;
    }

    void hold(const Packets& one_packet, RingDue due);
};

// The first lanes hold what the stream is to end with, in this order. The others are for inferences.
enum { COUNTERS_LANE, DROPS_LANE, ENDED_LANE, FIRST_INFERENCE_LANE };

// Use it under the lock. Each new ring takes the last one's addresses, so a thread's lane is always safe to write to.
class SharedRing {
public:
    bool attached = false;
    int owner = 0;  // the pid that offered it

    bool offer();  // a new ring, to whoever listens
    void check_reader() { attached = attached && doorbell.is_held(); }
    void leave_to_parent();

    // Around `mlockall`, which fills all memory that can be read. Lanes stay, since threads write them without the lock.
    void hide_blocks();
    void show_blocks();

    Lane& lane(int number) { return lanes[number]; }

    size_t capacity() const { return size_t(block_count) * RING_BLOCK_BYTES; }
    size_t room();
    void append(const void* bytes, size_t size);  // for which there is room; the reader sees them at `publish`
    void publish();

    // Gives the next whole command, with as much of its body as fits.
    bool next_command(PacketHeader& command, char (&body)[RING_COMMAND_BYTES]);

private:
    RingHeader& header() { return *reinterpret_cast<RingHeader*>(memory); }
    void protect_blocks(int protection);
    size_t size() const { return RING_BLOCKS_AT + capacity(); }
    uint16_t& block_at(uint32_t position) { return blocks[position / RING_BLOCK_BYTES % block_count]; }
    void choose_block();
    void leave_block();
    void copy_commands(void* to, uint32_t position, size_t size);

    char* memory = nullptr;
    Doorbell doorbell{};
    Lane lanes[RING_LANES] = {};
    uint32_t block_count = 0;
    uint16_t blocks[RING_MOST_BLOCKS] = {};
    uint32_t written = 0, read = 0, rung_at = 0;
    uint32_t commands_read = 0, bytes_to_skip = 0;
};

extern SharedRing ring;
