"""`serve --on`, and the pytest fixture on a board."""

import json
import re
import signal
import sys
from pathlib import Path

import pytest

import gatord_py
from gatord_py.address import UnixAddress
from gatord_py.model import series
from tests import synthetic
from tests.board.stand_in import Board, inferences
from tests.support import eventually, words


def test_two_boards_go_into_one_capture_and_page_and_one_reboots(board, tmp_path, chain_app):
    other = Board(tmp_path / "other", beside=board)
    other.install(chain_app)
    daemon = board.daemon("serve", "--on", "openssh", "--on", "other", "-o", "c", "--http", "8000")
    try:
        daemon.wait_for_log("listening on", times=2)
        [library] = set(re.findall(r"LD_PRELOAD=(\S+)", daemon.log))
        service = f"LD_PRELOAD={library} chain_app profile=0 pause_us=10000"
        for each, runs in ((board, 20), (other, 30)):
            each.start(f"{service} runs={runs}").communicate()
        daemon.wait_for_log("left after", times=2)
        fetch = "import urllib.request as r; print(r.urlopen('http://127.0.0.1:8000/api/streams').read().decode())"
        live = board.workstation.run(sys.executable, "-c", fetch)
        assert "(openssh)" in live and "(other)" in live
        other.power_off()
        daemon.wait_for_log("the link to other was lost")
        other.boot(lead_seconds=5)
        daemon.wait_for_log("listening on other", times=2)
        other.start(f"{service} runs=40").communicate()
        daemon.wait_for_log("left after", times=3)
    finally:
        assert daemon.stop() == 0
        other.close()
    streams = gatord_py.open("c").streams
    found = [(each.process.machine.key, each.inference_count) for each in streams]
    assert found == [("openssh", 20), ("other", 30), ("other", 40)]
    starts = [each.clock.to_unix(each.networks[0].inferences["start"])[0] / 1e9 for each in streams]
    assert starts == sorted(starts) and starts == pytest.approx([each.info.started for each in streams], abs=5)
    assert all(len(each.process.machine.series[series.TEMPERATURE.of("soc-thermal")]) for each in streams)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_programs_outlive_the_server_and_only_arm_nn_s_own_socket_is_drained(board, number):
    daemon = board.daemon("serve", "--on", "dropbear", "-o", "c")
    daemon.wait_for_log("listening on")
    library = re.findall(r"LD_PRELOAD=(\S+)", daemon.log)[0]
    with_library = board.start(f"LD_PRELOAD={library} exec chain_app profile=0 pause_us=10000 runs=100000")
    without = board.start("exec chain_app runs=250")
    daemon.wait_for_log("connected", times=2)
    daemon.stop(number)
    assert json.loads(without.communicate()[0])["inferences"] == 250 and without.returncode == 0
    eventually(lambda: [line.split()[0] for line in board.processes()] == ["chain_app"])
    if number == signal.SIGTERM:
        assert inferences("c") > 0 and "short" not in words(board.cli("report", "c").stdout)
    # The next server picks up the one that is still running.
    daemon = board.daemon("serve", "--on", "dropbear", "-o", "later")
    daemon.wait_for_log("connected")
    board.start("killall chain_app").communicate()
    with_library.communicate()
    daemon.wait_for_log("left after")
    assert daemon.stop() == 0 and gatord_py.open("later").manifest.host == "stand-in"


def test_the_fixture_runs_its_commands_on_the_board_and_parallel_tests_take_turns(
    board, pytester, chain_app, monkeypatch
):
    monkeypatch.delenv("PYTEST_XDIST_WORKER", raising=False)
    pytester.makepyfile(f"""
        import subprocess, pytest

        @pytest.mark.parametrize("runs", [20, 30])
        def test_a_fresh_build(gatord, runs):
            assert str(runs) in gatord.run([gatord.upload("{chain_app}"), "profile=0", f"runs={{runs}}"]).stdout
            assert gatord.model.inference_count == runs and gatord.capture().manifest.host == "stand-in"
            gatord.check({{"min_inferences": runs}})

        @pytest.mark.gatord(on="dropbear")
        def test_failures(gatord):
            said = gatord.run(["sh", "-c", "echo $A $(pwd) $SSH_CONNECTION"], env={{"A": "1"}}, cwd="/tmp").stdout
            assert said.startswith("1 /tmp ") and said.endswith(" 23\\n")
            with pytest.raises(subprocess.CalledProcessError):
                gatord.run(["false"])
            with pytest.raises(TimeoutError):
                gatord.run(["sleep", "1000"], timeout=0.1)
    """)
    result = pytester.run(
        *board.prefix, sys.executable, "-m", "pytest", "--gatord-on", "openssh", "-n", "2", timeout=120
    )
    result.assert_outcomes(passed=3)


def test_what_the_agent_dropped_is_in_the_report(board):
    opening, *packets = synthetic.split(synthetic.run_of(["a"] * 10, [[1] * 10] * 400))
    Path("sent").write_bytes(opening + b"".join(packets) * (50_000_000 // sum(map(len, packets))))
    daemon = board.daemon("serve", "--on", "openssh", "-o", "c")
    daemon.wait_for_log("listening on")
    daemon.process.send_signal(signal.SIGSTOP)
    send = f"""import socket
with socket.socket(socket.AF_UNIX) as client:
    client.connect({UnixAddress().sockaddr!r})
    client.sendall(open("sent", "rb").read())"""
    board.network.run(sys.executable, "-c", send)
    daemon.process.send_signal(signal.SIGCONT)
    assert daemon.stop() == 0
    [kept] = Path("c").glob("stream-*.bin")
    lacking = (Path("sent").stat().st_size - kept.stat().st_size) / 1e6
    said = re.search(r"the agent on openssh dropped ([\d.]+) MB", words(board.cli("report", "c").stdout))
    assert float(said[1]) == pytest.approx(lacking, abs=0.1)
