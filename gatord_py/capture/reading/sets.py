"""A set: a folder that holds captures side by side, as `run` makes for several models or boards."""

import re
from collections.abc import Iterable
from pathlib import Path


def members(path: Path) -> dict[str, Path]:
    """Its captures by name, archives included. Empty if it is no set."""
    from gatord_py.capture.format.manifest import FILE_NAME  # it brings NumPy, which `--help` does without

    if not path.is_dir() or (path / FILE_NAME).exists() or any(path.glob("*.bin")):
        return {}
    found = {each.stem: each for each in path.glob("*.zip")}
    return dict(sorted((found | {each.parent.name: each.parent for each in path.glob(f"*/{FILE_NAME}")}).items()))


def expanded(paths: Iterable[Path]) -> list[Path]:
    """Each set gives way to its captures."""
    return list(dict.fromkeys(member for path in paths for member in members(path).values() or [path]))


def member_name(*parts: str | None) -> str:
    """A name for a folder, from a model's and a board's."""
    return "@".join(re.sub(r"[^\w.+-]+", "_", part).lstrip(".") or "_" for part in parts if part)
