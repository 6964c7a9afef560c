"""A stand-in board and a workstation, each in namespaces of its own, with a wire between them."""

import os
import shutil
import signal
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest

from tests.support import GATORD, Daemon, Network, cli, eventually, need, need_root, report

ARM_ROOTS = Path(os.environ.get("ARM_ROOTS", "/var/cache/gatord-py-arm"))
PARTS = ARM_ROOTS / "board"
APP = ("chain_app", "profile=0")
ADDRESS = "192.0.2.2"
PASSWORD, _HASHED = "stand-in", "$1$board$hJzgkNOqXj05fka/bCXHH."
SENSORS = {
    "devices/system/cpu/cpufreq/policy0/related_cpus": "0 1",
    "devices/system/cpu/cpufreq/policy0/scaling_cur_freq": 1416000,
    "devices/system/cpu/cpufreq/policy0/scaling_governor": "ondemand",
    "class/thermal/thermal_zone0/type": "soc-thermal",
    "class/thermal/thermal_zone0/temp": 61000,
}


def write(path, text, mode=0o644):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    path.write_text(f"{text}\n")
    path.chmod(mode)


def inferences(capture):
    return sum(
        network["inferences"]["count"] for stream in report(capture)["streams"] for network in stream["networks"]
    )


class Board:
    """From the workstation it is `openssh`, `dropbear` and `adb`. Its files are under `root`."""

    def __init__(self, folder, beside=None):
        """If it is `beside` another, it shares that one's workstation and keys, and is called `other`."""
        need_root()
        need("ssh", "ssh-keygen", "nft", "chroot")
        if not (PARTS / "no_vsock.so").exists():
            pytest.skip("needs a stand-in board's parts: run tests/board/build.sh, and set ARM_ROOTS")
        self.root, self._desk = folder / "root", folder / "desk"
        self._beside, self.network = beside, Network()
        self.workstation = beside.workstation if beside else Network()
        wire, subnet = ("wire2", "203.0.113") if beside else ("wire", "192.0.2")
        self.workstation.run("ip", "link", "add", wire, "type", "veth", "peer", wire, "netns", self.network.holder.pid)
        for side, number in ((self.workstation, 1), (self.network, 2)):
            side.run("sh", "-c", f"ip address add {subnet}.{number}/24 dev {wire} && ip link set {wire} up")
        self._lay_out_root()
        if beside:
            self._desk = beside._desk
            for name in ("etc", "root/.ssh"):
                shutil.copytree(beside.root / name, self.root / name, dirs_exist_ok=True)
        else:
            self._lay_out_desk()
        self._adb_server, self._daemons = None, []
        self.boot()

    def _lay_out_root(self):
        (self.root / "bin").mkdir(parents=True)
        busybox = shutil.copy(PARTS / "ssh/bin/busybox", self.root / "bin")
        for name in set(subprocess.check_output([busybox, "--list"], text=True).split()) - {"busybox"}:
            (self.root / "bin" / name).symlink_to("busybox")
        users = "root:x:0:0::/root:/bin/sh", "sshd:x:99:99::/run/sshd:/bin/false", f"pi:{_HASHED}:1000:0::/tmp:/bin/sh"
        write(self.root / "etc/passwd", "\n".join(users))
        write(self.root / "etc/group", "root:x:0:")
        for name, value in SENSORS.items():
            write(self.root / "sys" / name, value)
        (self.root / "tmp").mkdir()
        (self.root / "tmp").chmod(0o1777)

    def _lay_out_desk(self):
        self._desk.mkdir()
        host_key, libraries = self.root / "etc/host-key", {"LD_LIBRARY_PATH": f"{PARTS}/ssh/usr/lib/x86_64-linux-gnu"}
        for key in (host_key, self._desk / "key", self._desk / "wrong-key"):
            subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "", "-f", key], check=True)
        convert = [
            PARTS / "ssh/usr/bin/dropbearconvert",
            "openssh",
            "dropbear",
            host_key,
            self.root / "etc/dropbear-key",
        ]
        subprocess.run(convert, env=libraries, check=True, capture_output=True)
        write(self.root / "root/.ssh/authorized_keys", (self._desk / "key.pub").read_text())
        write(self._desk / "known", f"the-board {host_key.with_suffix('.pub').read_text()}")
        hosts = {
            "dropbear": "Port 23",
            "refusing": f"IdentityFile {self._desk}/wrong-key",
            "asking": "User pi\nBatchMode no\nPreferredAuthentications password",
            "unknown": "HostKeyAlias another-board",
            "other": "HostName 203.0.113.2",
            "unrouted": "HostName 198.51.100.1",
            "* !refusing": f"IdentityFile {self._desk}/key",
            "*": f"HostName {ADDRESS}\nHostKeyAlias the-board\nUserKnownHostsFile {self._desk}/known\nBatchMode yes\n"
            "IdentityAgent none\nKexAlgorithms curve25519-sha256",
        }
        write(self._desk / "config", "\n".join(f"Host {host}\n{settings}" for host, settings in hosts.items()))
        write(self._desk / "ssh", f'#!/bin/sh\nexec {shutil.which("ssh")} -F {self._desk}/config "$@"', 0o755)
        libraries = f"{PARTS}/adb/usr/lib/x86_64-linux-gnu"
        loader = f"{libraries}/ld-linux-x86-64.so.2 --library-path {libraries}:{libraries}/android"
        adb = f"{loader} --preload {PARTS}/no_vsock.so {PARTS}/adb/usr/lib/android-sdk/platform-tools/adb"
        write(self._desk / "adb", f'#!/bin/sh\nHOME={self._desk} ADB_MDNS=0 ADB_USB=0 ADB_EMU=0 exec {adb} "$@"', 0o755)
        self.prefix = [*self.workstation.prefix, "env", f"PATH={self._desk}:{os.environ['PATH']}"]

    def boot(self, lead_seconds=1_000_000):
        """Its clocks are so far ahead of ours."""
        lead = str(lead_seconds)
        namespaces = ["--mount", "--uts", "--pid", "--time", "--monotonic", lead, "--boottime", lead]
        with (self._desk / "log").open("a") as log:
            self._first = self.network.start(
                *(
                    "unshare",
                    *namespaces,
                    "--kill-child",
                    Path(__file__).with_name("boot.sh"),
                    self.root,
                    PARTS,
                    ARM_ROOTS,
                ),
                stdin=subprocess.PIPE,
                stderr=log,
            )
        assert self._first.stdout.readline() == "booted\n", (self._desk / "log").read_text()
        self._init = Path(f"/proc/{self._first.pid}/task/{self._first.pid}/children").read_text().split()[0]

    def power_off(self):
        self._first.communicate()

    def connect_adb(self):
        if not self._adb_server:
            adb = self._desk / "adb"
            self._adb_server = self.workstation.start(adb, "server", "nodaemon", stderr=subprocess.DEVNULL)
            eventually(lambda: ":5037" in self.workstation.run("ss", "-Hltn"))
            self.workstation.run(adb, "connect", f"{ADDRESS}:5555")
            self.workstation.run(adb, "wait-for-device")

    def close(self):
        if self._adb_server:
            self._adb_server.kill()
            self._adb_server.communicate()
        self.power_off()
        if not self._beside:
            self.workstation.close()
        self.network.close()

    def install(self, program, name=None):
        shutil.copy(program, self.root / "bin" / (name or Path(program).name))

    def emulate(self, machine, emulator):
        """Make it say that it is that machine, and have qemu run the agent that is then uploaded."""
        self.install(shutil.which(emulator))
        write(self.root / "bin/uname", f'#!/bin/sh\n[ "$1" = -m ] && echo {machine} || busybox uname "$@"', 0o755)
        write(self.root / "agent", f'#!/bin/sh\nexec {emulator} /real-agent "$@"', 0o755)
        swap = 'if [ "$1" = 755 ]; then mv "$2" /real-agent && cp /agent "$2"; fi'
        write(self.root / "bin/chmod", f'#!/bin/sh\nbusybox chmod "$@" && {swap}', 0o755)

    def start(self, script, **options):
        """A shell's line, on the board, as one of its services."""
        command = [
            "nsenter",
            "--all",
            "--root",
            "--wd",
            "--target",
            self._init,
            "/bin/env",
            "-i",
            "PATH=/bin",
            "sh",
            "-c",
            script,
        ]
        return subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options)

    def first_process(self):
        return psutil.Process(int(self._init))

    def state_of(self, pid):
        """As ps shows it. The pid is the board's."""
        return Path(f"/proc/{self._init}/root/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]

    @contextmanager
    def lent(self, *folders):
        """Folders of this machine, read-only at the same paths there."""
        places = [f"{self.root}{folder}" for folder in folders]
        inside = "nsenter", "--mount", "--target", self._init
        for folder, place in zip(folders, places, strict=True):
            subprocess.run([*inside, "mount", "--bind", "--mkdir", "-o", "ro", folder, place], check=True)
        try:
            yield
        finally:
            subprocess.run([*inside, "umount", *reversed(places)], check=True)

    def processes(self):
        """The command lines of all that is not the board's own."""
        lines = []
        for path in Path(f"/proc/{self._init}/root/proc").glob("[0-9]*/cmdline"):
            with suppress(OSError):
                lines.append(path.read_bytes().replace(b"\0", b" ").decode().strip())
        return [line for line in lines if line and "/opt/" not in line and "sshd" not in line]

    def cli(self, *arguments, **options):
        return cli(*arguments, prefix=self.prefix, **options)

    def daemon(self, *arguments, **options):
        self._daemons.append(Daemon(*arguments, prefix=self.prefix, command=(GATORD,), **options))
        return self._daemons[-1]

    def kill_daemons(self):
        """Those that a failing test left, which would hold the board's socket."""
        while self._daemons:
            self._daemons.pop().stop(signal.SIGKILL)

    @contextmanager
    def stalled(self):
        rule = "add table inet stall; add chain inet stall in { type filter hook input priority 0; policy drop; }"
        self.workstation.run("nft", rule)
        try:
            yield
        finally:
            self.workstation.run("nft", "delete table inet stall")

    def cut_link(self):
        """The board finds its connections reset."""
        self.workstation.run("ss", "--kill", "--tcp", "dst", ADDRESS)
