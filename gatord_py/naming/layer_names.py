"""What a layer's name says about it. The protocol sends no operator type, so the name is all there is.

The TFLite parser and the TFLite delegate each name a layer after an operator of the model. Arm NN's optimiser then
fuses, moves and adds layers, and wraps those names in its own, to any depth.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Literal

from gatord_py.frozen import frozen
from gatord_py.model.network import Layer
from gatord_py.naming.layer_types import DELEGATE_OPS, FAMILIES, OPS_BY_KIND, SEQUENCE_LSTM, WORKLOAD_OPS
from gatord_py.naming.tflite_kinds import ACTIVATION_KINDS, OTHER_OPS, spelling_aside
from gatord_py.text import matches

Role = Literal[
    "operator",  # an operator of the model, or a layer whose name says nothing
    "activation",  # the activation that is part of another operator, and has that operator's index
    "reshape",  # added to give an operator its input in the right shape, and has that operator's index
    "inner",  # one of XNNPACK's own, of which it is not known which operator of the model it serves
    "constant",
    "input",
    "output",
    "copy",  # between two backends
    "conversion",  # between two floating-point types
]
OTHER, ACTIVATION, CONSTANT, COPY = "other", "Activation", "Constant", "MemCopy"
# The backends of a TFLite subgraph's layers. A layer on ARMNN is a whole partition.
TFLITE, XNNPACK, ARMNN = "TFLite", "XNNPACK", "ArmNN"

_TFLITE = re.compile(r"(.+):(\d{1,9})(?: \+(\w+))?(?: as .*)?", re.DOTALL)
_PARTITION = re.compile(r"partition of \d+ from operator \d+")
_PARSER = re.compile(r"([A-Za-z]\w*)(?::([A-Z]\w*))?:(\d{1,9}):(\d{1,9})(?::(\w+))?")
_PARSER_ACTIVATION = re.compile(r"RELU\w*|TANH|SIGN_BIT")
_DELEGATE = re.compile(r"([A-Za-z]\w*):(\d{1,9})")
_DELEGATE_CONSTANT = re.compile(r"Constant\w*|FullyConnectedBias")
# A layer of the built-in profiler's output that has no name is called after its workload, as `NeonSoftmaxWorkload#8`.
_WORKLOAD = re.compile(r"(?:(?:Neon|Cl|Ref)(\w+?)(?:Float(?:32)?|Uint8)?Workload|(?:Copy|Sync|Import)MemGeneric)#\d+")
_PROFILED_END = re.compile(r"(Input|Output)#\d+")
_COPY = re.compile(r"\[ (.*?) \(\d+\) -> (.*) \(\d+\) \]", re.DOTALL)
_CONVERSION = re.compile(r"convert_([a-z]+\d+)_to_([a-z]+\d+)-\d+-(.*)", re.DOTALL)
_RESHAPE = re.compile(r"Reshape_for:(.*?)(?:-\d+)?", re.DOTALL)
_MOVED = re.compile(r"(?:moved_up-|as_reshape-)+(.+)", re.DOTALL)
# A run of the front end's layers that became one, after 23.08.
_RUN = re.compile(r"fused(?:-\w+:[\w:]+){3,4}")
_CLAMP = re.compile(r"replaced-([^-]+)-([^-]+)-with-BoundedRelu")
_JOINING = re.compile(r"(fused|folded|merged|replaced)-|-(?:into|with)(?=-)")
_LONGEST_READ = 1000  # bounds the depth of the reading; no optimiser's name comes near it


@frozen
class Operator:
    """One piece of work that a layer does."""

    op: str  # as the TFLite parser spells it
    name: str  # as the front end wrote it
    role: Role = "operator"
    index: int | None = None  # of the operator in the .tflite file
    subgraph: int | None = None  # the delegate does not say
    function: str | None = None  # which activation, or which kind of resize

    @property
    def family(self) -> str:
        """The same for one operator through any front end, where `op` may be more exact through one of them."""
        return FAMILIES.get(self.op, self.op)


@frozen
class LayerName:
    raw: str
    readable: str
    operators: tuple[Operator, ...]  # the main one first

    @property
    def main(self) -> Operator:
        return self.operators[0]

    @property
    def op(self) -> str:
        return self.main.op

    @property
    def role(self) -> Role:
        return self.main.role

    @property
    def computes(self) -> bool:
        """False of inputs, outputs and constants."""
        return self.role not in ("input", "output", "constant")

    @property
    def from_delegate(self) -> bool:
        return self.main.index is not None and self.main.subgraph is None

    def matches(self, pattern: str) -> bool:
        """Whether a glob fits the name as sent or as shown, or any operator whose work the layer does."""
        names = [self.raw, self.readable, self.op]
        for each in self.operators:
            names.append(each.name)
            if each.role == "operator" and each.index is not None:
                names += [f"{each.op}:{each.subgraph or 0}:{each.index}", f"{each.op}:{each.index}"]
        return any(matches(name, pattern) for name in names)


@lru_cache(maxsize=16_384)
def read_name(name: str, backend: str | None = None) -> LayerName:
    """From the name alone. `read_layers` knows more."""
    if backend in (TFLITE, XNNPACK) and not _PARTITION.fullmatch(name):
        return _from_tflite(name)
    if len(name) > _LONGEST_READ:
        return _single(Operator(CONSTANT, name, "constant") if name.startswith("Constant:") else Operator(OTHER, name))
    if found := _COPY.fullmatch(name):
        source, target = (read_name(end).main.name for end in found.groups())
        return _single(Operator(COPY, name, "copy"), f"copy {source} -> {target}")
    if found := _CONVERSION.fullmatch(name):
        source, target, beside = found.groups()
        operator = Operator(f"Convert{source.title()}To{target.title()}", name, "conversion")
        return _single(operator, f"{source}->{target} at {read_name(beside).main.name}")
    if found := _RESHAPE.fullmatch(name):
        served = read_name(found[1]).main
        return _single(Operator("Reshape", name, "reshape", served.index, served.subgraph))
    if found := _MOVED.fullmatch(name):
        moved = read_name(found[1])
        return LayerName(name, f"{moved.readable} (moved)", moved.operators)
    if _RUN.fullmatch(name):
        first, *others = map(read_name, name.split("-")[1:])
        return _with_work_added(name, first, [operator for other in others for operator in other.operators])
    if found := _CLAMP.fullmatch(name):
        return _with_work_added(name, read_name(found[1]), read_name(found[2]).operators)
    return _joined(name) or _front_end(name)


def read_layers(layers: Sequence[Layer]) -> list[LayerName]:
    """A network's names, by layer index, with what its graph adds: inputs, outputs and stand-alone activations."""
    names = [read_name(layer.name, layer.backend) for layer in layers]
    producers = {source for layer in layers for source in layer.inputs}
    taken = {each.index for name in names for each in name.operators if each.role == "operator"}
    parsed = any(name.main.subgraph is not None or name.raw.startswith("Constant:") for name in names)
    for layer, name in zip(layers, names, strict=True):
        if parsed and name.raw == "<Unnamed>" and layer.inputs and layer.index in producers:
            names[layer.index] = _parsed_lstm(layer)
        elif name.op == OTHER and bool(layer.inputs) != (layer.index in producers):
            role: Role = "output" if layer.inputs else "input"
            readable = role if name.raw == "<Unnamed>" else name.raw
            names[layer.index] = _single(Operator(role.title(), name.raw, role), readable)
        elif name.role == "activation" and name.from_delegate and name.main.index not in taken:
            names[layer.index] = _single(replace(name.main, role="operator"))
    return names


