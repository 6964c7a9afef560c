"""The server's own handlers, which fill the model and answer the client. `HANDLERS` has one for each kind of packet."""

import logging
from collections.abc import Awaitable, Callable
from typing import Any

from gatord_py import wire
from gatord_py.declared import Directory, plain
from gatord_py.naming.releases import release_name
from gatord_py.server.connection import Connection
from gatord_py.server.intake.socket_reader import SocketReader
from gatord_py.sources.armnn.reader import METHODS, StreamReader
from gatord_py.text import printable
from gatord_py.wire.legacy import is_old

log = logging.getLogger("gatord_py")

Handler = Callable[[Connection, Any], Awaitable[None]]


async def _stream_metadata(connection: Connection, packet: wire.StreamMetadata) -> None:
    stream, client, policy = connection.stream, connection.client, connection.policy
    if stream.metadata is not None:
        return
    connection.reader.add_metadata(packet)
    # The peer says something new only if it is another machine, a relay, or in another container.
    by_way_of = "" if client.peer.pid == packet.pid else f"from {client.peer.name}"
    release = release_name(packet.software)
    about = printable(", ".join(filter(None, (f"pid {packet.pid}", packet.process_name, release, by_way_of))))
    log.info("client %d connected: %s", stream.id, about)
    client.identify(packet)
    if packet.from_ring and isinstance(client.reader, SocketReader) and not client.peer.far:
        # A relay, or a replay, keeps the library's own packets from a server that does not ask for them.
        client.outbox.put(wire.build_packet(wire.PacketType.MEASUREMENTS, b""))
    connection.counter_selector.saw_metadata(packet)
    # An old client does not wait for the acknowledgement, and describes what it loaded only if asked.
    if is_old(packet) and policy.timeline is None and policy.steps is None:
        client.post([wire.ActivateTimeline()])


async def _counter_directory(connection: Connection, packet: wire.CounterDirectory) -> None:
    if plain(Directory, packet) != connection.stream.counters.directory:
        connection.counter_selector.saw_new_directory()
    connection.reader.add_counter_directory(packet)
    connection.counters_listed.set()


async def _periodic_selection(connection: Connection, packet: wire.PeriodicSelection) -> None:
    connection.reader.add_periodic_selection(packet)
    connection.counter_selector.saw_selection()


async def _timeline_directory(connection: Connection, packet: wire.TimelineDirectory) -> None:
    connection.reader.add_timeline_directory(packet)
    connection.counter_selector.saw_timeline_directory()


async def _unknown_packet(connection: Connection, packet: wire.UnknownPacket) -> None:
    stream = connection.stream
    if not stream.unknown_packets:
        log.warning("client %d: skipping packets of unknown type %d, %d", stream.id, packet.family, packet.id)
    connection.reader.add_unknown(packet)


def _filling_the_model(method: Callable[[StreamReader, Any], None]) -> Handler:
    async def handler(connection: Connection, packet: Any) -> None:
        method(connection.reader, packet)

    return handler


# Most packets need no answer, and only go into the model.
HANDLERS: dict[type, Handler] = {kind: _filling_the_model(method) for kind, method in METHODS.items()} | {
    wire.StreamMetadata: _stream_metadata,
    wire.CounterDirectory: _counter_directory,
    wire.PeriodicSelection: _periodic_selection,
    wire.TimelineDirectory: _timeline_directory,
    wire.UnknownPacket: _unknown_packet,
}
