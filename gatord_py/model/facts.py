"""What a model file says of a network and its layers."""

from dataclasses import field

from gatord_py.frozen import frozen

Shape = list[int]


@frozen
class LayerFacts:
    """What is not known is None."""

    operator_index: int | None = None
    source_name: str | None = None  # of the operator's output tensor: the only name that a .tflite file keeps
    input_shapes: list[Shape] | None = None  # weights and other constants left out
    output_shape: Shape | None = None
    kernel: Shape | None = None  # of a convolution or a pool: height, then width
    stride: Shape | None = None
    dtype: str | None = None  # of the output, such as float32 or int8
    macs: int | None = None  # multiply-accumulates in an inference; an operator's stand on one layer only
    parameter_bytes: int | None = None  # likewise

    @property
    def short_name(self) -> str:
        """The converter joins the names of all the nodes that it fused, with semicolons. This is the first."""
        return (self.source_name or "").partition(";")[0]


@frozen
class SourceOperator:
    """An operator of the model file."""

    kind: str  # TFLite's name for it, such as CONV_2D
    facts: LayerFacts


@frozen
class SourceModel:
    """The file that a network was made from. The partitions of a delegated model share one."""

    name: str
    sha256: str
    left_to_tflite: list[SourceOperator] = field(default_factory=list)  # by the delegate, so in no network
    partitions: int = 1  # how many networks were made of it


def shape_text(shape: Shape) -> str:
    return "x".join(map(str, shape)) or "scalar"
