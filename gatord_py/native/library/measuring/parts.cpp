#include "parts.h"

#include "../stream/stream.h"

constexpr uint32_t FIRST_CAPACITY = 256, MOST_PARTS = 1 << 16;

bool Parts::add(PartKind kind, uint64_t name, uint64_t time, uint64_t duration) {
    if (count == capacity) {
        KeepErrno keep_errno;
        uint32_t wanted = capacity ? 2 * capacity : FIRST_CAPACITY;
        void* larger = wanted <= MOST_PARTS ? realloc(rows, wanted * sizeof(Part)) : nullptr;
        if (!larger) {
            lacks_some = true;
            return false;
        }
        rows = static_cast<Part*>(larger);
        capacity = wanted;
    }
    rows[count++] = {kind, execution, name, time - inference_start, duration};
    return true;
}

void Parts::drop_kernels() {
    uint32_t kept = 0;
    for (const Part& part : *this) {
        if (part.kind == OFF_CORE) rows[kept++] = part;
    }
    count = kept;
}

// Declaring a label takes the lock, so most of those that have been are remembered.
uint64_t kernel_label(const char* name) {
    constexpr size_t REMEMBERED = 1021;
    static uint64_t declared[REMEMBERED];
    uint64_t guid = guid_of_text(name);
    if (load(declared[guid % REMEMBERED]) != guid) store(declared[guid % REMEMBERED], stream::label(name));
    return guid;
}
