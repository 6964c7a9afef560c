// The beginnings of the structures of TFLite's C interface, as they are from TensorFlow 2.3 to LiteRT 2.5.
#pragma once
#include <stddef.h>
#include <stdint.h>

namespace tflite_c {

constexpr int OK = 0;
constexpr int ABSENT = -1;  // in place of an optional input
constexpr int CUSTOM = 32, DELEGATE = 51;  // operator codes
constexpr int CONSTANT = 1, DYNAMIC = 4;  // ways to allocate a tensor
constexpr int64_t ALLOWS_DYNAMIC_TENSORS = 1;

struct Integers {
    int size;
    const int* begin() const { return &size + 1; }
    const int* end() const { return begin() + size; }
};

struct Tensor {
    int type;
    void* data;
    Integers* shape;
    float scale;
    int32_t zero_point;
    int allocation_type;
    size_t bytes;
    const void* allocation;
    const char* name;
    void* delegate;
    int buffer_handle;
    bool stale, variable;
    struct { int type; void* parameters; } quantization;
    void* sparsity;
    Integers* shape_signature;
};

struct Node {
    Integers *inputs, *outputs, *intermediates, *temporaries;
    void* state;
    void* options;
};

struct Context;
using Invoke = int (*)(Context*, Node*);
using Free = void (*)(Context*, void* state);

// What an opaque delegate, or a custom operator, registers in place of the functions below.
struct OpaqueRegistration {
    const char* name;
    int version;
    void *init, *free, *prepare;
    Invoke invoke;
};

struct Registration {
    void* init;
    Free free;
    void* prepare;
    Invoke invoke;
    void* profiling_string;
    int32_t code;
    const char* name;
    int version;
    OpaqueRegistration* opaque;  // from TensorFlow 2.10
};

using GetPlan = int (*)(Context*, Integers**);
using GetNode = int (*)(Context*, int index, Node**, Registration**);

// One subgraph of one interpreter.
struct Context {
    size_t tensor_count;
    GetPlan get_plan;
    Tensor* tensors;
    void *subgraph, *resize_tensor, *report_error, *add_tensors;
    GetNode get_node;
    void* replace_nodes;
    int threads;
    void *get_external_context, *set_external_context;
    bool allows_float16;
    void* profiler;
};

struct Delegate {
    void* state;
    int (*prepare)(Context*, Delegate*);
    void *copy_from_buffer, *copy_to_buffer, *free_buffer;
    int64_t flags;
    struct { void* state; int (*prepare)(Context*, Delegate*, void* state); }* opaque;  // if `prepare` is null
    void* later_members[16];
};

// With another size of tensor, the second and later ones read as nonsense. No pointer is followed to find that out.
inline bool has_known_layout(const Context& context) {
    for (size_t index = 0; index < context.tensor_count; ++index) {
        const Tensor& tensor = context.tensors[index];
        bool plausible = unsigned(tensor.type) < 64 && unsigned(tensor.allocation_type) < 16;
        if (!plausible || (!tensor.delegate && tensor.buffer_handle != -1)) return false;
    }
    return true;
}

// Null unless TFLite calls that one's functions. Only they can be without `invoke`, so older releases never get here.
inline OpaqueRegistration* opaque_part(const Registration& registration) {
    bool may_have = registration.code == DELEGATE || registration.code == CUSTOM;
    return may_have && !registration.invoke ? registration.opaque : nullptr;
}

// Of a delegate or a custom operator.
inline const char* name_of(const Registration& registration) {
    const OpaqueRegistration* opaque = opaque_part(registration);
    const char* name = opaque ? opaque->name : registration.name;
    return name && (registration.code == DELEGATE || registration.code == CUSTOM) ? name : "";
}

// The nodes that a delegate's node stands for. Their list lies straight after the options, which have two forms.
inline const Integers* replaced_nodes(const Node& node, const Registration& registration) {
    auto words = static_cast<void**>(node.options);
    if (registration.code != DELEGATE || !words) return nullptr;
    if (words[1] == words + 4) return static_cast<Integers*>(words[1]);
    return words[2] == words + 5 ? static_cast<Integers*>(words[2]) : nullptr;
}

// How many integers an operator's options begin with: its padding, strides, window and activation.
inline int integer_options(int code) {
    enum { ADD, AVERAGE_POOL, CONCATENATION, CONV, DEPTHWISE_CONV, FULLY_CONNECTED = 9, L2_POOL = 12, MAX_POOL = 17,
           MUL, SUB = 41, DIV, TRANSPOSE_CONV = 67 };
    switch (code) {
        case ADD: case SUB: case MUL: case DIV: case FULLY_CONNECTED: return 1;
        case CONCATENATION: return 2;
        case TRANSPOSE_CONV: return 3;
        case CONV: return 4;
        case DEPTHWISE_CONV: return 5;
        case AVERAGE_POOL: case L2_POOL: case MAX_POOL: return 6;
        default: return 0;
    }
}
constexpr int BATCH_MATMUL = 126;  // whose options begin with a bool: whether its first input is transposed

}  // namespace tflite_c
