"""A stream's labels and event classes. Their GUIDs differ between platforms, so only the text counts."""

from collections import OrderedDict

import numpy as np

from gatord_py import limits
from gatord_py.errors import ProtocolError
from gatord_py.model.tables import Ints, Mask
from gatord_py.sources.armnn.batch import column
from gatord_py.wire import TimelineMessages
from gatord_py.wire.well_known import END, NOTICE_GUID, START

_MATCHED = (
    "type",
    "child",
    "execution_of",
    "connection",
    "network",
    "layer",
    "inference",
    "workload_execution",
    START,
    END,
)
_GUIDS_PER_TEXT = 8
_ROLES = ("name", "backendId", "processId", "index", "workload")
# Ethos-N makes a label to name each hardware event, so names that have been used are forgotten, oldest first.
_REMEMBERED_NAMES = limits.LABELS // 2
NOTICE = NOTICE_GUID - (1 << 64)  # as an int64


class Labels:
    def __init__(self) -> None:
        self.texts: dict[int, str] = {}
        self.classes: dict[int, int] = {}  # event class -> the label of its name
        self._guids: dict[str, list[int]] = {text: [] for text in _MATCHED}
        self._classes_named: dict[int, list[int]] = {}
        self._size = 0
        self._used_names: OrderedDict[int, None] = OrderedDict()

    def declare(self, messages: TimelineMessages) -> None:
        guids, firsts = np.unique(column(messages.labels, "guid"), return_index=True)
        for guid, first in zip(guids.tolist(), firsts.tolist(), strict=True):
            if guid not in self.texts and guid != NOTICE:
                self.define(guid, messages.label_text(first))
        if len(classes := messages.event_classes):
            for guid, name in zip(*(column(classes, field).tolist() for field in ("guid", "name")), strict=True):
                if guid not in self.classes:
                    self.define_class(guid, name)

    def define(self, guid: int, text: str) -> None:
        self._size += len(text)
        if len(self.texts) >= limits.LABELS or self._size > limits.LABEL_BYTES:
            raise ProtocolError(
                f"the stream is over the limit of {limits.LABELS:,} different labels "
                f"or {limits.LABEL_BYTES:,} characters of label text"
            )
        self.texts[guid] = text
        if text in self._guids and len(self._guids[text]) < _GUIDS_PER_TEXT:
            self._guids[text].append(guid)

    def define_class(self, guid: int, name: int) -> None:
        if len(self.classes) >= limits.EVENT_CLASSES:
            raise ProtocolError(f"the stream is over the limit of {limits.EVENT_CLASSES:,} event classes")
        self.classes[guid] = name
        self._classes_named.setdefault(name, []).append(guid)

    def used_as_name(self, guid: int) -> None:
        self._used_names[guid] = None
        self._used_names.move_to_end(guid)

    def tidy(self) -> None:
        while len(self._used_names) > _REMEMBERED_NAMES or (self._used_names and self._size > limits.LABEL_BYTES // 2):
            guid, _ = self._used_names.popitem(last=False)
            text = self.texts[guid]
            if text not in self._guids and text not in _ROLES and guid not in self._classes_named:
                self._size -= len(self.texts.pop(guid))

    def class_name(self, guid: int) -> str:
        return self.texts.get(self.classes[guid], "") if guid in self.classes else ""

    def match(self, guids: Ints, text: str) -> Mask:
        """Which of these are labels with this well-known text."""
        return _among(guids, self._guids[text])

    def match_class(self, guids: Ints, name: str) -> Mask:
        return _among(guids, [each for label in self._guids[name] for each in self._classes_named.get(label, ())])


def _among(guids: Ints, wanted: list[int]) -> Mask:
    return np.asarray(guids == wanted[0]) if len(wanted) == 1 else np.isin(guids, np.array(wanted, np.int64))
