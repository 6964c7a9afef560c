"""Files of the built-in profiler's output: opened in place of a capture, kept in one, or joined to one."""

import mmap
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from gatord_py.capture.exchange.file_kinds import Recording
from gatord_py.errors import CaptureError
from gatord_py.model import Model, Network
from gatord_py.sources.builtin.join import join
from gatord_py.sources.builtin.profile import Profile, read_profiles, setup_lines
from gatord_py.sources.builtin.streams import model_of
from gatord_py.sources.builtin.tree import OPENING, Text, as_printed, trees

_TEXT_TABLE = (b"Event Sequence - Name |", b"Event Stats - Name |")
_SUFFIXES = (".json", ".txt", ".log", ".out")  # of the files in a folder that are looked at
_HOW_TO_GET_IT = (
    "Get the JSON from `ExecuteNetwork -e`, from `Print(out)` of the C++ profiler, or from pyarmnn's `as_json()`"
)


@contextmanager
def _text_of(path: Path) -> Iterator[Text]:
    try:
        if not path.stat().st_size:
            yield b""
            return
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as text:
            yield as_printed(text)
    except OSError as error:
        raise CaptureError(f"cannot read {path}: {error.strerror}") from error


def _is_text_table(text: Text) -> bool:
    return any(text.find(heading) >= 0 for heading in _TEXT_TABLE)


def recognises(head: bytes, path: Path) -> bool:
    """The head is not enough, since any amount of log can come first."""
    if path.is_dir():
        return bool(_files_in(path))
    with _text_of(path) as text:
        return bool(OPENING.search(text)) or _is_text_table(text)


def _files_in(folder: Path) -> list[Path]:
    named = (path for path in sorted(folder.iterdir()) if path.suffix.lower() in _SUFFIXES)
    return [path for path in named if path.is_file() and recognises(b"", path)]


def _profiles(name: str, text: Text) -> list[Profile]:
    try:
        profiles = read_profiles(text)
    except CaptureError as error:
        raise CaptureError(f"{name} is damaged: {error}") from error
    if profiles:
        return profiles
    if OPENING.search(text):
        raise CaptureError(
            f"{name} has no inference's times. It may be cut short, or have a stamp on each line that is not logcat's "
            "or journalctl's. Or the built-in profiler was not on during an inference: "
            "call EnableProfiling(true) before the first, and do not ask for details only"
        )
    if _is_text_table(text):
        raise CaptureError(f"{name} is the built-in profiler's text table, which is not read. {_HOW_TO_GET_IT}")
    raise CaptureError(f"{name} holds no output of Arm NN's built-in profiler. {_HOW_TO_GET_IT}")


def read(path: Path) -> Model:
    """A file, or a folder of them."""
    profiles = []
    for file in _files_in(path) if path.is_dir() else [path]:
        with _text_of(file) as text:
            profiles += [(file.name, profile) for profile in _profiles(file.name, text)]
    return model_of(profiles)


def _join(networks: Sequence[Network], name: str, text: Text) -> None:
    # A log may hold more than the capture does, such as a network that had no inference in it.
    if not sum(join(networks, profile) for profile in _profiles(name, text)):
        raise CaptureError(
            f"{name} fits no network of the capture: its workloads and their times must come from the same process"
        )


def join_files(model: Model, paths: Sequence[Path]) -> None:
    """For `--kernels FILE`."""
    for path in paths:
        with _text_of(path) as text:
            _join(model.networks, str(path), text)


def _file_name(run: int) -> str:
    return f"kernels-{run}.txt"


def keep_kernels(writer: Recording, run: int, path: Path) -> None:
    """The log around the profiles can hold the application's results, so only its set-up times are kept."""
    with _text_of(path) as text:
        profiles = b"".join(setup_lines(text[log]) + b"{" + text[own] + b"}\n" for _, log, own in trees(text))
    if profiles:
        writer.attach(_file_name(run), profiles)


def apply(model: Model, files: dict[str, bytes]) -> None:
    """Join the files that a capture keeps, each to the streams of its own run."""
    for run in sorted({stream.info.run for stream in model.streams}):
        if (name := _file_name(run)) in files:
            _join(
                [each for stream in model.streams if stream.info.run == run for each in stream.networks],
                name,
                files[name],
            )
