"""The facts of a subgraph's operators, with the shapes of the run."""

from dataclasses import replace

from gatord_py.frozen import frozen
from gatord_py.model.facts import SourceOperator
from gatord_py.naming.operator_facts import Tensor, operator_facts, reads_only_constants, stored_bytes
from gatord_py.sources.armnn.subgraphs.description import Description

_KEEP_THE_BATCH = """
    ADD AVERAGE_POOL_2D CONCATENATION CONV_2D DEPTHWISE_CONV_2D DEQUANTIZE DIV FULLY_CONNECTED HARD_SWISH LEAKY_RELU
    LOGISTIC MAX_POOL_2D MUL PAD PRELU QUANTIZE RELU RELU6 RESIZE_BILINEAR SOFTMAX SUB TANH""".split()  # noqa: SIM905


@frozen
class RunOperator(SourceOperator):
    inputs: list[Tensor | None]
    output: Tensor
    constant: bool  # it reads only constants, so TFLite runs it once


def operators_of(description: Description) -> list[RunOperator]:
    """By node index."""
    tensors, operators = list(description.tensors), []
    for index, node in enumerate(description.nodes):
        inputs = [None if each == -1 else tensors[each] for each in node.inputs]
        output = tensors[node.outputs[0]] if node.outputs else Tensor()
        if (constant := reads_only_constants(inputs)) and node.outputs and node.replaced is None:
            tensors[node.outputs[0]] = replace(output, stored_bytes=stored_bytes(inputs))
        facts = operator_facts(index, node.kind, inputs, output, node.settings)
        operators.append(RunOperator(node.kind, facts, inputs, output, constant))
    return operators


def input_tensors(description: Description) -> list[int]:
    """Those that the application fills, and the states of recurrent operators."""
    made = {tensor for node in description.nodes for tensor in node.outputs}
    read = sorted({tensor for node in description.nodes for tensor in node.inputs} - made - {-1})
    return [tensor for tensor in read if not description.tensors[tensor].stored_bytes]


def tensors_after(description: Description, firsts: set[int]) -> set[int]:
    """These tensors, and all that are computed from them."""
    reached = set(firsts)
    for node in description.nodes:
        if node.replaced is None and not reached.isdisjoint(node.inputs):
            reached.update(node.outputs)
    return reached


def with_inner_shapes(description: Description) -> Description:
    """A delegate that follows a resized input by itself leaves the shapes inside its node as they were.

    A new batch is carried through the operators that must keep it. Any other shape there is not known.
    """
    tensors, batched = list(description.tensors), set(description.batched)
    variable = tensors_after(description, set(input_tensors(description)))
    stale = _stale_tensors(description) & variable
    for node in description.nodes:
        data = [each for each in node.inputs if each in variable]
        if node.kind in _KEEP_THE_BATCH and data and batched.issuperset(data) and not stale.isdisjoint(node.outputs):
            output, shape = tensors[node.outputs[0]], tensors[data[0]].shape
            if shape and output.shape and output.shape[0] == 1:
                tensors[node.outputs[0]] = replace(output, shape=[shape[0], *output.shape[1:]])
                batched.add(node.outputs[0])
    return replace(description, tensors=tensors).without_shapes(stale - batched)


def _stale_tensors(description: Description) -> set[int]:
    stale = set()
    for node in description.nodes:
        if node.replaced and not description.resized.isdisjoint(node.inputs):
            inner = {tensor for each in node.replaced for tensor in description.nodes[each].outputs} - {*node.outputs}
            if description.resized.isdisjoint(inner):
                stale |= inner
    return stale
