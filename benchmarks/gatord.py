"""Running the user's build of gatord as the peer: a local capture of Arm NN and nothing else."""

import shutil
import signal
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from tests.support import eventually

_NOBODY = ("setpriv", "--reuid=65534", "--regid=65534", "--clear-groups")


class Gatord(NamedTuple):
    process: subprocess.Popen
    data: Path


@contextmanager
def gatord(program, at_least_bytes):
    """It follows an idle process, as a user who may not use perf, so it samples nothing itself. It needs root."""
    with tempfile.TemporaryDirectory() as folder, subprocess.Popen([*_NOBODY, "sleep", "1000"]) as idle:
        Path(folder).chmod(0o777)
        options = f"-o c.apc -O yes -S no -r none -u no -i {idle.pid} -C ArmNN_ArmNN_Runtime_Inferences_run".split()
        command, data = [*_NOBODY, shutil.copy(program, folder), *options], Path(folder, "c.apc/0000000000")
        with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
            try:
                eventually(data.exists)
                time.sleep(1)
                yield Gatord(process, data)
            finally:
                process.send_signal(signal.SIGINT)
                idle.kill()
        assert data.stat().st_size >= at_least_bytes, f"gatord recorded only {data.stat().st_size:,} bytes"
