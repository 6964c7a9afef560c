"""Which layers Arm NN makes of which TFLite operators."""

# The optimiser moves, merges and removes these, so neither their place nor their absence says anything.
LAYOUT_KINDS = ("RESHAPE", "SQUEEZE", "EXPAND_DIMS", "TRANSPOSE", "BROADCAST_TO")
REDUCING_KINDS = ("MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN", "REDUCE_PROD")

# A layer's `op` is its operator's kind, but for case and underscores. These kinds can have another.
OTHER_OPS = {
    **dict.fromkeys(REDUCING_KINDS, "Reduce"),
    **dict.fromkeys(("AVERAGE_POOL_2D", "MAX_POOL_2D", "L2_POOL_2D"), "Pool2D"),
    **dict.fromkeys(("AveragePool3D", "MaxPool3D"), "Pool3D"),
    **dict.fromkeys(("RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR"), "Resize"),
    **dict.fromkeys(("PADV2", "MIRROR_PAD"), "Pad"),
    "CONV_3D": "DepthwiseConv2D",  # the delegate has one name for both
    "FLOOR_DIV": "Div",
    "GREATER_EQUAL": "GreaterOrEqual",
    "LESS_EQUAL": "LessOrEqual",
    "LOCAL_RESPONSE_NORMALIZATION": "LRN",
    "LOG_SOFTMAX": "Softmax",
    "POW": "Power",
    "SPLIT_V": "Split",
    "SQUARE": "Mul",
    "TFLite_Detection_PostProcess": "DetectionPostProcess",
}
# An activation's function is its kind in the same way, but for these.
OTHER_FUNCTIONS = {"LOGISTIC": "Sigmoid", "RELU6": "BoundedReLu", "RELU_N1_TO_1": "BoundedReLu"}
ACTIVATION_KINDS = ("RELU", "TANH", "LEAKY_RELU", "ELU", "GELU", "HARD_SWISH", *OTHER_FUNCTIONS)


def spelling_aside(name: str | None) -> str:
    """The same for a kind and for Arm NN's name for it."""
    return (name or "").replace("_", "").casefold()
