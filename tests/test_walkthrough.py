"""The commands of docs/ci.md, run as they are written."""

import json
import re
import subprocess
from pathlib import Path

import pytest

from tests.support import ROOT, cli, with_path, words
from tests.tiny_model import Graph

GUIDE = (ROOT / "docs/ci.md").read_text()


def save_model(path, kernel):
    graph = Graph([1, 24, 24, 3])
    graph.conv(8, activation="RELU", name="stem")
    graph.conv(16, (kernel, kernel), activation="RELU", name="context")
    graph.conv(8, (1, 1), activation="RELU", name="mix")
    graph.classifier(10, "dense")
    graph.save(path)


def test_the_walkthrough(network):
    if not Path("/usr/lib/python3/dist-packages/pyarmnn").exists():
        pytest.skip("needs python3-pyarmnn")
    save_model("model.tflite", kernel=7)
    save_model("fixed.tflite", kernel=3)
    outputs = []
    for line in re.findall(r"^    (gatord-py .*)", GUIDE, re.MULTILINE):
        result = subprocess.run([*network.prefix, "sh", "-c", line], env=with_path(), capture_output=True, text=True)
        assert result.returncode == ("# exits with 1" in line), line + result.stdout + result.stderr
        outputs.append(words(result.stdout))
    assert "Conv2D:0:1: kernel 7x7 -> 3x3" in Path("comparison.md").read_text().replace("&gt;", ">")
    assert "Conv2D:0:1 (context in the model) is slow because it is big" in outputs[3]
    assert outputs[4].startswith("Slower") and "Slower layers: Conv2D:0:1" in outputs[4]
    assert outputs[7].startswith("Broken")

    (budgets,) = re.findall(r"^```toml\n(.*?)^```", GUIDE, re.MULTILINE | re.DOTALL)
    Path("edited.toml").write_text(budgets)
    results = json.loads(cli("check", "good", "--budgets", "edited.toml", "--format", "json", status=None).stdout)
    assert {"missed", "throughput", "median", "peak_memory"} <= {each["statistic"] for each in results["results"]}
