"""A TFLite application. It runs models by turns, and writes its own time for each invoke, and its results, as JSON."""

import argparse
import itertools
import json
import os
import time
import zlib
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import numpy as np

runtime = import_module(("ai_edge_litert" if find_spec("ai_edge_litert") else "tflite_runtime") + ".interpreter")

parser = argparse.ArgumentParser()
parser.add_argument("models", nargs="+")
parser.add_argument("--armnn", help="the path of Arm NN's delegate")
parser.add_argument("--option", action="append", default=[], help="KEY=VALUE, for that delegate")
parser.add_argument("--last", help="the path of a delegate to add last")
parser.add_argument("--xnnpack", action="store_true")
parser.add_argument("--runs", type=int, default=6)
parser.add_argument("--batches", type=int, nargs="+", default=[None], help="do the runs at each of these sizes")
parser.add_argument("--signature")
parser.add_argument("--pause", type=float, default=0, help="seconds of its own work before each invoke")
parser.add_argument("--seeds", type=int, default=1, help="how many different inputs to go through")
parser.add_argument("--interpreters", type=int, default=1, help="do it all this many times, each with new ones")
parser.add_argument("--output", type=Path)
arguments = parser.parse_args()
invokes = itertools.count()


def load(model):
    options = {"backends": "CpuRef", "dynamic-backends-path": os.environ["ARMNN_BACKENDS"]}
    options |= dict(option.split("=") for option in arguments.option)
    delegates = [runtime.load_delegate(arguments.armnn, options)] if arguments.armnn else []
    delegates += [runtime.load_delegate(arguments.last)] if arguments.last else []
    resolver = runtime.OpResolverType["AUTO" if arguments.xnnpack else "BUILTIN_WITHOUT_DEFAULT_DELEGATES"]
    return runtime.Interpreter(model, experimental_delegates=delegates, experimental_op_resolver_type=resolver)


def values_for(tensor):
    return (np.random.default_rng(next(invokes) % arguments.seeds).random(tensor["shape"]) * 4).astype(tensor["dtype"])


def run(interpreter):
    """Returns the time of one invoke, and a checksum of its results."""
    if arguments.pause:
        time.sleep(arguments.pause)
    if arguments.signature:
        runner = interpreter.get_signature_runner(arguments.signature)
        inputs = {name: values_for(tensor) for name, tensor in runner.get_input_details().items()}
        start = time.monotonic_ns()
        outputs = runner(**inputs).values()
        took = time.monotonic_ns() - start
    else:
        for tensor in interpreter.get_input_details():
            interpreter.set_tensor(tensor["index"], values_for(tensor))
        invoke, clock = interpreter.invoke, time.monotonic_ns
        start = clock()
        invoke()
        took = clock() - start
        outputs = [interpreter.get_tensor(tensor["index"]) for tensor in interpreter.get_output_details()]
    return took, zlib.crc32(b"".join(output.tobytes() for output in outputs))


results = {model: [] for model in arguments.models}
for _ in range(arguments.interpreters):
    interpreters = {model: load(model) for model in arguments.models}
    for batch in arguments.batches:
        for interpreter in interpreters.values():
            if batch:
                first = interpreter.get_input_details()[0]
                interpreter.resize_tensor_input(first["index"], [batch, *first["shape"][1:]])
            interpreter.allocate_tensors()
        for _ in range(arguments.runs):
            for model, interpreter in interpreters.items():
                results[model].append(run(interpreter))
if arguments.output:
    arguments.output.write_text(json.dumps(list(results.values())))
