"""Where a network's time goes when a GPU does its work."""

from collections.abc import Iterator

from gatord_py.analysis.report.finding import Finding, Subject, about_layers, by_share, percent, share_of
from gatord_py.analysis.report.findings.builtin_profiler import how_to_get_kernels
from gatord_py.analysis.report.tables.rows import Row
from gatord_py.naming.gpu_layers import GPU_BACKEND, moves_data, uses_gpu
from gatord_py.text import plural

_NOTABLE_WAIT = 0.5  # of the latency


def waiting_rows(subject: Subject) -> list[Row]:
    """The inputs, outputs and copies of a network that uses a GPU. Their time is mostly spent waiting for it."""
    if not uses_gpu(subject.group.layers, subject.names):
        return []
    return [row for row in subject.layers if row.count and moves_data(subject.names[row.covers[0]])]


def find(subject: Subject) -> Iterator[Finding]:
    if not uses_gpu(subject.group.layers, subject.names):
        return
    waiting = waiting_rows(subject)
    if enqueued := [row for row in subject.layers if row.enqueue_only]:
        yield _enqueue_only(subject, enqueued, waiting)
        return
    if untimed := int((subject.group.inferences("spans") == 0).sum()):
        yield Finding(
            "gpu_untimed",
            f"The GPU's times are missing from {plural(untimed, subject.noun)}, which ended before the GPU had "
            "finished. There, a layer's time is that of handing it the work.",
            {"inferences": untimed},
        )
    on_gpu = [row for row in subject.layers if row.backend == GPU_BACKEND and row.kernels]
    queue = max(1 - sum(row.share for row in subject.layers) - (subject.outside.share if subject.outside else 0), 0)
    typical_work = sum(row.median_ns or 0 for row in on_gpu) / (subject.latency.median_ns or 1)
    if waiting and min(sum(row.share for row in waiting) + queue, 1 - typical_work) >= _NOTABLE_WAIT:
        text = (
            f"The GPU's kernels take only {share_of(on_gpu)} of the time. Inputs, outputs and copies take "
            f"{share_of(waiting)}, waiting for it to take or give a tensor: {by_share(waiting)}. Work that is being "
            f"enqueued or stands in its queue takes {percent(queue)}. With so little for a GPU to do, try CpuAcc "
            "(--backends), which `gatord-py tune` times against it."
        )
        kernels = sum(row.share for row in on_gpu)
        yield about_layers("gpu_waits", text, waiting, kernels_share=kernels, queue_share=queue)


def _enqueue_only(subject: Subject, enqueued: list[Row], waiting: list[Row]) -> Finding:
    text = (
        f"{plural(len(enqueued), 'layer')} ran on {GPU_BACKEND}, where Arm NN times only the handing of work to the "
        "GPU, so they are not ranked."
    )
    if waiting:
        text += f" The GPU's own time is in the {share_of(waiting)} that is spent waiting for it: {by_share(waiting)}."
    if not any(load.network.builtin for load in subject.loads):  # what the built-in profiler lacked is said elsewhere
        text += f" {how_to_get_kernels(subject)}"
    evidence = {"layers": [{"name": row.name} for row in enqueued], "waiting_share": sum(row.share for row in waiting)}
    return Finding("gpu_enqueue", text, evidence)
