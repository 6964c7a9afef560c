#include "timeline_writer.h"

#include "../measuring/measurements.h"
#include "../stream/counters.h"
#include "../stream/repeats.h"
#include "armnn_writer.h"
#include "descriptions.h"
#include "recording.h"

namespace {

THREAD_LOCAL Recording* next_inference;  // it holds the workloads of that one's inputs and outputs
THREAD_LOCAL uint64_t network_run_last;

// Up to 22.02, Arm NN's own clock overflows every 4.29 s on a 32-bit board.
uint64_t true_time(uint64_t time) {
    if (sizeof(long) == 8 || load(stream_clock) != CLOCK_MONOTONIC_RAW) return time;
    uint64_t present = now();
    return present - uint32_t(present - time);
}

class TimelineWriter final : public ArmnnWriter {
public:
    void destroy_and_free() override {
        if (subject == INFERENCE) finish_inference();
        if (subject == OTHER) commit();  // Arm NN does not commit an unload
        delete this;
    }

    void commit() override {
        if (subject == UNKNOWN && has_entity) become(OTHER);
        if (subject == LOAD) {
            stream::keep(subject_guid, packets);
            if (Lock lock; lock) counters::add(counters::LOADS, 1, now());
            subject = DONE;
        } else if (subject == OTHER && packets.size()) {
            // A backend's own events. It has its own switch for them.
            if (!stream::send(packets)) {
                if (Lock lock; lock) stream::locked::report_limit("the ring was too full for a backend's own events");
            }
            packets.clear();
        }
    }

    void entity(uint64_t guid) override {
        if (subject == UNKNOWN && !has_entity) {
            subject_guid = guid;
            has_entity = true;
        } else {
            write([=](auto& to) { to.entity(guid); });
        }
    }

    void event(uint64_t time, int thread, uint64_t guid) override {
        if (subject == INFERENCE) {
            latest = {time, thread, guid};  // its link comes next, and says what it marks
        } else {
            write([=](auto& to) { to.event(subject == LOAD ? true_time(time) : time, thread, guid); });
        }
    }

    void event_class(uint64_t guid, uint64_t name) override {
        write([=](auto& to) { to.event_class(guid, name); });
    }

    void label(uint64_t guid, const String& text) override {
        write([&](auto& to) { to.label(guid, text.text, text.size); });
    }

    void link(uint32_t kind, uint64_t guid, uint64_t head, uint64_t tail, uint64_t attribute) override {
        if (subject == INFERENCE) {
            if (kind == EXECUTION_LINK) return mark(guid, head, attribute);
            if (kind == RETENTION_LINK && tail == subject_guid) network = network_run_last = head;
        } else if (subject == UNKNOWN && has_entity && attribute == well_known.type) {
            become(subject_of_type(tail));
        } else if (subject == OTHER && attribute == well_known.end_class && unload(head)) {
            return;
        }
        write([=](auto& to) { to.link(kind, guid, head, tail, attribute); });
    }

    bool is_of_inference() const { return subject == INFERENCE; }

    uint64_t start_layer(uint64_t workload) {
        if (recording && !has_layers) reserve_guids();
        has_layers = true;
        if (!recording) return 0;
        uint64_t execution = take_guids(6);
        recording->entity(execution);
        recording->link(LABEL_LINK, execution + 1, execution, well_known.workload_execution, well_known.type);
        recording->link(RETENTION_LINK, execution + 2, subject_guid, execution, well_known.child);
        recording->link(RETENTION_LINK, execution + 3, workload, execution, well_known.execution_of);
        latest = {now(), thread_id(), execution + 4};
        write_mark(execution + 5, execution, true, true);
        return execution;
    }

    void end_layer(uint64_t execution) {
        if (!recording) return;
        latest = {now(), thread_id(), take_guids(2)};
        write_mark(latest.guid + 1, execution, true, false);
    }

private:
    enum Subject { UNKNOWN, LOAD, INPUT_OR_OUTPUT, INFERENCE, OTHER, DONE };

    // With its GUIDs all in a row, an inference repeats the last one even while other threads infer.
    void reserve_guids() {
        constexpr uint32_t FOR_A_LAYER = 8, FOR_THE_END = 2;
        uint32_t events = 0;
        if (Lock lock; lock) events = repeats::expected_events(network);
        if (events < 4) return;
        reserved_count = (events - 2) / 2 * FOR_A_LAYER + FOR_THE_END;
        next_reserved = take_armnn_guids(reserved_count);
    }

    uint64_t take_guids(uint32_t count) {
        if (reserved_count < count) {  // it has run more layers than the last time
            reserved_count = 0;
            return take_armnn_guids(count);
        }
        reserved_count -= count;
        return (next_reserved += count) - count;
    }

    static Subject subject_of_type(uint64_t type) {
        if (type == well_known.inference) return INFERENCE;
        if (type == well_known.workload) return INPUT_OR_OUTPUT;
        return type == well_known.network ? LOAD : OTHER;
    }

    void become(Subject found) {
        subject = found;
        if (subject == INFERENCE || subject == INPUT_OR_OUTPUT) {
            recording = next_inference ? next_inference : Recording::begin();
            next_inference = subject == INFERENCE ? nullptr : recording;
        }
        if (has_entity) entity(subject_guid);
    }

