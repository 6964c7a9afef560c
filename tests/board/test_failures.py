"""Each way in which a board cannot be used has one plain message."""

import subprocess
from pathlib import Path

import pytest

from tests.board.stand_in import APP, inferences, write
from tests.support import words


def complaint(board, *arguments, status=2):
    result = board.cli("run", *arguments, status=status)
    assert not list(Path().glob("capture-*"))
    return words(result.stderr)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--on unrouted true", "cannot reach unrouted: connect to host 198.51.100.1 port 22: Network is unreachable"),
        ("--on refusing true", "refusing refused the login"),
        ("--on unknown true", "ssh does not trust the host key of unknown"),
        ("--on adb:other true", "device 'other' not found"),
        ("--on=-oProxyCommand=true true", "is not a board's address"),
        ("--on openssh --board-folder /full true", "in /full there is no room"),
        ("--on dropbear --board-folder /noexec true", "in /noexec programs may not run (it is mounted noexec)"),
        ("--on openssh --board-folder /opt true", "in /opt this user cannot write"),
        ("--on openssh missing", "cannot run missing on openssh: there is no such command"),
        ("--on openssh --cwd /nowhere true", "there is no folder /nowhere"),
        ("--on openssh /etc/passwd", "it is not executable"),
        ("--on openssh --cwd /full --upload /bin/sh true", "cannot write /full/sh on openssh: there is no room"),
        ("--on openssh --isolate true", "--isolate works only on this machine"),
        ("--env A=1 true", "--env goes with --on"),
    ],
)
def test_a_message(board, arguments, message):
    if "adb" in arguments:
        board.connect_adb()
    said = complaint(board, *arguments.split())
    assert message in said and said.count("gatord-py:") <= 1


@pytest.mark.parametrize("exposed", ["place", "ours", "owner", "link"])
def test_a_folder_that_another_user_could_change_is_not_used(board, exposed):
    ours = board.root / exposed / "gatord-py-0"
    ours.parent.mkdir()
    ours.symlink_to("/root") if exposed == "link" else ours.mkdir()
    if exposed == "owner":
        subprocess.run(["chown", "99", ours], check=True)
    elif exposed != "link":
        (ours.parent if exposed == "place" else ours).chmod(0o777)
    assert "other users could change it" in complaint(board, "--on", "openssh", "--board-folder", f"/{exposed}", "true")


def test_a_static_program_is_named_as_out_of_the_library_s_reach(board):
    subprocess.run(["gcc", "-static", "-xc", "-", "-o", "app"], input=b"int main(void) {}", check=True)
    said = complaint(board, "--on", "openssh", "--upload", "app", "./app", status=3)
    assert "the preloaded library cannot reach ./app, a static program" in said


def test_a_command_that_goes_to_the_board_by_itself_is_pointed_to_on(board):
    assert "leave out ssh and pass --on" in complaint(board, "--", "ssh", "openssh", *APP, status=3)


def test_doctor_checks_the_board_and_names_a_taken_socket(board):
    said = words(board.cli("doctor", "--on", "dropbear").stdout)
    assert "dropbear is stand-in: x86_64" in said and "It reports its CPU frequency, temperature" in said
    assert "libgatord-py-x86_64.so" in said and "perf is not installed on dropbear" in said
    daemon = board.daemon("serve", "--on", "openssh")
    daemon.wait_for_log("listening on")
    assert "another profiler there has the socket" in words(board.cli("doctor", "--on", "dropbear", status=1).stdout)
    assert daemon.stop() == 0
    assert "refused the login" in board.cli("doctor", "--on", "refusing", status=1).stdout
    assert "refused the login" in board.cli("serve", "--on", "refusing", status=2).stderr


def test_a_login_s_chatter_and_a_read_only_root_are_no_obstacle(board):
    write(board.root / "root/.ssh/rc", "echo Welcome; printf 'no newline'; echo warning >&2")
    places = "/var/cache /root/.cache /run /var/tmp"
    board.start(
        f"for each in {places}; do mkdir -p $each; mount --bind $each $each; mount -o remount,bind,ro $each; done"
    ).communicate()
    try:
        board.cli("run", "--on", "openssh", *APP)
        assert list(board.root.glob("tmp/gatord-py-0/*.so"))
    finally:
        board.start(f"umount {places}; rm /root/.ssh/rc").communicate()


def test_on_android_only_a_program_that_asks_for_profiling_is_served(board):
    board.connect_adb()
    write(board.root / "system/build.prop", "")
    try:
        assert "no preloaded library for Android" in complaint(board, "--on", "adb", *APP, status=3)
        assert (
            "board stand-in (adb)" in board.cli("run", "--on", "adb", "-o", "c", "chain_app").stdout
            and inferences("c") == 10
        )
        assert [path.name[:6] for path in board.root.glob("data/local/tmp/gatord-py-0/[al]*")] == ["agent-"]
    finally:
        (board.root / "system/build.prop").unlink()


def test_an_unknown_architecture(board):
    write(board.root / "bin/uname", '#!/bin/sh\n[ "$1" = -m ] && echo riscv64 || busybox uname "$@"', 0o755)
    try:
        assert "openssh is Linux on riscv64, and the agent is built only for" in complaint(
            board, "--on", "openssh", "true"
        )
    finally:
        write(board.root / "bin/uname", '#!/bin/sh\nexec busybox uname "$@"', 0o755)
