// What is measured within an inference's layers. gatord_py/wire/measurements.py has the same layout.
#pragma once
#include "../basics.h"

enum PartKind : uint32_t { OFF_CORE, CPU_KERNEL, GPU_KERNEL };

struct Part {
    PartKind kind;
    uint32_t execution;  // which of the inference's, from 0
    uint64_t name;       // a label's GUID
    uint64_t start;      // since the inference's
    uint64_t duration;
};

class Parts {
public:
    Parts() = default;
    Parts(const Parts&) = delete;
    ~Parts() { free(rows); }

    Part* begin() { return rows; }
    Part* end() { return rows + count; }
    size_t bytes() const { return count * sizeof(Part); }

    bool add(PartKind kind, uint64_t name, uint64_t time, uint64_t duration);  // false if there is no room
    void drop_kernels();

    uint64_t inference_start = 0;
    uint32_t execution = 0;  // the one that is running
    bool lacks_some = false;

private:
    Part* rows = nullptr;
    uint32_t count = 0, capacity = 0;
};

// Those of the inference whose layer this thread is running, if it is being recorded.
inline THREAD_LOCAL Parts* running_layers_parts;

// The GUID of a label with this text, which the reader will have.
uint64_t kernel_label(const char* name);
