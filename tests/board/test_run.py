"""`run --on`, against real OpenSSH, dropbear and adbd on a BusyBox board."""

import json
import os
import pty
import shutil
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest

import gatord_py
from gatord_py.launch.board.running import ring_megabytes
from gatord_py.model import series
from tests.board.stand_in import APP, inferences, write
from tests.launch.runner_support import scaling
from tests.support import GATORD, eventually, need, report, words

AWKWARD = ["two  words", "", "it's", '"$HOME"', "`id`; *", "a\nb", "\\", "-n", "é\udcff"]


@pytest.mark.parametrize("route", ["openssh", "dropbear", "adb"])
def test_a_run_is_recorded_whole_with_the_board_s_own_facts_on_our_clock(board, route):
    if route == "adb":
        board.connect_adb()
    began = time.time_ns()
    result = board.cli("run", "--on", route, "-o", "c", "--", *APP, "runs=60", "pause_us=5000")
    ended, capture = time.time_ns(), gatord_py.open("c")
    assert '"inferences"' in result.stdout and inferences("c") == 60
    [stream] = capture.streams
    machine, starts = stream.process.machine, stream.clock.to_unix(stream.networks[0].inferences["start"])
    assert (capture.manifest.host, machine.name, machine.governor) == ("stand-in", "stand-in", "ondemand")
    assert set(machine.series[series.TEMPERATURE.of("soc-thermal")]["value"]) == {61}
    assert set(machine.series[series.CPU_FREQUENCY.of("0 1")]["value"]) == {1416}
    # The board's own clocks are days ahead of ours.
    assert stream.clock.exact and began < stream.process.host.started < starts[0] < starts[-1] < ended
    cpu = stream.process.series[series.CPU_TIME.of(stream.pid)]
    assert (
        stream.process.host.name == "chain_app" and began < cpu["time"][0] < starts[-1] and cpu["time"][-1] > starts[0]
    )
    assert (np.diff(cpu["value"]) >= 0).all() and cpu["value"][-1] > 0


def test_arguments_folder_variables_output_and_status_pass_through(board):
    script = 'printf "%s\\0" "$@" "$PWD" "$(pwd)" "$ODD" "$(cat)"; echo complaint >&2; exit 7'
    options = ["--on", "dropbear", "--cwd", "/tmp", "--env", "ODD=a=b c"]
    result = board.cli(
        "run", *options, "--", "sh", "-c", script, "sh", *AWKWARD, status=7, input="ours", errors="surrogateescape"
    )
    assert result.stdout.split("\0")[:-1] == [*AWKWARD, "/tmp", "/tmp", "a=b c", ""]
    assert result.stderr.startswith("complaint\n") and "ended with status 7" in result.stderr


