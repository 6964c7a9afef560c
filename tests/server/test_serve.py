"""`gatord-py serve`, `dump` and `replay`."""

import json
import os
import signal
import struct
import subprocess
import time
from collections import Counter
from pathlib import Path

import pytest

from gatord_py.server.commands.command_file import read_command_file
from tests import synthetic
from tests.packets import ACK, DISABLE, ENABLE, LIST, NPU, OPENING, selection
from tests.support import (
    DATA,
    EXAMPLES,
    GATORD,
    cli,
    connect,
    eventually,
    expected,
    free_port,
    need,
    play,
    recorded,
    report,
    socket_name,
    words,
)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_it_logs_prints_records_and_adds_to_a_capture_on_restart(serve, number):
    for name in ("resnet-20.08", "kws-23.08"):
        daemon = serve("--socket", address := socket_name(), "-o", "my capture/", "-C", "all", "--tag", f"{name}=yes")
        play(address, recorded(name))
        assert daemon.stop(number) == 0
        assert f"connected: pid {expected(name)['pid']}" in daemon.log and "Conv2D:0:2" in daemon.out
    result = report("my capture")
    assert [(each["run"], each["networks"][0]["inferences"]["count"]) for each in result["streams"]] == [
        (1, 12),
        (2, 20),
    ]
    manifest = json.loads(Path("my capture/manifest.json").read_text())
    assert set(manifest["tags"]) == {"resnet-20.08", "kws-23.08"}
    assert [each["command"] for each in manifest["streams"][0]["commands"]] == ["acknowledge", "periodic_selection"]
    assert [path.read_bytes() for path in sorted(Path("my capture").glob("*.bin"))] == [
        recorded("resnet-20.08"),
        recorded("kws-23.08"),
    ]


def test_it_never_writes_into_what_is_not_its_own(serve):
    Path("docs").mkdir()
    Path("docs/manifest.json").write_text('{"name": "a web app"}')
    assert "not a capture's manifest" in cli("serve", "-n", "x", "-o", "docs", status=2).stderr
    serve("--socket", socket_name(), "-o", "busy")
    assert "another gatord-py is recording" in cli("serve", "--socket", socket_name(), "-o", "busy", status=2).stderr


def test_options_come_from_the_environment_and_logs_can_be_json(serve):
    name = socket_name()
    variables = {
        "SOCKET": name,
        "COUNTERS": "Inferences run,SRAM used",
        "TIMELINE": "true",
        "PERIOD": "1s",
        "LOG_FORMAT": "json",
        "MAX_DURATION": "3",
    }
    environment = os.environ | {f"GATORD_PY_{key}": value for key, value in variables.items()}
    daemon = serve(env=environment)
    cli("health", env=environment)
    assert play(name, NPU) == ACK + ENABLE + selection(10**6, 4, 6)
    assert daemon.process.wait(30) == 0
    cli("health", env=environment, status=1)
    lines = [json.loads(line) for line in daemon.log.splitlines()]
    assert [line["report"]["networks"][0]["inferences"]["count"] for line in lines if "report" in line] == [19]
    assert daemon.out == ""


def test_the_live_table_on_a_terminal():
    need("tmux")
    name, tmux = socket_name(), ["tmux", "-u", "-S", "tmux.sock"]
    subprocess.run([*tmux, "new-session", "-d", "-x", "80", "-y", "70", f"{GATORD} serve --socket {name}"], check=True)

    def screen():
        return subprocess.run([*tmux, "capture-pane", "-p"], capture_output=True, text=True, check=True).stdout

    try:
        eventually(lambda: "Waiting for Arm NN" in screen())
        with connect(name) as client:
            client.sendall(recorded("dropped-20.08"))
            eventually(lambda: "maybe 127" in screen())
            assert "Waiting" not in screen() and screen().count("inferences  per s") == 1
        eventually(lambda: "Waiting for Arm NN" in screen() and "between layers" in screen())
        assert "\nNetwork 1: " in screen() and "inferences  per s" not in screen()
    finally:
        subprocess.run([*tmux, "kill-server"], check=True)


def test_a_command_file_is_sent_exactly_and_echoed(serve):
    name = socket_name()
    daemon = serve("-n", name[1:], "-e", "-f", EXAMPLES / "commands.txt")
    wanted, got, began = ACK + ENABLE + selection(10000, 4) + LIST + DISABLE, b"", time.monotonic()
    with connect(name) as client:
        client.sendall(NPU)
        while len(got) < len(wanted):
            got += client.recv(100)
    assert got == wanted and time.monotonic() - began >= 0.2
    daemon.stop()
    assert "sent request_directory" in daemon.out
    echoed = [line[3:] for line in daemon.out.splitlines() if line.startswith("[1]") and line.split()[1] != "sent"]
    assert echoed == cli("dump", DATA / "npu-counters-20.08.bin").stdout.splitlines()


