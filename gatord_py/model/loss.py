"""What a stream lost, and how that is known."""

from dataclasses import field, replace
from typing import Literal, get_args

from gatord_py.frozen import frozen

Proof = Literal[
    "short_recording",
    "announced_drop",
    "library_limit",
    "sequence_gap",
    "incomplete_inference",
    "dangling_link",
    "counted_more",
]
Hint = Literal["socket_full", "counters_ended_early", "gap_in_description", "wide_gap", "narrow_gaps", "cut_off"]
LossKind = Proof | Hint
_PROOFS = get_args(Proof)


@frozen
class Loss:
    detected: bool = False
    certain: bool = False
    incomplete_inferences: int = 0  # begun, but with pieces missing; not in any statistic
    missing_inferences: int = 0  # gone whole; an estimate, unless a ring counted them
    evidence: list[str] = field(default_factory=list)  # in words, for people
    kinds: list[LossKind] = field(default_factory=list)  # one for each piece of evidence, for programs
    # What the library of 0.2.0 announced. Waiting is not loss, but it was the other price of a slow server.
    dropped_bytes: int = 0
    waited_ns: int = 0
    waited_in_inferences_ns: int = 0  # of that; it counts in their latency, and in no layer's time

    def with_evidence(self, kind: LossKind, evidence: str) -> "Loss":
        return replace(
            self,
            detected=True,
            certain=self.certain or kind in _PROOFS,
            evidence=[*self.evidence, evidence],
            kinds=[*self.kinds, kind],
        )
