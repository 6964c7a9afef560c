"""What the deployment examples promise of the library and of the capture's permissions."""

import configparser
import stat
import subprocess
from pathlib import Path

import pytest
import yaml

from gatord_py.native import library_path
from tests.support import EXAMPLES, play, recorded, socket_name, with_path


def compose():
    services = yaml.safe_load((EXAMPLES / "compose.yaml").read_text())["services"]
    command = [word.replace("$$", "$") for word in services["library"]["entrypoint"]]
    return command, services["app"]["environment"]["LD_PRELOAD"]


def kubernetes():
    pod = yaml.safe_load((EXAMPLES / "kubernetes.yaml").read_text())["spec"]
    (variable,) = pod["containers"][0]["env"]
    return pod["initContainers"][0]["lifecycle"]["postStart"]["exec"]["command"], variable["value"]


@pytest.mark.parametrize("example", [compose, kubernetes])
def test_the_library_is_copied_to_where_the_application_preloads_it(example):
    command, preloaded = example()
    Path("library").mkdir()
    subprocess.run([word.replace("/library", "library") for word in command], env=with_path(), check=True)
    assert Path(preloaded.lstrip("/")).read_bytes() == Path(library_path()).read_bytes()


def test_the_group_of_the_systemd_service_can_read_its_capture(serve):
    unit = configparser.ConfigParser(interpolation=None)
    unit.read(EXAMPLES / "gatord-py.service")
    assert "DynamicUser" not in unit["Service"] and unit["Service"]["User"] == "gatord-py"
    assert int(unit["Service"]["StateDirectoryMode"], 8) & stat.S_IRWXG == stat.S_IRGRP | stat.S_IXGRP
    daemon = serve("--socket", name := socket_name(), "-o", "c", umask=0o022)  # systemd's default
    play(name, recorded("kws-23.08"))
    daemon.stop()
    assert {bool(path.stat().st_mode & stat.S_IRGRP) for path in Path("c").rglob("*")} == {True}
