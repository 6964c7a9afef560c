"""Running the product as a user does."""

import json
import os
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest

from gatord_py.api import Capture
from gatord_py.capture.format.manifest import Manifest
from gatord_py.capture.format.raw_stream import RawStream
from gatord_py.model import StreamInfo

ROOT = Path(__file__).parent.parent
DATA, EXAMPLES = ROOT / "tests" / "data", ROOT / "examples"
BIN = Path(sys.executable).parent
GATORD = BIN / "gatord-py"


def need(*programs):
    for program in programs:
        if not shutil.which(program, path=os.environ["PATH"] + ":/usr/sbin"):
            pytest.skip(f"needs {program}")


def need_root():
    if os.geteuid():
        pytest.skip("needs root")


def recorded(name):
    return (DATA / f"{name}.bin").read_bytes()


def expected(name):
    return json.loads((DATA / f"{name}.json").read_text())


def with_path():
    return os.environ | {"PATH": f"{BIN}:{os.environ['PATH']}"}


def cli(*arguments, status=0, prefix=(), **options):
    result = subprocess.run(
        [*prefix, GATORD, *map(str, arguments)], capture_output=True, text=True, timeout=180, **options
    )
    assert "Traceback" not in result.stderr, result.stderr
    assert status is None or result.returncode == status, result.stdout + result.stderr
    return result


def report(capture, *options):
    return json.loads(cli("report", capture, "--format", "json", "--warmup", "0", *options).stdout)


def words(text):
    """Undoes line wrapping."""
    return " ".join(text.split())


def opened(*streams, most=1 << 30, **info):
    """A capture of these streams, read at most so many bytes at a time. Each is a run of its own."""

    def raw(run, data):
        return RawStream(StreamInfo(**{"run": run} | info), len(data), lambda at, size: data[at : at + min(size, most)])

    return Capture.read(Manifest(), [raw(run, data) for run, data in enumerate(streams, 1)])


def saved(path, *streams):
    """A folder of bare streams."""
    Path(path).mkdir()
    for number, data in enumerate(streams):
        Path(path, f"{number}.bin").write_bytes(data)
    return Path(path)


def eventually(condition, seconds=20):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)
    return result


def socket_name():
    return f"@test-{secrets.token_hex(6)}"


def connect(name):
    client = socket.socket(socket.AF_UNIX)
    client.settimeout(20)
    client.connect((b"\0" + name[1:].encode()).ljust(108, b"\0") if name.startswith("@") else name)
    return client


def play(name, data):
    """Send a stream, and return the commands that came back by the time the server let go."""
    with connect(name) as client:
        client.sendall(data)
        client.shutdown(socket.SHUT_WR)
        return b"".join(iter(lambda: client.recv(65536), b""))


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Network:
    def __init__(self):
        need("unshare", "nsenter", "ip")
        as_user = ["--user", "--map-root-user"] if os.geteuid() else []
        command = ["unshare", "--net", *as_user, "sh", "-c", "ip link set lo up && echo up && exec cat"]
        self.holder = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        if not self.holder.stdout.readline():
            pytest.skip("needs network namespaces")
        self.prefix = [
            "nsenter",
            "-t",
            str(self.holder.pid),
            "--net",
            *(["--user", "--preserve-credentials"] * bool(as_user)),
        ]

    def run(self, *command, **options):
        return subprocess.run(
            [*self.prefix, *map(str, command)], stdout=subprocess.PIPE, text=True, check=True, timeout=120, **options
        ).stdout

    def start(self, *command, **options):
        return subprocess.Popen([*self.prefix, *map(str, command)], stdout=subprocess.PIPE, text=True, **options)

    def close(self):
        self.holder.communicate()


class Daemon:
    def __init__(self, *arguments, prefix=(), command=(GATORD, "serve"), **options):
        folder = Path(tempfile.mkdtemp(dir="."))
        self._out, self._log = folder / "out", folder / "log"
        with self._out.open("w") as out, self._log.open("w") as log:
            self.process = subprocess.Popen(
                [*prefix, *command, *map(str, arguments)], stdout=out, stderr=log, **options
            )

    @property
    def out(self):
        return self._out.read_text()

    @property
    def log(self):
        return self._log.read_text()

    def wait_for_log(self, text, times=1, seconds=60):
        eventually(lambda: self.log.count(text) >= times or self.process.poll() is not None, seconds)
        assert self.log.count(text) >= times, self.log

    def peak_megabytes(self):
        kibibytes = Path(f"/proc/{self.process.pid}/status").read_text().split("VmHWM:")[1].split()[0]
        return int(kibibytes) * 1024 / 1e6

    def stop(self, number=signal.SIGTERM):
        self.process.send_signal(number)
        status = self.process.wait(60)
        assert "Traceback" not in self.log, self.log
        return status
