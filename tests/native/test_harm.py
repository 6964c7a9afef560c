"""With the library a program does exactly what it does alone, and every inference that it finished is recorded."""

import os
import subprocess
from pathlib import Path

import pytest

import gatord_py
from tests.launch.support import preloaded
from tests.native.support import own_count
from tests.support import cli

# With the number of processes that infer.
HABITS = {
    "infer": 1,
    "count_threads": 1,
    "look_at_itself": 1,
    "reload 1000": 1,
    "wait_for_sigterm": 1,
    "fork_and_exit": 2,
    "fork_new_runtime": 2,
    "fork_workers": 11,
    "spawn_while_inferring": 1,
    "close_descriptors": 1,
    "reuse_for_socket": 1,
    "reuse_for_files": 1,
    "short_lived_threads": 1,
    "many_threads": 1,
    "timer": 1,
    "runtimes_in_turn": 1,
    "runtimes_at_once": 1,
    "runtimes_in_threads": 1,
    "odd_name": 1,
    "thousands_of_layers": 1,
    "lock_memory": 1,
    "lock_memory_late": 1,
    "exec": 1,
    "quick_exit": 1,
    "_Exit": 1,
    "assert": 1,
    "throw": 1,
}


def assert_unchanged(harness, network, *command, **options):
    alone = subprocess.run([*network.prefix, *command], capture_output=True, text=True, timeout=100, **options)
    recorded = harness.run(command, check=False, capture_output=True, **options)
    assert (recorded.returncode, recorded.stdout, recorded.stderr) == (alone.returncode, alone.stdout, alone.stderr)
    return alone


def assert_all_recorded(model):
    assert model.inference_count == own_count() >= 100
    assert [(stream.error, stream.loss.evidence) for stream in model.streams] == [(None, [])] * len(model.streams)


@pytest.mark.parametrize(("habit", "processes"), HABITS.items())
def test_a_habit(harness, network, habits, habit, processes):
    assert_unchanged(harness, network, habits, *habit.split())
    assert_all_recorded(harness.model)
    assert len({stream.pid for stream in harness.model.streams}) == len(harness.model.streams) == processes


@pytest.mark.parametrize(("habit", "status"), [("quick_exit", 3), ("_Exit", 4), ("vfork_then_crash", None)])
def test_an_exit_that_runs_no_handler_is_told_from_a_death(harness, network, habits, habit, status):
    assert_unchanged(harness, network, habits, habit)
    assert [stream.exit_status for stream in harness.model.streams] == [status]


@pytest.mark.parametrize("seed", "123")
def test_habits_in_random_order(harness, network, habits, seed):
    assert assert_unchanged(harness, network, habits, "random", seed).returncode == 0
    assert_all_recorded(harness.model)


def test_with_no_server(network, habits):
    assert network.run(habits, "random", 4, env=preloaded()) == network.run(habits, "random", 4)


def test_a_limit_on_file_size_that_leaves_no_room_for_a_ring(harness, network, habits):
    assert assert_unchanged(harness, network, habits, "limit_file_size").returncode == 0


def test_under_a_limit_on_file_size_the_ring_is_smaller(harness, chain_app):
    harness.run(["prlimit", f"--fsize={20 << 20}", chain_app, "profile=0", "runs=30"])
    assert harness.model.inference_count == 30


@pytest.mark.parametrize("habit", ["exit_from_another_thread", "exit_from_a_handler"])
def test_an_exit_at_any_moment(harness, network, habits, habit):
    assert_unchanged(harness, network, habits, habit)
    assert 0 <= harness.model.inference_count - own_count() <= 1  # it counts one only after Arm NN has returned
    assert not harness.model.streams[0].loss.certain


@pytest.mark.parametrize("habit", ["crash_in_a_layer", "killed_in_a_layer"])
def test_death_inside_a_layer_leaves_all_up_to_that_layer(harness, network, habits, habit):
    assert assert_unchanged(harness, network, habits, habit).returncode < 0
    (stream,) = harness.model.streams
    assert (stream.inference_count, stream.loss.kinds) == (120, ["cut_off"])
    harness.close()
    listing = cli("dump", "c").stdout
    last_inference = listing[listing.rindex("tail='inference'") :]
    # The input, four steps and the debug layer after each of those five had begun. The last never ended.
    assert (last_inference.count("'start_of_life'"), last_inference.count("'end_of_life'")) == (1 + 10, 9)
    assert "'gatord-py ended'" in listing


def test_a_program_that_executes_itself_is_two_processes(harness, habits):
    harness.run([habits, "exec_itself"])
    first, second = sorted(harness.model.streams, key=lambda stream: stream.inference_count)
    assert (first.inference_count, second.inference_count) == (100, 200)
    assert first.pid == second.pid and first.process is not second.process


def test_run_follows_a_daemon(habits):
    assert "result 8\nended daemon" in cli("run", "--isolate", "-o", "c", habits, "daemon").stdout
    assert [stream.inference_count for stream in gatord_py.open("c").streams] == [100, 100]


def bind_own_symbols_first(library, copy):
    """Sets DT_SYMBOLIC in a spare dynamic entry, which has the effect of linking with -Bsymbolic."""
    listing = subprocess.check_output(["readelf", "--dynamic", library], text=True).split()
    section_at, entries = int(listing[4], 16), int(listing[6])
    image = bytearray(library.read_bytes())
    end = section_at + 16 * (entries - 1)
    assert not any(image[end : end + 32])
    image[end] = 16
    copy.write_bytes(image)


def test_an_arm_nn_that_binds_its_own_symbols_first(harness, network, habits):
    library = Path(subprocess.check_output(["g++", "-print-file-name=libarmnn.so.22"], text=True).strip())
    bind_own_symbols_first(library, Path(library.name))
    environment = os.environ | {"LD_LIBRARY_PATH": str(Path.cwd())}
    assert str(Path(library.name).absolute()) in subprocess.check_output(["ldd", habits], env=environment, text=True)
    assert_unchanged(harness, network, habits, "random", "5", env=environment)
    assert_all_recorded(harness.model)
    assert harness.model.streams[0].metadata.software == "Armnn 22.0"
