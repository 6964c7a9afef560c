// A subgraph's tensors, nodes and steps, as JSON. sources/armnn/subgraphs/description.py reads it.
#pragma once
#include <stdio.h>

#include "subgraph.h"

namespace {
namespace tflite_watch {

constexpr size_t LONGEST_NAME = 1024;

class Description {
public:
    List<char> text = {};
    bool whole = true;  // or there was no memory for it

    explicit Description(const Subgraph& subgraph) {
        put("{\"armnn\":"), number(subgraph.offered_to_armnn);
        put(",\"tensors\":"), list(subgraph.context->tensor_count, [&](size_t index) { tensor(subgraph, index); });
        put(",\"nodes\":"), list(subgraph.node_count, [&](size_t index) { node(subgraph, int(index)); });
        put(",\"steps\":"), list(subgraph.steps.size, [&](size_t index) { step(subgraph, subgraph.steps.items[index]); });
        put("}");
    }
    ~Description() { text.release(); }

private:
    void tensor(const Subgraph& subgraph, size_t index) {
        const Tensor& own = subgraph.context->tensors[index];
        // 0 if it has the shape that it had at first, 1 if only a first size of 1 has changed, and otherwise 2.
        uint64_t first = index < subgraph.first_shapes.size ? subgraph.first_shapes.items[index] : with_shape(0, own);
        int resized = first == with_shape(0, own) ? 0 : first == with_shape(0, own, true) ? 1 : 2;
        put("["), string(own.name), put(","), number(own.type), put(","), number(own.allocation_type), put(",");
        number(own.bytes), put(","), integers(own.shape), put(","), number(resized), put("]");
    }

    void node(const Subgraph& subgraph, int index) {
        Node* own;
        Registration* registration;
        subgraph.get_node(subgraph.context, index, &own, &registration);
        int code = registration->code;
        put("["), number(code), put(","), string(name_of(*registration));
        put(","), integers(own->inputs), put(","), integers(own->outputs), put(",");
        if (code == BATCH_MATMUL) list(own->options ? 1 : 0, [&](size_t) { number(*static_cast<bool*>(own->options)); });
        else list(own->options ? integer_options(code) : 0, [&](size_t at) { number(static_cast<int*>(own->options)[at]); });
        put(","), integers(replaced_nodes(*own, *registration)), put("]");
    }

    void step(const Subgraph& subgraph, const Step& own) {
        const PlannedNode& planned = subgraph.plan.items[own.place];
        put("["), number(planned.index), put(","), number(planned.network), put(","), string(own.inner_name), put("]");
    }

    template <class Write> void list(size_t count, Write write) {
        put("[");
        for (size_t index = 0; index < count; ++index) put(index ? "," : ""), write(index);
        put("]");
    }

    void integers(const Integers* values) {
        if (values) list(values->size, [&](size_t index) { number(values->begin()[index]); });
        else put("null");
    }

    void number(long long value) {
        char digits[24];
        snprintf(digits, sizeof digits, "%lld", value);
        put(digits);
    }

    // Each byte is one character, so the text is ASCII, and can be cut anywhere.
    void string(const char* bytes) {
        put("\"");
        for (size_t at = 0; bytes && bytes[at] && at < LONGEST_NAME; ++at) {
            unsigned char byte = bytes[at];
            char written[8] = {char(byte)};
            if (byte < ' ' || byte > '~' || byte == '"' || byte == '\\') snprintf(written, sizeof written, "\\u%04x", byte);
            put(written);
        }
        put("\"");
    }

    void put(const char* characters) {
        while (*characters) whole &= text.add(*characters++);
    }
};

}  // namespace tflite_watch
}  // namespace
