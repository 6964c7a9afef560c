"""The library as a file: what it needs, and how it is handed to a command."""

import os
import re
import shutil
from pathlib import Path

import pytest

from gatord_py import native
from tests.launch.support import counted
from tests.support import cli


def test_the_user_s_own_preload_stays_first_and_other_programs_are_undisturbed():
    script = 'echo "$LD_PRELOAD"; ls /proc/$$/task | wc -l'
    result = cli("run", "--isolate", "sh", "-c", script, env=os.environ | {"LD_PRELOAD": "libm.so.6"}, status=3)
    assert result.stdout.split() == [f"libm.so.6:{cli('preload').stdout.strip()}", "1"] and "ld.so" not in result.stderr


@pytest.mark.parametrize(("architecture", "machine"), [("aarch64", 183), ("armv7", 40), ("x86_64", 62)])
def test_each_architecture_has_a_library_for_an_old_glibc_with_no_cpp_runtime(architecture, machine):
    library = native.library_path(architecture).read_bytes()
    assert library[18] == machine and b"libstdc++" not in library and b"libc++" not in library
    assert b"ld-linux" not in library  # which would stop any program on musl
    assert max(int(minor) for minor in re.findall(rb"GLIBC_2\.(\d+)", library)) <= 17
    assert native.with_library({}, str(shutil.copy(native.library_path(architecture), "./program")))[
        "LD_PRELOAD"
    ].endswith(f"{architecture}.so")


def test_an_installation_whose_path_has_a_space_gives_a_path_that_ld_preload_can_take(monkeypatch, chain_app):
    shutil.copytree(Path(native.__file__).parent, "my project")
    monkeypatch.setattr(native, "__file__", "my project/__init__.py")
    monkeypatch.setenv("XDG_CACHE_HOME", str(Path("cache").absolute()))
    assert native.library_path().parent == Path("cache/gatord-py").absolute()
    cli("run", "--isolate", "-o", "c", "env", f"LD_PRELOAD={native.library_path()}", chain_app, "profile=0")
    assert counted("c") == 10
