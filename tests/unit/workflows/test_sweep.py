import itertools
import math

from lossprint.base.estimate import Estimate
from lossprint.models.loss.file import ModelFile, build_model
from lossprint.schema.run import read_run
from lossprint.schema.settings import RunSettings
from lossprint.workflows.sweep import Budget, precision_of, repeats_to_add, shuffled_repeats, sweep_points
from tests.support import ROOT


def test_each_round_has_every_point_in_an_order_of_its_own():
    points = sweep_points([1, 2, 4, 2], [1e6, None], congestion_control="reno")
    assert {(point.streams, point.rate_cap_bps) for point in points} == set(itertools.product([1, 2, 4], [1e6, None]))
    first, again, other = (list(itertools.islice(shuffled_repeats(points, seed), 3)) for seed in (0, 0, 1))
    assert all(len(runs) == 6 and set(runs) == set(points) for runs in first)
    assert len(set(map(tuple, first))) == 3
    assert first == again != other


def test_traffic_is_foreseen_from_the_cap_or_the_fastest_run():
    record = read_run(ROOT / "tests/fixtures/v1/run")
    budget = Budget(traffic_bytes=round(2.5 * record.sent_bytes))
    for _ in range(2):
        assert budget.objection(record.settings) is None
        budget.spend(record)
    assert "traffic budget" in budget.objection(record.settings)
    assert budget.objection(RunSettings(duration_s=1, streams=2, rate_cap_bps=record.sent_bytes)) is None
    assert budget.objection(RunSettings(duration_s=1, streams=5, rate_cap_bps=record.sent_bytes))


def test_a_run_must_fit_in_the_time_that_is_left():
    assert Budget(time_s=30).objection(RunSettings(duration_s=30)) is None
    assert "time budget of 30 s" in Budget(time_s=30).objection(RunSettings(duration_s=31))


def test_precision_is_that_of_the_widest_interval():
    model = build_model("burst_renewal", mean_burst_size=4, within_mean_s=0.04, between_mean_s=2.5, between_sd_s=0.5)
    assert precision_of(model) == precision_of(ModelFile(family=None)) == math.inf
    model.summary.losses_per_s = Estimate(2, 1.9, 2.1)
    model.summary.mean_burst_size = Estimate(4, 3.8, 5)
    model.summary.between_bursts_s = Estimate(2.5, 2.25, 2.6)
    assert precision_of(model) == 0.25


def test_adds_the_rounds_that_the_goal_should_need_but_at_most_triples():
    assert repeats_to_add(10, reached=0.125, goal=0.1) == 6
    assert repeats_to_add(10, reached=0.1001, goal=0.1) == 1
    assert repeats_to_add(10, reached=0.5, goal=0.1) == repeats_to_add(10, reached=math.inf, goal=0.1) == 20
