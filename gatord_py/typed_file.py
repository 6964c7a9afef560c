"""Reading a file that a person wrote."""

import os
from pathlib import Path

from gatord_py.errors import UsageError


def read_typed(path: str | os.PathLike[str]) -> str:
    try:
        # Text copied from a web page or a document has no-break spaces.
        return Path(path).read_text(encoding="utf-8-sig").replace("\N{NO-BREAK SPACE}", " ")
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        line = error.object[: error.start].count(b"\n") + 1
        raise UsageError(f"{path}, line {line}: this is not UTF-8 text; save the file as UTF-8") from error
