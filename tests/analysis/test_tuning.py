"""The race's statistics on simulated runs, and the comparison of outputs."""

import numpy as np
import pytest

from gatord_py.analysis.tuning.agreement import Agreement, Output, Tolerance, agreement
from gatord_py.analysis.tuning.race import Entry, Race
from gatord_py.analysis.tuning.timing import Timing

TRIALS = 100


def raced(seed, speeds, noise=0.08, spoiled=(), asks=None):
    """The first is the defaults. Runs scatter, the machine drifts, and one run in ten is disturbed."""
    random, race = np.random.default_rng(seed), Race()

    def run(place):
        level = speeds[place] * random.lognormal(0, noise) * (1 + 0.005 * race.rounds)
        level *= random.uniform(1, 1 + 6 * noise) if random.random() < 0.1 else 1
        return Timing((1e6 * level * random.lognormal(0, 0.05, 10)).astype(int).tolist())

    for place in range(len(speeds)):
        outputs = Agreement(place not in spoiled, 0, 0, "out", 1)
        race.entries.append(Entry(str(place), {}, (asks[place] if asks else 0,), trial=run(place), outputs=outputs))
    while not race.is_settled:
        race.drop_losers()
        for entry in race.running:
            entry.runs[race.rounds] = run(int(entry.label))
        race.rounds += 1
    return race


def wins(label, *arguments, **options):
    return sum(raced(seed, *arguments, **options).best.label == label for seed in range(TRIALS))


@pytest.mark.parametrize("noise", [0.02, 0.2])
def test_noise_is_not_recommended(noise):
    assert wins("0", [1] * 6, noise) >= 0.95 * TRIALS


def test_one_that_is_a_fifth_faster_wins():
    assert wins("3", [1, 1, 1, 1 / 1.2, 1, 1]) >= 0.9 * TRIALS


def test_one_with_spoiled_outputs_never_wins_even_if_it_is_the_defaults():
    assert wins("1", [1, 0.1, 1], spoiled=[1]) == 0
    assert raced(0, [1, 3], spoiled=[0]).best.label == "1"
    assert raced(0, [1, 3], spoiled=[0, 1]).best is None


def test_of_two_that_cannot_be_told_apart_the_one_that_asks_for_less_wins():
    assert wins("2", [1, 0.49, 0.5, 0.7], noise=0.02, asks=[0, 2, 1, 0]) >= 0.95 * TRIALS


def test_clear_losers_are_dropped_early():
    race = raced(0, [1, 0.5, 2, 20], noise=0.02)
    assert [len(entry.runs) for entry in race.entries] == [5, 5, 1, 0]


@pytest.mark.parametrize(("time", "best"), [(500_000, "defaults"), (100_000, "other")])
@pytest.mark.parametrize("rounds", [0, 2])
def test_a_run_or_two_show_only_a_very_large_gain(time, best, rounds):
    race, agrees = Race(), Agreement(True, 0, 0, "out", 1)
    for label, each in (("defaults", 1_000_000), ("other", time)):
        runs = {number: Timing([each * (1 + number / 2)] * 4) for number in range(rounds)}
        race.entries.append(Entry(label, {}, trial=Timing([each] * 4), outputs=agrees, runs=runs))
    assert race.best.label == best


def outputs(*samples, scale=0, zero_point=0):
    return [Output.of("out", [np.array(each) for each in samples], (1, len(samples[0])), scale, zero_point)]


@pytest.mark.parametrize(
    ("other", "tolerance", "agree", "error", "top"),
    [
        ([1.0, 9.9, 10.1], "", True, 0.1, True),
        ([1.0, 10.0, 9.9], "", True, 0.1, False),
        ([1.5, 9.9, 10.0], "", False, 0.5, True),
        ([1.5, 9.9, 10.0], "6%", True, 0.5, True),
        ([1.0, 9.9, 10.1], "0.05", False, 0.1, True),
        ([np.nan, 9.9, 10.0], "100%", False, None, False),
        ([1.0, 9.9], "100%", False, None, None),
    ],
)
def test_agreement(other, tolerance, agree, error, top):
    found = agreement(
        outputs([1.0, 9.9, 10.0]), outputs(other), Tolerance.parse(tolerance) if tolerance else Tolerance()
    )
    assert (found.agree, found.largest_error, found.top_class_agrees) == (agree, pytest.approx(error), top)


def test_landmarks_have_no_top_class():
    landmarks, scores = outputs([12.0, 40.5, 33.0]), outputs([0.1, 0.7, 0.2])
    assert agreement(landmarks * 2, landmarks * 2, Tolerance()).top_class_agrees is None
    assert agreement(landmarks + scores, landmarks + scores, Tolerance()).top_class_agrees


def test_a_quantised_output_is_compared_in_real_values_and_in_every_sample():
    quantised = outputs([-128, 72], [-28, -28], scale=0.005, zero_point=-128)
    found = agreement(outputs([0.0, 1.0], [0.5, 0.52]), quantised, Tolerance())
    assert (found.agree, found.largest_error, found.samples) == (True, pytest.approx(0.02), 2)
