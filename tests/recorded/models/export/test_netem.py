import re

import numpy as np
import pandas as pd
import pytest

import lossprint
from lossprint.base.errors import LossprintError
from lossprint.models.loss.file import build_model
from tests.support import steady


@pytest.mark.needs("tc")
@pytest.mark.parametrize(
    "name", [name for name in steady.MODELS if name not in steady.SPELLS] + ["outage, by packets", "replay, by packets"]
)
def test_tc_parses_it_and_its_state_machine_gives_the_models_rate_and_bursts(name, tmp_path):
    model = steady.MODELS[name]
    result = lossprint.export(model, to="netem", out=tmp_path)
    data, acks = steady.tc_commands(tmp_path)
    assert steady.tc_parses(data)
    assert steady.tc_parses(acks)
    packets = steady.packets_for(model, 25_000)
    rate, size = steady.errors(model, steady.in_netem(data, packets), packets)
    assert abs(rate) < 0.05
    assert abs(size) < 0.10
    assert result.exact == (name in ("bernoulli", "gilbert", "gilbert_elliott"))
    assert abs(result.loss_rate_error) < 1e-6
    assert abs(result.burst_size_error) < 0.04


@pytest.mark.needs("tc")
def test_the_parse_check_can_fail():
    assert not steady.tc_parses(["netem", "loss", "gemodel", "1%", ".5%"])


@pytest.mark.parametrize("name", [name for name, model in steady.SPELLS.items() if model.clock == "time"])
def test_spells_by_time_become_a_schedule_and_never_a_chain(name, tmp_path):
    model = steady.SPELLS[name]
    result = lossprint.export(model, to="netem", out=tmp_path)
    assert "gemodel" not in (tmp_path / "netem.sh").read_text()
    schedule = pd.read_csv(tmp_path / "schedule.csv")
    packets = int(schedule["time"].max() * steady.PACKETS_PER_S)
    lost = steady.lost_to(schedule["time"], schedule["loss_percent"] / 100, packets)
    assert result.exact == (model.family == "replay")
    assert steady.errors(model, lost, packets) == pytest.approx((0, 0), abs=0.07)
    if result.exact:
        assert np.array_equal(lost, steady.replayed(packets))


def test_a_schedule_holds_rare_outages_and_repeats_on_the_cycle(tmp_path):
    cycle = {"period_s": 7, "jitter_s": 0.01, "fade_s": 0.5, "fade_spread": 0, "loss_in_fade": 1}
    model = build_model("cycle", **cycle, fade_chance=0.005, loss_between=0)
    lossprint.export(model, to="netem", out=tmp_path, packet_rate_per_s=10)
    assert float(re.search(r"LENGTH_S = (.*)", (tmp_path / "player.py").read_text())[1]) % 7 == 0
    assert (pd.read_csv(tmp_path / "schedule.csv")["loss_percent"] == 100).sum() > 30


def test_spells_that_are_too_quick_for_tc_become_a_chain_with_a_warning(tmp_path):
    model = build_model("gilbert", clock="time", loss_after_delivery=0.05, loss_after_loss=0.7, step_s=1e-4)
    answer = lossprint.export(model, to="netem", out=tmp_path, packet_rate_per_s=10_000).answer
    assert "gemodel" in (tmp_path / "netem.sh").read_text()
    assert "WARNING: the model changes too often" in answer


def test_a_gilbert_elliott_model_is_spelled_out_in_netems_order(tmp_path):
    lossprint.export(steady.MODELS["gilbert_elliott"], to="netem", out=tmp_path)
    data, acks = map(" ".join, steady.tc_commands(tmp_path))
    assert data == "netem limit 125 delay 10000us rate 30000000bit -14 loss gemodel 0.6% 10% 60% 0.05%"
    assert acks == "netem limit 1000 delay 10000us"


def test_the_papers_rare_bursts_are_matched_at_the_packet_rate_given(tmp_path):
    model = build_model("burst_renewal", mean_burst_size=4, within_mean_s=0.05, between_mean_s=20, between_sd_s=6)
    result = lossprint.export(model, to="netem", out=tmp_path, packet_rate_per_s=80_000)
    assert abs(result.burst_size_error) < 0.02
    assert "80,000 packets a second" in result.answer
    assert re.search(r"sd/mean +0\.30 +0\.9\d", result.answer)  # netem cannot keep the gaps regular, and says so


def test_a_chance_that_netem_would_round_to_zero_is_refused(tmp_path):
    with pytest.raises(LossprintError, match="round"):
        lossprint.export(build_model("bernoulli", loss_probability=1e-11), to="netem", out=tmp_path)
