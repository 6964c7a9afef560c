"""Files that people try to open, and that hold no capture. Each gets a sentence on what to do."""

import re
from pathlib import Path

from gatord_py.capture.exchange.file_kinds import HEAD_BYTES
from gatord_py.errors import CaptureError
from gatord_py.model import Model

_RUN_IT = "profile the program that loads it with `gatord-py run -- PROGRAM`"
_BY_ENDING = {
    ".armnn": f"is a serialised Arm NN model, not a capture: {_RUN_IT}",
    ".onnx": f"is an ONNX model, not a capture: {_RUN_IT}",
}
_BY_TEXT = {
    rb"Operator-wise Profiling Info|Inference timings in us|\[node type\]": (
        "is the output of TFLite's benchmark_model, which is not read: profile the model with "
        "`gatord-py run MODEL.tflite`"
    ),
    rb'"Wall clock time[^"]*"\s*:|"type"\s*:\s*"Measurement"': (
        'is only a part of the built-in profiler\'s output: save all of it, from the line that has "ArmNN"'
    ),
    rb"ArmNN v\d|(Execution|Inference|Optimization) time: \d": (
        "is a log of Arm NN with no profile in it: record the program with `gatord-py run -- PROGRAM`, or give "
        "ExecuteNetwork the option -e and save what it prints"
    ),
}


def _advice(head: bytes, path: Path) -> str | None:
    by_text = (advice for pattern, advice in _BY_TEXT.items() if re.search(pattern, head))
    return _BY_ENDING.get(path.suffix.lower()) or next(by_text, None)


def recognises(head: bytes, path: Path) -> bool:
    return bool(head and _advice(head, path))


def refuse(path: Path) -> Model:
    with path.open("rb") as file:
        raise CaptureError(f"{path} {_advice(file.read(HEAD_BYTES), path)}")
