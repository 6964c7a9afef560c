"""Incidents and budgets, as a server meets them."""

import json
import re
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from gatord_py.analysis.gate.budget_file import parse_budgets
from gatord_py.analysis.monitor.incident_log import IncidentLog
from gatord_py.analysis.monitor.minute_budgets import MinuteBudgets
from gatord_py.model import Loss, Model, Retention
from gatord_py.views.serving.monitor import Monitor
from tests.incidents.support import MIDNIGHT, SECOND, Night, infer, steady, told
from tests.launch.support import preloaded
from tests.support import EXAMPLES, cli, need

AT_WORK = 7 * SECOND
WITH_SHORT_MINUTES = """
import runpy, gatord_py.views.serving.monitor
gatord_py.views.serving.monitor.MINUTE_SECONDS = 1.5
runpy.run_module("gatord_py", run_name="__main__")
"""


def unix(seconds):
    return round((MIDNIGHT + seconds) * SECOND)


class Served(Night):
    """A model that holds only a few seconds, and the log that follows it."""

    def __init__(self):
        super().__init__(Model(Retention(executions=300)))
        self.log, self.news = IncidentLog(self.model), []

    def work(self, stream, first, last):
        for second in range(first, last):
            infer(stream.networks[0], steady(second, second + 0.99))
            self.model.trim()
        self.review(last - 1)

    def review(self, now, behind=()):
        self.news += [(now, each.incident.kind, each.is_new) for each in self.log.review(unix(now), behind)]

    def wait(self, now, until):
        """As the server's timer does. Returns how often it woke."""
        wakes = 0
        while (due := self.log.next_review(unix(now), AT_WORK)) and (now := now + due / SECOND) < until:
            self.review(now)
            wakes += 1
        return wakes


def test_a_silence_is_told_once_as_it_begins_and_again_when_it_is_over():
    served = Served()
    stream = served.process(steady(0, 1), None, process_ended=False)
    served.work(stream, 1, 100)
    assert len(stream.networks[0].inferences) < 200
    assert served.wait(99, 1000) < 10
    served.work(stream, 1000, 1010)
    assert [(120 < now < 125, *rest) for now, *rest in served.news] == [
        (True, "silent", True),
        (False, "silent", False),
    ]
    assert told(served.log.told) == [("silent", 100, 900)]
    assert served.log.programs["camera"].incidents == {"silent": 1}
    assert served.log.programs["camera"].last_inference / SECOND - MIDNIGHT == pytest.approx(1009.91, abs=0.01)


def test_downtime_ends_when_the_program_is_back():
    served = Served()
    first = served.process(steady(0, 1), None, process_ended=False)
    served.work(first, 1, 100)
    first.process_ended, first.closed, first.info.ended = True, True, MIDNIGHT + 100.4
    served.review(99.5)
    served.wait(99.5, 170)
    assert [each.ongoing for each in served.log.told] == [True] and served.news[0][0] < 112
    served.work(served.process(steady(170, 171), None, process_ended=False), 171, 175)
    assert told(served.log.told) == [("down", 100, 70)] and served.news[1:] == [(174, "down", False)]


def test_an_idle_client_with_no_history_sets_no_timer():
    served = Served()
    served.work(served.process(steady(0, 1), None), 1, 10)
    assert served.wait(9, 10_000) == 1 and not served.news


def test_a_client_whose_bytes_wait_is_not_silent():
    served = Served()
    served.work(stream := served.process(steady(0, 1), None), 1, 100)
    for now in (125, 128):
        served.review(now, behind={stream})
    served.review(130)  # the server itself was stopped, and has yet to read what came meanwhile
    served.work(stream, 100, 132)
    assert not served.news


async def test_a_client_at_work_is_looked_at_seldom_and_its_end_at_once():
    night, now, looks = Night(), 1, []
    stream = night.process(steady(0, 1), None, process_ended=False)
    server = SimpleNamespace(
        model=night.model, connections=[], capture=None, now=lambda: looks.append(now) or unix(now)
    )
    monitor = Monitor(server)
    monitor._loop = SimpleNamespace(time=lambda: now, call_later=lambda *_: None)
    for now in range(10, 50):
        infer(stream.networks[0], steady(now - 1, now - 0.01))
        monitor._changed(stream)
    assert 5 <= len(looks) <= 10
    now, stream.closed = looks[-1] + 1, True
    monitor._changed(stream)
    assert looks[-1] == now


