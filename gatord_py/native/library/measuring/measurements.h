// What the library measures itself around an inference and its layers. It lives as long as one recorded inference, and
// is called on that one's thread, just before each event is written. `time` is the event's.
//
// Asking Linux for a thread's CPU time makes it end a time slice that is over, there and then. So on a busy machine
// most waits for a core begin inside a reading, and whatever a reading ends is made to end after it.
#pragma once
#include "../stream/packets.h"
#include "parts.h"

// gatord_py/wire/measurements.py has the same layout.
struct Usage {
    uint64_t inference;  // its GUID
    uint64_t cpu;
    uint32_t voluntary_switches, involuntary_switches, minor_faults, major_faults;
    uint32_t first_core, last_core;
};

class Measurements {
public:
    ~Measurements();

    void inference_started(uint64_t guid, uint64_t time);

    void layer_started(uint64_t& time) {
        if (time - latest_event > reading_interval) read_cpu_time(time);  // what was lost since is no layer's
        running_layers_parts = &parts;
    }

    void layer_ended(uint64_t& time) {
        running_layers_parts = nullptr;
        if (time - read_at > reading_interval) note_time_off_core(time);
        latest_event = time;
        ++parts.execution;
    }

    // The layer that has just ended is sent as `count` executions. `holder(duration)` gives the one of them that its
    // time off the core lay in, or `count` if that is not known.
    template <class Holder> void divide_layer(uint32_t count, Holder holder) {
        for (Part* part = parts.end(); part != parts.begin() && part[-1].execution + 1 == parts.execution;) {
            --part;
            uint32_t place = holder(part->duration);
            if (place < count) part->execution += place;
            else part->duration = 0;
        }
        parts.execution += count - 1;
    }

    // The packet added to `before` is sent just ahead of the inference's own, or dropped with it.
    void inference_ended(uint64_t& time, Packets& before);

    Usage usage{};

private:
    void read_cpu_time(uint64_t& time);
    void note_time_off_core(uint64_t& time);

    Parts parts;
    uint64_t reading_interval = 0;
    uint64_t latest_event = 0;
    uint64_t read_at = 0, cpu_time = 0;  // the latest reading
};

// After Arm NN has made a runtime, and so has loaded its backends.
void runtime_created();
