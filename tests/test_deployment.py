"""The container, the files that deploy it, and the package itself."""

import ast
import configparser
import json
import os
import re
import shlex
import shutil
import signal
import ssl
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.support import BIN, DATA, EXAMPLES, GATORD, ROOT, Daemon, cli, need, need_root, report, with_path

ROOMS = ["wire", "model", "capture", "server", "device", "analysis", "api", "views", "launch", "cli", "pytest_plugin"]
FORBIDDEN = {
    "wire": {"socket", "time", "asyncio", "pathlib", "os"},
    "model": {"socket", "time", "asyncio", "pathlib", "os", "rich", "json"},
    "server": {"rich"},
    "device": {"server", "model", "capture"},
    "analysis": {"rich", "click", "server"},
}


def test_imports_point_one_way():
    for path in (ROOT / "gatord_py").rglob("*.py"):
        room = path.relative_to(ROOT / "gatord_py").parts[0].removesuffix(".py")
        if room in ("__init__", "__main__"):
            continue
        modules = set()
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                names = [f"{getattr(node, 'module', '')}.{alias.name}".lstrip(".") for alias in node.names]
                modules |= {name.removeprefix("gatord_py.").partition(".")[0] for name in names}
        later = ROOMS[ROOMS.index(room) + 1 :] if room in ROOMS else ROOMS
        assert modules & {*later, *FORBIDDEN.get(room, ())} == set(), path


def test_help_imports_nothing_heavy():
    log = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "gatord_py", "--help"], capture_output=True, text=True, check=True
    ).stderr
    modules = {line.split("|")[-1].strip() for line in log.splitlines()}
    assert "click" in modules and not modules & {"numpy", "construct", "rich", "uvloop", "asyncio"}


def test_a_wheel_works_outside_the_checkout():
    subprocess.run([BIN / "pip", "install", "--quiet", "--no-deps", "--target", "site", ROOT], check=True)
    probe = "import gatord_py; print(gatord_py.__file__); from gatord_py.cli.main import main; main()"
    command = [sys.executable, "-c", probe, "report", DATA / "resnet-20.08.bin", "-o", "r.html"]
    assert subprocess.check_output(command, env=os.environ | {"PYTHONPATH": "site"}, text=True).startswith(
        str(Path("site").resolve())
    )
    assert "drawTimeline" in Path("r.html").read_text()


def test_the_dockerfile_builds_and_profiles_real_arm_nn_across_a_restart(chain_app, network):
    need_root()
    need("buildah", "debootstrap")
    buildah = [
        "buildah",
        "--root",
        str(Path("images").resolve()),
        "--runroot",
        str(Path("state").resolve()),
        "--storage-driver",
        "vfs",
    ]

    def run(*arguments):
        return subprocess.check_output([*buildah, *map(str, arguments)], text=True).strip()

    subprocess.run(["debootstrap", "--variant=minbase", "bookworm", "base"], check=True, stdout=subprocess.DEVNULL)
    # Whatever this machine trusts for its package downloads, the base must too.
    shutil.copy(ssl.get_default_verify_paths().cafile or "/etc/ssl/certs/ca-certificates.crt", "base/etc/trusted.pem")
    Path("base/etc/pip.conf").write_text("[global]\ncert = /etc/trusted.pem\n")
    run("add", "--quiet", scratch := run("from", "scratch"), "base", "/")
    run("commit", "--quiet", scratch, "localhost/base")
    run(
        "build",
        "--isolation",
        "chroot",
        "--pull-never",
        "--format",
        "docker",
        "--build-arg",
        "BASE=localhost/base",
        "-t",
        "localhost/gatord-py",
        ROOT,
    )
    config = json.loads(run("inspect", "--type", "image", "localhost/gatord-py"))["Docker"]["config"]
    inside = [
        *network.prefix,
        *buildah,
        "run",
        "--isolation",
        "chroot",
        run("from", "--pull-never", "localhost/gatord-py"),
        "--",
    ]

    def healthy():
        return subprocess.run([*inside, *config["Healthcheck"]["Test"][1:]], capture_output=True).returncode == 0

    for runs in (7, 9):
        assert not healthy()
        container = Daemon(command=[*inside, *config["Entrypoint"], *config["Cmd"]])
        container.wait_for_log("listening on")
        assert healthy()
        network.run(chain_app, f"runs={runs}")
        pid = cli("doctor", prefix=network.prefix, status=1).stdout.split("taken by pid")[1].split()[0]
        assert Path("/proc", pid).stat().st_uid == 10001
        os.kill(int(pid), signal.SIGTERM)
        assert container.process.wait(30) == 0
    (volume,) = Path("images").glob("*/*/userdata/buildah-volumes/*")
    assert [stream["networks"][0]["inferences"]["count"] for stream in report(volume)["streams"]] == [7, 9]
    for folder in ("images", "base"):
        shutil.rmtree(folder)


