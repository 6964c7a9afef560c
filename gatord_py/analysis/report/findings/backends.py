"""Layers that ran on a slower backend than they might have, and what moving between backends costs."""

from collections.abc import Iterator

from gatord_py.analysis.report.figures.backends import REFERENCE_BACKEND
from gatord_py.analysis.report.finding import Finding, Subject, about_layers, by_share, share_of
from gatord_py.analysis.report.tables.rows import Row
from gatord_py.naming.gpu_layers import GPU_BACKEND
from gatord_py.naming.layer_names import ARMNN, COPY, TFLITE, XNNPACK
from gatord_py.text import plural

# A layer falls back to a backend of lower rank. Any other backend is taken to be an accelerator.
_RANKS = {REFERENCE_BACKEND: 0, "TosaRef": 0, "CpuAcc": 1}
_ACCELERATOR = 2


def find(subject: Subject) -> Iterator[Finding]:
    names = subject.names
    # Inputs, outputs, constants and copies compute nothing, so their backend says nothing.
    working = [row for row in subject.layers if row.backend and row.op != COPY and names[row.covers[0]].computes]
    everywhere = len(working)
    working = [row for row in working if row.backend not in (TFLITE, XNNPACK, ARMNN)]  # `refused` speaks of these
    if {row.backend for row in working} == {REFERENCE_BACKEND}:
        yield Finding(
            "reference_backend",
            f"Every layer{'' if len(working) == everywhere else ' that Arm NN took'} ran on {REFERENCE_BACKEND}. "
            "That is Arm NN's reference backend, which is not optimised. "
            f"On an Arm machine, put CpuAcc or {GPU_BACKEND} first in the list of backends (--backends); "
            "`gatord-py tune` finds the fastest.",
            {"backend": REFERENCE_BACKEND, "share": sum(row.share for row in working)},
        )
    yield from _fallback(working)
    # While the GPU's own time is unknown, it is in the copies.
    if (copies := [row for row in subject.layers if row.op == COPY]) and not any(row.enqueue_only for row in working):
        count = "1 copy between backends takes" if len(copies) == 1 else f"{len(copies):,} copies between backends take"
        yield about_layers("copies", f"{count} {share_of(copies)} of the time.", copies)


def _rank(row: Row) -> int:
    return _RANKS.get(row.backend or "", _ACCELERATOR)


def _fallback(rows: list[Row]) -> Iterator[Finding]:
    best = max(map(_rank, rows), default=0)
    if fallen := [row for row in rows if _rank(row) < best]:
        slower = sorted({str(row.backend) for row in fallen})
        faster = sorted({str(row.backend) for row in rows if _rank(row) == best})
        one = len(fallen) == 1
        yield about_layers(
            "fallback",
            f"{plural(len(fallen), 'layer')} fell back from {' and '.join(faster)} to {' and '.join(slower)}, and "
            f"{'takes' if one else 'take'} {share_of(fallen)} of the time: "
            f"{fallen[0].label if one else by_share(fallen)}. Arm NN logs the reason as a warning when it optimises.",
            fallen,
            accelerated_backends=faster,
        )
