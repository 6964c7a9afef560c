"""The commands, given the built-in profiler's output or a model."""

import gzip
import json
import re
from pathlib import Path

import pytest

import gatord_py
from gatord_py.errors import GatordError
from tests.support import DATA, cli, words
from tests.tiny_model import kws, resnet

NAME = "kws-cpuacc-arm64-23.08"
PROFILE, STREAM = DATA / "builtin" / f"{NAME}.json", DATA / "arm" / f"{NAME}.bin"


def test_every_command_that_reads_figures_takes_the_output():
    Path("run.log.gz").write_bytes(gzip.compress(b"Info: ArmNN v33.0.0\n" + PROFILE.read_bytes()))
    Path("budgets.toml").write_text('[[network]]\nmedian = "1ms"\n')
    assert "Conv2D:0:0 +RELU" in cli("report", "run.log.gz").stdout
    cli("check", PROFILE, status=1)
    cli("compare", PROFILE, PROFILE, "--threshold", "5%")
    cli("export", PROFILE, "--to", "chrome", "-o", "trace.json")
    assert "CpuIm2ColKernel" in Path("trace.json").read_text()


def test_an_archive_keeps_facts_and_kernels():
    model = kws().save("kws.tflite")
    cli("export", STREAM, "--model", model, "--kernels", PROFILE, "--to", "archive", "-o", "all.zip")
    (network,) = gatord_py.open("all.zip").report().networks
    assert network.layers == gatord_py.open(STREAM).join(model=model, kernels=PROFILE).report().networks[0].layers
    assert network.model["name"] == "kws.tflite" and any(row.kernels and row.facts for row in network.layers)


def test_a_named_model_heads_the_report_or_is_an_error():
    out = cli("report", STREAM, "--model", kws().save("kws.tflite")).stdout
    assert out.startswith("kws.tflite") and "GMAC/s" in out
    refused = cli("report", STREAM, "--model", resnet().save("resnet.tflite"), status=2)
    assert "resnet.tflite does not fit" in words(refused.stderr) and not refused.stdout


def test_a_model_in_place_of_a_capture_is_pointed_to_run():
    with pytest.raises(GatordError, match=r"is a model.*gatord-py run"):
        gatord_py.open(kws(2).save("m.tflite"))


def test_a_model_is_checked_against_the_shapes_that_the_profiler_gives():
    with pytest.raises(GatordError, match="other shapes"):
        gatord_py.open(DATA / "builtin" / "kws-cpuacc-details-arm64-23.08.json").join(model=kws(32).save("m.tflite"))


def test_the_model_that_a_capture_has_is_not_replaced_by_another():
    capture = gatord_py.open(STREAM).join(model=kws().save("first.tflite"))
    with pytest.raises(GatordError, match=r"recorded with first\.tflite"):
        capture.join(model=kws(32).save("second.tflite"))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ((DATA / "builtin" / "text-20.08.txt").read_bytes(), "text table.*ExecuteNetwork -e"),
        (json.dumps({"ArmNN": {"inference_measurements_#1": {"type": "Event"}}}).encode(), "EnableProfiling"),
        (PROFILE.read_bytes()[:200], "cut short"),
    ],
    ids=["text table", "profiler off", "only the start"],
)
def test_output_with_no_times_says_what_to_do(content, message):
    Path("out.txt").write_bytes(content)
    with pytest.raises(GatordError, match=message):
        gatord_py.open("out.txt")


def test_a_file_cut_short_is_reported_with_a_warning():
    Path("cut.json").write_bytes(PROFILE.read_bytes()[:35_000])
    report = gatord_py.open("cut.json").report()
    assert "cut short" in report.warnings[0] and report.networks[0].unattributed.share > 0.1


def test_kernels_from_another_process_are_an_error():
    with pytest.raises(GatordError, match="same process"):
        gatord_py.open(STREAM).join(kernels=DATA / "builtin" / "kws-cpuacc-details-arm64-23.08.json")


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: re.sub(r"(?m)^", "01-02 14:00:00.123   812 I armnn: ", text).encode(),
        lambda text: re.sub(r"(?m)^", "Jan 02 14:00:00 board app[812]: ", text.expandtabs()).encode(),
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: re.sub(r"(?m)^", "01-02 14:00:00.123   812   815 I armnn   : ", text).encode(),
        lambda text: re.sub(r"(?m)^", "I/armnn   (  812): ", text).encode(),
        lambda text: re.sub(r"(?m)^", "2027-01-02T14:00:00+0100 board app[812]: ", text).encode(),
        lambda text: re.sub(r"(?m)^", "2027-01-02T14:00:00.123456789Z ", text).encode(),
        lambda text: re.sub(r'\{\s*"ArmNN"', 'the profile is {\nas follows "ArmNN"', text).encode(),
    ],
    ids=["logcat", "journalctl", "powershell", "logcat threads", "logcat brief", "journalctl iso", "docker", "prose"],
)
def test_output_that_came_through_a_logger_or_a_shell(saved):
    Path("out.txt").write_bytes(saved("Info: starting\n" + PROFILE.read_text()))
    assert gatord_py.open("out.txt").report().networks[0].layers == gatord_py.open(PROFILE).report().networks[0].layers


def test_in_a_folder_only_files_named_as_text_are_searched():
    Path("runs").mkdir()
    for name in ("1.json", "2.LOG", "core", "1.json.bak"):
        Path("runs", name).write_bytes(PROFILE.read_bytes())
    assert [stream.info.file for stream in gatord_py.open("runs").streams] == ["1.json", "2.LOG"]
