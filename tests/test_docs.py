"""The docs and the examples match the product."""

import os
import re
import subprocess
import sys
import textwrap
from pathlib import Path

import click
import yaml

from gatord_py.cli.main import main
from tests.support import EXAMPLES, ROOT, with_path

README = ROOT / "README.md"
PAGES = [README, ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]


def test_the_workflow_s_steps_post_the_comparison():
    app = """#!{python}
import time
from gatord_py.device import ProfilingService
with ProfilingService() as service:
    network = service.network()
    layer = network.layer("conv")
    for _ in range(6):
        with network.inference(), layer:
            time.sleep({seconds})
"""
    for side, seconds in (("base", 0.005), ("new", 0.1)):
        Path(side).mkdir()
        Path(side, "source").write_text(app.format(python=sys.executable, seconds=seconds))
        Path(side, "Makefile").write_text("app: source\n\tinstall source app\n")
    Path("gh").write_text('#!/bin/sh\ncp "$5" posted\n')
    Path("gh").chmod(0o755)
    steps = yaml.safe_load((EXAMPLES / "github-workflow.yml").read_text())["jobs"]["compare"]["steps"]
    variables = {"PATH": f"{Path.cwd()}:{with_path()['PATH']}", "GITHUB_STEP_SUMMARY": "summary", "ISOLATE": "yes"}
    statuses = [subprocess.call(step["run"], shell=True, env=os.environ | variables) for step in steps if "run" in step]
    assert statuses == [0, 1, 0, 0]
    assert "| **conv** | **slower** |" in Path("posted").read_text()
    assert Path("summary").read_text() == Path("posted").read_text()
    (upload,) = [step for step in steps if step.get("uses", "").startswith("actions/upload-artifact")]
    assert "<failure" in Path(upload["with"]["path"]).read_text()


def links_of(page):
    """Each as a file and an anchor."""
    links = (link.partition("#") for link in re.findall(r"\]\((?!https:)([^)]+)\)", page.read_text()))
    return [((page.parent / target).resolve() if target else page, anchor) for target, _, anchor in links]


def test_the_docs_link_to_what_exists():
    for page in PAGES:
        for linked, anchor in links_of(page):
            assert linked.exists(), (page, linked)
            if anchor:
                headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
                anchors = [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]
                assert anchor in anchors, (page, anchor)


def test_the_readme_links_to_every_page():
    assert set(PAGES) - {linked for linked, _ in links_of(README)} == {README}


def test_the_source_names_only_pages_that_exist():
    sources = [path for ending in ("py", "h", "c", "cpp") for path in (ROOT / "gatord_py").rglob(f"*.{ending}")]
    named = {name for path in sources for name in re.findall(r"\bdocs/[\w/-]+\.md", path.read_text())}
    assert named and [name for name in named if not (ROOT / name).exists()] == []


def test_each_command_in_the_docs_has_the_options_that_it_is_given():
    for page in PAGES:
        fenced = "".join(re.findall(r"^```sh\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL))
        text = page.read_text() + textwrap.indent(fenced, "    ")
        for line in re.findall(r"^    (?:\w+\$ )?gatord-py (.*)", text, re.MULTILINE):
            command = main.get_command(click.Context(main), "gatord" if line.startswith("-") else line.split()[0])
            real = {option for each in command.params for option in (*each.opts, *each.secondary_opts)}
            ours = re.split(" -- | #", line)[0]
            assert set(re.findall(r"(?<![\w-])--?[a-zA-Z][\w-]*", ours)) <= real, (page, line)


def test_the_list_of_findings_has_every_kind():
    source = "".join(path.read_text() for path in (ROOT / "gatord_py/analysis/report").rglob("*.py"))
    kinds = set(re.findall(r'\b(?:Finding|about_layers|incident)\(\s*"(\w+)"', source))
    listed = (ROOT / "docs/reference/findings.md").read_text()
    assert len(kinds) > 20 and [kind for kind in kinds if f"`{kind}`" not in listed] == []


def test_every_example_is_used_by_a_test():
    tests = "".join(path.read_text() for path in (ROOT / "tests").rglob("*.py"))
    assert [
        path.name
        for path in EXAMPLES.iterdir()
        if path.is_file() and f'EXAMPLES / "{path.name}"' not in tests.replace("'", '"')
    ] == []
