"""The settings of a bare model, and how each runner spells them. The spellings are those of Arm NN 23.08's source."""

from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

from gatord_py.frozen import frozen

PYARMNN, EXECUTE_NETWORK, DELEGATE, LITERT = RUNNERS = ("pyarmnn", "ExecuteNetwork", "delegate", "LiteRT")
BACKENDS = ("CpuAcc", "CpuRef", "GpuAcc", "GpuFsa", "EthosNAcc", "TosaRef")
DEFAULT_BACKENDS = ("CpuAcc", "CpuRef")
TUNING_LEVELS = {"rapid": 1, "normal": 2, "exhaustive": 3}
MOST_THREADS = 64  # CpuAcc ignores a larger number


@frozen
class Settings:
    """Each field is named as its option is. One that is false or empty is left to the runner."""

    runner: str | None = None
    delegate: str | None = None  # a path on the target
    backends: Sequence[str] = ()  # best first
    threads: int | None = None
    cores: Sequence[int] = ()
    fast_math: bool = False
    float16: bool = False
    gpu_tuning: str | None = None
    gpu_tuning_file: Path | None = None
    no_xnnpack: bool = False

    @property
    def given(self) -> dict[str, Any]:
        return {each.name: value for each in fields(self) if (value := getattr(self, each.name))}

    @property
    def words(self) -> list[str]:
        """As options of `gatord-py run`."""
        return [word for name, value in self.given.items() for word in _option(name, value)]


def option_name(setting: str) -> str:
    return f"--{setting.replace('_', '-')}"


def _option(name: str, value: Any) -> list[str]:
    return [option_name(name)] if value is True else [option_name(name), as_text(value)]


def as_text(value: Any) -> str:
    """As ExecuteNetwork, the delegate and our own options take a value."""
    if isinstance(value, list | tuple):
        return ",".join(map(str, value))
    return "true" if value is True else str(value)


@frozen
class Spelling:
    """None where the runner has no such setting."""

    execute_network: str | None = None
    delegate: str | None = None
    backend_option: str | None = None  # the name in `armnn::BackendOptions`
    heeded_by: Sequence[str] = ()  # the backends that read that option
    pyarmnn: bool = True
    interpreter: bool = False  # TFLite's interpreter takes it, with or without the delegate

    def is_taken_by(self, runner: str) -> bool:
        ways = {
            PYARMNN: self.pyarmnn,
            EXECUTE_NETWORK: self.execute_network,
            DELEGATE: self.delegate or self.interpreter,
            LITERT: self.interpreter,
        }
        return bool(ways[runner])


# `cores` is not here: the target pins any command. pyarmnn does not wrap the runtime's backend options.
SPELLINGS = {
    "backends": Spelling("--compute", "backends"),
    "threads": Spelling("--number-of-threads", "number-of-threads", "NumberOfThreads", ["CpuAcc"], interpreter=True),
    "fast_math": Spelling("--enable-fast-math", "enable-fast-math", "FastMathEnabled", ["CpuAcc", "GpuAcc"]),
    "float16": Spelling("--fp16-turbo-mode", "reduce-fp32-to-fp16"),
    "gpu_tuning": Spelling("--tuning-level", "gpu-tuning-level", "TuningLevel", ["GpuAcc"], pyarmnn=False),
    "gpu_tuning_file": Spelling("--tuning-path", "gpu-tuning-file", "TuningFile", ["GpuAcc"], pyarmnn=False),
    "no_xnnpack": Spelling(pyarmnn=False, interpreter=True),
}
