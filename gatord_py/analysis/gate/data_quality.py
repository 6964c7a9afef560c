"""Whether a capture can support a verdict."""

from collections.abc import Sequence

from gatord_py.analysis.report.build import Report
from gatord_py.model import Stream
from gatord_py.text import plural

MOST_LOST = 0.10
_MOST_UNATTRIBUTED = 0.10


def too_lossy(streams: Sequence[Stream], what: str) -> str | None:
    """Why no verdict can rest on these streams, if so. Loss picks on fast inferences, so it skews the rest."""
    complete = sum(stream.inference_count for stream in streams)
    lost = sum((loss := stream.loss).incomplete_inferences + loss.missing_inferences for stream in streams)
    if lost > max(MOST_LOST * (complete + lost), 1):
        return f"{what} is too lossy: about {lost:,} of {plural(complete + lost, 'inference')} were lost"
    return None


def unattributed(report: Report) -> list[str]:
    """Why no verdict on layers can rest on this report, if so."""
    return [
        f"The stream does not say which layers took {network.unattributed.share:.0%} of network {network.number}'s time"
        for network in report.networks
        if network.unattributed.share > _MOST_UNATTRIBUTED
    ]


def flaws(streams: Sequence[Stream], what: str) -> list[str]:
    found = [f"{what} was read only in part ({stream.error})." for stream in streams if stream.error]
    if any(stream.loss.detected for stream in streams):
        found.append(f"{what} lost some data; only its complete inferences count.")
    if any(stream.annotations and (stream.annotations.dropped or stream.annotations.cut_short) for stream in streams):
        found.append(f"{what} lost some annotations, so the counts and totals of its spans are too low.")
    return found
