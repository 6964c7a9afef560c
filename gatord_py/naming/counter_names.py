"""What gatord calls a counter, in its options and in its captures."""

import re

from gatord_py.model import Counter


def gatord_prefix(counter: Counter) -> str:
    groups = [group.name for group in (counter.device, counter.counter_set) if group]
    return re.sub(r"\s", "_", "_".join(["ArmNN", counter.category, *groups]))


def gatord_name(counter: Counter) -> str:
    return gatord_prefix(counter) + "_" + re.sub(r"\s", "_", counter.name)
