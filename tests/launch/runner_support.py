"""Small models whose answers can be worked out by hand, and a stand-in for a program."""

import sys
from pathlib import Path

import numpy as np

from tests.tiny_model import Graph


def scaling(path, factors, size=8, depth=4):
    """A 3x3 convolution for each factor, which only multiplies by it."""
    graph = Graph([1, size, size, depth])
    for factor in factors:
        weights = np.zeros((depth, 3, 3, depth), "<f4")
        weights[:, 1, 1, :] = factor * np.eye(depth)
        inputs = [graph.last, graph.tensor(weights.shape, data=weights.tobytes()), graph.weights(depth)]
        graph.add("CONV_2D", inputs=inputs, options="Conv2DOptions", StrideH=1, StrideW=1)
    return graph.save(path)


def program(path, source):
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_text(f"#!{sys.executable} -IS\n{source}")
    Path(path).chmod(0o755)
    return Path(path)
