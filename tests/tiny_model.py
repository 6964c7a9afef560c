"""Model files made on the spot, with weights of zeros. Several have the graphs that the recorded streams ran."""

from math import prod
from pathlib import Path

import flatbuffers
import numpy as np
import tflite


class Graph:
    """Each method that adds a tensor or an operator returns a tensor's index."""

    def __init__(self, shape, name="input", dtype="float32"):
        self.dtype = dtype
        self.tensors, self.operators = [], []
        self.last = self.tensor(shape, name)
        self.inputs, self.earlier_outputs = [self.last], []  # the last result is an output too

    def tensor(self, shape, name=None, dtype=None, data=None, signature=None):
        name = name or f"t{len(self.tensors)}"
        self.tensors.append((list(shape), name, dtype or self.dtype, data, signature))
        return len(self.tensors) - 1

    def weights(self, *shape, name=None, dtype=None):
        return self.tensor(shape, name, dtype, bytes(prod(shape) * np.dtype(dtype or self.dtype).itemsize))

    def numbers(self, values):
        return self.tensor(np.shape(values), None, "int32", np.array(values, "<i4").tobytes())

    def shape(self, tensor=None):
        return self.tensors[self.last if tensor is None else tensor][0]

    def add(self, kind, *more, inputs=None, shape=None, name=None, dtype=None, options=None, activation=None, **fields):
        """Unless told otherwise, it reads the last result and keeps its shape."""
        inputs = inputs or [self.last, *more]
        if activation:
            fields["FusedActivationFunction"] = getattr(tflite.ActivationFunctionType, activation)
        self.last = self.tensor(shape or self.shape(inputs[0]), name or f"t{len(self.operators)}", dtype)
        self.operators.append((kind, inputs, self.last, options, fields))
        return self.last

    def conv(self, channels, kernel=(3, 3), stride=1, activation=None, source=None, weights_name=None, **more):
        """With no number of channels, it is depthwise."""
        source = self.last if source is None else source
        batch, height, width, depth = self.shape(source)
        fields = {"StrideH": stride, "StrideW": stride, "activation": activation}
        fields["shape"] = [batch, -(-height // stride), -(-width // stride), channels or depth]
        weights = self.weights(channels or 1, *kernel, depth, name=weights_name)
        inputs = [source, weights, self.weights(channels or depth, dtype="int32" if self.dtype == "int8" else None)]
        if channels:
            return self.add("CONV_2D", inputs=inputs, options="Conv2DOptions", **fields | more)
        return self.add(
            "DEPTHWISE_CONV_2D", inputs=inputs, options="DepthwiseConv2DOptions", DepthMultiplier=1, **fields
        )

    def reshape(self, *shape):
        return self.add("RESHAPE", self.numbers(shape), shape=shape)

    def softmax(self, name=None):
        return self.add("SOFTMAX", name=name, options="SoftmaxOptions", Beta=1.0)

    def classifier(self, classes, weights_name):
        _, height, width, depth = self.shape()
        window = {"FilterHeight": height, "FilterWidth": width, "StrideH": height, "StrideW": width}
        self.add("AVERAGE_POOL_2D", shape=[1, 1, 1, depth], options="Pool2DOptions", **window)
        self.reshape(1, depth)
        weights = self.weights(classes, depth, name=weights_name)
        self.add("FULLY_CONNECTED", weights, self.weights(classes), shape=[1, classes], options="FullyConnectedOptions")
        self.softmax("Identity")

    def dense(self, units, source=None, dtype=None, **more):
        source = self.last if source is None else source
        *rows, depth = self.shape(source)
        inputs = [source, self.weights(units, depth, dtype=dtype), self.weights(units)]
        return self.add("FULLY_CONNECTED", inputs=inputs, shape=[*rows, units], options="FullyConnectedOptions", **more)

    def open_batch(self):
        """As converters leave it: the first size of every tensor but the constants is for the application to choose."""
        self.tensors = [(*each[:4], None if each[3] else [-1, *each[0][1:]]) for each in self.tensors]
        return self

    def save(self, path, *others, old_codes=True):
        """With `others`, each graph is a signature, named after its place."""
        Path(path).write_bytes(_flatbuffer([self, *others], old_codes))
        return Path(path)


def _flatbuffer(graphs, old_codes):
    builder = flatbuffers.Builder()

    def table(name, **fields):
        getattr(tflite, f"{name}Start")(builder)
        for field, value in fields.items():
            getattr(tflite, f"{name}Add{field}")(builder, value)
        return builder.EndObject()

    def tables(items):
        builder.StartVector(4, len(items), 4)
        for item in reversed(items):
            builder.PrependUOffsetTRelative(item)
        return builder.EndVector()

    def ints(items):
        return builder.CreateNumpyVector(np.array(items, "<i4"))

    def subgraph(graph):
        tensors, operators = [], []
        for shape, name, dtype, data, signature in graph.tensors:
            fields = {"Shape": ints(shape), "Name": builder.CreateString(name)}
            if data:
                buffers.append(table("Buffer", Data=builder.CreateByteVector(data)))
                fields["Buffer"] = len(buffers) - 1
            if signature:
                fields["ShapeSignature"] = ints(signature)
            tensors.append(table("Tensor", Type=getattr(tflite.TensorType, dtype.upper()), **fields))
        for kind, inputs, output, options, settings in graph.operators:
            fields = {"OpcodeIndex": kinds.index(kind), "Inputs": ints(inputs), "Outputs": ints([output])}
            if options:
                fields["BuiltinOptionsType"] = getattr(tflite.BuiltinOptions, options)
                fields["BuiltinOptions"] = table(options, **settings)
            operators.append(table("Operator", **fields))
        ends = {"Inputs": ints(graph.inputs), "Outputs": ints([*graph.earlier_outputs, graph.last])}
        return table("SubGraph", Tensors=tables(tensors), Operators=tables(operators), **ends)

    def signature(place, graph):
        inputs, outputs = (
            tables([table("TensorMap", Name=builder.CreateString(name), TensorIndex=tensor)])
            for name, tensor in (("input", 0), ("output", graph.last))
        )
        key = builder.CreateString(f"signature{place}")
        return table("SignatureDef", Inputs=inputs, Outputs=outputs, SignatureKey=key, SubgraphIndex=place)

    buffers = [table("Buffer")]
    kinds = list(dict.fromkeys(kind for graph in graphs for kind, *_ in graph.operators))
    subgraphs = tables(list(map(subgraph, graphs)))
    codes = [
        table("OperatorCode", DeprecatedBuiltinCode=min(number, 127) if old_codes else 0, BuiltinCode=number)
        for number in (getattr(tflite.BuiltinOperator, kind) for kind in kinds)
    ]
    parts = {"OperatorCodes": tables(codes), "Subgraphs": subgraphs, "Buffers": tables(buffers)}
    if graphs[1:]:
        parts["SignatureDefs"] = tables([signature(place, graph) for place, graph in enumerate(graphs)])
    builder.Finish(table("Model", Version=3, **parts), b"TFL3")
    return builder.Output()


def tiny_model(path):
    """One softmax over 8 floats."""
    graph = Graph([1, 8], "scores")
    graph.softmax("chances")
    return graph.save(path)


def small_cnn(path, channels=8):
    """Two convolutions that Arm NN can run."""
    graph = Graph([1, 16, 16, 4])
    graph.conv(channels, activation="RELU", name="net/first/Relu")
    graph.conv(4, (1, 1), name="net/second/BiasAdd")
    return graph.save(path)


def lstm():
    """20 steps of 24 features through 32 units, and a dense layer."""
    graph = Graph([1, 20, 24])
    gates = [graph.weights(32, depth) for depth in (24, 32) for _ in range(4)]
    biases, states = [graph.weights(32) for _ in range(4)], [graph.tensor([1, 32]) for _ in range(2)]
    graph.add("UNIDIRECTIONAL_SEQUENCE_LSTM", *gates, -1, -1, -1, *biases, -1, -1, *states, shape=[1, 20, 32])
    graph.dense(4, name="output")
    return graph


def kws(channels=64):
    """The shape of MLPerf Tiny's keyword spotter."""
    graph = Graph([1, 49, 10, 1], "input_1", "int8")
    graph.conv(channels, (10, 4), 2, "RELU")
    for _ in range(4):
        graph.conv(None, activation="RELU")
        graph.conv(channels, (1, 1), activation="RELU")
    graph.classifier(12, "functional_1/dense/MatMul")
    return graph


def resnet(shortcuts=True):
    """The shape of MLPerf Tiny's ResNet."""
    graph = Graph([1, 32, 32, 3], "input_1")
    graph.conv(16, activation="RELU")
    for channels, stride in ((16, 1), (32, 2), (64, 2)):
        shortcut = graph.last
        inner = graph.conv(channels, stride=stride, activation="RELU")
        main = graph.conv(channels)
        if stride > 1:
            shortcut = graph.conv(channels, (1, 1), stride, source=shortcut)
        graph.add("ADD", inputs=[shortcut if shortcuts else inner, main], options="AddOptions", activation="RELU")
    graph.classifier(10, "model/dense/MatMul")
    return graph


def mixed():
    """That of `arm/mixed-*`, whose layers the optimiser folds, fuses, moves and splits."""
    graph = Graph([1, 16, 16, 8])
    graph.add("PAD", graph.numbers([[0, 0], [1, 1], [1, 1], [0, 0]]), shape=[1, 18, 18, 8])
    first = graph.conv(8, activation="RELU6", weights_name="a/w", shape=[1, 16, 16, 8])
    graph.add("CEIL")
    graph.conv(8)
    graph.add("RELU")
    graph.conv(8)
    graph.add("LOGISTIC")
    graph.add("ADD", first, options="AddOptions", activation="RELU")
    graph.add("MUL", graph.weights(1, 1, 1, 1))
    graph.add("TRANSPOSE", graph.numbers([0, 3, 1, 2]), shape=[1, 8, 16, 16])
    graph.add("SUM", graph.numbers([2, 3]), shape=[1, 8, 1, 1])
    graph.reshape(2, 4)
    graph.reshape(1, 8)
    graph.softmax()
    return graph


def delegated(refused_at=None):
    """That of `delegate/whole`, or with an operator that the delegate refuses at 3 (`split`) or at 8 (`tail`)."""
    graph = Graph([1, 32, 32, 4])

    def five_dimensional(kind):
        data = graph.reshape(1, 1, 32, 32, 4)
        if len(graph.operators) == refused_at:
            inputs = [graph.numbers(graph.shape()), graph.weights(1, 9, 9, 4, 4), data]
            graph.add("CONV_3D_TRANSPOSE", inputs=inputs, shape=graph.shape(), name="net/upsample")
        else:
            graph.add(kind)

    graph.conv(4, activation="RELU6")
    graph.conv(None)
    five_dimensional("TANH")
    graph.reshape(1, 32, 32, 4)
    graph.conv(4, activation="RELU")
    graph.add("MUL", graph.weights(1))
    five_dimensional("LOGISTIC")
    return graph
