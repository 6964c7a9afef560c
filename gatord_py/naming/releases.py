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
    "28": "22.02",
    "29": "22.05",
    "30": "22.08",
    "31": "22.11",
    "32": "23.02",
    "33.0": "23.08",
    "33.1": "24.02",
    "35.0": "25.02 or later",
}


def release_name(software: str) -> str:
    """`Arm NN 20.08` for `Armnn 22.0`. The software string of any other client is left as it is."""
    if software == "gatord-py":  # the library, in a program with no Arm NN
        return "TFLite"
    if not (found := re.fullmatch(r"Armnn ([\d.]+)", software)):
        return software
    release = _BY_ABI.get(found[1]) or _BY_ABI.get(found[1].partition(".")[0])
    return f"Arm NN {release}" if release else f"Arm NN with ABI {found[1]}"
