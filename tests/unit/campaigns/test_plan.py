from itertools import product

import pytest

from lossprint.campaigns.file import CampaignFile
from lossprint.campaigns.plan import Plan
from lossprint.schema.campaign import PlannedRun
from lossprint.schema.settings import HostPair


def plan_of(hosts=5, **settings):
    names = [f"h{n}.invalid" for n in range(hosts)] if isinstance(hosts, int) else hosts
    return Plan(CampaignFile.model_validate({"hosts": names, "paths": "mesh"} | settings))


def runs_of(plan, *batches):
    return [run for batch in batches for runs in plan.rounds(batch) for run in runs]


def test_a_cycle_has_each_run_once_and_no_host_twice_in_a_round():
    plan = plan_of(streams=[1, 2, 4], congestion_control=["reno", "cubic"], repeats=2)
    assert sorted(runs_of(plan, plan.whole(3))) == sorted(
        product([3], plan.paths, ["reno", "cubic"], [1, 2, 4], [1, 2])
    )
    assert (plan.run_count, plan.round_count) == (240, 120)
    for runs in plan.rounds(plan.whole(3)):
        assert len({host for run in runs for host in run.path}) == 2 * len(runs)


def test_settings_are_shuffled_anew_for_each_path_repeat_cycle_and_seed():
    def orders(cycle=1, seed=0):
        plan, found = plan_of(3, streams=list(range(1, 11)), repeats=2, seed=seed), {}
        for run in runs_of(plan, plan.whole(cycle)):
            found.setdefault((run.path, run.repeat), []).append(run.streams)
        return [tuple(order) for order in found.values()]

    assert orders() == orders()
    assert len({*orders(), *orders(cycle=2), *orders(seed=1)}) == 3 * 6 * 2


@pytest.mark.parametrize(("workers", "at_most"), [(1, 1024), (2, 1024), (3, 7), (64, 2)])
def test_batches_cover_a_cycle_exactly(workers, at_most):
    plan = plan_of(8, streams=[1, 2], repeats=3, limits={"workers": workers})
    batches = plan.batches(1, at_most=at_most)
    assert 1 < len(batches) <= at_most
    assert sorted(runs_of(plan, *batches)) == sorted(runs_of(plan, plan.whole(1)))


def test_a_mesh_of_500_hosts_fits_airflows_mapping_limit():
    plan = plan_of(500, streams=[1, 2, 4, 8], repeats=10, limits={"workers": 12})
    batches = plan.batches(1, at_most=1024)
    assert (plan.run_count, plan.round_count) == (9_980_000, 39_920)
    assert len(batches) <= 1024
    assert batches[-1].end_round == plan.round_count


@pytest.mark.parametrize(
    ("source", "destination", "client", "reverse"),
    [("open", "nat", "nat", True), ("nat", "open", "nat", False), ("server", "nat", "nat", True)],
)
def test_the_host_that_can_connect_does_and_data_still_follows_the_path(source, destination, client, reverse):
    plan = plan_of(
        {"open": "a.invalid", "nat": {"host": "b.invalid", "inbound": False}, "server": "iperf3://c.invalid"}
    )
    connects, _, settings = plan.transfer(PlannedRun(1, HostPair(source, destination), "reno", 1, 1))
    assert (connects.name, settings.reverse) == (client, reverse)
