"""Which of the model's operators each of XNNPACK's own stands for.

XNNPACK gives only a name, such as `Convolution (NHWC, F32) IGEMM`. It fuses, drops and adds operators, but keeps their
order. So those of one family are paired in order, and only if the model has just as many of that family.
"""

from collections import defaultdict
from collections.abc import Sequence

from gatord_py.sources.armnn.subgraphs.operators import RunOperator

# It may run a small convolution as a dense layer, and a product with a constant as one too.
_MULTIPLYING = ("convolution", "fullyconnected", "dynamicfullyconnected", "deconvolution", "batchmatrixmultiply")
# Its name for a kind, where that differs by more than case and spaces.
_NAMES = {
    "AVERAGE_POOL_2D": "averagepooling",
    "MAX_POOL_2D": "maxpooling",
    "DIV": "divide",
    "MUL": "multiply",
    "SUB": "subtract",
    "LOGISTIC": "sigmoid",
    "PAD": "constantpad",
    "SQRT": "squareroot",
    "RSQRT": "reciprocalsquareroot",
    "RESHAPE": "staticreshape",
    "NEG": "negate",
    "CEIL": "ceiling",
    "STRIDED_SLICE": "slice",
    **dict.fromkeys(("RELU", "RELU6", "RELU_N1_TO_1"), "clamp"),
    **dict.fromkeys(
        ("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED", "TRANSPOSE_CONV", "Convolution2DTransposeBias"),
        "convolution",
    ),
    "BATCH_MATMUL": "convolution",
}


def pair_operators(names: Sequence[str], operators: Sequence[RunOperator]) -> dict[int, RunOperator]:
    """By position in `names`."""
    own: dict[str, list[int]] = defaultdict(list)
    for position, name in enumerate(names):
        family = name.partition(" (")[0].replace(" ", "").casefold()
        own["convolution" if family in _MULTIPLYING else family].append(position)
    in_model: dict[str, list[RunOperator]] = defaultdict(list)
    for operator in operators:
        if not operator.constant:
            in_model[_NAMES.get(operator.kind) or operator.kind.replace("_", "").casefold()].append(operator)
    return {
        position: operator
        for family, positions in own.items()
        if len(positions) == len(in_model[family])
        for position, operator in zip(positions, in_model[family], strict=True)
    }
