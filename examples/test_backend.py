"""A backend under test with no board, using the `gatord` fixture: pytest examples/test_backend.py"""

import time

from gatord_py.device import Backend, CounterValues, ProfilingService


class Npu(Backend):
    def register_counters(self, registry):
        registry.register_category("Npu")
        registry.register_counter(0, "Npu", "Jobs done", "Jobs since the last sample", cores=2)

    def report_counter_values(self):
        return [CounterValues(time.monotonic_ns(), {0: 3, 1: 4})]


def test_each_core_reports_its_jobs(gatord):
    with ProfilingService(gatord.address, backends={"Npu": Npu()}):
        gatord.wait_for(lambda model: any(stream.counters.total("Jobs done") for stream in model.streams))

    counters = gatord.capture().report().counters
    assert {each.core: each.last for each in counters if each.name == "Jobs done"} == {0: 3, 1: 4}
