"""Debian's real Arm NN. Every count is checked against the application's own."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import gatord_py
from tests.launch.support import counted, own_count, preloaded
from tests.support import EXAMPLES, GATORD, Daemon, cli, eventually, report, words


def test_run_names_the_slow_layer_and_saves_the_capture(chain_app, network):
    result = cli(
        "run",
        "--tag",
        "board=x",
        "--",
        chain_app,
        "profile=0",
        "layers=3",
        "heavy=1",
        "width=20000",
        "runs=30",
        prefix=network.prefix,
    )
    (folder,) = Path().glob("capture-*")
    assert folder.name in result.stderr and "step1 " in result.stdout.split("cum.\n")[1].splitlines()[0]
    found = report(folder)
    (stream,) = found["streams"]
    assert {layer["count"] for layer in stream["networks"][0]["layers"]} == {own_count(result.stdout)} == {30}
    assert (found["warnings"], found["tags"]) == ([], {"board": "x"})
    cli("dump", folder, "--strict", "-q")


def test_repeats_and_threads(chain_app):
    result = cli("run", "--isolate", "-o", "c", "--repeat", "2", chain_app, "threads=2", "layers=3", "profile=0")
    assert counted("c") == own_count(result.stdout) == 40
    assert [network["runs"] for network in report("c")["networks"]] == [2, 2]


def test_serve_leaves_the_application_s_choice_alone(chain_app, network, serve):
    daemon = serve("--socket", "-o", "c", prefix=network.prefix)
    apps = [network.start(chain_app, f"timeline={on}", f"runs={runs}") for on, runs in ((0, 7), (1, 11), (1, 13))]
    assert [own_count(app.communicate()[0]) for app in apps] == [7, 11, 13]
    assert daemon.stop() == 0
    assert (counted("c"), report("c")["warnings"]) == (24, [])


@pytest.mark.parametrize("shape", [("runs=400",), ("runs=4", "width=1500000", "layers=30")], ids=["fast", "slow"])
@pytest.mark.parametrize(("number", "status"), [(signal.SIGTERM, 0), (signal.SIGKILL, -9)])
def test_an_application_survives_the_daemon_s_end(chain_app, network, serve, shape, number, status):
    daemon = serve("-o", "c", prefix=network.prefix)
    app = network.start(chain_app, *shape)
    daemon.wait_for_log("connected")
    eventually(lambda: Path("c/stream-0001.bin").stat().st_size > 24_000, 120)  # it has begun to infer
    assert app.poll() is None and daemon.stop(number) == status
    assert own_count(app.communicate()[0]) > 0 and app.returncode == 0
    assert not gatord_py.open("c").streams[0].loss.certain
    eventually(lambda: len(network.run("cat", "/proc/net/unix").splitlines()) == 1)  # nothing is left behind


def test_a_socket_that_is_taken_is_named_with_its_holder(chain_app, network, serve):
    daemon = serve(prefix=network.prefix)
    for result in (
        cli("run", "--", chain_app, prefix=network.prefix, status=2),
        cli("doctor", prefix=network.prefix, status=1),
    ):
        assert f"taken by pid {daemon.process.pid}" in words(result.stdout + result.stderr)


def test_force_replaces_a_capture_and_nothing_else():
    pipeline = [sys.executable, EXAMPLES / "python_pipeline.py"]
    cli("run", "--isolate", "-o", "c", "--repeat", "2", *pipeline)
    Path("c/notes.txt").write_text("mine")
    assert "--force" in cli("run", "--isolate", "-o", "c", *pipeline, status=2).stderr
    assert counted("c") == 100
    cli("run", "--isolate", "-o", "c", "--force", *pipeline)
    assert (counted("c"), Path("c/notes.txt").read_text()) == (50, "mine")
    assert "not a capture" in cli("run", "--isolate", "-o", ".", "--force", *pipeline, status=2).stderr


@pytest.mark.parametrize(("flags", "recorded"), [([], 5), (["--any-client"], 12)])
def test_a_stranger_is_left_out_and_mentioned(chain_app, network, flags, recorded):
    script = f"echo started >&2; {chain_app} profile=0 runs=5; until [ -e done ]; do sleep 0.05; done"
    run = Daemon("-o", "c", *flags, "sh", "-c", script, prefix=network.prefix, command=(GATORD, "run"))
    run.wait_for_log("started")
    assert own_count(network.run(chain_app, "profile=0", "runs=7", env=preloaded())) == 7
    Path("done").touch()
    assert run.process.wait(30) == 0 and counted("c") == recorded
    assert ("which the command did not start" in run.log) == (not flags)


def test_isolation_needs_no_privileges(chain_app):
    # Root gives its privileges up. It keeps its id, to read its files, and the right to map that id.
    plain = ["setpriv", "--bounding-set=-all,+setfcap", "--inh-caps=-all"] if os.geteuid() == 0 else []
    if subprocess.run([*plain, "unshare", "--user", "--map-root-user", "--net", "true"]).returncode:
        pytest.skip("needs user namespaces")
    assert subprocess.run([*plain, "unshare", "--net", "true"], capture_output=True).returncode
    result = cli("run", "--isolate", "-o", "c", "sh", "-c", f"readlink /proc/self/ns/net; {chain_app}", prefix=plain)
    assert result.stdout.split()[0] != str(Path("/proc/self/ns/net").readlink()) and counted("c") == 10


def test_isolation_that_the_system_forbids_is_explained():
    Path("unshare").write_text("#!/bin/sh\necho 'unshare: unshare failed: Operation not permitted' >&2; exit 1\n")
    Path("unshare").chmod(0o755)
    error = cli(
        "run", "--isolate", "true", env=os.environ | {"PATH": f"{Path.cwd()}:{os.environ['PATH']}"}, status=2
    ).stderr
    assert "Operation not permitted" in error and "user namespaces" in error


def test_compare_records_both_commands_by_turns(chain_app):
    common = f"{chain_app} profile=0 layers=2 width=20000 runs=20"
    result = cli(
        "compare",
        "--exec",
        "--isolate",
        "--repeat",
        "3",
        "--keep",
        "k",
        "--format",
        "json",
        common,
        f"{common} heavy=1 width=200000",
        status=1,
    )
    assert json.loads(result.stdout)["networks"][0]["layers"][0]["name"] == "step1"
    starts = sorted(
        (each["started"], side)
        for side in ("base", "new")
        for each in json.loads(Path("k", side, "manifest.json").read_text())["streams"]
    )
    assert [side for _, side in starts] == ["base", "new", "new", "base", "base", "new"]
    assert "status 9\noops" in cli("compare", "--exec", "--isolate", "echo oops; exit 9", "true", status=2).stderr


def test_the_embedding_example(chain_app, network):
    example = network.start(sys.executable, EXAMPLES / "embed_server.py")
    assert example.stdout.readline() == "listening\n"
    assert own_count(network.run(chain_app, "profile=0", "runs=120", env=preloaded())) == 120
    out = example.communicate()[0]
    assert "has ['ArmNN_Runtime']" in out and "10 layers, at best" in out and example.returncode == 0
