from itertools import permutations
from types import SimpleNamespace

from lossprint import Estimate
from lossprint.analysis.mesh import suspects
from lossprint.schema.settings import HostPair


def level(path, loss, method="probe", route=(), lossy_hops=(), width=0.2):
    rate = Estimate(loss, loss * (1 - width), loss * (1 + width) + 1e-4)
    path = HostPair(*path)
    return SimpleNamespace(
        **path._asdict(), path=path, method=method, loss_rate=rate, route=route, lossy_hops=lossy_hops, failures=0
    )


def mesh(loss_of, method="probe"):
    return [level(path, loss_of(*path), method) for path in permutations("abcde", 2)]


def named(levels):
    return [([f"{place.kind} {place.name}" for place in each.places], len(each.paths)) for each in suspects(levels)]


def test_a_lossy_host_stands_out_from_a_lossy_background():
    assert named(mesh(lambda *ends: 0.05 if "c" in ends else 0.004)) == [(["host c"], 8)]


def test_a_host_that_can_no_longer_be_logged_in_to_is_not_cleared_by_its_old_figures():
    levels = mesh(lambda _, to: 0.4 * (to == "c"))
    for each in levels:
        each.failures = 3 * (each.source == "c")
    assert named(levels) == [(["host c"], 4)]


def test_transfers_tell_the_direction():
    assert named(mesh(lambda _, to: 0.05 * (to == "c"), "transfer")) == [(["to c"], 4)]
    assert named(mesh(lambda *ends: 0.05 * ("c" in ends), "transfer")) == [(["host c"], 8)]


def test_two_faults_are_both_named():
    found = named(mesh(lambda *ends: 0.05 * ("a" in ends) + 0.02 * ("e" in ends)))
    assert found == [(["host a"], 8), (["host e"], 6)]


def test_nothing_is_named_without_something_shared():
    assert named(mesh(lambda *_: 0)) == []
    assert named(mesh(lambda *_: 0.02)) == []
    assert named(mesh(lambda *ends: 0.05 * (set(ends) == {"a", "b"}))) == []
    # Other paths of a are clean, so these two lose for reasons of their own.
    assert named(mesh(lambda *ends: 0.05 * (set(ends) in ({"a", "b"}, {"a", "c"})))) == []


def test_a_clean_path_clears_its_hops_and_the_rest_cannot_be_told_apart():
    lossy = [
        level(("a", to), 0.05, route=("10.0.0.1", "10.0.1.1", None, "10.0.2.1", f"10.1.0.{n}"))
        for n, to in enumerate("bc")
    ]
    clean = level("ad", 0, route=("10.0.0.1", "10.1.0.9"))
    assert named([*lossy, clean]) == [(["hop 10.0.1.1", "hop 10.0.2.1"], 2)]
    lossy[0].lossy_hops = (4,)
    assert named([*lossy, clean]) == [(["hop 10.0.2.1"], 2)]


def test_two_homes_routers_are_not_one_for_having_one_address():
    homes = [level(path, 0.05, route=("192.168.1.1", None)) for path in ("ac", "bd")]
    assert named([*homes, level("cd", 0)]) == []