def operator_name(kind: str, index: int, activation: str | None, inner_name: str) -> str:
    """Of an operator that TFLite ran, such as `CONV_2D:3 +RELU`. XNNPACK has an `inner_name` of its own for it."""
    return f"{kind}:{index}" + (f" +{activation}" if activation else "") + (f" as {inner_name}" if inner_name else "")


def partition_name(operators: Sequence[int]) -> str:
    return f"partition of {len(operators)} from operator {min(operators, default=0)}"


def _from_tflite(name: str) -> LayerName:
    """Only its backend tells such a name from a tensor's."""
    if len(name) > _LONGEST_READ or not (found := _TFLITE.fullmatch(name)):
        return _single(Operator(name.partition(" (")[0].replace(" ", ""), name, "inner"))
    kind, index, activation = found[1], int(found[2]), found[3]
    own = f"{kind}:{index}"
    if kind in ACTIVATION_KINDS:
        operators = [Operator(ACTIVATION, own, index=index, subgraph=0, function=kind)]
    else:
        op = OPS_BY_KIND.get(spelling_aside(kind)) or OTHER_OPS.get(kind)
        operators = [
            Operator(op or (kind.title().replace("_", "") if kind.isupper() else kind), own, "operator", index, 0)
        ]
    if activation:
        operators.append(Operator(ACTIVATION, own, "activation", index, 0, activation))
    return LayerName(name, operator_name(kind, index, activation, ""), tuple(operators))


