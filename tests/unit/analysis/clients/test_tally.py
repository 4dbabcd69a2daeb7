"""Counts, order and goodput of a capture's paths."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from lossprint.analysis.clients.goodput import goodputs_bps
from lossprint.analysis.clients.tally import Tally
from tests.support.synthetic.clients import capture, flows_only


def ranked(*paths):
    tally = Tally.of(capture({f"10.0.0.{n}": path for n, path in enumerate(paths)}))
    return tally.ranking.tolist()


def test_one_loss_in_three_comes_after_sixteen_in_223():
    assert ranked((3, [1]), (223, range(5, 223, 14)), (50, []), (900, [])) == [1, 0, 3, 2]


def test_one_burst_counts_for_less_than_fewer_single_losses():
    assert ranked((1000, range(500, 530)), (1000, range(25, 1000, 50))) == [1, 0]


@pytest.mark.parametrize("burst", [1, 6])
def test_the_interval_covers_the_true_rate(burst):
    rng = np.random.default_rng(1)
    starts = [np.flatnonzero(rng.random(1500) < 0.03 / burst) for _ in range(100)]
    counts = Tally.of(
        capture({f"10.0.0.{n}": (1500, at[:, None] + np.arange(burst)) for n, at in enumerate(starts)})
    ).counts
    assert 0.85 <= ((counts["loss_rate_low"] <= 0.03) & (counts["loss_rate_high"] >= 0.03)).mean() < 1


def test_captures_are_joined_path_by_path():
    first, second = (
        capture({"10.0.0.2": (100, [7]), "10.0.0.3": (50, [])}),
        capture({"10.0.0.1": (9, [2]), "10.0.0.2": (100, [7, 60])}),
    )
    counts = Tally.joined([Tally.of(first), Tally.of(second)]).counts
    assert counts[["dst", "flows", "segments", "lost_segments"]].to_numpy().tolist() == [
        ["10.0.0.1", 1, 9, 1],
        ["10.0.0.2", 2, 200, 3],
        ["10.0.0.3", 1, 50, 0],
    ]


def test_requests_are_no_path_but_an_upload_is():
    tally = Tally.of(
        flows_only(
            *[
                {"src": "s", "dst": dst, "payload_bytes": size}
                for dst, size in (("a", 10**6), ("b", 200), ("c", 10**6), ("d", 300))
            ],
            {"src": "a", "dst": "s", "payload_bytes": 120_000, "segments": 200},  # many requests on one connection
            {"src": "b", "dst": "s", "payload_bytes": 700},  # longer than its answer
            {"src": "c", "dst": "s", "payload_bytes": 500_000},
            {"src": "d", "dst": "s", "payload_bytes": 50_000},
        )
    )
    paths = tally.counts[tally.carries_data]
    assert (paths["src"] + paths["dst"]).tolist() == ["cs", "ds", "sa", "sb", "sc"]


def test_goodput_counts_the_time_at_work_once():
    spans = [(0, 2), (1, 3), (100, 101)]
    tables = flows_only(*[{"start": start, "end": end, "payload_bytes": 1000} for start, end in spans])
    assert goodputs_bps(tables, Tally.of(tables)).tolist() == [8 * 3000 / 4]


@pytest.mark.parametrize(("unacked", "window", "at_work_s"), [(0, 500, 2), (1448, 500, 10), (0, 0, 10)])
def test_an_open_connection_is_idle_only_with_nothing_to_wait_for(unacked, window, at_work_s):
    rows = {"flow": 0, "time": [0, 0.99, 9], "sent_segments": 1, "delivered_bytes": 0}
    series = pd.DataFrame(rows | {"unacked_bytes": [1448, unacked, 1448], "window_field": window})
    tables = replace(flows_only({"start": 0, "end": 10, "payload_bytes": 1000}), series=series)
    assert goodputs_bps(tables, Tally.of(tables)) == pytest.approx([8000 / at_work_s])
