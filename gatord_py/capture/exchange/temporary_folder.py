"""A temporary folder that goes when it is no longer used, however the process ends."""

import os
import shutil
import subprocess
import tempfile
import weakref
from pathlib import Path

# The end of its input says that we have gone, even after SIGKILL.
_REMOVE_AFTER_US = 'trap "" HUP INT TERM; read -r _; rm -rf -- "$0"'


class TemporaryFolder:
    """Whatever reads from `path` must keep a reference to this object."""

    def __init__(self) -> None:
        self.path = Path(tempfile.mkdtemp(prefix="gatord-py-"))
        remover = subprocess.Popen(
            ["/bin/sh", "-c", _REMOVE_AFTER_US, self.path],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        self.remove = weakref.finalize(self, _remove, self.path, remover, os.getpid())


def _remove(path: Path, remover: "subprocess.Popen[bytes]", owner: int) -> None:
    if os.getpid() == owner:  # and not a forked child
        shutil.rmtree(path, ignore_errors=True)
        remover.kill()
        remover.communicate()
