"""How a run of a command ended, and what to tell the user about it."""

import signal
from collections.abc import Sequence
from dataclasses import dataclass, field

from gatord_py.analysis.report.application.spans import has_annotations
from gatord_py.analysis.report.explanations import START_WITH_LIBRARY, SWITCH_ON, why_no_inferences
from gatord_py.errors import ExitStatus
from gatord_py.model import Stream
from gatord_py.wire.well_known import RUNTIME_CATEGORY

_SHELL_SIGNAL_BASE = 128
_OUT_OF_REACH = """\
The preloaded library cannot reach an Arm NN that is linked statically, a release
that it does not know, or a program that loses LD_PRELOAD, as under sudo, when
set-uid, or in a container. TFLite without Arm NN needs the library as a delegate:
add load_delegate(PATH), with the path that `gatord-py preload` prints."""


@dataclass
class Outcome:
    run: int  # its number in the capture
    preloaded: bool = False  # the command was given the library
    library_declined: bool = False  # the user passed --no-preload
    returncode: int = 0  # the command's, or minus the signal that killed it; 0 if it was we who ended it
    interrupted: bool = False
    timed_out: bool = False
    left_running: dict[int, str] = field(default_factory=dict)  # its processes that outlived it, in words by pid
    link_lost: str | None = None  # why a board could not be followed to the command's end
    out_of_reach: str | None = None  # why the library cannot reach the command, where that is known
    runs_elsewhere: str | None = None  # what to do instead, if the command only starts one on another machine
    strangers: list[str] = field(default_factory=list)  # clients that were turned away

    def tell(self, streams: Sequence[Stream], pid: int | None) -> None:
        """Have the capture keep how the command, which had this pid, ended."""
        for stream in streams:
            if self.interrupted or stream.pid == pid:
                stream.info.returncode = 0 if self.interrupted else self.returncode

    @property
    def status(self) -> int:
        """As a shell gives it."""
        if self.link_lost:
            return ExitStatus.BAD_INPUT
        return self.returncode if self.returncode >= 0 else _SHELL_SIGNAL_BASE - self.returncode

    @property
    def ending(self) -> str:
        """Words to follow the command's name."""
        if self.link_lost:
            return f"was given up, because {self.link_lost}"
        name = {each.value: each.name for each in signal.Signals}.get(self.status - _SHELL_SIGNAL_BASE)
        if self.returncode < 0:
            return f"was killed by {name or f'signal {-self.returncode}'}"
        if name:
            return f"ended with status {self.status}, which a shell gives for {name}"
        return f"ended with status {self.status}"


def remarks(outcome: Outcome, streams: Sequence[Stream]) -> list[str]:
    """What to say after the report, or after the reason that there is none."""
    said = []
    if outcome.status and (has_annotations(streams) or any(stream.inference_count for stream in streams)):
        said.append(f"The command {outcome.ending}. The report covers what it had sent by then.")
    # A helper that outlives a command which was recorded in full is of no interest.
    clients = {stream.info.pid for stream in streams}
    if unfinished := [words for pid, words in outcome.left_running.items() if pid in clients or not clients]:
        said.append(
            f"Recording stopped when the command ended, but {unfinished[0]} was still running.\n"
            "If that is the application, have the command wait for it, as a shell does with `wait`."
        )
    unprotected = [stream for stream in streams if _is_armnn_without_library(stream)]
    if unprotected and outcome.preloaded:
        said.append(f"Pid {unprotected[0].pid} ran without the preloaded library, as it would have.\n{_OUT_OF_REACH}")
    if outcome.library_declined and any(stream.loss.certain for stream in unprotected):
        said.append("Leave out --no-preload to prevent that loss.")
    if unprotected and outcome.status == _SHELL_SIGNAL_BASE + signal.SIGABRT:
        cure = "pause about 1 ms between inferences" if outcome.preloaded else "leave out --no-preload"
        said.append(f"If it printed BufferExhaustion, Arm NN ran out of profiling buffers: {cure}.")
    return said


def why_no_report(outcome: Outcome, streams: Sequence[Stream]) -> str:
    """For a capture that has no inference."""
    connected = any(stream.metadata and not stream.annotations for stream in streams)
    if streams and all(stream.annotations for stream in streams) and not outcome.status:
        return why_no_inferences(streams)
    if outcome.link_lost:
        return f"The command {outcome.ending}. No whole inference had arrived."
    if outcome.runs_elsewhere and not connected:
        return outcome.runs_elsewhere
    if outcome.out_of_reach and not connected and not outcome.status:
        return f"Nobody connected: {outcome.out_of_reach}, so it must ask for profiling itself.\n{SWITCH_ON}"
    if outcome.strangers and not connected:
        return (
            f"None of the command's own processes connected, and it {outcome.ending}. "
            f"If {outcome.strangers[0]} is the application, pass --any-client."
        )
    if outcome.status or outcome.interrupted or outcome.timed_out:
        ending = outcome.ending if outcome.status else "was stopped"
        if not connected:
            return f"The command {ending} before any Arm NN runtime had connected."
        if any(stream.unfinished for stream in streams):
            return f"The command {ending}. {why_no_inferences(streams)}"
        has_armnn = any(stream.metadata and stream.metadata.software.startswith("Armnn") for stream in streams)
        who = "Arm NN had connected with profiling on" if has_armnn else "It had connected"
        return f"The command {ending}. {who}, but no whole inference had arrived."
    if outcome.left_running and not connected:
        return "No Arm NN runtime had connected by the time that the command ended."
    if outcome.preloaded and not connected:
        return (
            f"Nobody connected: the command created no Arm NN runtime that could be profiled.\n{_OUT_OF_REACH}\n"
            f"If yours is one of those, it must ask for profiling itself.\n{SWITCH_ON}"
        )
    reason = why_no_inferences(streams)
    if outcome.preloaded:  # and yet it did not reach the program, as `remarks` says
        return reason.replace(f"{START_WITH_LIBRARY} Or else:\n", "")
    if outcome.library_declined:
        return reason.replace(START_WITH_LIBRARY, "Leave out --no-preload, and the application needs no change.")
    return reason


def why_elsewhere(command: Sequence[str]) -> str | None:
    program = command[0].rpartition("/")[2] if command else ""
    if program not in ("ssh", "sshpass", "dbclient", "adb"):
        return None
    board = "adb" if program == "adb" else "[USER@]HOST"
    return (
        f"Nobody connected: {program} runs the program on another machine. "
        f"To profile it there, leave out {program} and pass --on {board}."
    )


def holds_nothing(streams: Sequence[Stream]) -> bool:
    """Whether the clients, if any, did no more than greet us and report that Arm NN was idle."""
    return not any(map(_holds_something, streams))


def _holds_something(stream: Stream) -> bool:
    if stream.networks or stream.entities or stream.untimed_inferences or stream.loss.detected:
        return True
    if has_annotations([stream]) or stream.error or stream.unknown_packets or len(stream.counters.job_samples):
        return True
    return any(counter.category != RUNTIME_CATEGORY for counter, _, _ in stream.counters.series())


def _is_armnn_without_library(stream: Stream) -> bool:
    metadata = stream.metadata
    return bool(metadata and metadata.software.startswith("Armnn") and not metadata.preloaded)
