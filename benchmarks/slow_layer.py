"""Building slow_layer.cpp, and preloading it into a command."""

import subprocess
from pathlib import Path


def build(folder):
    source = Path(__file__).absolute().with_suffix(".cpp")
    subprocess.run(["g++", "-O2", "-shared", "-fPIC", source, "-o", Path(folder, "slow_layer.so")], check=True)


def variables(folder, percent, place, after=0):
    """To put before a command in a shell's line."""
    preload = f'LD_PRELOAD="$LD_PRELOAD {folder}/slow_layer.so"'
    return f"{preload} SLOW_PERCENT={percent} SLOW_LAYER={place} SLOW_AFTER={after}"
