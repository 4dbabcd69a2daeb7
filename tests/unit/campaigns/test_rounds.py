from collections import Counter
from itertools import permutations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lossprint.campaigns.rounds import colour
from lossprint.schema.settings import HostPair


def mesh(size):
    return [HostPair(*pair) for pair in permutations(map(str, range(size)), 2)]


def check(paths, groups):
    assert sorted(path for group in groups for path in group) == sorted(paths)
    for group in groups:
        assert len({host for path in group for host in path}) == 2 * len(group)


@pytest.mark.parametrize(("size", "fewest"), [(2, 2), (3, 6), (6, 10), (7, 14), (50, 98)])
def test_a_mesh_takes_the_fewest_rounds_possible(size, fewest):
    groups = colour(mesh(size))
    check(mesh(size), groups)
    assert len(groups) == fewest


@given(st.lists(st.sampled_from(mesh(7)), min_size=1, unique=True))
def test_any_paths_take_under_twice_the_rounds_of_their_busiest_host(paths):
    groups = colour(paths)
    check(paths, groups)
    assert len(groups) < 2 * max(Counter(host for path in paths for host in path).values())
