"""Which layers Arm NN makes of which TFLite operators."""

from gatord_py.naming.layer_names import ACTIVATION, Operator

# The optimiser moves, merges and removes these, so neither their place nor their absence says anything.
LAYOUT_KINDS = ("RESHAPE", "SQUEEZE", "EXPAND_DIMS", "TRANSPOSE", "BROADCAST_TO")
REDUCING_KINDS = ("MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN", "REDUCE_PROD")

# A layer's `op` is its operator's kind, but for case and underscores. These kinds can have another.
_OTHER_OPS = {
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
_OTHER_FUNCTIONS = {"LOGISTIC": "Sigmoid", "RELU6": "BoundedReLu", "RELU_N1_TO_1": "BoundedReLu"}


def _alike(kind: str, name: str | None) -> bool:
    return kind.replace("_", "").casefold() == (name or "").replace("_", "").casefold()


def is_activation(piece: Operator, kind: str | None) -> bool:
    """Whether a piece of a layer's work is the activation that TFLite calls `kind`."""
    if kind is None or piece.op != ACTIVATION:
        return False
    return _alike(kind, piece.function) or _alike(_OTHER_FUNCTIONS.get(kind, kind), piece.function)


def does_the_work_of(piece: Operator, kind: str) -> bool:
    """Whether a piece of a layer's work is the operator itself, and not something that was added around it."""
    if piece.op == ACTIVATION:
        return is_activation(piece, kind)
    if piece.op == "StandIn":  # the parser's placeholder for any operator that it does not know
        return True
    return _alike(kind, piece.op) or piece.op == _OTHER_OPS.get(kind)
