"""Opening a zip, a tar or a compressed file, as input that cannot be trusted.

Only regular files are taken out, into a temporary folder that goes when nothing uses it. No name in the archive is
used as a path until each of its parts has been checked.
"""

from collections.abc import Iterator
from pathlib import Path
from pkgutil import resolve_name
from typing import IO
from weakref import WeakValueDictionary

from gatord_py.capture.exchange.apc import layout as apc
from gatord_py.capture.format import layout
from gatord_py.capture.format.manifest import FILE_NAME
from gatord_py.capture.format.packing import ZSTD_MODULE
from gatord_py.errors import CaptureError
from gatord_py.units import format_size

MOST_BYTES = 8 * 10**9
MOST_FILES = 100_000
# Raw streams shrink 10 to 50 times. Past this ratio an archive may hold only `_ANY_RATIO_BYTES`.
MOST_RATIO = 250
_ANY_RATIO_BYTES = 64 * 10**6
# A capture's JSON files are parsed whole, into 30 times their size. Real ones are smaller than their archive.
_PARSED_WHOLE = (FILE_NAME, "models-*.json")
_MOST_JSON_RATIO, _ANY_RATIO_JSON_BYTES = 20, 2 * 10**6

_ZIP = (b"PK\3\4", b"PK\5\6")
_COMPRESSIONS = {
    b"\x1f\x8b": "gzip:open",
    b"BZh": "bz2:open",
    b"\xfd7zXZ\0": "lzma:open",
    b"\x28\xb5\x2f\xfd": f"{ZSTD_MODULE}:open",
}
_TAR_AT, _TAR = 257, b"ustar"
_HEAD_BYTES = 512
_DEEPEST = 32


class Unpacked:
    """Its files last as long as this object does."""

    def __init__(self, archive: Path) -> None:
        from gatord_py.capture.exchange.temporary_folder import TemporaryFolder

        self._folder, size = TemporaryFolder(), archive.stat().st_size
        try:
            budget = _Budget(archive, min(max(MOST_RATIO * size, _ANY_RATIO_BYTES), MOST_BYTES))
            self.path = _unpack(archive, self._folder.path / "outer", budget)  # the capture folder, or the lone file
            if self.path.is_file() and is_archive(self.path):  # a CI system zips whatever is uploaded
                self.path = _unpack(self.path, self._folder.path / "inner", budget)
            _check_json(self.path, archive, max(_MOST_JSON_RATIO * size, _ANY_RATIO_JSON_BYTES))
        except BaseException:
            self._folder.remove()
            raise


_in_use: WeakValueDictionary[object, Unpacked] = WeakValueDictionary()


def is_archive(path: Path) -> bool:
    head = _head(path)
    return head.startswith((*_ZIP, *_COMPRESSIONS)) or _is_tar(head)


def unpack(path: Path) -> Unpacked:
    status = path.stat()
    key = path.resolve(), status.st_ino, status.st_size, status.st_mtime_ns
    return _in_use.get(key) or _in_use.setdefault(key, Unpacked(path))


def _check_json(folder: Path, archive: Path, most_bytes: int) -> None:
    for pattern in _PARSED_WHOLE:
        if (size := sum(each.stat().st_size for each in folder.glob(pattern))) > most_bytes:
            raise CaptureError(
                f"{archive} has {format_size(size)} in {pattern}, and the limit for an archive of its size is "
                f"{format_size(most_bytes)}; if you trust it, unpack it yourself"
            )


class _Budget:
    def __init__(self, archive: Path, most_bytes: int) -> None:
        self.archive = archive
        self.most_bytes = most_bytes
        self._bytes = self._files = 0

    def expect(self, size: int) -> None:
        if self._bytes + size > self.most_bytes:
            rule = "the limit" if self.most_bytes == MOST_BYTES else "the limit for an archive of its size"
            raise CaptureError(
                f"{self.archive} unpacks to more than {format_size(self.most_bytes)}, {rule}; "
                "if you trust it, unpack it yourself"
            )

    def take_bytes(self, size: int) -> None:
        self.expect(size)
        self._bytes += size

    def take_file(self) -> None:
        self._files += 1
        if self._files > MOST_FILES:
            raise CaptureError(f"{self.archive} is over the limit of {MOST_FILES:,} files")


