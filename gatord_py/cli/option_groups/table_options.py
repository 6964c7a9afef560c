"""The options that lay out a report, which `report` and `run` share."""

from collections.abc import Callable
from dataclasses import fields
from functools import wraps
from typing import Any

import click

from gatord_py.analysis.report.query import DEFAULT_FINDINGS, DEFAULT_TOP, GROUPINGS, SORT_KEYS, Query
from gatord_py.analysis.report.tables.columns import COLUMNS
from gatord_py.cli import options

deadline = click.option("--deadline", metavar="TIME", help="Count the frames that take longer than this, such as 33ms.")
_OPTIONS = [
    options.warmup,
    deadline,
    click.option("--by", type=click.Choice(list(GROUPINGS)), default="layer", help="What a row is."),
    click.option(
        "--sort",
        type=click.Choice(SORT_KEYS),
        metavar="KEY",
        help="Order the rows by order (of execution), by name, or by a column of figures.  [default: share]",
    ),
    click.option("--columns", multiple=True, metavar="LIST", help=f"Show these columns: any of {', '.join(COLUMNS)}."),
    click.option(
        "--top",
        type=click.IntRange(0),
        metavar="N",
        help=f"Show N rows and one for the rest; 0 is all.  [default: {DEFAULT_TOP}]",
    ),
    click.option(
        "--findings",
        type=click.IntRange(0),
        default=DEFAULT_FINDINGS,
        metavar="N",
        help="Show the N findings that have the most time at stake; 0 is all.",
    ),
    click.option("--network", type=int, metavar="N", help="Only this network."),
    click.option("--layer", multiple=True, metavar="GLOB", help="Only layers that match; repeatable."),
]


def as_query(command: Callable[..., Any]) -> Callable[..., Any]:
    """Adds the options, and hands them to the command as `query`."""

    @wraps(command)
    def with_query(**given: Any) -> Any:
        # `--counters` means one thing to `report` and another to `run`, so each sets that field itself.
        names = {field.name for field in fields(Query)} - {"counters"}
        query = Query(**{name: value for name, value in given.items() if name in names})
        return command(query=query, **{name: value for name, value in given.items() if name not in names})

    for option in reversed(_OPTIONS):
        with_query = option(with_query)
    return with_query
