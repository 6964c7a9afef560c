"""The container, the files that deploy it, and the package itself."""

import configparser
import json
import os
import shlex
import shutil
import signal
import ssl
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest
import yaml

from tests.launch.support import preloaded
from tests.support import BIN, DATA, EXAMPLES, GATORD, ROOT, Daemon, cli, need, need_root, report, with_path


def test_a_wheel_built_from_the_source_package_works_outside_the_checkout(chain_app):
    subprocess.run([sys.executable, "-m", "build", "--sdist", "--outdir", "dist", ROOT], check=True)
    (source,) = Path("dist").iterdir()
    with tarfile.open(source) as archive:
        assert not [name for name in archive.getnames() if name.endswith(".so")]
    subprocess.run([BIN / "pip", "install", "--quiet", "--no-deps", "--target", "site", source], check=True)
    assert len(list(Path("site").rglob("libgatord-py-*.so"))) == 3
    environment = os.environ | {"PYTHONPATH": "site"}
    application = ["sh", "-c", f"echo $LD_PRELOAD; {chain_app} profile=0"]
    output = subprocess.check_output(
        [sys.executable, "-m", "gatord_py", "run", "--isolate", *application], env=environment, text=True
    )
    assert output.startswith(str(Path("site").resolve())) and "step0" in output
    probe = "import gatord_py; print(gatord_py.__file__); from gatord_py.cli.main import main; main()"
    command = [sys.executable, "-c", probe, "report", DATA / "resnet-20.08.bin", "-o", "r.html"]
    assert subprocess.check_output(command, env=environment, text=True).startswith(str(Path("site").resolve()))
    page = Path("r.html").read_text()
    assert "Conv2D" in page and "addEventListener" in page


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
        library = subprocess.check_output([*inside, *config["Entrypoint"], "preload"], text=True).strip()
        Path("library.so").write_bytes(subprocess.check_output([*inside, "cat", library]))
        network.run("env", "LD_PRELOAD=./library.so", chain_app, "profile=0", f"runs={runs}")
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
    assert services["app"]["network_mode"] == services["profiler"]["network_mode"] == "service:network"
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
    network.run(chain_app, "profile=0", env=preloaded())
    assert daemon.stop() == 0
    assert [stream["networks"][0]["inferences"]["count"] for stream in report("c")["streams"]] == [10]
