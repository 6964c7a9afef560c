"""Other ways in which Arm NN comes into a process."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import need

OTHER_ARMNN = """
namespace armnn { struct IRuntime { struct CreationOptions {}; static long CreateRaw(const CreationOptions&); }; }
long armnn::IRuntime::CreateRaw(const CreationOptions&) { return 40; }
extern "C" long start() { return armnn::IRuntime::CreateRaw({}); }
"""


@pytest.fixture
def other_armnn():
    need("g++")
    command = ["g++", "-shared", "-fPIC", "-x", "c++", "-", "-o", "libother.so"]
    subprocess.run(command, input=OTHER_ARMNN.encode(), check=True)
    return "import ctypes; print(ctypes.CDLL('./libother.so').start())"


def test_a_build_that_lacks_any_part_is_left_alone(harness, other_armnn):
    assert harness.run([sys.executable, "-c", other_armnn]).stdout == "40\n" and not harness.model.streams


PYARMNN = """
import multiprocessing, numpy as np, pyarmnn as ann
runtime = ann.IRuntime(ann.CreationOptions())
network, info = ann.INetwork(), ann.TensorInfo(ann.TensorShape((1, 4)), ann.DataType_Float32)
layers = [network.AddInputLayer(0, "in"), network.AddFloorLayer("réseau"), network.AddOutputLayer(0, "out")]
for source, target in zip(layers, layers[1:]):
    source.GetOutputSlot(0).SetTensorInfo(info)
    source.GetOutputSlot(0).Connect(target.GetInputSlot(0))
optimised = ann.Optimize(network, [ann.BackendId("CpuRef")], runtime.GetDeviceSpec(), ann.OptimizerOptions())[0]
number = runtime.LoadNetwork(optimised)[0]
def infer(times):
    for _ in range(times):
        inputs = ann.make_input_tensors([(0, info)], [np.zeros((1, 4), np.float32)])
        runtime.EnqueueWorkload(number, inputs, ann.make_output_tensors([(0, info)]))
infer(30)
worker = multiprocessing.Process(target=infer, args=(50,))
worker.start()
worker.join()
"""


def test_pyarmnn_with_a_worker_and_then_a_second_copy_of_arm_nn(harness, other_armnn):
    if not Path("/usr/lib/python3/dist-packages/pyarmnn").exists():
        pytest.skip("needs python3-pyarmnn")
    assert harness.run(["/usr/bin/python3", "-c", PYARMNN + other_armnn]).stdout.endswith("40\n")
    parent, worker = sorted(harness.model.streams, key=lambda stream: stream.inference_count)
    assert (parent.inference_count, worker.inference_count) == (30, 50)
    assert [layer.name for layer in worker.networks[0].layers] == ["in", "réseau", "out"]
    assert (worker.loss.kinds, parent.loss.kinds) == ([], ["library_limit"])
    assert "a second copy of Arm NN is not recorded" in parent.loss.evidence[0]
