"""The types of layer, as each of Arm NN's front ends spells them."""

from gatord_py.naming.tflite_kinds import spelling_aside

SEQUENCE_LSTM = "UnidirectionalSequenceLSTM"

_DELEGATE_ACTIVATIONS = "ReLu BoundedReLu Sigmoid TanH LeakyReLu Elu HardSwish Gelu SoftReLu Linear"
_SPELT_ALIKE = """
    Abs Add BatchMatMul BroadcastTo Cast Ceil DepthToSpace Dequantize Div Equal Exp Fill Floor FloorDiv FullyConnected
    Gather GatherNd Greater GreaterOrEqual L2Normalization Less LessOrEqual Log LogicalAnd LogicalNot LogicalOr
    LogSoftmax Lstm Maximum Mean Minimum Mul Neg NotEqual Pad Power Prelu Quantize Reduce Reshape Resize ReverseV2 Rsqrt
    ScatterNd Shape Sin Slice Softmax SpaceToDepth Sqrt StridedSlice Sub Tile Transpose"""
# The delegate's layer types, in the parser's spelling. Only these are read, as `Identity:0` is a tensor's name.
DELEGATE_OPS = {
    **{name: name for name in _SPELT_ALIKE.split()},
    **dict.fromkeys(_DELEGATE_ACTIVATIONS.split(), "Activation"),
    "BatchToSpaceNd": "BatchToSpaceND",
    "Concat": "Concatenation",
    "Convolution2d": "Conv2D",
    "Convolution3d": "DepthwiseConv2D",  # misnamed until 24.11, and far commoner than a true Conv3D
    "DepthwiseConvolution2d": "DepthwiseConv2D",
    "Max": "ArgMax",
    "Min": "ArgMin",
    "Normalization": "LRN",
    "Pooling2d": "Pool2D",  # the name does not say whether it is an average or a maximum
    "Pooling3d": "Pool3D",
    "ReshapeExpandDims": "ExpandDims",
    "ReshapeSqueeze": "Squeeze",
    "SpaceToBatchNd": "SpaceToBatchND",
    "Splitter": "Split",
    "SplitterUnpack": "Unpack",
    "SqDiff": "SquaredDifference",
    "Stack": "Pack",
    "TransposeConvolution2d": "TransposeConv",
    "UnidirectionalSequenceLstm": SEQUENCE_LSTM,
}
# A workload's type is a layer type, but for these.
WORKLOAD_OPS = DELEGATE_OPS | {
    "Addition": "Add",
    "Convolution3d": "Conv3D",
    "DepthwiseConvolution": "DepthwiseConv2D",
    "Division": "Div",
    "Multiplication": "Mul",
    "Subtraction": "Sub",
}
# Operators that one front end or release tells apart and another does not.
FAMILIES = {
    "AveragePool2D": "Pool2D",
    "MaxPool2D": "Pool2D",
    "Mean": "Reduce",
    "MirrorPad": "Pad",
    "PadV2": "Pad",
    "SplitV": "Split",
    "LogSoftmax": "Softmax",
    "Conv3D": "DepthwiseConv2D",
}
OPS_BY_KIND = {spelling_aside(op): op for op in (*DELEGATE_OPS.values(), *FAMILIES)}
