"""The simulated device against a real server."""

import asyncio
import secrets

from gatord_py.capture.writing.writer import CaptureWriter
from gatord_py.device.simulated import run_simulated_device
from gatord_py.server import Server

_INFERENCES = 200


async def record_demo(capture: CaptureWriter) -> None:
    # A name of its own, so that it works beside another gatord-py and records no one else.
    async with Server(socket=f"@gatord-py-demo-{secrets.token_hex(8)}", output=capture) as server:
        await asyncio.to_thread(run_simulated_device, server.addresses[0], _INFERENCES)
