"""A layer's facts in words."""

from gatord_py.model.facts import LayerFacts, shape_text
from gatord_py.units import format_size


def described(facts: LayerFacts) -> list[tuple[str, str]]:
    """A label and a text for each fact that is known."""
    texts = {
        "Name in the model": facts.source_name,
        "Operator index": facts.operator_index is not None and str(facts.operator_index),
        "Input": facts.input_shapes and ", ".join(map(shape_text, facts.input_shapes)),
        "Output": facts.output_shape is not None and shape_text(facts.output_shape),
        "Kernel": facts.kernel and shape_text(facts.kernel),
        "Stride": facts.stride and shape_text(facts.stride),
        "Data type": facts.dtype,
        "Multiply-accumulates": facts.macs and f"{facts.macs:,}",
        "Parameters": facts.parameter_bytes and format_size(facts.parameter_bytes),
    }
    return [(label, text) for label, text in texts.items() if isinstance(text, str)]
