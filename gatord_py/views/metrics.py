"""Prometheus metrics."""

from collections.abc import Iterator

import numpy as np
from prometheus_client import CollectorRegistry, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector

from gatord_py.analysis.monitor.running_totals import RunningTotals
from gatord_py.model.network import LATENCY_BUCKETS_NS
from gatord_py.server import Connection, Disconnected, Server

_BOUNDS = [*(str(ns / 1e9) for ns in LATENCY_BUCKETS_NS.tolist()), "+Inf"]


def registry_for(server: Server, deadline_ns: int | None = None) -> CollectorRegistry:
    registry = CollectorRegistry(auto_describe=False)
    registry.register(_ServerCollector(server, deadline_ns))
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
