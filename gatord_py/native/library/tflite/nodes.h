// Timing each node that TFLite runs. An invoke begins with the first node of the plan, and ends with the last.
#pragma once
#include <dlfcn.h>

#include "../armnn/timeline_writer.h"
#include "messages.h"
#include "stand_ins.h"
#include "subgraph.h"

namespace {
namespace tflite_watch {

int timed_invoke(Invoke original, Context* context, Node* node);
void noticed_free(Free original, Context* context, void* state);
int prepare_again(int (*original)(Context*, Delegate*), Context* context, Delegate* delegate);
// TFLite has about 200 kinds of operator, and nodes of one kind share their functions.
using TimedInvokes = StandIns<timed_invoke, 512, int, Context*, Node*>;
using NoticedFrees = StandIns<noticed_free, 64, void, Context*, void*>;

inline void report_unreached(const char* why) {
    if (Lock lock; lock) stream::locked::recording(), stream::locked::report_limit(why);
}

inline bool is_named(const Registration& registration, const char* name) {
    return registration.code == DELEGATE && !strcmp(name_of(registration), name);
}

inline bool time_node(Registration& registration) {
    // TFLite knows a custom operator that nobody has supplied by its `invoke`, so that one must stay.
    if (registration.invoke)
        return (registration.code != CUSTOM || registration.prepare) && TimedInvokes::replace(registration.invoke);
    OpaqueRegistration* opaque = opaque_part(registration);
    Dl_info library;
    return opaque && dladdr(reinterpret_cast<void*>(opaque->invoke), &library) && TimedInvokes::replace(opaque->invoke);
}

// Calls `visit(index, node, registration)` for each node of the plan.
template <class Visit> void each_planned(Subgraph& subgraph, Visit visit) {
    Integers* plan;
    if (subgraph.get_plan(subgraph.context, &plan) != OK) return;
    for (int index : *plan) {
        Node* node;
        Registration* registration;
        if (subgraph.get_node(subgraph.context, index, &node, &registration) == OK) visit(index, *node, *registration);
    }
}

// An operator that cannot be timed falls between layers. A delegate holds too much for that, so nothing is then timed.
inline void read_plan(Subgraph& subgraph) {
    subgraph.plan.size = subgraph.next_place = subgraph.node_count = 0;
    subgraph.plan_is_stale = false;
    bool whole = true;
    each_planned(subgraph, [&](int index, Node& node, Registration& registration) {
        if (index >= subgraph.node_count) subgraph.node_count = index + 1;
        bool of_xnnpack = is_named(registration, "TfLiteXNNPackDelegate");
        // After a resize, TFLite applies it again without a word to the profiler. Its options begin with the delegate.
        Delegate* xnnpack = of_xnnpack && replaced_nodes(node, registration) ? *static_cast<Delegate**>(node.options) : nullptr;
        if (xnnpack && xnnpack->prepare) StandIns<prepare_again, 4, int, Context*, Delegate*>::replace(xnnpack->prepare);
        bool of_armnn = is_named(registration, "TfLiteArmNnDelegate") || is_named(registration, "armnn_delegate");
        PlannedNode planned = {&node, index, of_armnn, of_xnnpack, NO_NETWORK, registration.code, ""};
        strncpy(planned.name, name_of(registration), sizeof planned.name - 1);
        if (time_node(registration)) whole &= subgraph.plan.add(planned);
        else whole &= registration.code != DELEGATE;
    });
    if (whole) return;
    subgraph.plan.size = 0;
    report_unreached("a TFLite delegate's node could not be timed, so its subgraph was left alone");
}

// Whether the node is the next of an invoke that is being timed, or begins one.
inline bool follows_plan(Subgraph& subgraph, const Node* node) {
    auto is_at = [&](size_t place) { return place < subgraph.plan.size && subgraph.plan.items[place].node == node; };
    if (subgraph.next_place && is_at(subgraph.next_place)) return true;
    // Out of turn: the last invoke failed, or another delegate has changed the plan. The rest of this one is let pass.
    if (subgraph.next_place || subgraph.plan_is_stale || (!is_at(0) && subgraph.in_step)) read_plan(subgraph);
    subgraph.progress.end();
    if (!is_at(0)) return subgraph.in_step = false;
    subgraph.steps.size = subgraph.dynamic_shapes = 0;
    subgraph.in_xnnpack = false;
    subgraph.began = now();
    subgraph.wanted = stream::records_inference();
    renew(subgraph.measurements);
    if (subgraph.wanted) {
        subgraph.measurements.inference_started(0, subgraph.began);
        subgraph.progress.begin(subgraph.began, expected_network(subgraph));
    }
    return subgraph.in_step = true;
}

// XNNPACK gives only durations, in whole microseconds. Its operators ran back to back, and last in the node.
inline void place_inner_steps(Subgraph& subgraph, size_t first, uint64_t start, uint64_t end) {
    Step* steps = subgraph.steps.items + first;
    uint32_t count = subgraph.steps.size - first;
    for (Step* step = steps + count; step-- != steps;) {
        uint64_t duration = least(step->end, end - start);
        step->end = end;
        step->start = end -= duration;
    }
    subgraph.measurements.divide_layer(count, [&](uint64_t off_core) {
        uint32_t holders = 0, holder = 0;
        for (uint32_t place = 0; place < count; ++place)
            if (steps[place].end - steps[place].start >= off_core) ++holders, holder = place;
        return holders == 1 ? holder : count;
    });
}

inline int run_as_step(Subgraph& subgraph, size_t place, Invoke original, Node* node) {
    size_t first_step = subgraph.steps.size;
    const PlannedNode& due = subgraph.plan.items[place];
    subgraph.in_xnnpack = due.of_xnnpack;
    uint64_t previous = first_step ? subgraph.steps.items[first_step - 1].end : subgraph.began;
    subgraph.progress.node_started(previous, due.index, due.code, due.name, due.of_armnn);
    uint64_t start = now();
    subgraph.measurements.layer_started(start);
    int status = original(subgraph.context, node);
    uint64_t end = now();
    subgraph.measurements.layer_ended(end);
    subgraph.progress.node_ended();
    subgraph.in_xnnpack = false;

    if (subgraph.steps.size > first_step) place_inner_steps(subgraph, first_step, start, end);
    else subgraph.wanted &= subgraph.steps.add({int(place), start, end, ""});
    PlannedNode& planned = subgraph.plan.items[place];
    if (planned.of_armnn && latest_network()) planned.network = latest_network();
    const Tensor* tensors = subgraph.context->tensors;
    for (int output : *node->outputs)
        if (output != ABSENT && tensors[output].allocation_type == DYNAMIC)
            subgraph.dynamic_shapes = with_shape(subgraph.dynamic_shapes, tensors[output]);
    return status;
}

int timed_invoke(Invoke original, Context* context, Node* node) {
    Subgraph* subgraph = find_subgraph(context);
    if (!subgraph || !follows_plan(*subgraph, node)) return original(context, node);
    size_t place = subgraph->next_place++;
    int status = subgraph->wanted ? run_as_step(*subgraph, place, original, node) : original(context, node);
    bool is_last = subgraph->next_place == subgraph->plan.size;
    if (status != OK || is_last) subgraph->progress.end();
    if (status == OK && is_last) {
        subgraph->next_place = 0;
        if (subgraph->wanted) send_invoke(*subgraph);
    }
    return status;
}

void Profiler::add_event(const char* tag, int, uint64_t microseconds, int64_t, int64_t) {
    Subgraph& subgraph = *owner;
    if (!subgraph.context || !tag) return;
    if (subgraph.in_xnnpack) {
        Step step = {int(subgraph.next_place - 1), 0, microseconds * 1000, ""};
        strncpy(step.inner_name, *tag ? tag : "Unknown", sizeof step.inner_name - 1);
        subgraph.steps.add(step);
    } else if (!strcmp(tag, "ModifyGraphWithDelegate")) {  // as when TFLite has applied XNNPACK, which it does last
        read_plan(subgraph);
    }
}

int prepare_again(int (*original)(Context*, Delegate*), Context* context, Delegate* delegate) {
    int status = original(context, delegate);
    if (Subgraph* subgraph = find_subgraph(context)) read_plan(*subgraph);
    return status;
}

void noticed_free(Free original, Context* context, void* state) {
    Subgraph* subgraph = find_subgraph(context);
    if (subgraph && subgraph->last_state == state) {
        if (context->profiler == &subgraph->profiler) context->profiler = nullptr;
        subgraph->release();
    }
    original(context, state);
}

// Nothing says that an interpreter has gone, but that the states of its nodes are freed.
inline void notice_the_end(Subgraph& subgraph, Node& node, Registration& registration) {
    if (subgraph.last_state || registration.code == DELEGATE || !registration.invoke) return;
    if (node.state && registration.free) {
        if (NoticedFrees::replace(registration.free)) subgraph.last_state = node.state;
    } else if (!node.state && !registration.init && !registration.free && registration.code != CUSTOM) {
        Free nothing = [](Context*, void*) {};
        if (NoticedFrees::replace(nothing)) registration.free = nothing, subgraph.last_state = node.state = &subgraph;
    }
}

// Call it while a delegate is being applied, before that takes any node. Null if the subgraph is to be left alone.
inline Subgraph* begin_watching(Context* context) {
    if (!has_known_layout(*context)) {
        report_unreached("this TFLite's structures are not those that the library knows, so it was left alone");
        return nullptr;
    }
    Subgraph* subgraph = claim_subgraph(context);
    if (!subgraph) return nullptr;
    subgraph->get_plan = context->get_plan, subgraph->get_node = context->get_node;
    subgraph->inputs.size = subgraph->first_shapes.size = 0;
    subgraph->forget_networks();
    subgraph->in_xnnpack = false;

    List<bool> written = {};
    for (size_t index = 0; index < context->tensor_count; ++index)
        written.add(false), subgraph->first_shapes.add(with_shape(0, context->tensors[index]));
    bool has_xnnpack = false;
    each_planned(*subgraph, [&](int, Node& node, Registration& registration) {
        notice_the_end(*subgraph, node, registration);
        has_xnnpack |= is_named(registration, "TfLiteXNNPackDelegate");
        for (int input : *node.inputs)
            if (size_t(input) < written.size && !written.items[input] && context->tensors[input].allocation_type != CONSTANT)
                written.items[input] = subgraph->inputs.add(input);
        for (int output : *node.outputs)
            if (size_t(output) < written.size) written.items[output] = true;
    });
    written.release();
    // An XNNPACK that was set up with no profiler logs an error in every invoke that has one.
    if (!context->profiler && !has_xnnpack) context->profiler = &subgraph->profiler;
    return subgraph;
}

// Call it once the delegate has taken its nodes.
inline void finish_watching(Subgraph& subgraph) {
    read_plan(subgraph);
    subgraph.plan_is_stale = true;  // another delegate may follow
}

}  // namespace tflite_watch
}  // namespace
