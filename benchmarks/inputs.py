"""Streams to measure with, made by real Arm NN."""

import json
import os
import shutil
import struct
import subprocess
from dataclasses import replace
from functools import cache
from itertools import pairwise
from pathlib import Path

import numpy as np

import gatord_py
from benchmarks.measure import server
from gatord_py import wire
from gatord_py.native import library_path
from gatord_py.wire.expander import Expander
from tests import synthetic
from tests.support import EXAMPLES

_METADATA, _TIMELINE_MESSAGES, _ARMNN_FAMILIES = 0, 0x04010000, (0, 1, 3)
_MESSAGE_BYTES = (16, 12, 20, 40, 24)  # by id; a label has its text too
USUAL = ("layers=50", "pause_us=200")


@cache
def application():
    subprocess.run(
        ["g++", "-O2", "-std=c++17", EXAMPLES / "chain_app.cpp", "-o", "chain_app", "-larmnn", "-pthread"], check=True
    )
    return Path("chain_app").resolve()


def run_application(*settings, preloaded=False):
    """What it counted, or None if Arm NN aborted, as it does when a counter sample finds no free buffer."""
    environment = os.environ | ({"LD_PRELOAD": str(library_path())} if preloaded else {})
    result = subprocess.run([application(), *settings], capture_output=True, text=True, env=environment)
    return None if "BufferExhaustion" in result.stderr else json.loads(result.stdout)


@cache
def real(*settings):
    # With the library nothing is lost, so every run of the benchmarks measures the same stream.
    with server("serve", "--no-host") as daemon:
        run_application(*settings, preloaded=True)
        daemon.wait_for_log("left after")
    assert not gatord_py.open("out").streams[0].loss.detected
    path = Path("-".join(settings) + ".bin")
    with path.open("wb") as file:
        file.writelines(
            _as_armnn_sends(
                b"".join(each.packets for each in Expander().feed(Path("out/stream-0001.bin").read_bytes()))
            )
        )
    return path


def _as_armnn_sends(stream):
    """A ring's packets, less the library's own, with each inference cut into packets of 4 kB as Arm NN cuts it."""
    at, cuts_by_length = 0, {}
    while at < len(stream):
        word, length = struct.unpack_from("<II", stream, at)
        body, at = stream[at + 8 : at + 8 + length], at + 8 + length
        if word == _METADATA:
            yield replace(wire.StreamMetadata.parse(body, wire.LITTLE), info="ArmNN (gatord-py preload)").build()
        elif word == _TIMELINE_MESSAGES:
            # Inferences of one length have one shape. Each begins with the entity of its input's workload.
            if length not in cuts_by_length or body[:200].count(b"CpuRef") != 1:
                cuts_by_length[length] = _cuts(body)
            for start, stop in pairwise(cuts_by_length[length]):
                yield struct.pack("<II", word, stop - start) + body[start:stop]
        elif word >> 26 in _ARMNN_FAMILIES:
            yield struct.pack("<II", word, length) + body


def _cuts(body):
    cuts, at = [0], 0
    while at < len(body):
        (kind,) = struct.unpack_from("<I", body, at)
        size = _MESSAGE_BYTES[kind] + (0 if kind else struct.unpack_from("<I", body, at + 12)[0] + 3 & ~3)
        if at + size - cuts[-1] > 4088:
            cuts.append(at)
        at += size
    return [*cuts, at]


def usual(megabytes=200):
    return real(*USUAL, f"runs={megabytes * 71}")


@cache
def many_layers():
    """Arm NN cannot describe 2,000 layers within its own buffers, so the Python device sends these."""
    from gatord_py.device import ProfilingService
    from tests.python_device import chain, infer

    with server("drain") as daemon, ProfilingService() as service:
        service.wait_until_active()
        network = chain(service, 2000)
        for number in range(1, 381):
            infer(network, 1)
            while Path("out/stream-0001.bin").stat().st_size < (number - 20) * 2000 * 264:
                pass
        service.close()
        daemon.wait_for_log("left after")
    return Path(shutil.move("out/stream-0001.bin", "2000-layers.bin"))


@cache
def a_label_in_every_packet():
    """Labels of 40 lengths, so that packets of one length keep changing shape."""

    def labelled(number, packet):
        text = "x" * (4 * (number * number % 41))
        label = struct.pack("<IQ", 0, synthetic.guid_of(text)) + synthetic.string(text)
        return synthetic.packet(1, 1, label + packet[8:]) if packet[:4] == b"\0\0\1\4" else packet

    path = Path("labels.bin")
    path.write_bytes(b"".join(labelled(*each) for each in enumerate(synthetic.split(usual().read_bytes()))))
    return path


@cache
def one_message_a_packet(megabytes=200):
    """The usual stream, cut up as Arm NN 20.02 would cut it. It has no counters."""
    decoder, path = wire.Decoder(), Path(f"single-{megabytes}.bin")
    with usual(megabytes).open("rb") as source, path.open("wb") as out:
        for chunk in iter(lambda: source.read(1 << 20), b""):
            for packet in decoder.feed(chunk):
                if isinstance(packet, wire.TimelineMessages):
                    out.write(_a_packet_each(packet.packed()))
                elif isinstance(packet, wire.StreamMetadata | wire.TimelineDirectory):
                    out.write(packet.build())
    return path


def _a_packet_each(messages):
    words = np.frombuffer(messages.data, "<u4")
    starts = np.sort(np.concatenate([messages.starts(kind) for kind in messages.codec.by_kind]))
    stops = np.minimum(
        np.append(starts[1:], len(messages.data)), messages.stops[messages.stops.searchsorted(starts + 1)]
    )
    bodies = np.delete(words, np.concatenate([messages.heads // 4, messages.heads // 4 + 1]))
    lengths = stops - starts
    headers = np.stack([np.full(len(starts), 1 << 26 | 1 << 16), lengths], axis=1).ravel()
    return np.insert(bodies, ((lengths.cumsum() - lengths) // 4).repeat(2), headers).tobytes()
