// What is remembered of one subgraph. TFLite runs a subgraph on one thread at a time, so only the list needs atomics.
#pragma once
#include "../measuring/measurements.h"
#include "layouts.h"
#include "progress.h"

namespace {
namespace tflite_watch {
using namespace tflite_c;

constexpr int64_t NO_NETWORK = -1;
constexpr int MOST_SHAPES = 16;

template <class Item> struct List {
    Item* items;
    size_t size, capacity;

    // False if there is no memory for it.
    bool add(const Item& item) {
        if (size == capacity) {
            void* larger = realloc(items, (2 * capacity + 8) * sizeof(Item));
            if (!larger) return false;
            items = static_cast<Item*>(larger), capacity = 2 * capacity + 8;
        }
        items[size++] = item;
        return true;
    }
    void release() { free(items), *this = {}; }
    Item* begin() const { return items; }
    Item* end() const { return items + size; }
};

// For a class that begins as all zeros.
template <class Kind> void renew(Kind& object) {
    object.~Kind();
    memset(static_cast<void*>(&object), 0, sizeof object);
}

struct PlannedNode {
    const Node* node;  // only compared: TFLite may have moved it
    int index;
    bool of_armnn, of_xnnpack;
    int64_t network;  // the GUID of the Arm NN network that it runs
    int code;
    char name[NODE_NAME_BYTES];
};

// A node as it ran in this invoke, or one of XNNPACK's operators inside a node.
struct Step {
    int place;  // in the plan
    uint64_t start, end;
    char inner_name[64];
};

// The subgraph is sent as one network for each set of input shapes.
struct SentNetwork {
    uint64_t key, guid;
    uint64_t input_shapes;  // a hash
    List<uint64_t> workloads;  // one for each step
    uint32_t generation;  // of the stream that it has been described in
    uint64_t dynamic_shapes;  // a hash of those of its first invoke
    bool varies, any_shape;  // its dynamic shapes have differed from those; it is for inputs of all further shapes
};

// The virtual functions of tflite::Profiler. XNNPACK times its operators only if the context has one.
struct Profiler {
    struct Subgraph* owner;
    virtual void destroy() {}
    virtual void destroy_and_free() {}
    virtual uint32_t begin_event() { return 0; }
    virtual void end_event_with_status() {}
    virtual void end_event() {}
    virtual void add_event(const char* tag, int type, uint64_t microseconds, int64_t, int64_t);
    virtual void add_event_with_data() {}
    // Room for those that a later release may add.
    virtual uintptr_t later_1() { return 0; }
    virtual uintptr_t later_2() { return 0; }
    virtual uintptr_t later_3() { return 0; }
    virtual uintptr_t later_4() { return 0; }
};

inline uint64_t mixed(uint64_t hash, uint64_t value) { return (hash ^ value ^ hash >> 29) * 0x100000001b3 + 1; }

inline uint64_t with_shape(uint64_t hash, const Tensor& tensor, bool as_batch_of_one = false) {
    if (tensor.shape)
        for (const int& size : *tensor.shape) hash = mixed(hash, as_batch_of_one && &size == tensor.shape->begin() ? 1 : size);
    return mixed(hash, -1);
}

struct Subgraph {
    Context* context;  // null while the record is free
    Subgraph* next_in_list;
    Profiler profiler;
    // The context lends these only while a delegate is being applied, but they work at any time.
    GetPlan get_plan;
    GetNode get_node;
    bool offered_to_armnn;
    void* last_state;  // a node's, which is freed with the interpreter

    List<PlannedNode> plan;
    int node_count;
    bool plan_is_stale;
    List<int> inputs;  // tensors
    List<uint64_t> first_shapes;  // by tensor, as they were when the delegate was applied
    List<SentNetwork> sent;

    // Of the invoke that is under way.
    List<Step> steps;
    size_t next_place;  // 0 between invokes
    bool in_step;  // the nodes so far have come in the plan's order
    bool wanted, in_xnnpack;
    uint64_t began, dynamic_shapes;
    Packets packets, timeline;  // those that go before the inference's own, and those
    Measurements measurements;
    Progress progress;

    uint64_t input_shapes() const {
        uint64_t hash = 0;
        for (int input : inputs) hash = with_shape(hash, context->tensors[input]);
        return hash;
    }

    void forget_networks() {
        for (SentNetwork& each : sent) each.workloads.release();
        sent.size = 0;
    }

    void release() {
        progress.end();
        forget_networks();
        renew(packets), renew(timeline), renew(measurements);
        plan.release(), inputs.release(), first_shapes.release(), sent.release(), steps.release();
        __atomic_store_n(&context, nullptr, __ATOMIC_RELEASE);
    }
};

// Records are used again and never freed, so no thread needs a lock to look for one.
inline Subgraph*& list_of(const Context* context) {
    static Subgraph* lists[251];
    return lists[reinterpret_cast<uintptr_t>(context) % 251];
}

inline Subgraph* find_subgraph(const Context* context) {
    Subgraph* each = __atomic_load_n(&list_of(context), __ATOMIC_ACQUIRE);
    while (each && __atomic_load_n(&each->context, __ATOMIC_ACQUIRE) != context) each = each->next_in_list;
    return each;
}

// Null if there is no memory for it.
inline Subgraph* claim_subgraph(Context* context) {
    if (Subgraph* known = find_subgraph(context)) return known;
    Subgraph*& first = list_of(context);
    for (Subgraph* each = __atomic_load_n(&first, __ATOMIC_ACQUIRE); each; each = each->next_in_list) {
        Context* none = nullptr;
        if (__atomic_compare_exchange_n(&each->context, &none, context, false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE)) {
            each->offered_to_armnn = false, each->last_state = nullptr;
            return each;
        }
    }
    auto made = static_cast<Subgraph*>(calloc(1, sizeof(Subgraph)));
    if (!made) return nullptr;
    Profiler profiler;
    profiler.owner = made;
    memcpy(static_cast<void*>(&made->profiler), static_cast<void*>(&profiler), sizeof profiler);
    made->context = context;
    made->next_in_list = __atomic_load_n(&first, __ATOMIC_ACQUIRE);
    while (!__atomic_compare_exchange_n(&first, &made->next_in_list, made, true, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE)) {}
    return made;
}

}  // namespace tflite_watch
}  // namespace