def test_command_files_as_people_save_them():
    Path("clean").write_text("LIST\nSET 500000 1 2\nWAIT 10\nENABLE\n")
    Path("saved").write_bytes(
        "\ufeff# it's mine\r\n\r\n list \r\nSet\t500000\xa01  2 # two\rwait 10\r\nEnable".encode()
    )
    assert read_command_file("saved") == read_command_file("clean")
    assert len(read_command_file("clean")) == 4


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("ENABEL", "did you mean 'ENABLE'"),
        ("SET 100", "at least one counter"),
        ("SET 1 70000", "below 65536"),
        ("SET 1 1,2", "'1,2' is not"),
        ("WAIT 1.5", "'1.5' is not"),
        ("LIST all", "no arguments"),
    ],
)
def test_a_bad_line_is_refused_before_listening(line, cause):
    Path("f").write_text(f"LIST\n\n{line}\n")
    error = cli("serve", "-f", "f", status=2).stderr
    assert "f, line 3: " in error and cause in error and "listening" not in error


@pytest.mark.parametrize("name", ["npu-counters-20.08", "old-20.02"])
def test_dump_lists_every_packet_and_message_at_its_offset(name):
    lines = [json.loads(line) for line in cli("dump", DATA / f"{name}.bin", "--format", "jsonl").stdout.splitlines()]
    packets, data = [line for line in lines if "packet" in line], recorded(name)
    assert [data[line["offset"] :][: 8 + line["bytes"]] for line in packets] == synthetic.split(data)
    kinds = Counter(
        line["message"].replace("entity", "entitie").replace("class", "classe") + "s"
        for line in lines
        if "message" in line
    )
    assert kinds == expected(name)["messages"]
    assert "CpuRef" in {line.get("tail_label") for line in lines}


@pytest.mark.parametrize("path", [*sorted(DATA.glob("*.bin")), DATA / "gatord-7.8.apc"], ids=lambda path: path.name)
def test_real_arm_nn_passes_the_strict_check(path):
    assert cli("dump", path, "--strict", "-q").stdout.startswith("No violations")


def backwards():
    client = synthetic.Client()
    client.infer(client.load(["a"]), [-5])
    return bytes(client)


def undeclared():
    client = synthetic.Client()
    client.relate(client.entity("network"), "child", 999)
    return bytes(client)


def value(uid, time=1):
    return synthetic.packet(3, 0, struct.pack("<QHI", time, uid, 1))


@pytest.mark.parametrize(
    ("stream", "rule"),
    [
        (backwards(), "time runs backwards"),
        (undeclared(), "undeclared GUID"),
        (OPENING + selection(10000, 1) + value(99), "undeclared counter"),
        (OPENING + selection(10000, 1) + value(2), "value for an unselected counter"),
        (OPENING + selection(10000, 1) + value(1, 9) + value(1, 8), "time runs backwards"),
        (synthetic.metadata() + value(1), "wrong order"),
        (b"".join(synthetic.split(NPU)[at] for at in (0, 3, 2)), "wrong order"),
        (
            synthetic.metadata() + synthetic.packet(0, 2, struct.pack("<6I", 1 << 16, 999, 0, 0, 0, 0)),
            "malformed stream",
        ),
        (OPENING + ACK, "a packet that a client may not send"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_the_strict_check_finds(stream, rule):
    Path("s.bin").write_bytes(stream)
    assert rule in words(cli("dump", "s.bin", "--strict", "-q", status=1).stdout).partition("Known habits")[0]


def test_replay_delivers_the_same_bytes_at_the_pace_asked_for(serve):
    daemon = serve("--socket", name := socket_name(), "--tcp", port := free_port(), "-o", "c")
    cli("replay", DATA / "resnet-20.08.bin", "--socket", name, "--speed", "max")
    cli("replay", DATA / "resnet-20.08.bin", "--tcp", port, "--speed", "2")
    daemon.stop()
    assert [path.read_bytes() for path in Path("c").glob("*.bin")] == [recorded("resnet-20.08")] * 2
    paced = json.loads(Path("c/manifest.json").read_text())["streams"][1]
    assert paced["ended"] - paced["started"] >= expected("resnet-20.08")["networks"][0]["inferences"]["total_ns"] / 2e9
    assert "Connection refused" in cli("replay", "c", "--socket", name, status=2).stderr
