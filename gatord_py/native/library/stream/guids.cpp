#include "guids.h"

WellKnown well_known;

static constexpr struct {
    uint64_t WellKnown::*guid;
    const char* text;
} LABELS[] = {
    {&WellKnown::name, "name"},
    {&WellKnown::type, "type"},
    {&WellKnown::index, "index"},
    {&WellKnown::backend_id, "backendId"},
    {&WellKnown::child, "child"},
    {&WellKnown::execution_of, "execution_of"},
    {&WellKnown::process_id, "processId"},
    {&WellKnown::layer, "layer"},
    {&WellKnown::workload, "workload"},
    {&WellKnown::network, "network"},
    {&WellKnown::connection, "connection"},
    {&WellKnown::inference, "inference"},
    {&WellKnown::workload_execution, "workload_execution"},
    {&WellKnown::start_label, "start_of_life"},
    {&WellKnown::end_label, "end_of_life"},
};

void WellKnown::learn_label(uint64_t guid, const char* text) {
    for (auto& label : LABELS) {
        if (strcmp(label.text, text) == 0) this->*label.guid = guid;
    }
}

void WellKnown::learn_class(uint64_t guid, uint64_t label) {
    if (label == start_label) start_class = guid;
    if (label == end_label) end_class = guid;
}

bool WellKnown::complete() {
    for (auto& label : LABELS) {
        if (!(this->*label.guid)) return false;
    }
    return start_class && end_class;
}

void WellKnown::declare(Packets& packets) {
    if (!complete()) {
        for (auto& label : LABELS) this->*label.guid = guid_of_text(label.text);
        start_class = guid_of_text("the class of starts");
        end_class = guid_of_text("the class of ends");
    }
    for (auto& label : LABELS) packets.label(this->*label.guid, label.text);
    packets.event_class(start_class, start_label);
    packets.event_class(end_class, end_label);
}

uint64_t next_guid() {
    static uint64_t own_sequence;
    if (auto armnn = load(armnn_next_guid)) return armnn().value;
    return __atomic_add_fetch(&own_sequence, 1, __ATOMIC_RELAXED);
}

uint64_t take_armnn_guids(uint64_t count) {
    pthread_mutex_lock(&armnn_generator->mutex);
    uint64_t first = armnn_generator->sequence;
    armnn_generator->sequence += count;
    pthread_mutex_unlock(&armnn_generator->mutex);
    return first;
}

// The FNV-1a hash.
uint64_t guid_of_text(const char* text) {
    uint64_t hash = 0xCBF29CE484222325;
    for (; *text; ++text) hash = (hash ^ static_cast<unsigned char>(*text)) * 0x100000001B3;
    return hash | STATIC_GUID;
}