    template <class Message> void write(Message message) {
        if (recording) return message(*recording);
        if (subject == UNKNOWN) become(OTHER);
        if (subject == LOAD || subject == OTHER) message(packets);
    }

    bool unload(uint64_t network) {
        Lock lock;
        if (!lock || !descriptions::forget(network)) return false;
        counters::add(counters::UNLOADS, 1, now());
        subject = DONE;
        return true;
    }

    // The latest event is the start or the end of the inference, or of a layer's execution.
    void mark(uint64_t link, uint64_t entity, uint64_t event_class) {
        bool is_start = event_class == well_known.start_class, is_layer = entity != subject_guid;
        has_layers = has_layers || is_layer;
        if (!is_layer && !is_start && !has_layers) {
            asynchronous = true;  // Arm NN ends such an inference before its layers run
        } else if (recording) {
            write_mark(link, entity, is_layer, is_start);
        }
    }

    void write_mark(uint64_t link, uint64_t entity, bool is_layer, bool is_start) {
        uint64_t time = true_time(latest.time);
        if (!is_layer && is_start) measurements.inference_started(subject_guid, time);
        if (is_layer && is_start) measurements.layer_started(time);
        if (is_layer && !is_start) measurements.layer_ended(time);
        if (!is_layer && !is_start) {
            measurements.inference_ended(time, packets);
            if (reserved_count) latest.guid = take_guids(2), link = latest.guid + 1;  // nothing else refers to Arm NN's
        }
        recording->event(time, latest.thread, latest.guid);
        uint64_t event_class = is_start ? well_known.start_class : well_known.end_class;
        recording->link(EXECUTION_LINK, link, entity, latest.guid, event_class);
        recording->show();
    }

    void finish_inference() {
        if (recording && asynchronous) {
            latest = {now(), thread_id(), next_guid()};
            write_mark(next_guid(), subject_guid, false, false);
        }
        Lock lock;
        if (!lock) return;
        if (recording) recording->finish(network, packets);
        if (!asynchronous) counters::add(counters::INFERENCES, 1, true_time(latest.time));  // as Arm NN counts them
    }

    Subject subject = UNKNOWN;
    uint64_t subject_guid = 0;
    bool has_entity = false;
    Packets packets;  // a load's or a backend's; for an inference, those that go before it

    Recording* recording = nullptr;  // null if the inference is not wanted
    uint64_t network = 0;
    uint64_t next_reserved = 0;
    uint32_t reserved_count = 0;
    Measurements measurements;
    struct {
        uint64_t time;
        int thread;
        uint64_t guid;
    } latest{};
    bool has_layers = false, asynchronous = false;
};

// Ours comes first, since Arm NN's may throw.
struct BothWriters final : ArmnnWriter {
    ArmnnWriter* writers[2];

    BothWriters(ArmnnWriter* ours, ArmnnWriter* armnns) : writers{ours, armnns} {}
    void destroy_and_free() override {
        for (auto* each : writers) each->destroy_and_free();
        delete this;
    }
    void commit() override {
        for (auto* each : writers) each->commit();
    }
    void entity(uint64_t guid) override {
        for (auto* each : writers) each->entity(guid);
    }
    void event(uint64_t time, int thread, uint64_t guid) override {
        for (auto* each : writers) each->event(time, thread, guid);
    }
    void event_class(uint64_t guid, uint64_t name) override {
        for (auto* each : writers) each->event_class(guid, name);
    }
    void label(uint64_t guid, const String& text) override {
        for (auto* each : writers) each->label(guid, text);
    }
    void directory() override { writers[1]->directory(); }
    void link(uint32_t kind, uint64_t guid, uint64_t head, uint64_t tail, uint64_t attribute) override {
        for (auto* each : writers) each->link(kind, guid, head, tail, attribute);
    }
};

struct Learner final : ArmnnWriter {
    WellKnown learnt{};

    void label(uint64_t guid, const String& text) override { learnt.learn_label(guid, text.text); }
    void event_class(uint64_t guid, uint64_t name) override { learnt.learn_class(guid, name); }
};

ArmnnWriter idle_writer;  // for when there is no memory
void* our_table;

void* table_of(void* object) { return *static_cast<void**>(object); }

}  // namespace

Owned new_timeline_writer(void* also) {
    ArmnnWriter* ours = new TimelineWriter;
    if (!ours) return {also ? also : &idle_writer};
    if (!load(our_table)) store(our_table, table_of(ours));
    if (!also) return {ours};
    if (auto* both = new BothWriters(ours, static_cast<ArmnnWriter*>(also))) return {both};
    ours->destroy_and_free();
    return {also};
}

bool can_write_layers(void* writer) {
    return load(armnn_generator) && table_of(writer) == load(our_table)
        && static_cast<TimelineWriter*>(writer)->is_of_inference();
}

uint64_t write_layer_start(void* writer, uint64_t workload) {
    return static_cast<TimelineWriter*>(writer)->start_layer(workload);
}

void write_layer_end(void* writer, uint64_t execution) { static_cast<TimelineWriter*>(writer)->end_layer(execution); }

WellKnown learn_well_known(void (*declare_to)(void* writer)) {
    Learner learner;
    declare_to(&learner);
    return learner.learnt;
}

uint64_t latest_network() { return network_run_last; }
