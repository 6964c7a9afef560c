"""The options that say how much of the machine to record."""

import click

host = click.option(
    "--host/--no-host", default=True, help="Sample the application's threads, its memory and the machine."
)
cpu = click.option(
    "--cpu", is_flag=True, help="Also run Linux perf, for each layer's time on a core and its hottest functions."
)