def test_much_output_arrives_whole_through_a_slow_reader_and_a_closed_one_ends_it(board):
    command = [*board.prefix, GATORD, "run", "--on", "openssh", "--"]
    with subprocess.Popen([*command, "seq", "1500000"], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as run:
        first = run.stdout.read(2)
        time.sleep(0.5)
        assert first + run.stdout.read() == "".join(f"{number + 1}\n" for number in range(1_500_000)).encode()
    with subprocess.Popen([*command, "yes"], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as run:
        run.stdout.close()
        assert run.wait(60) == 128 + signal.SIGPIPE


def test_the_command_has_a_terminal_if_we_have(board):
    ours, theirs = pty.openpty()
    command = [*board.prefix, GATORD, "run", "--on", "openssh", "--", "sh", "-c", "[ -t 1 ] && [ -t 2 ] && echo both"]
    subprocess.run(command, stdout=theirs, stderr=theirs, timeout=60, check=False)
    assert os.read(ours, 6) == b"both\r\n"
    os.close(ours)
    os.close(theirs)


def test_an_uploaded_program_runs_by_the_path_that_it_has_here(board, chain_app):
    write(Path("settings/of it"), "runs=4")
    Path("build").mkdir()
    Path("build/fresh").symlink_to(chain_app)
    assert "pass --upload build/fresh" in words(board.cli("run", "--on", "openssh", "build/fresh", status=2).stderr)
    line = 'build/fresh profile=0 $(cat "settings/of it")'
    board.cli("run", "--on", "openssh", "-o", "c", "--upload", "build/fresh", "--upload", "settings", "sh", "-c", line)
    assert inferences("c") == 4


def test_the_agent_and_the_library_are_uploaded_once_into_a_private_folder_and_mended(board):
    def uploaded():
        board.cli("run", "--on", "openssh", "--board-folder", "/once", "--", *APP)
        return {path.name: (path.stat().st_ino, path.stat().st_size) for path in folder.iterdir()}

    folder = board.root / "once/gatord-py-0"
    first = uploaded()
    assert uploaded() == first and all(not path.stat().st_mode & 0o022 for path in (folder, *folder.iterdir()))
    for path in (*folder.glob("agent-*"), *folder.glob("*.so")):  # as a power cut leaves them
        path.write_bytes(b"")
    assert [size for _, size in sorted(uploaded().items())] != [0] * len(first)
    assert {name: size for name, (_, size) in uploaded().items()} == {name: size for name, (_, size) in first.items()}


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_reaches_the_command_once_and_the_capture_is_kept(board, number):
    script = f"trap 'echo got it; exit 9' INT TERM; {' '.join(APP)}; echo ready; while :; do sleep 0.1; done"
    run = board.daemon("run", "--on", "openssh", "-o", "c", "--", "sh", "-c", script, start_new_session=True)
    eventually(lambda: "ready" in run.out)
    os.killpg(run.process.pid, number)  # as a terminal does, so ssh gets it too
    assert run.process.wait(60) == 9 and run.out.count("got it") == 1 and inferences("c") == 10


def test_the_command_is_suspended_with_us(board):
    # It starts no program: a shell that waits for a child of `vfork` does not show as stopped.
    script = "echo $$ >/tmp/pid; mkfifo /tmp/idle; while :; do echo >>/tmp/ticks; read -t 0.02 _ <>/tmp/idle; done"
    run = board.daemon("run", "--on", "openssh", "--", "sh", "-c", script)
    ticks = board.root / "tmp/ticks"
    eventually(ticks.exists)
    run.process.send_signal(signal.SIGTSTP)
    os.waitpid(run.process.pid, os.WUNTRACED)
    eventually(lambda: board.state_of(int((board.root / "tmp/pid").read_text())) == "T")
    size = ticks.stat().st_size
    time.sleep(0.1)
    assert ticks.stat().st_size == size
    run.process.send_signal(signal.SIGCONT)
    eventually(lambda: ticks.stat().st_size > size)
    assert run.stop() == 128 + signal.SIGTERM


LINGERING = f"setsid sleep 1000 & {' '.join(APP)} runs=100000 pause_us=10000"


@pytest.mark.parametrize(("route", "end"), [("openssh", "killed"), ("adb", "killed"), ("dropbear", "cut")])
def test_nothing_is_left_running_when_the_workstation_or_the_link_ends(board, route, end):
    if route == "adb":
        board.connect_adb()
    stubborn = "(trap '' TERM; exec sleep 1001) & " if end == "cut" else ""
    run = board.daemon("run", "--on", route, "-o", "c", "--", "sh", "-c", stubborn + LINGERING)
    eventually(lambda: sum(path.stat().st_size for path in Path("c").glob("stream-*")) > 20_000)
    assert "sleep 1000" in board.processes()
    if end == "killed":
        run.stop(signal.SIGKILL)
    else:
        board.cut_link()
        assert run.process.wait(60) == 2 and "because the link to dropbear was lost" in words(run.log)
        assert "the link to dropbear was lost" in words(board.cli("report", "c").stdout)
    assert inferences("c") > 0


def test_what_a_command_leaves_behind_is_ended_and_a_time_limit_ends_it(board):
    result = board.cli("run", "--on", "openssh", "--", "sh", "-c", "setsid sleep 1000 &", status=3)
    assert "was still running" in words(result.stderr) and not board.processes()
    board.cli("run", "--on", "openssh", "-o", "c", "-t", "1", "--", *APP, "runs=100000", "pause_us=10000")
    assert inferences("c") > 0 and not report("c")["streams"][0]["loss"]["detected"]


def test_a_link_that_stalls_for_10_s_loses_nothing_at_30_frames_a_second(board):
    app = ["chain_app", "profile=0", "layers=113", "runs=330", "pause_us=33000"]
    run = board.daemon("run", "--on", "dropbear", "-o", "c", "--", *app)
    eventually(lambda: any(path.stat().st_size for path in Path("c").glob("stream-*")))
    with board.stalled():
        time.sleep(10)
    assert run.process.wait(90) == 0 and inferences("c") == 330
    assert not report("c")["streams"][0]["loss"]["detected"]


def test_another_program_on_the_board_is_not_recorded_and_runs_on(board):
    wait = "echo ready; until [ -e /tmp/go ]; do sleep 0.05; done"
    run = board.daemon("run", "--on", "openssh", "-o", "c", "--", "sh", "-c", f"{wait}; {' '.join(APP)} runs=3")
    eventually(lambda: "ready" in run.out)
    stranger = board.start("chain_app runs=250")
    run.wait_for_log("which the command did not start")
    (board.root / "tmp/go").touch()
    assert run.process.wait(60) == 0 and inferences("c") == 3
    assert json.loads(stranger.communicate()[0])["inferences"] == 250 and stranger.returncode == 0


def test_a_program_that_becomes_a_daemon_is_recorded_to_its_end(board):
    source = "#include <unistd.h>\n__attribute__((constructor)) void detach(void) { daemon(1, 1); }"
    subprocess.run(["gcc", "-xc", "-", "-shared", "-o", board.root / "detach.so"], input=source, text=True, check=True)
    board.cli("run", "--on", "openssh", "-o", "c", "--env", "LD_PRELOAD=/detach.so", *APP, "runs=40", "pause_us=20000")
    assert inferences("c") == 40


def test_counters_are_sampled_there(board):
    board.cli("run", "--on", "openssh", "-o", "c", "--counters", "all", "--", *APP, "runs=100", "pause_us=10000")
    assert len(gatord_py.open("c").streams[0].counters.samples) > 50


def test_a_burst_that_outruns_the_link_waits_in_a_ring_that_suits_the_board_s_memory(board):
    spare = board.root / "meminfo"
    write(spare, "MemAvailable:  3000000 kB")
    board.start("mount --bind /meminfo /proc/meminfo").communicate()
    # Too many layers to be sent as repeats, so 146 MB.
    script = f"echo ready; read _ </tmp/burst; {' '.join(APP)} layers=1000 runs=550; echo >/tmp/sent"
    os.mkfifo(board.root / "tmp/burst")
    run = board.daemon("run", "--on", "openssh", "-o", "c", "--", "sh", "-c", script)
    eventually(lambda: "ready" in run.out)
    board.start("umount /proc/meminfo").communicate()
    run.process.send_signal(signal.SIGSTOP)
    (board.root / "tmp/burst").write_text("\n")
    eventually((board.root / "tmp/sent").exists)
    run.process.send_signal(signal.SIGCONT)
    assert run.process.wait(90) == 0 and inferences("c") == 550
    shutil.rmtree("c")


@pytest.mark.parametrize(
    ("spare", "library", "size"), [(900, "aarch64", None), (1500, "aarch64", 128), (8000, "armv7", None)]
)
def test_a_small_board_and_a_32_bit_program_keep_the_usual_ring(spare, library, size):
    assert ring_megabytes(spare, f"/var/cache/libgatord-py-{library}.so") == size


def test_a_bare_model_is_uploaded_and_one_that_is_there_gives_its_facts(board_with_runner):
    board = board_with_runner
    model = scaling("m.tflite", [2, 3])
    board.connect_adb()
    board.cli("run", "--on", "adb", "-o", "bare", model, "--runs", "7", "--backends", "CpuRef")
    shutil.move(model, board.root / "root/theirs.tflite")
    board.cli(
        "run",
        "--on",
        "dropbear",
        "-o",
        "named",
        "ExecuteNetwork",
        "-m",
        "theirs.tflite",
        "-c",
        "CpuRef",
        "-N",
        "-I",
        "7",
    )
    for capture, name in (("bare", "m.tflite"), ("named", "theirs.tflite")):
        [network] = gatord_py.open(capture).streams[0].networks
        assert network.inference_count == 7 and any(layer.facts for layer in network.layers)
        assert board.cli("report", capture).stdout.startswith(name)


def test_compare_runs_both_sides_there_and_sees_one_machine(board):
    sides = [f"chain_app profile=0 width=20000 runs=30 {extra}" for extra in ("", "heavy=3")]
    result = board.cli("compare", "--exec", "--on", "openssh", "--repeat", "3", "--keep", "k", *sides, status=None)
    assert result.returncode in (0, 1, 3) and "differs:" not in result.stdout + result.stderr
    for side in ("k/base", "k/new"):
        assert inferences(side) == 90 and {each.process.machine.name for each in gatord_py.open(side).streams} == {
            "stand-in"
        }


def test_cpu_uses_the_board_s_perf(board):
    need("perf")
    assert "perf is not installed on openssh" in board.cli("run", "--on", "openssh", "--cpu", *APP, status=2).stderr
    board.install("/usr/bin/perf")
    board.power_off()
    board.boot(lead_seconds=0)  # perf's times take no notice of a time namespace
    board.cli("run", "--on", "openssh", "--cpu", "-o", "c", "--", *APP, "width=100000", "runs=30")
    [stream] = gatord_py.open("c").streams
    runs, samples = stream.networks[0].inferences, stream.clock.from_unix(stream.process.cpu.samples["time"])
    inside = (samples > runs["start"][0]) & (samples < runs["start"][-1] + runs["duration"][-1])
    assert inside.mean() > 0.5 and any("armnn::" in name for stack in stream.process.cpu.stacks for name in stack)