def test_each_minute_is_judged_by_itself():
    night = Night()
    stream = night.process([steady(0, 70.05), steady(73.1, 150)], None, frozen={700: 3})
    stream.loss = Loss(True, True, missing_inferences=500)
    budgets = MinuteBudgets(night.model, parse_budgets({"network": {"max": "1s", "throughput": 9}}), {})
    broken = []
    for minute in range(4):
        budgets.judge(unix(60 * minute), unix(60 * minute + 60))
        broken.append("cannot tell" if budgets.latest.reasons else sorted(budgets.broken))
    assert broken == [
        "cannot tell",
        [("network 1", "max")],
        [("network 1", "throughput")],
        [("any network", "throughput")],
    ]


def test_a_minute_that_has_partly_left_memory_keeps_its_rate():
    served = Served()
    served.work(served.process(steady(0, 1), None), 1, 60)
    (result,) = (
        MinuteBudgets(served.model, parse_budgets({"network": {"throughput": 9}}), {}).judge(unix(0), unix(60)).results
    )
    assert float(result.measured) == pytest.approx(10, abs=0.1)


def test_serve_logs_a_hang_and_a_broken_budget_and_prometheus_can_see_both(network, night_app, serve):
    need("promtool")
    Path("budgets.toml").write_text('[[network]]\nthroughput = ">= 1"\n')
    options = "--http", "9464", "--budgets", "budgets.toml", "--log-format", "json"
    daemon = serve(*options, prefix=network.prefix, command=(sys.executable, "-c", WITH_SHORT_MINUTES, "serve"))
    app = network.start(night_app, "work=2", "freeze=600", env=preloaded())

    def get(path):
        fetch = f"import urllib.request as r; print(r.urlopen('http://127.0.0.1:9464{path}').read().decode(), end='')"
        return network.run(sys.executable, "-c", fetch, env={})

    try:
        daemon.wait_for_log("hung inside an inference, in layer squash")
        daemon.wait_for_log("budget broken: any network, throughput is 0, not >= 1")
        metrics, page = get("/metrics"), json.loads(get("/api/page"))
    finally:
        app.kill()
        output = app.communicate()[0]
    daemon.wait_for_log('"incident": {"kind": ', 3)  # the client's parting report names them first
    assert "died inside an inference, in layer squash" in daemon.log
    logged = [json.loads(line) for line in daemon.log.splitlines()]
    kinds = sorted((each["incident"]["kind"], each["level"]) for each in logged if "incident" in each)
    assert kinds == [("died", "warning"), ("frozen", "info"), ("frozen", "warning")]
    assert [each["kind"] for each in page["incidents"]] == ["frozen"]

    subprocess.run(["promtool", "check", "metrics"], input=metrics, text=True, check=True)
    samples = dict(line.rsplit(" ", 1) for line in metrics.splitlines() if not line.startswith("#"))
    for kind, count in (("frozen", "1.0"), ("died", "0.0")):
        for name in ("gatord_incidents_total", "gatord_incidents_ongoing"):
            assert samples[f'{name}{{kind="{kind}",program="night_app"}}'] == count
    assert samples['gatord_budget_broken{statistic="throughput",subject="any network"}'] == "1.0"
    last = float(samples['gatord_last_inference_timestamp_seconds{program="night_app"}'])
    assert last == pytest.approx(int(output.split()[-1]) / 1e9, abs=1)
    used = set(re.findall(r"gatord_\w+", (EXAMPLES / "alerts.yml").read_text())) - {"gatord_capture_short"}
    assert used <= {name.partition("{")[0] for name in samples}


def test_a_bad_budget_file_is_refused_before_anything_listens():
    Path("budgets.toml").write_text("[[network]]\nmedain = '1ms'\n")
    assert "median" in cli("serve", "--socket", "s", "--budgets", "budgets.toml", status=2).stderr
    assert not Path("s").exists()


def test_the_alert_rules_fire_when_they_should_and_only_then():
    need("promtool")
    subprocess.run(["promtool", "test", "rules", Path(__file__).with_name("alerts_test.yml")], check=True)
