"""Builds the native code for each architecture whenever a wheel is built, an editable one included.

After a change to its source, `python hatch_build.py` builds it again; that needs `pip install hatchling ziglang`.
"""

import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

ROOT = Path(__file__).parent
NATIVE = ROOT / "gatord_py" / "native"
TARGETS = {"aarch64": "aarch64-linux-gnu.2.17", "armv7": "arm-linux-gnueabihf.2.17", "x86_64": "x86_64-linux-gnu.2.17"}
FLAGS = "-std=c++17 -O2 -s -fno-exceptions -fno-rtti -fno-threadsafe-statics -Wall -Werror"
# Arm NN's exceptions pass through the library's functions, so those need unwind tables.
# Other libraries' tables point into it, so it is never unloaded.
LIBRARY_FLAGS = "-shared -fPIC -fvisibility=hidden -funwind-tables -Wl,-z,nodelete -Wl,-z,defs"
# The agent has no C library, so it runs on any Linux, and zig has none to build first.
AGENT_TARGETS = {"aarch64": "aarch64-linux-none", "armv7": "arm-linux-eabi", "x86_64": "x86_64-linux-none"}
AGENT_FLAGS = (
    "-std=c23 -O2 -s -static -nostdlib -ffreestanding -fno-stack-protector -fno-strict-aliasing -fomit-frame-pointer "
    "-fno-unwind-tables -fno-asynchronous-unwind-tables -Wall -Werror"
)


def compile_with_zig(product: Path, target: str, arguments: list[str | Path]) -> Path:
    draft = product.with_name(f"draft-{os.getpid()}-{product.name}")
    # Zig's default cache is in the home folder, which a build may not have.
    with tempfile.TemporaryDirectory() as cache:
        subprocess.run(
            [sys.executable, "-m", "ziglang", "cc", "-target", target, *arguments, "-o", draft],
            env={"ZIG_GLOBAL_CACHE_DIR": cache, "ZIG_LOCAL_CACHE_DIR": cache, **os.environ},
            check=True,
        )
    # A running program may have the last one mapped, so that is replaced and never written over.
    return draft.replace(product)


def build_library(architecture: str) -> Path:
    arguments = [*FLAGS.split(), *LIBRARY_FLAGS.split(), *sorted((NATIVE / "library").rglob("*.cpp"))]
    return compile_with_zig(NATIVE / f"libgatord-py-{architecture}.so", TARGETS[architecture], arguments)


def build_agent(architecture: str) -> Path:
    arguments = [*AGENT_FLAGS.split(), *sorted((NATIVE / "agent").glob("*.c"))]
    return compile_with_zig(NATIVE / f"gatord-py-agent-{architecture}", AGENT_TARGETS[architecture], arguments)


PRODUCTS = [build_library, build_agent]


def build_all() -> list[Path]:
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        builds = [pool.submit(build, architecture) for build in PRODUCTS for architecture in TARGETS]
        return [build.result() for build in builds]


class NativeHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        # These are data, not extension modules, so one wheel serves every machine.
        build_data["artifacts"] += [product.relative_to(ROOT).as_posix() for product in build_all()]


if __name__ == "__main__":
    build_all()
