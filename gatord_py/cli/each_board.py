"""Doing one job for each model on each board."""

from collections.abc import Callable, Sequence

from gatord_py.capture.reading.sets import member_name
from gatord_py.cli import files
from gatord_py.cli.option_groups.target_options import target_of
from gatord_py.errors import GatordError
from gatord_py.launch.targets.target import BoardOptions, Target


def board_tag(boards: Sequence[BoardOptions], target: Target) -> dict[str, str]:
    """By which budgets and trends can tell one board's captures from another's."""
    return {"board": target.name} if boards else {}


def for_each(
    boards: Sequence[BoardOptions], models: Sequence[str], work: Callable[[Target, str, str], None]
) -> dict[str, GatordError]:
    """Calls `work` with a target, a name for the pair, and the model. Returns what failed, by that name."""
    errors: dict[str, GatordError] = {}
    for one in [[board] for board in boards] or [[]]:
        waiting = {member_name(model, *(board.address for board in one)): model for model in models}
        try:
            with target_of(one) as target:
                for name in list(waiting):
                    files.warn([f"recording {name}"])
                    try:
                        work(target, name, waiting.pop(name))
                    except GatordError as error:
                        errors[name] = error
                        files.complain(f"{name}: {error}")
        except GatordError as error:  # a board that cannot be reached does not hold up the others
            errors |= dict.fromkeys(waiting, error)
            files.complain(str(error))
    return errors
