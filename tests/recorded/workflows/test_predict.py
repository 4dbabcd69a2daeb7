import io
import json
import math

import pandas as pd
import pytest
from typer.testing import CliRunner

import lossprint
from lossprint import LossprintError, LossprintWarning
from lossprint import formulas as f
from lossprint.cli.commands.predict import app
from lossprint.models.loss.file import build_model
from lossprint.schema.model import PathFacts

PAYLOAD = 1448 / 1500


def rows(**arguments):
    return lossprint.predict(**arguments).throughput.set_index(["formula", "streams"])


def saved(folder, *, scope="link", **facts):
    model = build_model("poisson", scope=scope, path=PathFacts(**facts), rate_per_s=0.2)
    model.save(folder / "model.json")
    return folder / "model.json"


def test_a_link_with_room_gives_the_plain_formulas():
    path = {"rtt_s": 0.1, "loss_event_rate": 1e-4, "mss_bytes": 1460}
    rates = rows(**path, streams=[1, 6], j=10).throughput_bps
    one = f.mathis_bps(**path)
    assert rates["mathis", 6] == pytest.approx(6 * one)
    assert rates["cubic", 1] == pytest.approx(f.cubic_bps(**path))
    assert rates["padhye", 1] == pytest.approx(f.padhye_bps(**path, rto_s=0.3))
    for scheme in ("fractional", "combined"):
        for streams in (1, 6):
            assert rates[scheme, streams] == pytest.approx(one * f.parallel_gain(streams=streams, scheme=scheme, j=10))
    assert math.isnan(rates["scalable_chain", 1])


@pytest.mark.parametrize("scheme", ["fractional", "combined"])
def test_loss_by_the_clock_gives_the_gains_of_the_time_clock(scheme):
    rates = rows(rtt_s=0.01, loss_every_s=5, streams=[1, 6]).throughput_bps
    gain = f.parallel_gain(streams=6, scheme=scheme, clock="time")
    assert rates[scheme, 6] / rates["mathis", 1] == pytest.approx(gain, rel=1e-3)


def test_the_link_and_the_window_cap_the_throughput():
    capped = rows(rtt_s=0.1, loss_event_rate=1e-6, rate_bps=1e7, window_bytes=65_536, streams=[1, 8]).loc["mathis"]
    assert list(capped.limited_by) == ["window", "link"]
    assert list(capped.throughput_bps) == pytest.approx([8 * 65_536 / 0.1, 1e7 * PAYLOAD])


def test_streams_take_from_others_only_once_the_link_is_full():
    shared = rows(rtt_s=0.07, loss_event_rate=1e-3, rate_bps=5e7, competing_flows=3, streams=[4, 12]).loc["mathis"]
    assert shared.share_taken[4] == pytest.approx(0)
    assert shared.share_taken[12] > 0.4
    full = rows(rtt_s=0.07, rate_bps=5e7, competing_flows=3, streams=[9]).loc["fractional", 9]
    assert full.share_taken == pytest.approx(f.fair_share_taken(streams=9, competing_flows=3, scheme="fractional"))
    assert full.jain_index == pytest.approx(f.jain_index(rates=[3, 1, 1, 1]))


def test_a_model_supplies_the_path_and_feeds_the_chain(tmp_path):
    model = saved(tmp_path, base_rtt_s=0.1, capacity_bps=6e7, mss_bytes=1448)
    rates = rows(model=model, streams=[1]).throughput_bps
    hit = 1 - math.exp(-0.2 * 0.1)
    chain = f.scalable_round_loss_window_packets(loss_probability_per_rtt=hit, max_window_packets=500)
    assert rates["scalable_chain", 1] == pytest.approx(8 * 1448 * chain / 0.1, rel=1e-4)
    assert rates["mathis", 1] == pytest.approx(
        8 * 1448 * f.timed_window_packets(rtts_between_loss_events=1 / hit) / 0.1
    )


