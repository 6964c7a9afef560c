"""The work of layers whose weights are not listed as a convolution's are."""

import json

import pytest

from gatord_py.sources.builtin.details import facts_by_guid
from gatord_py.sources.builtin.tree import Node


def entry(name, inputs, output, **fields):
    tensors = [(f"Input {place}", shape) for place, shape in enumerate(inputs)] + [("Output 0", output)]
    children = [
        Node(label, fields={"Shape": json.dumps(shape), "DataType": "Float32"}, whole=True) for label, shape in tensors
    ]
    return Node(
        "", fields={"Name": f"Neon{name}Workload_Construct", "GUID": "7", **fields}, children=children, whole=True
    )


@pytest.mark.parametrize(
    ("layer", "macs"),
    [
        (entry("BatchMatMul", [[1, 128, 16], [1, 128, 16]], [1, 128, 128]), 262_144),
        (entry("BatchMatMul", [[2, 16, 10], [2, 16, 3]], [2, 10, 3]), 2 * 10 * 3 * 16),
        (entry("Lstm", [[1, 20, 24], [1, 32], [1, 32]], [1, 20, 32], CifgEnabled="false"), 143_360),
        (
            entry("Lstm", [[2, 5], [2, 3], [2, 7]], [2, 3], CifgEnabled="true", ProjectionEnabled="true"),
            2 * (3 * 7 * 5 + 3 * 7 * 3 + 3 * 7),
        ),
    ],
)
def test_matrix_products_and_lstms_have_macs(layer, macs):
    assert facts_by_guid(Node("", children=[layer]))["7"].macs == macs
