import json
import subprocess
import urllib.error
import urllib.request
from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.support import DATA, EXAMPLES, cli, eventually, expected, free_port, need, play, recorded, socket_name
from tests.synthetic import run_of

DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def get(port, path, method="GET", **headers):
    with DIRECT.open(
        urllib.request.Request(f"http://127.0.0.1:{port}{path}", headers=headers, method=method), timeout=90
    ) as response:
        return response.read().decode()


def samples(port):
    return [sample for family in text_string_to_metric_families(get(port, "/metrics")) for sample in family.samples]


@pytest.fixture
def site(serve):
    serve("--socket", name := socket_name(), "--http", port := free_port(), "--http-host", "Board.lan")
    return name, port


def test_the_api_is_read_only_and_refuses_a_foreign_host(site):
    name, port = site
    play(name, recorded("resnet-20.08"))
    assert json.loads(get(port, "/healthz", Host="board.lan:80"))["status"] == "ok"
    assert [each["inferences"] for each in json.loads(get(port, "/api/streams"))["streams"]] == [12]
    inferences = json.loads(get(port, "/api/report?warmup=0&stream=1"))["streams"][0]["networks"][0]["inferences"]
    assert inferences.items() >= expected("resnet-20.08")["networks"][0]["inferences"].items()
    refusals = [
        ("/", {"Host": "rebound.example"}, 403),
        ("/metrics", {"Host": "192.0.2.1"}, 403),
        ("/api/report", {"method": "POST"}, 405),
    ]
    for path, options, status in [*refusals, ("/api/report?by=x", {}, 400), ("/api/report?stream=9", {}, 404)]:
        with pytest.raises(urllib.error.HTTPError) as caught:
            get(port, path, **options)
        with caught.value:
            assert caught.value.code == status


def test_metrics_pass_promtool_keep_names_as_text_and_outlive_their_clients(site):
    need("promtool")
    name, port = site
    for stream in ("odd-names-20.08", "odd-names-20.08", "npu-counters-20.08", "dropped-20.08"):
        play(name, recorded(stream))
    subprocess.run(["promtool", "check", "metrics"], input=get(port, "/metrics"), text=True, check=True)
    found = samples(port)
    said = expected("odd-names-20.08")["networks"][0]["layers"][2]
    assert [each.value for each in found if each.labels.get("layer") == said["name"] == 'say "hi", twice'] == [
        2 * said["total_ns"] / 1e9
    ]
    assert (
        sum(each.value for each in found if each.name == "gatord_inference_duration_seconds_count") == 5 + 5 + 20 + 123
    )
    assert [each.value for each in found if each.labels.get("kind") == "missing"] == [127]
    assert [each.value for each in found if each.labels.get("name") == "SRAM used"] == [2098 / 2]


def test_cardinality_is_bounded_as_clients_come_and_go(site):
    name, port = site
    counts = []
    for batch in range(2):
        for number in range(40 * batch, 40 * batch + 40):
            play(name, run_of([f"{number}-{index}" for index in range(150)], [[5] * 150], pid=number))
        counts.append(len(samples(port)))
    assert counts[0] == counts[1] < 4200


def test_a_real_prometheus_scrapes_it(network, serve):
    need("prometheus")
    serve("--http", "9464", prefix=network.prefix)
    cli("replay", DATA / "resnet-20.08.bin", "--speed", "max", prefix=network.prefix)
    flags = [
        f"--config.file={EXAMPLES / 'prometheus.yml'}",
        f"--storage.tsdb.path={Path.cwd()}/tsdb",
        "--web.listen-address=127.0.0.1:9090",
    ]
    prometheus = network.start("prometheus", *flags, stderr=subprocess.DEVNULL)
    query = [
        *network.prefix,
        "promtool",
        "query",
        "instant",
        "http://127.0.0.1:9090",
        "gatord_inference_duration_seconds_count",
    ]
    try:
        assert "=> 12 @" in eventually(lambda: subprocess.run(query, capture_output=True, text=True).stdout.strip(), 90)
    finally:
        prometheus.terminate()
        prometheus.communicate()


@pytest.mark.parametrize("recording", [(), ("-o", "capture")], ids=["memory", "disk"])
def test_the_report_takes_a_window(serve, recording):
    serve("--socket", name := socket_name(), "--http", port := free_port(), *recording)
    # Each inference takes a second, and they run one after another.
    play(name, run_of(["first"], [[10**9]] * 10, pid=11))
    play(name, run_of(["second"], [[10**9]] * 4, pid=22))

    def counts(parameters):
        report = json.loads(get(port, f"/api/report?warmup=0&{parameters}"))
        assert report["window"]
        return {each["layers"][0]["name"]: each["inferences"]["count"] for each in report["networks"]}

    eventually(lambda: counts("since=0s") == {"first": 10, "second": 4}, 90)  # the disk may be a moment behind
    assert counts("since=2.5s&until=6.5s") == {"first": 4, "second": 1}
    assert counts("app=22") == counts("stream=2&since=0s") == {"second": 4}
    for parameters, complaint in (("since=soon", "'soon' is not a clock time"), ("app=33", "33")):
        with pytest.raises(urllib.error.HTTPError) as caught:
            get(port, f"/api/report?{parameters}")
        with caught.value:
            assert caught.value.code == 400 and complaint in caught.value.read().decode()


def test_a_deadline_is_counted_in_the_metrics_the_api_and_the_page(serve):
    serve("--socket", name := socket_name(), "--http", port := free_port(), "--deadline", "1us")
    play(name, recorded("resnet-20.08"))
    assert [each.value for each in samples(port) if each.name == "gatord_deadline_misses_total"] == [12]
    assert json.loads(get(port, "/api/report?warmup=0"))["networks"][0]["deadline"]["missed"] == 12
    assert json.loads(get(port, "/api/page"))["captures"][0]["subjects"][0]["deadline"] == 1000
