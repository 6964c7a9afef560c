#include "shared_ring.h"

#include <sys/mman.h>

SharedRing ring;

static_assert(sizeof(RingHeader) <= RING_HEADER_BYTES);

constexpr long USUAL_MEGABYTES = 64;
constexpr uint32_t FEWEST_BLOCKS = (1 << 20) / RING_BLOCK_BYTES;
constexpr size_t RESIDENT_BLOCKS = 16;
constexpr size_t WAKE_READER_ABOVE = 2 << 20;  // unread bytes. Below it, the reader comes once a second

static uint32_t wanted_blocks() {
    const char* setting = getenv("GATORD_PY_PRELOAD_RING_MB");
    long megabytes = setting && atol(setting) > 0 ? atol(setting) : USUAL_MEGABYTES;
    uint32_t count = FEWEST_BLOCKS;
    for (; megabytes > 1 && count < RING_MOST_BLOCKS; megabytes /= 2) count *= 2;
    while (count > FEWEST_BLOCKS && !may_have_file_of(RING_BLOCKS_AT + size_t(count) * RING_BLOCK_BYTES)) count /= 2;
    return count;
}

void Lane::hold(const Packets& one_packet, RingDue due) {
    if (!one_packet.whole()) return;
    PacketHeader header;
    memcpy(&header, one_packet.data(), sizeof header);
    restart(header.type, due);
    memcpy(bytes, one_packet.data() + sizeof header, header.length);
    show(header.length);
}

bool SharedRing::offer() {
    if (!block_count) block_count = wanted_blocks();
    attached = hand_over(memory, size(), doorbell);
    if (attached) store(owner, getpid());
    if (memory && !lanes[0].shared) {
        for (int number = 0; number < RING_LANES; ++number) {
            lanes[number] = {&header().lanes[number], memory + RING_LANES_AT + number * RING_LANE_BYTES, 0};
        }
    }
    written = read = rung_at = commands_read = bytes_to_skip = 0;
    return attached;
}

void SharedRing::leave_to_parent() {
    if (memory) disown(memory, size());
    attached = false;
}

void SharedRing::protect_blocks(int protection) {
    size_t page = sysconf(_SC_PAGESIZE), first = (RING_BLOCKS_AT + page - 1) / page * page;
    mprotect(memory + first, size() - first, protection);
}

void SharedRing::hide_blocks() {
    if (memory) protect_blocks(PROT_NONE);
}

void SharedRing::show_blocks() {
    if (!memory) return;
    munlock(memory, size());
    protect_blocks(PROT_READ | PROT_WRITE);
    if (attached) madvise(memory, RING_BLOCKS_AT, MADV_DONTNEED);  // shared memory keeps what it holds
}

size_t SharedRing::room() {
    uint32_t claimed = load(header().read);
    if (claimed - read <= written - read) read = claimed;
    return capacity() - (written - read) - read % RING_BLOCK_BYTES;
}

// A backlog's blocks are unmapped once they are full, so that they do not count in the process's resident memory.
void SharedRing::leave_block() {
    size_t full = block_at(written - 1), at = RING_BLOCKS_AT + full * RING_BLOCK_BYTES;
    if (full >= RESIDENT_BLOCKS) madvise(memory + at - at % sysconf(_SC_PAGESIZE), RING_BLOCK_BYTES, MADV_DONTNEED);
}

void SharedRing::choose_block() {
    bool in_use[RING_MOST_BLOCKS] = {};
    for (uint32_t position = read - read % RING_BLOCK_BYTES; position != written; position += RING_BLOCK_BYTES) {
        in_use[block_at(position)] = true;
    }
    uint16_t lowest = 0;
    while (in_use[lowest]) ++lowest;
    block_at(written) = lowest;
    store(header().blocks[written / RING_BLOCK_BYTES % block_count], lowest);
}

void SharedRing::append(const void* bytes, size_t size) {
    for (size_t done = 0; done < size;) {
        size_t offset = written % RING_BLOCK_BYTES, part = least<size_t>(size - done, RING_BLOCK_BYTES - offset);
        if (offset == 0) choose_block();
        char* block = memory + RING_BLOCKS_AT + size_t(block_at(written)) * RING_BLOCK_BYTES;
        memcpy(block + offset, static_cast<const char*>(bytes) + done, part);
        done += part;
        written += part;
        if (written % RING_BLOCK_BYTES == 0) leave_block();
    }
}

void SharedRing::publish() {
    store(header().written, written);
    size_t enough = least(WAKE_READER_ABOVE, capacity() / 4);
    if (written - read >= enough && written - rung_at >= enough) {
        rung_at = written;
        doorbell.ring();
    }
}

void SharedRing::copy_commands(void* to, uint32_t position, size_t size) {
    for (size_t at = 0; at < size; ++at) {
        static_cast<uint8_t*>(to)[at] = load(header().commands[(position + at) % RING_COMMAND_BYTES]);
    }
}

bool SharedRing::next_command(PacketHeader& command, char (&body)[RING_COMMAND_BYTES]) {
    uint32_t waiting = load(header().commands_written) - commands_read;
    if (waiting == 0 || waiting > RING_COMMAND_BYTES) return false;
    uint32_t skipped = least(bytes_to_skip, waiting);
    bytes_to_skip -= skipped;
    commands_read += skipped;
    waiting -= skipped;

    bool whole = false;
    if (waiting >= sizeof command) {
        copy_commands(&command, commands_read, sizeof command);
        uint32_t kept = least<uint32_t>(command.length, RING_COMMAND_BYTES - sizeof command);
        whole = waiting >= sizeof command + kept;
        if (whole) {
            copy_commands(body, commands_read + sizeof command, kept);
            commands_read += sizeof command + kept;
            bytes_to_skip = command.length - kept;
            command.length = kept;
        }
    }
    store(header().commands_read, commands_read);
    return whole;
}
