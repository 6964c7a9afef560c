"""A client's stream with each of the library's repeats made whole again, for those that list it or pass it on."""

from collections.abc import Iterator

import numpy as np

from gatord_py.errors import ProtocolError
from gatord_py.wire.fields import Order
from gatord_py.wire.framing import HEADER_BYTES, Framer, Frames, PacketType
from gatord_py.wire.message_shapes import MessageLocator
from gatord_py.wire.messages import MessageCodec
from gatord_py.wire.repeats import WHOLE, RepeatedMessages, Shapes


class Expander:
    """A repeat is left out if its shape is unknown, as it can be where the middle of a recording has given way."""

    def __init__(self, order: Order | None = None) -> None:
        self.framer, self._shapes = Framer(order), Shapes(MessageLocator(MessageCodec()))

    def feed(self, chunk: bytes) -> Iterator[Frames]:
        """The packets that `chunk` completes, then `ProtocolError` if one is bad."""
        for frames in self.framer.split(chunk):
            types = frames.types
            is_shape, is_repeat = types == PacketType.SHAPE.value, types == PacketType.REPEAT.value
            if not (is_shape.any() or is_repeat.any()):
                yield frames
                continue
            for shape in map(frames.__getitem__, np.flatnonzero(is_shape).tolist()):
                try:
                    self._shapes.add(shape.body)
                except ProtocolError as error:
                    raise ProtocolError(error.cause, shape.offset) from None
            heads, stops = frames.bounds[:-1], frames.bounds[1:]
            bodies, numbers = heads + HEADER_BYTES, np.full(len(frames), WHOLE)
            numbers[is_repeat], shapes = self._shapes.look_up(frames.data, bodies[is_repeat], stops[is_repeat])
            self._shapes.forget_replaced()
            kept = ~(is_shape | (is_repeat & (numbers == WHOLE)))
            places = heads[kept], bodies[kept], stops[kept]
            for piece in RepeatedMessages(frames.data, *places, numbers[kept], shapes, self._shapes.locator).pieces():
                yield Frames(bytes(piece.data), frames.offset, np.append(0, piece.stops), frames.order)
