"""The options that say where a command runs, and how it is recorded there."""

from collections.abc import Callable
from dataclasses import fields
from functools import wraps
from typing import Any

from gatord_py.launch.targets.target import LaunchOptions, Target


def target_of() -> Target:
    from gatord_py.launch.targets.local import ThisMachine

    return ThisMachine()


def as_launch_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Passes on the options that are named as `LaunchOptions`' fields as one parameter, `launch`."""

    @wraps(command)
    def with_launch(**given: Any) -> Any:
        chosen = {each.name: given.pop(each.name) for each in fields(LaunchOptions) if each.name in given}
        return command(launch=LaunchOptions(**chosen), **given)

    return with_launch
