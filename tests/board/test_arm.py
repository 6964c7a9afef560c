"""The Arm agents under qemu, with Arm builds of Arm NN."""

import pytest

import gatord_py
from tests.board.stand_in import ARM_ROOTS, Board, inferences, write
from tests.support import need


@pytest.mark.parametrize(
    ("machine", "emulator", "root", "library"),
    [("aarch64", "qemu-aarch64", "arm64-23.08", "aarch64"), ("armv7l", "qemu-arm", "armhf-23.08", "armv7")],
)
def test_an_arm_board(tmp_path, machine, emulator, root, library):
    need(emulator)
    if not (ARM_ROOTS / root / "client").exists():
        pytest.skip(f"needs tests/arm/build.sh {ARM_ROOTS}")
    board = Board(tmp_path / "board")
    try:
        board.emulate(machine, emulator)
        [backends] = (ARM_ROOTS / root).glob("usr/lib/*/armnn[0-9]*")
        client = f"{ARM_ROOTS / root}/client {backends} CpuRef 50 5"
        launcher = (
            f"preload=$LD_PRELOAD; unset LD_PRELOAD; exec {emulator} -L {ARM_ROOTS / root} -E LD_PRELOAD=$preload"
        )
        write(board.root / "bin/client", f"#!/bin/sh\n{launcher} {client}", 0o755)
        board.cli("run", "--on", "dropbear", "-o", "c", "client")
        assert board.cli("run", "--on", "openssh", "sh", "-c", "exit 5", status=5)
    finally:
        board.close()
    [stream] = gatord_py.open("c").streams
    assert (
        inferences("c") == 50 and stream.metadata.from_ring and stream.clock.exact and stream.process.host.peak_memory
    )
    assert [path.name for path in board.root.glob("var/cache/*/*.so")] == [f"libgatord-py-{library}.so"]
