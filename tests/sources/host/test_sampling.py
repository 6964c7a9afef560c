"""The sampler, on real processes and on files laid out as the kernel's documentation says."""

import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import pytest

from gatord_py.model import Model, StreamInfo, series
from gatord_py.model.series import SeriesSet
from gatord_py.sources.host import HostSource
from gatord_py.sources.host.pending import PendingSamples
from gatord_py.sources.host.sensors import Sensors
from gatord_py.sources.host.system import LocalSystem
from gatord_py.wire import StreamMetadata

SECOND = 10**9


def lay_out(root, files):
    for name, text in files.items():
        Path(root, name).parent.mkdir(parents=True, exist_ok=True)
        Path(root, name).write_text(f"{text}\n")
    return LocalSystem(str(Path.cwd()))


def stream_of(pid):
    stream = Model().open_stream(StreamInfo())
    stream.metadata = StreamMetadata(pid)
    return stream


def last_values(sampled):
    return {key: table["value"][-1] for key, table in sampled.items()}


BOARD = {
    **{f"devices/system/cpu/cpu{core}/cpu_capacity": capacity for core, capacity in enumerate([446, 446, 1024])},
    "devices/system/cpu/cpufreq/policy0/related_cpus": "0 1 ",
    "devices/system/cpu/cpufreq/policy0/scaling_cur_freq": 1416000,
    "devices/system/cpu/cpufreq/policy2/related_cpus": "2",
    "devices/system/cpu/cpufreq/policy2/scaling_cur_freq": "<unknown>",
    "class/devfreq/ff9a0000.gpu/cur_freq": 800000000,
    "class/devfreq/dmc/cur_freq": 933000000,
    "class/thermal/thermal_zone0/type": "soc-thermal",
    "class/thermal/thermal_zone0/temp": 71250,
    "class/thermal/thermal_zone1/type": "soc-thermal",
    "class/thermal/thermal_zone1/temp": -5000,
    "class/thermal/cooling_device0/type": "cpufreq-cpu0",
    "class/thermal/cooling_device0/cur_state": 2,
    "class/thermal/cooling_device1/type": "pwm-fan",
    "class/thermal/cooling_device1/cur_state": 3,
    "class/thermal/thermal_zone2/type": "PMIC-Die",
    "class/thermal/thermal_zone2/temp": 100000,
    "class/hwmon/hwmon0/name": "ina219",
    "class/hwmon/hwmon0/in0_lcrit_alarm": 0,
    "class/hwmon/hwmon3/name": "rpi_volt",
    "class/hwmon/hwmon3/in0_lcrit_alarm": 1,
    "devices/platform/soc/soc:firmware/get_throttled": 50005,
    "devices/system/cpu/online": "0-2",
}


def test_a_board_s_sensors():
    sensors = Sensors(lay_out("sys", BOARD))
    assert sensors.capacities == [446, 446, 1024]
    assert dict(sensors.read()) == {
        series.CPU_FREQUENCY.of("0 1"): 1416,
        series.GPU_FREQUENCY.of("ff9a0000.gpu"): 800,
        series.TEMPERATURE.of("soc-thermal"): 71,
        series.TEMPERATURE.of("thermal_zone1"): -5,
        series.THROTTLING.of("cpufreq-cpu0"): 2,
        series.THROTTLING.of("under-voltage"): 1,
    }


def test_what_a_machine_lacks_is_left_out():
    sensors = Sensors(lay_out("sys", {f"devices/system/cpu/cpu{core}/cpu_capacity": 1024 for core in range(4)}))
    assert (sensors.capacities, sensors.read()) == ([], [])