@pytest.mark.parametrize(
    ("family", "parameter", "rate", "power"),
    [("poisson", "rate_per_s", "losses_per_s", 1), ("bernoulli", "loss_probability", "loss_rate", 0.5)],
)
def test_the_interval_of_a_fitted_loss_rate_carries_over(tmp_path, family, parameter, rate, power):
    value = 0.2 if family == "poisson" else 1e-4
    model = build_model(family, **{parameter: value})
    model.save(tmp_path / "model.json")
    assert rows(model=tmp_path, rtt_s=0.01).throughput_low_bps.isna().all()
    setattr(model.summary, rate, lossprint.Estimate(value, value / 2, 2 * value))
    model.save(tmp_path / "model.json")
    row = rows(model=tmp_path, rtt_s=0.01).loc["mathis", 1]
    ends = [row.throughput_low_bps / row.throughput_bps, row.throughput_high_bps / row.throughput_bps]
    assert ends == pytest.approx([2**-power, 2**power], rel=0.01)


@pytest.mark.parametrize(("scope", "gain"), [("flow", 4), ("link", 16)])
def test_streams_share_the_losses_of_a_link_but_not_those_of_a_flow(tmp_path, scope, gain):
    rates = rows(model=saved(tmp_path, scope=scope), rtt_s=0.01, streams=[1, 4]).throughput_bps
    assert rates["mathis", 4] / rates["mathis", 1] == pytest.approx(gain, rel=0.01)


def test_a_lower_bound_on_the_capacity_caps_nothing(tmp_path):
    model = saved(tmp_path, base_rtt_s=0.1, capacity_bps=1e6, capacity_is_lower_bound=True)
    with pytest.warns(LossprintWarning, match="never filled"):
        assert rows(model=model).throughput_bps["mathis", 1] > 1e6


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ({"loss_event_rate": 0.01}, "--rtt"),
        ({"rtt_s": 0.1}, "Nothing limits"),
        ({"rtt_s": 0.1, "loss_event_rate": 0.01, "loss_every_s": 1}, "given twice"),
        ({"rtt_s": 0.1, "rate_bps": 1e6, "streams": [0]}, "streams cannot be 0"),
        ({"rtt_s": 0.1, "rate_bps": 1e6, "window_bytes": 64}, "holds no segment"),
    ],
)
def test_what_is_missing_or_wrong_is_named(arguments, complaint):
    with pytest.raises(LossprintError, match=complaint):
        lossprint.predict(**arguments)


def test_the_command_prints_csv_and_json():
    def cli(*words):
        return CliRunner().invoke(app, words, catch_exceptions=False)

    words = ["--rtt", "120ms", "--rate", "10M", "--streams", "2,3", "--policy", "beatdown"]
    table = pd.read_csv(io.StringIO(cli(*words, "--format", "csv").stdout)).set_index(["formula", "streams"])
    assert table.utilisation["unsynchronized", 3] == pytest.approx(0.9)
    answer = json.loads(cli(*words, "--utilisation", "99%", "--format", "json").stdout)
    assert answer["streams_needed"] == 33
    assert answer["fluid"][0]["flow_second_moment"] == pytest.approx(28 / 111)
    assert answer["fluid"][1]["fixed_point"] == pytest.approx([2 / 3, 1 / 3, 0])


def test_a_loaded_model_and_a_single_stream_count_will_do(tmp_path):
    model = build_model("bernoulli", loss_probability=0.001)
    model.save(str(tmp_path / "model.json"))
    loaded, saved = (lossprint.predict(model=each, rtt_s=0.05, streams=4).throughput for each in (model, tmp_path))
    assert set(loaded["streams"]) == {4}
    assert loaded.equals(saved)


@pytest.mark.parametrize("name", ["rate_bps", "rtt_s", "window_bytes"])
def test_a_figure_far_beyond_any_path_is_refused(name):
    with pytest.raises(lossprint.LossprintError, match=f"{name} cannot be 1e"):
        lossprint.predict(**{"rtt_s": 0.04, "loss_event_rate": 0.01, name: 1e30})
