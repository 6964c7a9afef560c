// The ring: memory that one process shares with its reader, which is the server or a board's agent.
//
// To the reader it is a socket. Out of it comes one client's stream in Arm NN's own protocol, little-endian, and into it
// go the server's commands. The reader moves those bytes, and need not understand them. The process never waits for it.
// Neither side trusts the other: each keeps its own copy of what it writes here, and checks what it reads.
// `gatord_py/server/intake/ring.py` is a reader.
//
// HAND-OVER. The process connects to RING_SOCKET, sends one byte with two descriptors, and closes all three.
//   1. The memory: a memfd that is sealed against shrinking. The process's mapping holds a `flock` on it.
//   2. The doorbell: a datagram socket, bound to a name that the process chose.
// The reader checks the seal, opens the memory afresh through /proc/self/fd, and closes the descriptor that it was sent,
// which shares the lock. From then on:
//   - The process has ended, or called `exec`, when the reader can take `flock(LOCK_EX | LOCK_NB)`.
//   - The reader has gone when nobody holds the doorbell. The process then offers a new ring to whoever listens next.
//     So a reader that closes both descriptors has let the process go, unharmed, at any moment.
//
// READING. Once a second, and whenever a datagram comes to the doorbell:
//   1. Try the lock, and note each lane's `state`.
//   2. Copy the stream from `read` up to `written`, and store the new `read`.
//   3. Take each lane that is due: copy the part of it that is new, and check that its serial number is still the one
//      noted. If so, store the noted state in `taken`, and pass on `packet_type`, the part's length as 32 bits, and the part.
//   4. If the lock was free in step 1, the stream has ended.
//
// A LANE holds the body of a packet that is not in the stream yet. A thread writes its inference into a lane, and moves it
// to the stream when it is whole. So a full stream costs whole inferences, and one that never ends can still be seen.
#pragma once
#include <stdint.h>

// A stream socket, abstract, padded with NULs to the whole of `sun_path` as Arm NN's is. Whoever listens on Arm NN's name
// listens on this one too. A new layout takes a new name.
#define RING_SOCKET "gatord-py-ring-1"

enum {
    RING_HEADER_BYTES = 4096,
    RING_LANES = 64,
    RING_LANE_BYTES = 1 << 18,  // a lane's `state` is its serial number times this, plus its length
    RING_BLOCK_BYTES = 1 << 18,
    RING_MOST_BLOCKS = 1024,
    RING_COMMAND_BYTES = 512,

    // Where things lie in the memory. The blocks fill the rest of it, and their number is a power of two.
    RING_LANES_AT = RING_HEADER_BYTES,
    RING_BLOCKS_AT = RING_LANES_AT + RING_LANES * RING_LANE_BYTES,
};

// When a lane that is not empty is due. Each of these includes the times below it.
enum RingDue {
    RING_DUE_WHEN_STUCK = 0,    // its state has not changed for a second
    RING_DUE_AT_LAST_READ = 1,  // the reader is about to let the process go. A lane of the kind above must be stuck, too
    RING_DUE_WHEN_ENDED = 2,    // the process has ended
};

struct RingLane {
    uint32_t state;
    uint32_t packet_type;
    uint32_t due;
    uint32_t taken;  // stored by the reader, so that the process does not send that part again
};

// A position counts bytes from the start of the stream, or of the commands, and wraps at 2^32.
struct RingHeader {
    uint32_t written;
    uint32_t commands_read;
    uint32_t read;              // stored by the reader
    uint32_t commands_written;  // stored by the reader, at most RING_COMMAND_BYTES ahead of `commands_read`
    struct RingLane lanes[RING_LANES];
    // The byte at position P is in block `blocks[P / RING_BLOCK_BYTES % number of blocks]`, at P % RING_BLOCK_BYTES.
    // The process always takes the lowest free block, so memory is touched only as far as the reader falls behind.
    uint16_t blocks[RING_MOST_BLOCKS];
    // The byte at position P is at P % RING_COMMAND_BYTES. The process obeys at its next load or inference.
    uint8_t commands[RING_COMMAND_BYTES];
};
