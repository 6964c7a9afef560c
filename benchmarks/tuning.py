"""How often `tune` recommends noise, misses a gain, or recommends wrong answers, on real runs of LiteRT.

Usage: python -m benchmarks.tuning [--trials N] [--seconds N] [--only identical|faster|spoiled]

Each candidate is a model of convolutions that change nothing, so one with fewer is faster and gives the same answers.
"""

import argparse
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from benchmarks.measure import show
from gatord_py.analysis.tuning.agreement import Tolerance
from gatord_py.analysis.tuning.race import Race
from gatord_py.launch.runners.bare_model import BareModel
from gatord_py.launch.runners.choice import find_runner
from gatord_py.launch.runners.settings import LITERT, Settings
from gatord_py.launch.targets.local import ThisMachine
from gatord_py.launch.tuning.candidates import Way
from gatord_py.launch.tuning.heats import Heats, OutOfTimeError
from tests.launch.runner_support import scaling

USUAL, FASTER, SPOILED = [1] * 12, [1] * 10, [1] * 5 + [1.1]
ODD_ONE = 2  # its place among the four candidates


def winner(ways, seconds):
    race = Race()
    heats = Heats(race, seconds, Tolerance(), 1, lambda _: None)
    heats.reference = ways[0].runner.answer(ways[0].settings, seconds)[1]
    with suppress(OutOfTimeError):
        for way in ways:
            heats.enter(way)
        while not race.is_settled:
            heats.run_round()
    print(f"{race.rounds} rounds: {[round(each.median_ns / 1000) for each in race.entries]} µs", file=sys.stderr)
    return race.entries.index(race.best)


def main():
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--trials", type=int, default=20)
    parser.add_argument("--seconds", type=float, default=100)
    parser.add_argument("--only", choices=["identical", "faster", "spoiled"])
    options = parser.parse_args()
    trials = options.trials
    with ThisMachine() as machine, tempfile.TemporaryDirectory() as folder:

        def winners(odd):
            ways = []
            for place in range(4):
                model = scaling(Path(folder, f"{place}.tflite"), odd if place == ODD_ONE else USUAL, 32, 16)
                ways.append(Way(find_runner(LITERT, BareModel(machine, model), None), Settings(LITERT), "XNNPACK"))
            return [winner(ways, options.seconds) for _ in range(trials)]

        if options.only in (None, "identical"):
            claims = trials - winners(USUAL).count(0)
            show("tune, four identical candidates", f"a gain in {claims} of {trials}", "1 in 20", 20 * claims <= trials)
        if options.only in (None, "faster"):
            wins = winners(FASTER).count(ODD_ONE)
            show("tune, one is 20% faster", f"it won {wins} of {trials}", "18 in 20", wins >= 0.9 * trials)
        if options.only in (None, "spoiled"):
            wins = winners(SPOILED).count(ODD_ONE)
            show("tune, one is twice as fast and 10% wrong", f"it won {wins} of {trials}", "never", not wins)


if __name__ == "__main__":
    main()
