"""Sweeps of the kernel's own TCP. The loss is memoryless, so that no rhythm in it gives the clock away."""

from concurrent.futures import ThreadPoolExecutor
from itertools import product

import pytest

from lossprint.collectors.lab.path import LabPath
from lossprint.collectors.lab.run import record_lab_run
from lossprint.models.loss.file import build_model
from lossprint.schema.settings import RunSettings
from lossprint.workflows.path.inputs import load_transfers
from tests.support.loss_models import chosen_model

pytestmark = [pytest.mark.lab, pytest.mark.needs("iperf3", "tcpdump")]

SWEEP = [RunSettings(streams=n, rate_cap_bps=cap, duration_s=30) for n in (1, 4) for cap in (500e3, 3e6)]
HIDDEN = {
    "time on the link": build_model("poisson", rate_per_s=3),
    "time on each flow": build_model("poisson", scope="flow", rate_per_s=1.5),
    "packets": build_model("bernoulli", loss_probability=0.012),
}


@pytest.fixture(scope="module")
def sweeps(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sweeps")

    def record(name, number):
        path = LabPath(rate_bps=50e6, rtt_s=0.02, queue_packets=1000, loss=HIDDEN[name].process(), seed=number)
        record_lab_run(path, SWEEP[number], folder / name / str(number))

    plan = list(product(HIDDEN, range(len(SWEEP))))
    with ThreadPoolExecutor(len(plan)) as pool:
        list(pool.map(record, *zip(*plan, strict=True)))
    return folder


@pytest.mark.parametrize("name", HIDDEN)
def test_a_sweep_over_rate_and_streams_finds_the_clock_and_scope(name, sweeps):
    truth = HIDDEN[name]
    model = chosen_model([transfer.trace() for transfer in load_transfers(sweeps / name)])
    finding = model.evidence.clock_and_scope
    rate = "losses_per_s" if truth.clock == "time" else "loss_rate"
    assert (model.clock, finding.clock_known) == (truth.clock, True)
    assert truth.clock == "packets" or (model.scope, finding.scope_known) == (truth.scope, True)
    assert getattr(model.summary, rate).value == pytest.approx(getattr(truth.summary, rate).value, rel=0.35)
