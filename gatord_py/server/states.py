"""The state of one client, and the table of what moves it on.

Only the event loop reads or changes a state. The usual life is OPENING, STREAMING, CLOSED: the client
is acknowledged, sends its stream and leaves. The other states exist because a running Arm NN cannot
simply be closed on. When the server stops first, it switches the client's profiling off, reads until
the client has finished what it was sending, and only then stops reading.
"""

from enum import Enum, auto


class State(Enum):
    OPENING = auto()  # accepted, but not yet acknowledged
    OPENING_LATE = auto()  # the same, while the server is stopping
    STREAMING = auto()  # the only state in which commands can be sent
    SWITCHED_OFF = auto()  # told to stop profiling, and read until it is quiet
    RELEASED = auto()  # no longer read; what was read is still being decoded
    CLOSED = auto()


class Event(Enum):
    ACKNOWLEDGED = auto()  # its first bytes were those of a profiling stream, and have been answered
    SERVER_STOPS = auto()
    DISMISSED = auto()  # the server stops, and this client has a ring, which can be let go at any moment
    WENT_QUIET = auto()
    TIMED_OUT = auto()  # it did not open its stream, or did not go quiet, in the time allowed
    BROKE_PROTOCOL = auto()
    STREAM_ENDED = auto()  # the last byte that will be read has been decoded


TRANSITIONS: dict[State, dict[Event, State]] = {
    State.OPENING: {
        Event.ACKNOWLEDGED: State.STREAMING,
        Event.SERVER_STOPS: State.OPENING_LATE,
        Event.DISMISSED: State.RELEASED,
        Event.TIMED_OUT: State.RELEASED,
        Event.BROKE_PROTOCOL: State.RELEASED,
        Event.STREAM_ENDED: State.CLOSED,
    },
    State.OPENING_LATE: {
        Event.ACKNOWLEDGED: State.SWITCHED_OFF,
        Event.WENT_QUIET: State.RELEASED,
        Event.TIMED_OUT: State.RELEASED,
        Event.BROKE_PROTOCOL: State.RELEASED,
        Event.STREAM_ENDED: State.CLOSED,
    },
    State.STREAMING: {
        Event.SERVER_STOPS: State.SWITCHED_OFF,
        Event.DISMISSED: State.RELEASED,
        Event.BROKE_PROTOCOL: State.RELEASED,
        Event.STREAM_ENDED: State.CLOSED,
    },
    State.SWITCHED_OFF: {
        Event.WENT_QUIET: State.RELEASED,
        Event.TIMED_OUT: State.RELEASED,
        Event.BROKE_PROTOCOL: State.RELEASED,
        Event.STREAM_ENDED: State.CLOSED,
    },
    State.RELEASED: {Event.STREAM_ENDED: State.CLOSED},
    State.CLOSED: {},
}


def next_state(state: State, event: Event) -> State:
    """An event that the table does not list for a state changes nothing."""
    return TRANSITIONS[state].get(event, state)
