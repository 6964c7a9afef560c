// Sending an invoke, once it has ended, as an inference of a network whose layers are its steps.
//
// Arm NN's own inferences lie inside it. Sent afterwards, each is a run of GUIDs and bytes that repeats, which the
// reader can take in bulk.
#pragma once
#include "../stream/stream.h"
#include "description.h"

namespace {
namespace tflite_watch {

// Each function takes its GUIDs in the order in which it writes them, as Arm NN does.
class Messages {
public:
    explicit Messages(Packets& packets) : packets(packets) {}

    uint64_t entity(uint64_t type) {
        uint64_t guid = next_guid();
        packets.entity(guid);
        packets.link(LABEL_LINK, next_guid(), guid, type, well_known.type);
        return guid;
    }

    void retain(uint64_t head, uint64_t tail, uint64_t role) { packets.link(RETENTION_LINK, next_guid(), head, tail, role); }

    void mark(uint64_t entity, uint64_t time, uint64_t event_class) {
        uint64_t event = next_guid();
        packets.event(time, thread_id(), event);
        packets.link(EXECUTION_LINK, next_guid(), entity, event, event_class);
    }

    uint64_t declare(const char* text) {
        uint64_t guid = guid_of_text(text);
        packets.label(guid, text);
        return guid;
    }

    void attribute(uint64_t entity, uint64_t role, const char* text) {
        uint64_t value = declare(text);
        packets.link(LABEL_LINK, next_guid(), entity, value, role);
    }

private:
    Packets& packets;
};

inline bool describe(const Subgraph& subgraph, SentNetwork& network, Messages& messages) {
    Description description(subgraph);
    if (!description.whole) return false;
    network.guid = messages.entity(well_known.network);
    messages.mark(network.guid, subgraph.began, well_known.start_class);
    network.workloads.size = 0;
    for (const Step& step : subgraph.steps) {
        char name[24];
        snprintf(name, sizeof name, "node %d", subgraph.plan.items[step.place].index);
        uint64_t layer = messages.entity(well_known.layer);
        messages.attribute(layer, well_known.name, name);
        messages.retain(network.guid, layer, well_known.child);
        uint64_t workload = messages.entity(well_known.workload);
        messages.attribute(workload, well_known.backend_id, "TFLite");
        messages.retain(layer, workload, well_known.child);
        if (!network.workloads.add(workload)) return false;
    }
    uint64_t role = messages.declare("tfliteDescription");
    for (size_t done = 0; done < description.text.size; done += LONGEST_LABEL) {
        char piece[LONGEST_LABEL + 1] = {};
        memcpy(piece, description.text.items + done, least(LONGEST_LABEL, description.text.size - done));
        messages.attribute(network.guid, role, piece);
    }
    return true;
}

// Past a few sets of input shapes, all further ones share a network.
inline SentNetwork* network_for(Subgraph& subgraph) {
    uint64_t structure = subgraph.steps.size;
    for (const PlannedNode& node : subgraph.plan) structure = mixed(mixed(structure, node.index), node.network);
    uint64_t input_shapes = subgraph.input_shapes(), key = mixed(structure, input_shapes);
    bool is_full = subgraph.sent.size >= MOST_SHAPES;
    for (SentNetwork& each : subgraph.sent)
        if (each.key == key || (is_full && each.key == structure)) return &each;
    if (subgraph.sent.size >= 2 * MOST_SHAPES) subgraph.forget_networks();  // its plan keeps changing
    SentNetwork made = {};
    made.key = is_full ? structure : key, made.any_shape = is_full, made.dynamic_shapes = subgraph.dynamic_shapes;
    made.input_shapes = input_shapes;
    return subgraph.sent.add(made) ? subgraph.sent.end() - 1 : nullptr;
}

// The GUID of the one that an invoke which now begins is likely to be sent as. 0 if the reader knows of none.
inline uint64_t expected_network(const Subgraph& subgraph) {
    uint64_t input_shapes = subgraph.input_shapes(), found = 0;
    for (const SentNetwork& each : subgraph.sent)
        if (each.input_shapes == input_shapes && each.generation == stream::generation()) found = each.guid;
    return found;
}

inline void send_invoke(Subgraph& subgraph) {
    KeepErrno keep_errno;
    SentNetwork* network = network_for(subgraph);
    if (!network) return;
    Packets &packets = subgraph.packets, &timeline = subgraph.timeline;
    packets.clear(), timeline.clear();
    Messages structure(packets), messages(timeline);

    uint32_t generation = stream::generation();
    bool is_new = network->generation != generation;
    bool varies = network->varies || network->dynamic_shapes != subgraph.dynamic_shapes;
    if (is_new && !describe(subgraph, *network, structure)) return;
    if (is_new || varies != network->varies) {
        const char* varying = network->any_shape ? "all" : varies ? "dynamic" : "none";
        structure.attribute(network->guid, structure.declare("tfliteVaryingShapes"), varying);
    }

    uint64_t inference = messages.entity(well_known.inference);
    messages.retain(network->guid, inference, well_known.execution_of);
    messages.mark(inference, subgraph.began, well_known.start_class);
    const uint64_t* workload = network->workloads.begin();
    for (const Step& step : subgraph.steps) {
        uint64_t execution = messages.entity(well_known.workload_execution);
        messages.retain(inference, execution, well_known.child);
        messages.retain(*workload++, execution, well_known.execution_of);
        messages.mark(execution, step.start, well_known.start_class);
        messages.mark(execution, step.end, well_known.end_class);
    }
    // The application waits for this writing too, so it is part of the invoke. So is the copying, as that sets the end.
    uint64_t end;
    subgraph.measurements.usage.inference = inference;
    subgraph.measurements.inference_ended(end, packets);
    messages.mark(inference, end, well_known.end_class);
    if (stream::send_inference(network->guid, packets, timeline)) {
        network->generation = generation, network->varies = varies;
    }
}

}  // namespace tflite_watch
}  // namespace
