"""The subgraph that sets up a model's variables runs once, so it can never be judged."""

from gatord_py.analysis.gate.budgets import holders_of_layers
from gatord_py.analysis.gate.compare import Criteria, compare
from gatord_py.api import Capture
from gatord_py.capture.format.manifest import Manifest
from gatord_py.model.subgraph import Subgraph
from tests.analysis.report.support import Program


def streaming_model():
    program = Program()
    for names, invokes in ((["ASSIGN_VARIABLE:0"], 1), (["CALL_ONCE:0", "CONV_2D:1"], 20)):
        network = program.load(names)
        network.subgraph = Subgraph([len(names)])
        for layer in network.layers:
            layer.backend = "TFLite"
        for _ in range(invokes):
            program.infer(network, [100_000] * len(names))
    return program


def test_it_is_reported_but_not_judged():
    report = streaming_model().report()
    assert [frame.initialises for frame in report.frames] == [True, False]
    assert [each.number for each in holders_of_layers(report)] == [2]
    comparison = compare(*(Capture(streaming_model().model, Manifest()) for _ in range(2)), Criteria(threshold=0.05))
    assert (comparison.verdict, [each.number for each in comparison.networks]) == ("same", [2])
