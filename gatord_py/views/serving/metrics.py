"""Prometheus metrics."""

from collections.abc import Iterator
from typing import get_args

import numpy as np
from prometheus_client import CollectorRegistry, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector

from gatord_py.analysis.monitor.running_totals import LONGEST_LABEL, RunningTotals
from gatord_py.analysis.report.incidents.incident import Kind
from gatord_py.model.network import LATENCY_BUCKETS_NS
from gatord_py.server import Connection, Disconnected, Server
from gatord_py.text import shortened
from gatord_py.views.serving.monitor import Monitor

_BOUNDS = [*(str(ns / 1e9) for ns in LATENCY_BUCKETS_NS.tolist()), "+Inf"]


def registry_for(server: Server, monitor: Monitor, deadline_ns: int | None = None) -> CollectorRegistry:
    registry = CollectorRegistry(auto_describe=False)
    registry.register(_ServerCollector(server, deadline_ns))
    registry.register(_MonitorCollector(monitor))
    ProcessCollector(registry=registry)
    return registry


class _ServerCollector(Collector):
    def __init__(self, server: Server, deadline_ns: int | None) -> None:
        self._server, self._totals = server, RunningTotals(deadline_ns)
        if deadline_ns:
            server.model.before_trim.append(self._count_misses)
        server.on(Disconnected, self._departed)

    def _count_misses(self) -> None:
        for connection in self._server.connections:
            self._totals.count_misses(connection.stream)

    async def _departed(self, connection: Connection, _: Disconnected) -> None:
        self._totals.update(connection.stream)

    def collect(self) -> Iterator[Metric]:
        for connection in self._server.connections:
            self._totals.update(connection.stream)
        yield from self._networks()
        yield from self._counters()
        yield from self._health()

    def _networks(self) -> Iterator[Metric]:
        labels = ["program", "network"]
        latency = HistogramMetricFamily(
            "gatord_inference_duration_seconds", "Latency of complete inferences.", labels=labels
        )
        layers = CounterMetricFamily(
            "gatord_layer_seconds", "Time in each layer.", labels=[*labels, "layer", "index", "backend"]
        )
        missed = CounterMetricFamily(
            "gatord_deadline_misses", "Inferences that took longer than --deadline.", labels=labels
        )
        for key, network in self._totals.networks.items():
            if self._totals.deadline_ns:
                missed.add_metric(key, network.missed)
            latency.add_metric(
                key, list(zip(_BOUNDS, np.cumsum(network.buckets).tolist(), strict=True)), network.latency_ns / 1e9
            )
            for layer, ns in network.layer_ns.items():
                layers.add_metric((*key, *layer), ns / 1e9)
        lost = CounterMetricFamily(
            "gatord_lost_inferences", "Inferences that arrived incomplete, or are missing.", labels=["kind"]
        )
        for kind, count in self._totals.loss.items():
            lost.add_metric([kind], count)
        yield from (latency, layers, missed, lost)

    def _counters(self) -> Iterator[Metric]:
        labels = ["program", "category", "name", "core"]
        deltas = CounterMetricFamily("gatord_device_events", "The sum of a client's delta counter.", labels=labels)
        levels = GaugeMetricFamily(
            "gatord_device_level", "The latest value of a client's absolute counter.", labels=labels
        )
        for key, value in self._totals.counters.items():
            (levels if key[4] else deltas).add_metric(key[:4], value)
        yield from (deltas, levels)

    def _health(self) -> Iterator[Metric]:
        server, traffic = self._server, self._server.traffic
        yield GaugeMetricFamily("gatord_clients", "Clients connected now.", len(server.connections))
        yield GaugeMetricFamily("gatord_backlog_bytes", "Bytes read but not yet decoded.", traffic.bytes_waiting)
        yield CounterMetricFamily("gatord_connections", "Clients served.", server.model.streams_opened)
        yield CounterMetricFamily("gatord_received_bytes", "Bytes taken for decoding.", traffic.bytes_taken)
        yield CounterMetricFamily("gatord_protocol_errors", "Streams that ended in a fault.", traffic.faults)
        yield CounterMetricFamily("gatord_read_stalls", "Times that a read waited for memory.", traffic.stalls)
        if capture := server.capture:
            yield GaugeMetricFamily("gatord_capture_bytes", "Size of the capture.", capture.size)
            yield GaugeMetricFamily(
                "gatord_capture_short", "1 if some data could not be recorded.", int(bool(capture.failure))
            )


class _MonitorCollector(Collector):
    """Each count is there from 0, or Prometheus would not see it rise the first time."""

    def __init__(self, monitor: Monitor) -> None:
        self._monitor = monitor

    def collect(self) -> Iterator[Metric]:
        yield from self._incidents()
        yield from self._budgets()

    def _incidents(self) -> Iterator[Metric]:
        self._monitor.look()
        log, labels = self._monitor.log, ["program", "kind"]
        last = GaugeMetricFamily(
            "gatord_last_inference_timestamp_seconds", "When a program's latest inference ended.", labels=labels[:1]
        )
        counts = CounterMetricFamily("gatord_incidents", "Incidents, counted as they begin.", labels=labels)
        ongoing = GaugeMetricFamily("gatord_incidents_ongoing", "Incidents that are not over.", labels=labels)
        not_over = [(each.program, each.kind) for each in log.told if each.ongoing]
        by_label = {shortened(program, LONGEST_LABEL): program for program in log.programs}
        for label, program in by_label.items():
            record = log.programs[program]
            if record.last_inference:
                last.add_metric([label], record.last_inference / 1e9)
            for kind in get_args(Kind):
                counts.add_metric([label, kind], record.incidents[kind])
                ongoing.add_metric([label, kind], not_over.count((program, kind)))
        yield from (last, counts, ongoing)

    def _budgets(self) -> Iterator[Metric]:
        if not (budgets := self._monitor.budgets) or not budgets.latest:
            return
        labels = ["subject", "statistic"]
        broken = GaugeMetricFamily("gatord_budget_broken", "1 if the latest minute broke this limit.", labels=labels)
        minutes = CounterMetricFamily("gatord_budget_failures", "Minutes that broke this limit.", labels=labels)
        for key, count in budgets.broken_minutes.items():
            broken.add_metric(key, int(key in budgets.broken))
            minutes.add_metric(key, count)
        judged = int(not budgets.latest.reasons)
        yield from (broken, minutes)
        yield GaugeMetricFamily("gatord_budgets_judged", "0 if the latest minute could not be judged.", judged)
