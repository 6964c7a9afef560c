"""Whether a stream lost data, from the traces that loss leaves. docs/reference/findings.md explains each."""

from collections.abc import Iterator

from gatord_py.model import Loss, Stream
from gatord_py.model.loss import LossKind
from gatord_py.model.tables import NONE
from gatord_py.sources.armnn.counters import CounterReader
from gatord_py.sources.armnn.guid_sequence import Gaps
from gatord_py.sources.armnn.timeline import Timeline
from gatord_py.text import plural
from gatord_py.units import format_size

Evidence = Iterator[tuple[LossKind, str]]

# A description's last packet can hold as few links as this, which follow the last one that was seen.
_FEWEST_LINKS = 4
# Connecting, selecting and closing take some time, and more on a busy machine.
_SILENCE_SECONDS = 1.0
_SILENT_PERIODS = 3


def assess_loss(stream: Stream, timeline: Timeline, counters: CounterReader, sequence_gaps: int) -> Loss:
    commands, notices = stream.info.commands, timeline.notices
    # Switching the timeline off leaves no trace in the stream, so only the server can rule it out.
    left_on = stream.closed and not any(each["command"] == "deactivate_timeline" for each in commands or ())
    on_from_the_start = timeline.activations == 1 and not timeline.structure.resent and bool(stream.networks)
    uncounted = stream.untimed_inferences if left_on and on_from_the_start and commands is not None else 0
    if stream.metadata and stream.metadata.from_ring:
        uncounted = 0  # a ring has counted what it dropped
    ended_mid_inference = left_on and timeline.mid_inference
    gaps = timeline.sequence.gaps()

    loss = Loss(
        incomplete_inferences=timeline.tracker.incomplete,
        missing_inferences=max(
            notices.dropped_inferences, uncounted, gaps.dropped + gaps.failed, int(ended_mid_inference)
        ),
        dropped_bytes=notices.dropped_bytes,
        waited_ns=notices.waited_ns,
        waited_in_inferences_ns=notices.waited_in_inferences_ns,
    )
    evidence = list(_proofs(stream, timeline, sequence_gaps))
    if uncounted > ended_mid_inference:
        evidence.append(("counted_more", f"Arm NN counted {plural(uncounted, 'inference')} more than arrived"))
    evidence += [*_signs_of_a_stall(stream, counters), *_gaps(timeline, gaps)]
    if ended_mid_inference or timeline.tracker.unfinished:
        evidence.append(("cut_off", "the stream ends in the middle of an inference"))
    for kind, text in evidence:
        loss = loss.with_evidence(kind, text)
    return loss


def _proofs(stream: Stream, timeline: Timeline, sequence_gaps: int) -> Evidence:
    tracker = timeline.tracker
    if stream.info.short:
        yield "short_recording", stream.info.short
    if dropped := timeline.notices.dropped_inferences:
        yield "announced_drop", f"the preloaded library dropped {plural(dropped, 'inference')} while its ring was full"
    if limit := timeline.notices.limit:
        yield "library_limit", f"the preloaded library reports that {limit}"
    if dropped := timeline.notices.dropped_bytes:
        yield "announced_drop", f"the preloaded library dropped {format_size(dropped)} that it could not send"
    if sequence_gaps:
        yield "sequence_gap", f"{plural(sequence_gaps, 'numbered packet')} never arrived"
    if holed := tracker.incomplete - tracker.unfinished:
        yield "incomplete_inference", f"{plural(holed, 'inference')} arrived with pieces missing"
    dangling = timeline.dangling_links + timeline.structure.unopened_links + tracker.broken_executions
    if dangling := dangling + timeline.sequence.lost_workloads():
        yield "dangling_link", f"{plural(dangling, 'message')} referred to something that never arrived"


def _signs_of_a_stall(stream: Stream, counters: CounterReader) -> Evidence:
    """What is dropped at the very end of a stream leaves no gap, so these are its only traces."""
    metadata, full_reads = stream.metadata, stream.info.full_reads
    # The preloaded library announces what it drops.
    if metadata is None or metadata.preloaded:
        return
    if full_reads:
        yield "socket_full", f"the server found the application's socket full {plural(full_reads, 'time')}"
    if full_reads != 0 and metadata.software.startswith("Armnn") and (seconds := _final_silence(stream, counters)):
        yield "counters_ended_early", f"counter samples stopped {seconds:.1f} s before the connection ended"


def _final_silence(stream: Stream, counters: CounterReader) -> float | None:
    """For how many seconds no sample came at the end, if that is more than the period explains."""
    info, selection = stream.info, stream.counters.selection
    selections = [each for each in info.commands or () if each["command"] == "periodic_selection"]
    if not (stream.closed and info.ended and selection.active and selections) or counters.first_time == NONE:
        return None
    if len(selections) > 1 or "time" not in selections[0]:
        return None
    silence: float = info.ended - selections[0]["time"] - (counters.latest_time - counters.first_time) / 1e9
    return silence if silence > _SILENCE_SECONDS + _SILENT_PERIODS * selection.period_us / 1e6 else None


def _gaps(timeline: Timeline, gaps: Gaps) -> Evidence:
    if timeline.structure.resent:
        spans = filter(None, (each.resend.span for each in timeline.structure.descriptions.values()))
        if any(timeline.sequence.lost_between(first, last + _FEWEST_LINKS) >= _FEWEST_LINKS for first, last in spans):
            yield "gap_in_description", "Arm NN's numbering skips part of a network's description"
    if gaps.dropped:
        yield "wide_gap", f"Arm NN's numbering skips as much as {plural(gaps.dropped, 'inference')} would use"
    if gaps.failed:
        yield "narrow_gaps", f"{plural(gaps.narrow, 'small skip')} in Arm NN's numbering look like failed inferences"
