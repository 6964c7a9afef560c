"""Embed the server: add a handler, wait for a condition, send a command. Start an Arm NN program after it."""

import asyncio

from gatord_py import Server
from gatord_py.wire import CounterDirectory


async def greet(connection, directory):
    print(f"pid {connection.stream.pid} has {[category.name for category in directory.categories]}")


async def main():
    async with Server(timeline=True) as server:
        server.on(CounterDirectory, greet)
        print("listening", flush=True)
        await server.wait_for(lambda model: model.inference_count >= 10, timeout=60)
        for connection in server.connections:
            await connection.deactivate_timeline()
    for network in server.model.networks:
        print(f"{len(network.layers)} layers, at best {network.inferences['duration'].min()} ns")


asyncio.run(main())
