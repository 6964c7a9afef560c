"""Why Arm NN's delegate refused an operator, where the operator itself shows it."""

from gatord_py.model.subgraph import RefusalReason
from gatord_py.sources.armnn.subgraphs.operators import RunOperator

# Those that the delegate of any release takes. A release or a backend that lacks one gives the reason "unknown".
_KNOWN_TO_ARMNN = """
    ABS ADD ARG_MAX ARG_MIN AVERAGE_POOL_2D AveragePool3D BATCH_MATMUL BATCH_TO_SPACE_ND BROADCAST_TO CAST CEIL
    CONCATENATION CONV_2D CONV_3D DEPTH_TO_SPACE DEPTHWISE_CONV_2D DEQUANTIZE DIV ELU EQUAL EXP EXPAND_DIMS FILL FLOOR
    FLOOR_DIV FULLY_CONNECTED GATHER GATHER_ND GELU GREATER GREATER_EQUAL HARD_SWISH L2_NORMALIZATION L2_POOL_2D
    LEAKY_RELU LESS LESS_EQUAL LOCAL_RESPONSE_NORMALIZATION LOG LOG_SOFTMAX LOGICAL_AND LOGICAL_NOT LOGICAL_OR LOGISTIC
    LSTM MAX_POOL_2D MaxPool3D MAXIMUM MEAN MINIMUM MIRROR_PAD MUL NEG NOT_EQUAL PACK PAD PADV2 POW PRELU QUANTIZE RANK
    REDUCE_MAX REDUCE_MIN REDUCE_PROD RELU RELU6 RELU_N1_TO_1 RESHAPE RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR REVERSE_V2
    RSQRT SCATTER_ND SHAPE SIN SLICE SOFTMAX SPACE_TO_BATCH_ND SPACE_TO_DEPTH SPLIT SPLIT_V SQRT SQUARE
    SQUARED_DIFFERENCE SQUEEZE STRIDED_SLICE SUB SUM TANH TILE TRANSPOSE TRANSPOSE_CONV UNIDIRECTIONAL_SEQUENCE_LSTM
    UNPACK""".split()  # noqa: SIM905
_WEIGHTED = ("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED", "BATCH_MATMUL", "LSTM", "UNIDIRECTIONAL_SEQUENCE_LSTM")
_TYPES = ("float32", "float16", "int8", "uint8", "int16", "int32", "int64", "bool")
_MOST_DIMENSIONS = 5


def reason_for(operator: RunOperator) -> RefusalReason:
    tensors = [tensor for tensor in (*operator.inputs, operator.output) if tensor]
    weights = [tensor for tensor in operator.inputs[1:3] if tensor and len(tensor.shape or ()) > 1]
    if operator.kind not in _KNOWN_TO_ARMNN:
        return "kind"
    if (
        operator.kind in (*_WEIGHTED, "TRANSPOSE_CONV")
        and operator.output.dtype == "float32"
        and any(tensor.dtype in ("int8", "uint8", "int4") for tensor in weights)
    ):
        return "mixed_types"
    if any(tensor.dtype not in _TYPES for tensor in tensors):
        return "type"
    if any(len(tensor.shape or ()) > _MOST_DIMENSIONS for tensor in tensors):
        return "rank"
    return "unknown"
