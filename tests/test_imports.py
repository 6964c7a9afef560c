"""Which room may import which."""

import ast
import re
import subprocess
import sys
from graphlib import TopologicalSorter

from tests.support import ROOT

ROOMS = [
    "wire",
    "model",
    "naming",
    "sources",
    "capture",
    "server",
    "device",
    "analysis",
    "api",
    "views",
    "launch",
    "cli",
    "pytest_plugin",
]
FORBIDDEN = {
    "wire": {"socket", "time", "asyncio", "pathlib", "os"},
    "model": {"wire", "socket", "time", "asyncio", "pathlib", "os", "rich", "json"},
    "server": {"rich"},
    "device": {"server", "model", "naming", "sources", "capture"},
    "analysis": {"rich", "click", "server"},
}
# These show a stream packet by packet, so they may know the protocol and its reader.
OF_THE_PROTOCOL = ("analysis/protocol/", "views/dump", "views/serving/echo")


def test_imports_point_one_way():
    for path in (ROOT / "gatord_py").rglob("*.py"):
        room = path.relative_to(ROOT / "gatord_py").parts[0].removesuffix(".py")
        if room in ("__init__", "__main__"):
            continue
        modules = set()
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                names = [f"{getattr(node, 'module', '')}.{alias.name}".lstrip(".") for alias in node.names]
                modules |= {name.removeprefix("gatord_py.").partition(".")[0] for name in names}
        later = ROOMS[ROOMS.index(room) + 1 :] if room in ROOMS else ROOMS
        assert modules & {*later, *FORBIDDEN.get(room, ())} == set(), path
        if room in ("analysis", "views") and not any(part in str(path) for part in OF_THE_PROTOCOL):
            assert not modules & {"sources", "wire"}, path


def test_the_model_has_none_of_arm_nns_naming():
    """It matches no text, and its code holds no name that only Arm NN or gatord would use."""
    for path in (ROOT / "gatord_py/model").rglob("*.py"):
        tree = ast.parse(path.read_text())
        docstrings = {node.value for node in ast.walk(tree) if isinstance(node, ast.Expr)}
        for node in ast.walk(tree):
            if isinstance(node, ast.Constant) and isinstance(node.value, str) and node not in docstrings:
                assert not re.search(r"(?i)arm ?nn|gatord|[CG]puAcc|CpuRef|_of_life|fused-", node.value), path
        assert not re.search(r"^(import|from) re\b", path.read_text(), re.MULTILINE), path


def imports_by_module():
    """Each module's imports from the package, wherever in it they are, and even if they are only for annotations."""
    paths = {
        ".".join(path.relative_to(ROOT).with_suffix("").parts): path for path in (ROOT / "gatord_py").rglob("*.py")
    }
    paths = {name.removesuffix(".__init__"): path for name, path in paths.items()}
    found = {name: set() for name in paths}
    for name, path in paths.items():
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                found[name] |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                named = (f"{node.module}.{alias.name}" for alias in node.names)
                found[name] |= {each if each in paths else node.module for each in named}
    return {name: modules & paths.keys() for name, modules in found.items()}


def test_no_modules_import_one_another_in_a_cycle():
    order = list(TopologicalSorter(imports_by_module()).static_order())  # its error names the cycle
    assert order.index("gatord_py.model.tables") < order.index("gatord_py.capture.writing.writer")


def test_the_folders_of_capture_share_only_the_format_and_a_few_doors():
    doors = {
        "format": (),
        "exchange": (),
        "reading": (
            "exchange.file_kinds",
            "exchange.unpacking",
            "exchange.apc.",
        ),  # to open what is not a folder of ours
        "writing": ("exchange.file_kinds", "reading.raw"),  # to delete attachments, and to decode after a kill
    }
    inside = "gatord_py.capture."
    for name, modules in imports_by_module().items():
        if name.startswith(inside):
            folder = name.split(".")[2]
            used = {each.removeprefix(inside) for each in modules if each.startswith(inside)}
            assert [each for each in used if not each.startswith(("format", folder, *doors[folder]))] == [], name


def test_sources_do_not_import_one_another():
    for path in (ROOT / "gatord_py/sources").glob("*/*.py"):
        assert set(re.findall(r"gatord_py\.sources\.(\w+)", path.read_text())) <= {path.parent.name}, path


def test_tests_share_helpers_only_through_support_modules():
    for path in (*(ROOT / "tests").rglob("*.py"), *(ROOT / "benchmarks").glob("*.py")):
        assert not re.search(r"^from tests\S*(\.| import )test_", path.read_text(), re.MULTILINE), path


def test_help_imports_nothing_heavy():
    log = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "gatord_py", "--help"], capture_output=True, text=True, check=True
    ).stderr
    modules = {line.split("|")[-1].strip() for line in log.splitlines()}
    assert "click" in modules and not modules & {"numpy", "construct", "rich", "uvloop", "asyncio"}
