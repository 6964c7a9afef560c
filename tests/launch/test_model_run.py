"""`run model.tflite`, and the models of other commands."""

from pathlib import Path

import pytest

import gatord_py
from gatord_py.cli.jobs import jobs_of
from gatord_py.cli.option_groups.model_options import ModelChoices
from gatord_py.cli.run import run
from gatord_py.launch.job import Job
from gatord_py.launch.targets.local import ThisMachine
from gatord_py.launch.targets.target import Command
from tests.support import DATA, GATORD, cli, play, recorded, socket_name, words
from tests.tiny_model import kws, resnet, small_cnn

STREAM = DATA / "arm" / "kws-cpuacc-arm64-23.08.bin"
PROFILE = DATA / "builtin" / "kws-cpuacc-arm64-23.08.json"


def layers_of(capture):
    return {row.name: row for row in gatord_py.open(capture).report().networks[0].layers}


def has_facts_and_kernels(capture):
    layers = layers_of(capture).values()
    return sum(row.facts.macs or 0 for row in layers if row.facts) == 2_656_768 and any(row.kernels for row in layers)


def test_a_bare_model_on_pyarmnn(pyarmnn, network):
    model = small_cnn("my net.tflite")
    result = cli(
        "run", model, "--runs", "6", "--backends", "NoSuch,cpuref", "--kernels", "-o", "out", prefix=network.prefix
    )
    assert result.stdout.startswith("my net.tflite") and "5 inferences" in result.stdout
    assert "no layer ran on NoSuch" in result.stderr and "built-in profiler was on" in words(result.stdout)
    model.unlink()
    facts = layers_of("out")["Conv2D:0:0"].facts
    assert (facts.source_name, facts.macs) == ("net/first/Relu", 16 * 16 * 8 * 36)


def test_a_missing_backend_is_named(pyarmnn, network):
    result = cli(
        "run", small_cnn("m.tflite"), "--backends", "GpuAcc", "--runner", "pyarmnn", status=2, prefix=network.prefix
    )
    assert "The command" not in result.stderr
    assert "no backend GpuAcc; it has" in result.stderr and list(Path().iterdir()) == [Path("m.tflite")]


def test_two_models_are_compared(pyarmnn, network):
    sides = small_cnn("a.tflite", 2), f"{small_cnn('b.tflite', 128)} --backends CpuRef"
    result = cli("compare", "--exec", *sides, "--runs", "5", "--repeat", "3", status=None, prefix=network.prefix)
    assert "output 1x16x16x2 -> 1x16x16x128" in words(result.stdout)


@pytest.mark.parametrize(
    ("line", "command", "runs"),
    [
        ("m.tflite --runs 3", "m.tflite", 3),
        ("--runs 3 -- m.tflite --kernels", "m.tflite", 3),
        ("./app m.tflite --runs 3", "./app m.tflite --runs 3", None),
        ("-- ./app --kernels m.tflite -- x", "./app --kernels m.tflite -- x", None),
    ],
)
def test_options_after_a_model_are_ours_and_after_a_program_its_own(line, command, runs):
    params = run.make_context("run", line.split()).params
    assert (" ".join(params["command"]), params["runs"]) == (command, runs)


@pytest.mark.parametrize(
    "command",
    [
        ["app", "a b.tflite"],
        ["app", "--model=a b.tflite", "gone.tflite", "bad.tflite"],
        ["sh", "-c", "app 'a b.tflite';"],
    ],
)
def test_a_model_is_found_among_the_arguments(command):
    small_cnn("a b.tflite")
    Path("bad.tflite").write_text("not a model")
    assert [graph.name for graph in Job.of_command(ThisMachine(), Command(command)).graphs] == ["a b.tflite"]


def test_a_guess_that_does_not_fit_is_left_out_and_a_name_is_an_error(network):
    wrong, right = resnet().save("resnet.tflite"), kws().save("kws.tflite")
    app = "sh", "-c", f"{GATORD} replay {STREAM}; cp {PROFILE} profile.json", "app"
    guessed = cli("run", "--", *app, wrong, prefix=network.prefix)
    assert "tflite" not in guessed.stdout and "resnet.tflite does not fit" in words(guessed.stderr)
    cli("run", "-o", "out", "--kernels", "profile.json", "--", *app, wrong, right, prefix=network.prefix)
    assert has_facts_and_kernels("out")
    refused = cli("run", "-o", "kept", "--model", wrong, "--", *app, prefix=network.prefix, status=2)
    assert "resnet.tflite does not fit" in words(refused.stderr) and layers_of("kept")


def test_a_server_gives_its_model_to_the_clients_of_its_own_session(serve):
    for options in (["--model", kws().save("kws.tflite")], []):
        name = socket_name()
        daemon = serve("--socket", name, "-o", "out", *options)
        play(name, recorded("kws-23.08"))
        daemon.wait_for_log("left after")
        daemon.stop()
    assert [network.source_model and network.source_model.name for network in gatord_py.open("out").networks] == [
        "kws.tflite",
        None,
    ]


@pytest.mark.parametrize("line", ["MODEL=m.tflite ./app", f"./app {'x' * 300} m.tflite"])
def test_a_shells_line_that_names_a_model_is_still_run_by_the_shell(line):
    small_cnn("m.tflite")
    job, _ = jobs_of(ThisMachine(), [line, line], ModelChoices())
    assert (job.command.words, [graph.name for graph in job.graphs]) == (["sh", "-c", line], ["m.tflite"])