def _unpack(path: Path, folder: Path, budget: _Budget) -> Path:
    files = []
    try:
        for name, content in _members(path, budget):
            if target := _place(folder, name, budget.archive):
                target.parent.mkdir(parents=True, exist_ok=True)
                with target.open("wb") as out:
                    while chunk := content.read(1 << 20):
                        budget.take_bytes(len(chunk))
                        out.write(chunk)
                files.append(target)
    except CaptureError:
        raise
    except Exception as error:  # each of the libraries has errors of its own, and lets others through
        cause = getattr(error, "strerror", None) or f"it is cut short or damaged, or it needs a password ({error})"
        raise CaptureError(f"cannot unpack {budget.archive}: {cause}") from error
    return _capture_among(files, folder, budget.archive)


def _members(path: Path, budget: _Budget) -> Iterator[tuple[str, IO[bytes]]]:
    import tarfile
    import zipfile

    if _head(path).startswith(_ZIP):
        with zipfile.ZipFile(path) as archive:
            budget.expect(sum(each.file_size for each in archive.infolist()))
            for each in archive.infolist():
                budget.take_file()
                if not each.is_dir():
                    with archive.open(each) as content:
                        yield each.filename, content
        return
    with _decompressed(path) as probe:
        is_tar = _is_tar(probe.read(_HEAD_BYTES))
    with _decompressed(path) as stream:
        if not is_tar:
            yield path.stem, stream
            return
        with tarfile.open(fileobj=_Counted(stream, budget), mode="r|") as tar:  # type: ignore[call-overload]
            for member in tar:
                budget.take_file()
                budget.expect(member.size)
                if member.isfile():
                    yield member.name, tar.extractfile(member)


class _Counted:
    """A tar's headers and skipped members are unpacked too, though they are never written."""

    def __init__(self, stream: IO[bytes], budget: _Budget) -> None:
        self._stream, self._budget = stream, _Budget(budget.archive, budget.most_bytes)

    def read(self, size: int) -> bytes:
        self._budget.take_bytes(len(data := self._stream.read(size)))
        return data


def _decompressed(path: Path) -> IO[bytes]:
    head = _head(path)
    opener = next((resolve_name(name) for magic, name in _COMPRESSIONS.items() if head.startswith(magic)), open)
    stream: IO[bytes] = opener(path, "rb")
    return stream


def _place(folder: Path, name: str, archive: Path) -> Path | None:
    """None for what macOS adds to an archive."""
    parts = [part for part in name.replace("\\", "/").split("/") if part not in ("", ".")]
    if ".." in parts or not 0 < len(parts) <= _DEEPEST:
        raise CaptureError(f"{archive} holds a path that is not safe to unpack: {name!r}")
    return (
        None
        if "__MACOSX" in parts or parts[-1].startswith("._") or parts[-1] == ".DS_Store"
        else folder.joinpath(*parts)
    )


def _capture_among(files: list[Path], folder: Path, archive: Path) -> Path:
    captures = {each.parent for each in files if each.name in (FILE_NAME, apc.DATA_NAME)}
    captures |= {each.parent.parent for each in files if each.parent.name == layout.SEGMENTS and each.suffix == ".seg"}
    if not captures and len(files) == 1:
        return files[0]
    captures = captures or {each.parent for each in files if each.suffix == ".bin"} or {each.parent for each in files}
    if len(captures) > 1:
        names = sorted(str(each.relative_to(folder)) for each in captures)
        raise CaptureError(f"{archive} holds more than one capture, such as {names[0]} and {names[1]}; unpack it")
    if not captures:
        raise CaptureError(f"{archive} is empty")
    return captures.pop()


def _head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_HEAD_BYTES)


def _is_tar(head: bytes) -> bool:
    # A stream opens with four zeros, and a tar with a name.
    return head[_TAR_AT:].startswith(_TAR) and head[0] != 0
