"""What the user asked of a bare model. It imports nothing heavy, as the options are made from it."""

from collections.abc import Sequence
from pathlib import Path

from gatord_py.frozen import frozen
from gatord_py.launch.runners.settings import Settings

DEFAULT_RUNS = 20


@frozen
class Feed:
    """Each field is named as its option is."""

    runs: int | None = None
    input: Sequence[str] = ()
    input_shape: Sequence[str] = ()


@frozen
class ModelRequest:
    path: Path
    settings: Settings = Settings()
    feed: Feed = Feed()
    kernels: bool = False
