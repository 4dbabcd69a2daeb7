"""The flows table and the analysis count the same loss events."""

from dataclasses import replace
from math import nan

import pandas as pd
import pytest

from lossprint.analysis.inputs.capture import CaptureTables, read_capture
from lossprint.analysis.transfer.timeline import Timeline
from lossprint.analysis.transfer.transfer import Transfer, data_flows
from tests.support import ROOT, SHARED

FIXTURES = ROOT / "tests/fixtures/v1"
EPOCH = 1_800_000_000


@pytest.fixture(scope="module")
def stored():
    tables = {name: pd.read_parquet(FIXTURES / f"run-pruned/{name}.parquet") for name in ("flows", "losses", "series")}
    return transfer_of(CaptureTables(**tables))


def transfer_of(tables):
    return Transfer.of(tables, data_flows(tables), name="test")


def agreed_count(transfer):
    events = Timeline(transfer).loss_events
    assert [(events["flow"] == flow).sum() for flow in transfer.flows["flow"]] == transfer.flows["loss_events"].tolist()
    return len(events)


def counts_at_each_end(folder):
    sender, receiver = folder / "sender.pcap.zst", folder / "receiver.pcap.zst"
    views = read_capture(sender), read_capture(receiver), read_capture(sender, receiver=receiver)
    return [agreed_count(transfer_of(tables)) for tables in views]


def test_stored_tables_give_the_events_that_were_counted_from_their_captures(stored):
    assert agreed_count(stored) == 18


def test_the_counts_agree_wherever_the_capture_was_made():
    assert min(counts_at_each_end(FIXTURES / "run")) > 0


@pytest.mark.shared
@pytest.mark.parametrize(("case", "true_events"), [("droptail", 162), ("red", 214), ("policer", 77), ("bursts", 127)])
def test_the_counts_are_near_those_of_the_true_drops_and_round_trips(case, true_events):
    assert counts_at_each_end(SHARED / "truth" / case) == pytest.approx([true_events] * 3, rel=0.05)


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        pytest.param([], [], id="no losses"),
        pytest.param([(0, 0, 0.1, 0.04), (0, 0.09, 0.1, 0.1), (0, 0.11, 0.1, 0.1)], [1, 0, 1], id="no chaining"),
        pytest.param([(0, 0, 0.1, 0.1), (1, 0.01, 0.1, 0.1), (0, 0.02, 0.1, 0.1)], [1, 1, 0], id="flows apart"),
        pytest.param([(0, 0, nan, 0.04), (0, 0.03, nan, 0.04), (0, 0.05, nan, 0.04)], [1, 0, 1], id="only rtt_s"),
        pytest.param([(0, 0, nan, nan), (0, 0, nan, nan), (0, 0.001, nan, nan)], [1, 0, 1], id="no round trip"),
        pytest.param([(0, 0, 0.002, nan), (0, 0.002, nan, nan), (0, 0.002001, nan, nan)], [1, 0, 1], id="at the end"),
    ],
)
def test_an_event_lasts_for_the_round_trip_of_its_first_loss(stored, rows, expected):
    losses = pd.DataFrame(rows, columns=["flow", "time", "rtt_before_s", "rtt_s"])
    events = Timeline(replace(stored, losses=losses.assign(time=losses["time"] + EPOCH))).loss_events
    assert losses.index.isin(events.index).tolist() == expected
