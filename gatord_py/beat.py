"""The beat that a server's regular work keeps to.

Waking a core costs more than most of that work does. So rings are read and processes are sampled on the same beat, and
what they gave is stored and synced just after it. A beat and a sync together take less than a second.
"""

import time

BEAT_SECONDS = 0.9
SETTLING_SECONDS = 0.02  # for one step of the work to hand over to the next
GATHERING_SECONDS = 13.5  # the longest that recorded bytes wait to be decoded, if no one is watching
SEGMENT_SECONDS = GATHERING_SECONDS + BEAT_SECONDS  # the longest that they wait for their segment
UNSTORED_SECONDS = SEGMENT_SECONDS + 2 * BEAT_SECONDS  # so segments are behind the application by this at most


def until_beat(after: float = 0.0) -> float:
    """Seconds until it is next so long after a beat. A timer that was a little early does not fire twice."""
    return BEAT_SECONDS - (time.monotonic() - after + SETTLING_SECONDS / 4) % BEAT_SECONDS + SETTLING_SECONDS / 4
