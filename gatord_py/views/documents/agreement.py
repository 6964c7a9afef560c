"""Whether outputs agree, in words."""

from gatord_py.analysis.tuning.agreement import Agreement
from gatord_py.text import shortened


def agreement_words(outputs: Agreement) -> str:
    name = shortened(outputs.output, 48)
    if outputs.largest_error is None:
        return f"the output {name} differs in its shape, or in values that are not finite"
    top = {None: "", True: ", and the top class is the same", False: ", and the top class differs"}
    limit = f"{'within' if outputs.agree else 'past'} the tolerance of {outputs.tolerance:.2g}"
    return f"the largest error is {outputs.largest_error:.2g}, in {name}, {limit}{top[outputs.top_class_agrees]}"
