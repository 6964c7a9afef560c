"""What the tests of running a command share."""

import json
import os

import gatord_py
from gatord_py.native import library_path


def preloaded():
    return os.environ | {"LD_PRELOAD": str(library_path())}


def own_count(output):
    """The inferences that `chain_app` says it ran."""
    return sum(json.loads(line)["inferences"] for line in output.splitlines() if line.startswith('{"inferences"'))


def counted(capture):
    return gatord_py.open(capture).model.inference_count
