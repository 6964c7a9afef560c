"""The profiling server: listeners, connections, and the handlers that fill the model."""

from gatord_py.server.connection import Connection
from gatord_py.server.events import Connected, Disconnected, Received, Sent
from gatord_py.server.intake.listeners import Peer
from gatord_py.server.server import Server

__all__ = ["Connected", "Connection", "Disconnected", "Peer", "Received", "Sent", "Server"]