def _parsed_lstm(layer: Layer) -> LayerName:
    """The one kind of layer that the parser does not name. Only the model file knows its index."""
    index = layer.facts.operator_index if layer.facts else None
    operator = Operator(SEQUENCE_LSTM, layer.name, index=index, subgraph=0)
    return _single(operator, SEQUENCE_LSTM if index is None else f"{SEQUENCE_LSTM}:0:{index}")


def _single(operator: Operator, readable: str | None = None) -> LayerName:
    return LayerName(operator.name, readable or operator.name, (operator,))


def _joined(name: str) -> LayerName | None:
    """`fused-A-into-B`, `folded-A-into-B` and `merged-A-with-B`. A and B may be of these forms too."""
    if not (opening := _JOINING.match(name)) or not opening[1]:
        return None
    depth = 0
    for word in _JOINING.finditer(name):
        depth += 1 if word[1] else -1
        if depth == 0:
            first, second = read_name(name[opening.end() : word.start()]), read_name(name[word.end() + 1 :])
            main, added = (first, second) if opening[1] == "merged" else (second, first)
            return _with_work_added(name, main, added.operators)
    return None


def _with_work_added(name: str, main: LayerName, added: Sequence[Operator]) -> LayerName:
    # An activation with an index of its own is a whole operator of the model.
    indices = {each.index for each in (main.main, *added) if each.role == "operator"} | {main.main.index}
    others = [
        replace(each, role="operator") if each.role == "activation" and each.index not in indices else each
        for each in added
    ]
    suffix = "".join(f" +{each.function or (each.name if each.op == OTHER else each.op)}" for each in others)
    return LayerName(name, main.readable + suffix, (*main.operators, *others))


def _front_end(name: str) -> LayerName:
    if (found := _DELEGATE.fullmatch(name)) and (read := _from_delegate(name, found[1], int(found[2]))):
        return read
    if name.startswith("Constant:"):
        return _single(Operator(CONSTANT, name, "constant"))
    if found := _PARSER.fullmatch(name):
        op, function, subgraph, index, ending = found.groups()
        if _PARSER_ACTIVATION.fullmatch(ending or ""):
            return _single(Operator(ACTIVATION, name, "activation", int(index), int(subgraph), ending))
        return _single(Operator(op, name, "operator", int(index), int(subgraph), function))
    if found := _PROFILED_END.fullmatch(name):
        return _single(Operator(found[1], name, "input" if found[1] == "Input" else "output"))
    if found := _WORKLOAD.fullmatch(name):
        op = WORKLOAD_OPS.get(found[1], found[1] or COPY)
        roles: dict[str, Role] = {COPY: "copy", CONSTANT: "constant"}
        return _single(Operator(op, name, "conversion" if op.startswith("Convert") else roles.get(op, "operator")))
    if name.startswith("reduce_layer_"):
        return _single(Operator("Reduce", name))
    return _single(Operator("PreCompiled" if name == "pre-compiled" or _PARTITION.fullmatch(name) else OTHER, name))


def _from_delegate(name: str, layer_type: str, index: int) -> LayerName | None:
    if _DELEGATE_CONSTANT.fullmatch(layer_type):
        return _single(Operator(CONSTANT, name, "constant", index))
    if layer_type in ("ReshapeInput", "ReshapeUnpack"):
        return _single(Operator("Reshape", name, "reshape", index))
    if (op := DELEGATE_OPS.get(layer_type)) is None:
        return None
    if op == ACTIVATION:
        return _single(Operator(op, name, "activation", index, function=layer_type))
    return _single(Operator(op, name, index=index), f"{op}:{index}" if layer_type == "Convolution3d" else name)
