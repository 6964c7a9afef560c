"""findings_app.py MODEL INFERENCES: runs a model with pyarmnn, and times a fixed loop before each inference.

The loop has nothing of Arm NN or gatord-py in it, so it shows by itself whether the core kept its speed. Its times are
printed as a line of JSON.
"""

import json
import sys
import time

import numpy as np
import pyarmnn as ann


def loop_time():
    """On a core, so that waiting for one does not count."""
    began = time.thread_time_ns()
    sum(range(10_000))
    return time.thread_time_ns() - began


def main(model, inferences):
    parser, runtime = ann.ITfLiteParser(), ann.IRuntime(ann.CreationOptions())
    network = parser.CreateNetworkFromBinaryFile(model)
    optimised, _ = ann.Optimize(network, [ann.BackendId("CpuRef")], runtime.GetDeviceSpec(), ann.OptimizerOptions())
    network_id, _ = runtime.LoadNetwork(optimised)
    inputs = [parser.GetNetworkInputBindingInfo(0, name) for name in parser.GetSubgraphInputTensorNames(0)]
    outputs = [parser.GetNetworkOutputBindingInfo(0, name) for name in parser.GetSubgraphOutputTensorNames(0)]
    arrays = [np.ones(tensor.GetNumElements(), np.float32) for _, tensor in inputs]
    input_tensors, output_tensors = ann.make_input_tensors(inputs, arrays), ann.make_output_tensors(outputs)
    times = []
    for _ in range(inferences):
        times.append(loop_time())
        runtime.EnqueueWorkload(network_id, input_tensors, output_tensors)
    print(json.dumps({"loop_ns": times}))


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
