"""What timing kernels costs the application, and what the library's measurements cost to decode.

Usage: python -m benchmarks.kernels [--rounds 5]. It needs tests/execute_network/build.sh.
"""

import argparse
import time
from statistics import median

import gatord_py
from benchmarks.measure import show, workplace
from tests import synthetic
from tests.execute_network.commands import recorded
from tests.measured import CPU_KERNEL, GPU_KERNEL, MeasuredClient
from tests.sources.armnn.support import decoded
from tests.tiny_model import Graph

LAYERS = 50


def application(architecture, backend, inferences, rounds):
    """Tiny layers of one kernel each, so that the library's work is not lost in theirs."""
    graph = Graph([1, 8])
    for _ in range(LAYERS):
        graph.add("TANH")
    arguments = "-m", graph.save("chain.tflite"), "-c", backend, "-I", inferences, "-N"
    cpu = {(): [], ("--no-kernels",): []}
    for options in [*cpu] * rounds:
        recorded(architecture, *arguments, options=options)
        (network,) = gatord_py.open("capture").model.networks
        cpu[options].append(median(network.inferences["cpu"].tolist()))
    timed, plain = map(min, cpu.values())
    each, whole = (timed - plain) / LAYERS / 1000, plain / LAYERS / 1000
    show(f"timing a {backend} kernel: the thread's CPU", f"{each:.2f} µs, on top of {whole:.2f} µs")


def decoding(backend, kind, rounds):
    client = MeasuredClient()
    loaded = client.load([f"Conv2D:0:{index}" for index in range(LAYERS)], [backend] * LAYERS)
    parts = [(kind, index, f"kernel {index % 9}", 1000 * index, 800) for index in range(LAYERS) if kind]
    for _ in range(2000):
        client.measure(loaded, [1000] * LAYERS, parts)
    bare = b"".join(packet for packet in synthetic.split(bytes(client)) if packet[3] >> 2 != 48)
    costs = {bytes(client): [], bare: []}
    for stream in [*costs] * rounds:
        began = time.process_time()
        decoded(stream, 3 << 20)
        costs[stream].append(time.process_time() - began)
    measured, plain = map(min, costs.values())
    what = f"a {backend} kernel in each layer" if kind else "each inference's figures"
    show(f"decoding with {what}, against the timeline alone", f"{measured / plain:.2f} ×")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    rounds = parser.parse_args().rounds
    with workplace():
        for backend, kind in (("CpuRef", None), ("CpuAcc", CPU_KERNEL), ("GpuAcc", GPU_KERNEL)):
            decoding(backend, kind, rounds)
        application("amd64", "GpuAcc", 500, rounds)
        application("arm64", "CpuAcc", 300, rounds)
