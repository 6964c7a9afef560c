"""python -m benchmarks NAME [OPTIONS]: run one benchmark, which prints a Markdown table. With no name, list them."""

import ast
import runpy
import sys
from pathlib import Path

NAMES = (
    "peer", "serving", "commands", "offline", "capture", "preload", "kernels", "tflite", "builtin", "board", "host",
    "findings", "incidents", "day", "gate", "tuning",
)  # fmt: skip

if sys.argv[1:2] and sys.argv[1] in NAMES:
    runpy.run_module(f"benchmarks.{sys.argv.pop(1)}", run_name="__main__")
else:
    print(__doc__)
    for name in NAMES:
        about = ast.get_docstring(ast.parse(Path(__file__).with_name(f"{name}.py").read_text()))
        print(f"\n{name}\n    {about.splitlines()[0]}")
    sys.exit(0 if sys.argv[1:] in ([], ["-h"], ["--help"]) else f"\nthere is no benchmark {sys.argv[1]}")
