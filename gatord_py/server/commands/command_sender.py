"""Sending one client the steps of a command file."""

import asyncio
from collections.abc import Sequence
from datetime import timedelta

from gatord_py.server.commands.command_file import SelectByName, Step, Wait
from gatord_py.server.connection import Connection


async def send_steps(connection: Connection, steps: Sequence[Step]) -> None:
    for step in steps:
        if isinstance(step, Wait):
            await asyncio.sleep(step.microseconds / 1e6)
        elif isinstance(step, SelectByName):
            await connection.counters_listed.wait()
            await connection.select_counters(step.counters, timedelta(microseconds=step.period_us))
        else:
            await connection.send(step)
