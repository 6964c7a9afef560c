"""Arm NN's releases by the names that users know. From 20.08 on, a stream gives only the number of the ABI."""

import re

_BY_ABI = {
    "20.02": "20.02",
    ".0..0": "20.05",
    "21.0": "20.05",
    "22.0": "20.08",
    "23.0": "20.11",
    "24.0": "21.02",
    "25.0": "21.05",
    "26.0": "21.08",
    "27.0": "21.11",
    "33.0": "23.08",
    "33.1": "24.02",
    "35.0": "25.02",
}


def release_name(software: str) -> str:
    """`Arm NN 20.08` for `Armnn 22.0`. The software string of any other client is left as it is."""
    if not (found := re.fullmatch(r"Armnn ([\d.]+)", software)):
        return software
    return f"Arm NN {_BY_ABI[found[1]]}" if found[1] in _BY_ABI else f"Arm NN with ABI {found[1]}"