def test_as_pid_1_it_finishes_its_capture_on_sigterm_and_outlasts_the_application(chain_app, network, serve):
    need_root()
    daemon = serve("-o", "c", prefix=[*network.prefix, "unshare", "--pid", "--kill-child", "--mount-proc"])
    app = network.start(chain_app, "runs=400")
    daemon.wait_for_log("connected")
    (pid,) = Path(f"/proc/{daemon.process.pid}/task/{daemon.process.pid}/children").read_text().split()
    assert f"NSpid:\t{pid}\t1\n" in Path(f"/proc/{pid}/status").read_text()
    os.kill(int(pid), signal.SIGTERM)
    daemon.wait_for_log("the capture is finished")
    assert json.loads(Path("c/manifest.json").read_text())["streams"][0]["ended"]
    assert app.communicate()[0] and (app.returncode, daemon.process.wait(30)) == (0, 0)


def compose():
    services = yaml.safe_load((EXAMPLES / "compose.yaml").read_text())["services"]
    assert services["app"]["network_mode"] == "service:profiler"
    return ["serve"], services["profiler"]["environment"], [GATORD, "health"]


def kubernetes():
    (sidecar,) = yaml.safe_load((EXAMPLES / "kubernetes.yaml").read_text())["spec"]["initContainers"]
    return sidecar["args"], {}, sidecar["startupProbe"]["exec"]["command"]


def systemd():
    unit = configparser.ConfigParser(interpolation=None)
    unit.read_string(
        (EXAMPLES / "gatord-py.service")
        .read_text()
        .replace("/opt/gatord-py/bin", str(BIN))
        .replace("${STATE_DIRECTORY}", "c")
    )
    return shlex.split(unit["Service"]["ExecStart"])[1:], {}, shlex.split(unit["Service"]["ExecStartPost"])


@pytest.mark.parametrize("example", [compose, kubernetes, systemd])
def test_the_command_variables_and_probe_of_each_deployment_example(example, chain_app, network, serve):
    arguments, variables, probe = example()
    daemon = serve(
        *arguments, command=[GATORD], prefix=network.prefix, env=os.environ | variables | {"GATORD_PY_OUTPUT": "c"}
    )
    network.run(*probe, env=with_path())
    network.run(chain_app)
    assert daemon.stop() == 0
    assert [stream["networks"][0]["inferences"]["count"] for stream in report("c")["streams"]] == [10]


def test_the_workflow_s_steps_post_the_comparison():
    app = """#!{python}
import time
from gatord_py.device import ProfilingService
with ProfilingService() as service:
    network = service.network()
    layer = network.layer("conv")
    for _ in range(6):
        with network.inference(), layer:
            time.sleep({seconds})
"""
    for side, seconds in (("base", 0.005), ("new", 0.02)):
        Path(side).mkdir()
        Path(side, "source").write_text(app.format(python=sys.executable, seconds=seconds))
        Path(side, "Makefile").write_text("app: source\n\tinstall source app\n")
    Path("gh").write_text('#!/bin/sh\ncp "$5" posted\n')
    Path("gh").chmod(0o755)
    steps = yaml.safe_load((EXAMPLES / "github-workflow.yml").read_text())["jobs"]["compare"]["steps"]
    environment = os.environ | {"PATH": f"{Path.cwd()}:{with_path()['PATH']}"}
    assert [subprocess.call(step["run"], shell=True, env=environment) for step in steps if "run" in step] == [0, 1, 0]
    assert "| **conv** | **slower** |" in Path("posted").read_text()


def test_the_docs_link_to_what_exists_and_name_real_options():
    from gatord_py.cli.main import main

    real = {
        name
        for command in main.commands.values()
        for each in command.params
        for name in (*each.opts, *each.secondary_opts)
    }
    for page in (ROOT / "README.md", *(ROOT / "docs").glob("*.md")):
        text = page.read_text()
        for target, _, anchor in (link.partition("#") for link in re.findall(r"\]\(([^)]+)\)", text)):
            linked = page.parent / target if target else page
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE) if anchor else []
            assert linked.exists(), (page, target)
            assert not anchor or anchor in [
                re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings
            ], (page, anchor)
        commands = " ".join(re.findall(r"^    gatord-py ([^#\n]*)", text, re.MULTILINE))
        assert set(re.findall(r"(?<![\w-])--?[a-zA-Z][\w-]*", commands)) <= real, page


def test_every_example_is_used_by_a_test():
    tests = "".join(path.read_text() for path in (ROOT / "tests").glob("*.py"))
    assert [
        path.name
        for path in EXAMPLES.iterdir()
        if path.is_file() and f'EXAMPLES / "{path.name}"' not in tests.replace("'", '"')
    ] == []