@pytest.mark.parametrize("has_schedstat", [True, False])
def test_a_process_in_a_container_with_an_awkward_name(has_schedstat):
    # proc(5): minflt is field 10, majflt 12, utime 14, stime 15, num_threads 20, starttime 22, rss 24, processor 39.
    fields = {10: 70, 12: 3, 14: 20, 15: 5, 20: 1, 22: 100, 24: 256, 39: 2}
    stat = "9000000 (a) R (b c) R " + " ".join(str(fields.get(number, 0)) for number in range(4, 53))
    status = "Name:\tx\nPid:\t9000000\nNSpid:\t9000000\t7\nVmHWM:\t    5000 kB\nCpus_allowed_list:\t0,2-63"
    files = {"stat": stat, "status": status, "cmdline": "/usr/bin/python3\0-u\0/app/camera.py\0"}
    files |= {"task/9000000/stat": stat, "task/9000000/status": status}
    if has_schedstat:
        files["task/9000000/schedstat"] = "251000000 13000000 40"
    lay_out("proc/9000000", files)
    source = HostSource(system=lay_out("sys", BOARD))
    watch, stream = source.watch(9000000, local=True), stream_of(7)
    source.sample()
    watch.close(stream)
    tick_us, values = 10**6 // os.sysconf("SC_CLK_TCK"), last_values(stream.process.series)
    assert {key.name: value for key, value in values.items() if key.part == "7"} == {
        "CPU time": 251_000 if has_schedstat else 25 * tick_us,
        **({"waiting for a core": 13_000} if has_schedstat else {}),
        "CPU time in the kernel": 5 * tick_us,
        "core": 2,
        "page faults": 73,
    }
    assert (values[series.RESIDENT], values[series.MAJOR_FAULTS]) == (256 * os.sysconf("SC_PAGE_SIZE"), 3)
    host = stream.process.host
    assert (host.name, host.peak_memory, host.capacities) == ("camera.py", 5000 * 1024, [446, 446, 1024])
    assert host.cores == [0, 2]
    assert last_values(stream.process.machine.series)[series.TEMPERATURE.of("soc-thermal")] == 71


@pytest.fixture
def child():
    """A process that has used some memory and CPU, and now sleeps."""
    code = "kept = b'x' * 30_000_000; len(b'y' * 40_000_000); print(flush=True); input()"
    began = time.time_ns()
    with subprocess.Popen([sys.executable, "-Sc", code], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.began, process.ready = began, process.stdout.readline() and time.time_ns()
        yield process
        process.kill()


def test_a_real_process_as_psutil_sees_it(child):
    source, stream, theirs = HostSource(), stream_of(child.pid), psutil.Process(child.pid)
    watch = source.watch(child.pid, local=True)
    source.sample()
    watch.close(stream)
    values, host = last_values(stream.process.series), stream.process.host
    assert values[series.RESIDENT] == pytest.approx(theirs.memory_info().rss, rel=0.05)
    assert values[series.CPU_TIME.of(child.pid)] / 1e6 == pytest.approx(sum(theirs.cpu_times()[:2]), abs=0.03)
    assert host.cores == theirs.cpu_affinity() and 70e6 < host.peak_memory < 120e6
    assert child.began - SECOND // 50 <= host.started <= child.ready


@pytest.mark.parametrize(("sampling", "local", "pid_shift"), [(False, True, 0), (True, False, 0), (True, True, 1)])
def test_nothing_is_kept_when_switched_off_or_of_a_process_that_is_not_the_client(child, sampling, local, pid_shift):
    Path("proc").symlink_to("/proc")
    source, stream = HostSource(sampling, lay_out("sys", BOARD)), stream_of(child.pid + pid_shift)
    watch = source.watch(child.pid, local)
    source.sample()
    watch.publish(stream)
    watch.close(stream)
    assert (stream.process.series, stream.process.machine.series, stream.process.host.started) == ({}, {}, None)


def test_two_connections_of_one_process_give_each_sample_once_and_outlive_it(child):
    source, first, second = HostSource(), stream_of(child.pid), stream_of(child.pid)
    second.process = first.process
    watches = [source.watch(child.pid, local=True) for _ in range(2)]
    for _ in range(3):
        source.sample()
    child.kill()
    child.wait()
    source.sample()
    for watch, stream in zip(watches, (first, second), strict=True):
        watch.close(stream)
    assert all((np.diff(table["time"]) > 0).all() for table in first.process.series.values())
    assert first.process.series[series.RESIDENT]["value"].min() > 30e6


def test_a_value_that_stays_is_stored_rarely_and_its_change_keeps_its_moment():
    pending, stored = PendingSamples(), SeriesSet()
    for tick in range(1000):
        pending.add(100 * SECOND + tick * SECOND // 40, [(series.RESIDENT, 1 if tick < 700 else 2)])
    pending.finish()
    pending.move_to(stored)
    ticks, values = (stored[series.RESIDENT]["time"] - 100 * SECOND) * 40 // SECOND, stored[series.RESIDENT]["value"]
    assert len(ticks) < 10 and np.interp(range(1000), ticks, values).tolist() == [1] * 700 + [2] * 300


def test_series_stay_bounded_as_threads_come_and_go():
    stored = SeriesSet()
    for thread in range(3000):
        stored.add(series.CPU_TIME.of(thread), range(10 * thread, 10 * thread + 10), range(10))
        if thread % 100 == 99:
            stored.keep_about(1000)
    assert len(stored) <= 1024 and sum(map(len, stored.values())) <= 1500
    assert len(stored[series.CPU_TIME.of(2999)]) == 10
