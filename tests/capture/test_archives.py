"""One file to send: archives that `export` writes, and those that people make themselves."""

import gc
import gzip
import io
import json
import shutil
import signal
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest

import gatord_py
from gatord_py.capture.exchange import unpacking
from gatord_py.capture.reading.opening import raw_streams
from gatord_py.errors import CaptureError
from tests.capture.recording import NAMES, command, contents, noisy_durations, noisy_stream, record
from tests.good_stream import GOOD
from tests.support import DATA, eventually


def exported(capture, *options):
    command("export", capture, "--to", "archive", "-o", "a.zip", "--force", *options)
    return gatord_py.open("a.zip")


@pytest.mark.parametrize(
    "name", ["threads-23.08.bin", "npu-counters-20.08.bin", "dropped-20.08.bin", "delegate/split-x5", "gatord-7.8.apc"]
)
def test_an_archive_gives_the_same_model_and_report(name):
    original, archived = gatord_py.open(DATA / name), exported(DATA / name)
    assert contents(archived.streams) == contents(original.streams)
    assert archived.report().to_dict() == original.report().to_dict()


def test_an_archive_is_small_and_raw_adds_the_bytes():
    record("c", data := noisy_stream(3000))
    assert exported("c").networks[0].executions["duration"].tolist() == noisy_durations(3000).ravel().tolist()
    assert Path("a.zip").stat().st_size < 5 * 3000 * len(NAMES)
    assert "raw bytes are left out" in command("replay", "a.zip", status=3).output
    assert "raw bytes" in command("export", "a.zip", "--to", "apc", "-o", "a.apc", status=2).output
    assert [list(stream.chunks()) for stream in raw_streams("a.zip")[1]] == [[]]
    exported("c", "--raw")
    assert [b"".join(stream.chunks()) for stream in raw_streams("a.zip")[1]] == [data]


def test_an_archive_of_a_window_holds_only_that_and_says_so():
    record("c", noisy_stream(500))
    archived = exported("c", "--since", "1s", "--until", "2s")
    assert archived.report().to_dict() == gatord_py.open("c").report(since="1s", until="2s").to_dict()
    assert (
        archived.select("1s", "2s").manifest.window == "Window: from 1s to 2s after each run's first inference."
        and 170 < archived.model.inference_count < 190
    )
    # Offsets still count from the run's first inference.
    assert (
        archived.select(since="1.5s").model.inference_count
        == gatord_py.open("c", since="1.5s", until="2s").model.inference_count
    )


@pytest.mark.parametrize("form", ["zip", "tar", "gztar", "bztar", "xztar"])
@pytest.mark.parametrize("inside", ["c", "."])
def test_a_capture_that_someone_packed_opens(form, inside):
    record("c", GOOD)
    Path("c/._stream-0001.bin").write_bytes(b"added by macOS")
    packed = shutil.make_archive("packed", form, "." if inside == "c" else "c", inside)
    assert gatord_py.open(packed).report().to_dict() == gatord_py.open("c").report().to_dict()


def test_a_compressed_stream_and_a_zipped_archive_open():
    Path("s.bin.gz").write_bytes(gzip.compress(GOOD))
    assert exported("s.bin.gz").model.inference_count == 20
    with zipfile.ZipFile("artifact.zip", "w") as artifact:
        artifact.write("a.zip")
    assert (
        json.loads(command("report", "artifact.zip", "--format", "json").stdout)["networks"][0]["inferences"]["count"]
        == 19
    )


def test_no_path_leaves_an_archive(tmp_path):
    outside = tmp_path / "outside.bin"
    with zipfile.ZipFile("up.zip", "w") as archive:
        archive.writestr("../../outside.bin", GOOD)
    with pytest.raises(CaptureError, match="not safe to unpack"):
        gatord_py.open("up.zip")
    with tarfile.open("links.tar", "w") as archive:
        link = tarfile.TarInfo("link")
        link.type, link.linkname = tarfile.SYMTYPE, str(tmp_path)
        archive.addfile(link)
        for name in ("link/outside.bin", str(outside)):
            member = tarfile.TarInfo(name)
            member.size = len(GOOD)
            archive.addfile(member, io.BytesIO(GOOD))
    with pytest.raises(CaptureError, match="more than one capture"):
        gatord_py.open("links.tar")
    assert not outside.exists()


@pytest.mark.parametrize("form", ["zip", "gztar", "gz"])
def test_an_archive_that_unpacks_past_the_limit_is_refused(monkeypatch, form):
    monkeypatch.setattr(unpacking, "_ANY_RATIO_BYTES", 10**6)
    Path("c").mkdir()
    Path("c/s.bin").write_bytes(zeros := bytes(3 * 10**6))
    Path("s.gz").write_bytes(gzip.compress(zeros))
    with pytest.raises(CaptureError, match=r"unpacks to more than 1\.00 MB"):
        gatord_py.open("s.gz" if form == "gz" else shutil.make_archive("packed", form, "c"))


@pytest.mark.parametrize("form", ["zip", "gztar"])
def test_an_archive_that_is_cut_short_is_named(form):
    record("c", GOOD)
    packed = Path(shutil.make_archive("packed", form, "c"))
    packed.write_bytes(packed.read_bytes()[:9000])
    with pytest.raises(CaptureError, match=f"cannot unpack .*{packed.name}: it is cut short"):
        gatord_py.open(packed)


@pytest.fixture
def temporary(monkeypatch, tmp_path):
    """What is in TMPDIR."""
    (folder := tmp_path / "temporary").mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    monkeypatch.setattr("tempfile.tempdir", None)
    record("c", GOOD)
    shutil.make_archive("packed", "zip", "c")
    return lambda: list(folder.iterdir())


def test_an_unpacked_archive_lasts_as_long_as_something_can_read_from_it(temporary, monkeypatch):
    monkeypatch.setattr("gatord_py.capture.reading.loading.MOST_ROWS_IN_MEMORY", 0)
    executions = gatord_py.open("packed.zip").networks[0].executions
    gc.collect()
    assert executions["duration"].tolist() == gatord_py.open("c").networks[0].executions["duration"].tolist()
    (raw,) = gatord_py.open("packed.zip").raw
    del executions
    gc.collect()
    assert b"".join(raw.chunks()) == GOOD and len(temporary()) == 1
    del raw
    gc.collect()
    assert temporary() == []


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_an_unpacked_archive_goes_when_its_reader_is_killed(temporary, ending):
    program = "import gatord_py; held = gatord_py.open('packed.zip'); print(flush=True); input()"
    with subprocess.Popen([sys.executable, "-c", program], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as reader:
        assert reader.stdout.readline() and temporary()
        reader.send_signal(ending)
        reader.wait()
    eventually(lambda: not temporary())


def test_a_small_archive_cannot_ask_for_much_memory_through_its_manifest():
    def packed(streams):
        with zipfile.ZipFile("a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("manifest.json", json.dumps({"format": 2, "streams": streams}))
            archive.writestr("stream-0001.bin", GOOD)
        return gatord_py.open("a.zip")

    with pytest.raises(CaptureError, match=r"has 4\.00 MB in manifest\.json, and the limit .* is 2\.00 MB"):
        packed([{}] * 10**6)
    assert len(packed([{"file": "stream-0001.bin"}] * 5000).streams) == 1
    capture = packed([{"file": f"{number}.bin"} for number in range(5000)])
    assert len(capture.streams) == 101 and "5,000 streams are missing" in capture.manifest.warnings[0]
