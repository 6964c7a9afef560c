"""How long each command takes to start, and on a usual input and on one ten times as large."""

import shutil
from functools import cache
from pathlib import Path
from statistics import median

import numpy as np

from benchmarks import inputs
from benchmarks.measure import cost_of, parts_parser, run_parts, show
from tests.annotations import support as annotations
from tests.launch.runner_support import scaling
from tests.measured import CPU_KERNEL, MeasuredClient
from tests.support import DATA, GATORD

_SAVED = ("--force", "-o")


def start_up(options):
    """By turns with an earlier release, if one is given."""
    programs = [GATORD, *filter(None, [options.earlier])]
    for name, arguments in {
        "--help": ["--help"],
        "run -- true": ["run", "--", "true"],
        "report, of 100 kB": ["report", DATA / "resnet-20.08.bin"],
        "report, of a small capture": ["report", DATA / "format-2"],
    }.items():
        turns = [[cost_of(program, *arguments, repeats=1).wall for program in programs] for _ in range(11)]
        ours, *earlier = (1000 * median(each) for each in zip(*turns, strict=True))
        beside = "".join(f", {ours / each:.2f} of the earlier release's" for each in earlier)
        show(f"`{name}`", f"{ours:.0f} ms{beside}")


def _show_growth(work, arguments_at, repeats=3):
    small, large = (cost_of(GATORD, *arguments_at(scale), repeats=repeats) for scale in (1, 10))
    measured = "; ".join(f"{each.wall:.2f} s, {each.megabytes:.0f} MB" for each in (small, large))
    show(f"{work}; and ten times that", measured, "linear", large.wall <= 10 * small.wall)


def _show_views(what, capture_at, *more):
    for view in (["report"], *more, ["report", *_SAVED, "x.html"], ["export", "--to", "perfetto", *_SAVED, "x"]):
        name = " ".join(word for word in view if word not in ("--force", "x")).removesuffix(" -o")
        _show_growth(f"`{name}`, {what}", lambda scale, view=view: [*view, capture_at(scale)])


def camera(_):
    def recording(scale):
        program = [inputs.application(), "profile=0", "layers=113", f"runs={600 * scale}", "pause_us=100"]
        return ["run", *_SAVED, f"camera-{scale}", "--", *program]

    _show_growth("`run`, 115 layers 600 times, the program included", recording)
    _show_views("of that", "camera-{}".format, ["report", "--deadline", "40us"], ["report", "--incidents"])


def kernels(_):
    @cache
    def stream(scale):
        client, random = MeasuredClient(), np.random.default_rng(0)
        loaded = client.load([f"Conv2D:0:{index}" for index in range(50)], ["CpuAcc"] * 50)
        parts = [(CPU_KERNEL, index // 2, f"kernel {index % 9}", 1000 * index, 800) for index in range(100)]
        for _ in range(300 * scale):
            client.measure(loaded, random.integers(2000, 2200, 50).tolist(), parts)
        (path := Path(f"kernels-{scale}.bin")).write_bytes(bytes(client))
        return path

    _show_views("100 kernels 300 times", stream, ["report", "--by", "kernel"])


def spans(_):
    @cache
    def stream(scale):
        made = (
            annotations.span(f"stage {each % 7}", 10**9 + 5000 * each, 3000 + each % 99)
            for each in range(20_000 * scale)
        )
        (path := Path(f"spans-{scale}.annotations")).write_bytes(annotations.opening() + b"".join(made))
        return path

    _show_views("20,000 annotations", stream)


def frames(_):
    def recording(scale):
        model = scaling("frames.tflite", [1] * 50)
        return ["run", *_SAVED, f"frames-{scale}", model, "--runner", "LiteRT", "--runs", 500 * scale]

    _show_growth("`run`, 50 operators in LiteRT 500 times", recording)
    _show_views("of that", "frames-{}".format)


def sets(_):
    @cache
    def folder(scale):
        (path := Path(f"set-{scale}")).mkdir()
        for number in range(4 * scale):
            shutil.copytree(DATA / "format-2", path / f"model-{number}")
        return path

    _show_growth("`report`, 4 captures side by side", lambda scale: ["report", *sorted(folder(scale).iterdir())])
    _show_growth("`compare`, two sets of 4", lambda scale: ["compare", folder(scale), folder(scale)])


def tune(_):
    _show_growth("`tune`, 5 convolutions", lambda scale: ["tune", scaling("tuned.tflite", [1] * 5 * scale)], repeats=1)


if __name__ == "__main__":
    parser = parts_parser(__doc__, parts := (start_up, camera, kernels, spans, frames, sets, tune))
    parser.add_argument("--earlier", type=lambda text: Path(text).absolute(), help="an earlier release's gatord-py")
    run_parts(parser, parts)
