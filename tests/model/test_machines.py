"""One capture can hold several machines, each with its own description and samples."""

import os
import platform

import pytest

import gatord_py
from gatord_py.capture.format.manifest import Manifest
from gatord_py.model import Machine
from gatord_py.model.series import TEMPERATURE
from gatord_py.sources.host.machine_facts import described, this_machine
from gatord_py.sources.host.system import ReportedSystem
from tests.capture.recording import command, noisy_stream, recording

UNIX = 1_800_000_000 * 10**9
PI, ROCK = Machine("root@pi", "pi", "Arm part 0xd0b", "ondemand", 4), Machine("adb", "rock", "Arm part 0xd05", None, 8)


def record(path, boards, workstation="desk", killed=False):
    with recording(path, manifest=Manifest(host=workstation, cpu_model=f"{workstation}'s CPU")) as made:
        for number, board in enumerate(boards):
            client = made.connect()
            client.stream.process.machine = machine = made.model.machine(board.key)
            machine.learn(board)
            client.send(noisy_stream(20, pid=number + 1))
            client.stream.clock.add(int(client.stream.networks[0].inferences["start"][0]), UNIX)
            machine.series.add(TEMPERATURE.of("soc"), [UNIX, UNIX + 60 * 10**9], [40 + number, 90])
            made.tick()
            if not killed:
                client.close()
    return gatord_py.open(path)


def seen(capture):
    machines = [stream.process.machine for stream in capture.streams]
    assert machines == list(capture.model.machines.values())[-len(machines) :]
    return [(m.key, m.name, m.cores, m.series[TEMPERATURE.of("soc")]["value"].tolist()) for m in machines]


@pytest.mark.parametrize("killed", [False, True])
def test_each_process_comes_back_on_its_machine(killed):
    capture = record("c", [PI, ROCK], killed=killed)
    assert seen(capture) == [("root@pi", "pi", 4, [40, 90]), ("adb", "rock", 8, [41, 90])]
    command("export", "c", "--to", "archive", "-o", "a.zip")
    assert seen(gatord_py.open("a.zip")) == seen(capture)
    assert seen(capture.select(until="1s", app="2")) == [("adb", "rock", 8, [41])]
    assert sorted(set(capture.host_samples()["part"])) == ["adb: soc", "root@pi: soc"]
    assert len(capture.report().networks) == 2


def test_compare_goes_by_the_board_and_not_by_the_workstation():
    base = record("base", [PI])
    assert base.compare(record("same", [PI], "laptop")).differences == []
    assert base.compare(record("other", [ROCK])).differences == [
        "The machine differs: pi before, rock now.",
        "The CPU differs: Arm part 0xd0b before, Arm part 0xd05 now.",
    ]


def test_a_stream_that_was_not_sampled_is_on_the_manifests_machine():
    machine = record("c", [Machine()]).streams[0].process.machine
    assert (machine.name, machine.cpu_model) == ("desk", "desk's CPU")


def test_a_machine_is_described_by_its_files():
    system = ReportedSystem(10**7, 4096)
    files = {
        "/proc/sys/kernel/hostname": b"rock\n",
        "/proc/cpuinfo": b"processor\t: 0\nCPU part\t: 0xd05\n\nCPU part\t: 0xd05\n\nCPU part\t: 0xd0b\n",
        "/sys/devices/system/cpu/online": b"0-2,4\n",
        "/sys/devices/system/cpu/cpufreq/policy0/scaling_governor": b"schedutil\n",
        "/sys/devices/system/cpu/cpufreq/policy4/scaling_governor": b"performance\n",
    }
    system.update(0, 0, files)
    machine = described(system)
    assert (machine.name, machine.cpu_model) == ("rock", "Arm part 0xd05, Arm part 0xd0b")
    assert (machine.governor, machine.cores) == ("performance, schedutil", 4)
    assert (this_machine().name, this_machine().cores) == (platform.node(), os.sysconf("SC_NPROCESSORS_ONLN"))
