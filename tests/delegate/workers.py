"""A LiteRT application with an interpreter on each of four threads, and then a forked child that goes on with one."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor

from ai_edge_litert.interpreter import Interpreter, load_delegate

model, library, rounds = sys.argv[1:]


def work(_):
    interpreter = Interpreter(model, experimental_delegates=[load_delegate(library)])
    interpreter.allocate_tensors()
    for _ in range(10):
        interpreter.invoke()
    return interpreter


with ThreadPoolExecutor(4) as pool:
    for _ in range(int(rounds)):
        last, *_ = pool.map(work, range(4))
if child := os.fork():
    sys.exit(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
for _ in range(7):
    last.invoke()
