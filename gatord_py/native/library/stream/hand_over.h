// The system calls that make a ring and give it to a reader. None blocks, and none leaves a descriptor open.
#pragma once
#include <stddef.h>
#include <sys/un.h>

struct Doorbell {
    sockaddr_un address;
    unsigned address_size;

    void ring() const;
    bool is_held() const;  // by a reader, or on its way to one
};

// Maps a new ring at `memory`, or anywhere if that is null. False if nobody listens, or the memory cannot be had.
bool hand_over(char*& memory, size_t bytes, Doorbell& doorbell);

// Puts private memory in a ring's place, which lets go of its lock. Threads may still be writing to their lanes.
void disown(char* memory, size_t bytes);

// A ring is a file, and growing one past `ulimit -f` would raise SIGXFSZ.
bool may_have_file_of(size_t bytes);
