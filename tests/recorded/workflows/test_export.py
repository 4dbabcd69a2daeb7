import pytest

import lossprint
from lossprint.base.errors import LossprintError, LossprintWarning
from lossprint.models.export.targets import TARGETS
from lossprint.models.loss.families import FAMILIES
from lossprint.models.loss.file import MmppMatrices, ModelFile, SixState, build_model
from lossprint.reports.text.model.imitation import FAILS
from lossprint.schema.model import Evidence, PathFacts, Provenance, Ranked
from lossprint.workflows.lab import lab_path
from tests.support import ROOT, invoke, steady

EXAMPLES = ROOT / "examples/models"


@pytest.mark.parametrize("family", FAMILIES)
def test_every_family_has_an_example_that_goes_to_every_target_with_its_source(family, tmp_path):
    for target in TARGETS:
        result = lossprint.export(EXAMPLES / f"{family}.json", to=target, out=tmp_path / target, duration_s=30)
        assert sorted(result.files) == sorted((tmp_path / target).iterdir())
        assert result.exact != ("off by" in result.answer)
        for file in result.files:
            assert file.suffix in (".csv", ".trace") or f"{family}.json" in file.read_text()


def test_the_files_other_models_can_take_the_chosen_ones_place(tmp_path):
    def six(lasts_s):
        return build_model("k_state", loss_state_s=lasts_s, within_mean_s=0.05, lossless_mean_s=5, lossless_sd_s=1)

    others = {
        "mmpp": MmppMatrices(generator=((0.0,),), rates=(3.25,), parameters={"rate_per_s": 3.25}),
        "six_state": SixState(rate_matched=six(0.125), as_published=six(0.375)),
    }
    model = steady.MODELS["gilbert"].model_copy(update=others)
    for use, mark in (
        ("mmpp", "strike_rate_per_s 3.25"),
        ("six_state", "fixed 0.125"),
        ("six_state_published", "fixed 0.375"),
    ):
        lossprint.export(model, to="ns2", out=tmp_path, use=use)
        assert mark in (tmp_path / "path_loss.tcl").read_text()


def test_scaling_by_streams_reaches_the_tcl_and_is_stated(tmp_path):
    invoke("export", EXAMPLES / "k_state.json", "--to", "ns2", "--out", tmp_path, "--scale-streams", 4)
    tcl = (tmp_path / "path_loss.tcl").read_text()
    assert "sojourn {fixed 0.3}" in tcl
    assert "Scaled for 4 streams" in tcl


def test_what_the_file_lacks_is_assumed_aloud_and_can_be_given(tmp_path):
    model = build_model(
        "bernoulli", loss_probability=0.01, path=PathFacts(capacity_bps=8e6, capacity_is_lower_bound=True)
    )
    model.save(tmp_path / "model.json")
    assumed = lossprint.export(tmp_path, to="netem", out=tmp_path).answer
    assert all(f"set {flag}" in assumed for flag in ("--rate", "--rtt", "--queue-packets"))
    assert not any("rate" in command for command in steady.tc_commands(tmp_path))
    options = ["--rate", "12Mb/s", "--rtt", "100ms", "--queue-packets", 7]
    assert "assumed" not in invoke("export", tmp_path, "--to", "netem", "--out", tmp_path, *options).stdout
    assert "limit 57 delay 50000us rate 12000000bit" in (tmp_path / "netem.sh").read_text()


@pytest.mark.parametrize("target", TARGETS)
def test_no_file_passes_a_guess_off_as_the_paths(target, tmp_path):
    path = PathFacts(capacity_bps=8e6, capacity_is_lower_bound=True)
    result = lossprint.export(
        build_model("bernoulli", loss_probability=0.01, path=path), to=target, out=tmp_path, duration_s=1
    )
    for text in (file.read_text() for file in result.files):
        assert ("16 Mb/s (assumed)" in text) == (target in ("ns2", "ns3", "inet"))
        assert ("40 ms round trip (assumed)" in text) == (target not in ("trace", "matrices"))
        assert "16000000" not in text or "16 Mb/s (assumed)" in text


def failing():
    """A model that missed its check, beside an MMPP that was not checked."""
    row = Ranked(family="gilbert", title="Gilbert", reproduces=False, misses=("loss_rate",), verdict="chosen")
    mmpp = MmppMatrices(generator=((0.0,),), rates=(3.0,), parameters={"rate_per_s": 3.0})
    more = {"evidence": Evidence(losses=9, runs=1, ranking=(row,)), "advice": ("Measure longer.",), "mmpp": mmpp}
    return steady.MODELS["gilbert"].model_copy(update=more)


@pytest.mark.parametrize("target", TARGETS)
def test_a_model_that_fails_its_check_says_so_everywhere(target, tmp_path):
    with pytest.warns(LossprintWarning, match=FAILS):
        result = lossprint.export(failing(), to=target, out=tmp_path, duration_s=5)
    assert result.answer.startswith(FAILS)
    assert all(file.suffix in (".csv", ".trace") or FAILS in file.read_text() for file in result.files)
    assert "- Measure longer." in result.files[0].read_text()


def test_only_the_model_that_is_used_is_warned_of(tmp_path):
    assert FAILS not in lossprint.export(failing(), to="ns2", out=tmp_path, use="mmpp").answer
    with pytest.warns(LossprintWarning, match=FAILS):
        lossprint.predict(model=failing())
    with pytest.warns(LossprintWarning, match=FAILS):
        lab_path(failing())


@pytest.mark.parametrize("name", steady.SPELLS)
def test_the_formulas_take_spells(name):
    rows = lossprint.predict(model=steady.SPELLS[name], streams=[1]).throughput.set_index("formula")
    independent = lossprint.predict(
        loss_event_rate=steady.SPELLS[name].summary.loss_rate.value, rtt_s=0.02, streams=[1]
    )
    assert 0.7 * independent.throughput["throughput_bps"][0] < rows.loc["mathis", "throughput_bps"] < 15e6


def test_a_users_own_file_is_never_replaced(tmp_path):
    (tmp_path / "trace.csv").write_text("mine")
    with pytest.raises(LossprintError, match=r"already has a file trace\.csv"):
        lossprint.export(EXAMPLES / "gilbert.json", to="trace", out=tmp_path)
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("trace.csv", "mine")]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"to": "ns4"}, "Choose from ns2, ns3, netem"),
        ({"use": "best"}, "Choose from chosen, mmpp"),
        ({"use": "six_state"}, "has no six_state model"),
        ({"scale_streams": 0}, "between 1 and"),
        ({"rtt_s": 0}, "round-trip time"),
        ({"rate_bps": float("nan")}, "rate in bits"),
        ({"queue_packets": -1}, "queue in packets"),
        ({"packet_rate_per_s": 0}, "packet rate"),
    ],
)
def test_a_bad_option_is_named(options, message, tmp_path):
    with pytest.raises(LossprintError, match=message):
        lossprint.export(EXAMPLES / "gilbert.json", **{"to": "ns2", "out": tmp_path} | options)


@pytest.mark.parametrize(
    ("content", "remedy"),
    [
        ('{"format_version": 1, "fam', "make it again"),
        ('{"format_version": 2, "family": "x"}', "Upgrade lossprint"),
        ('{"format_version": 1, "family": null}', "Measure for longer"),
    ],
)
def test_a_damaged_newer_or_empty_model_gets_a_remedy(content, remedy, tmp_path):
    (tmp_path / "model.json").write_text(content)
    with pytest.raises(LossprintError, match=remedy):
        lossprint.export(tmp_path / "model.json", to="ns2", out=tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_model_that_changes_state_far_oftener_than_it_loses_still_exports(tmp_path):
    model = build_model("mmpp", rate_1_per_s=0, rate_2_per_s=0.1, switch_1_to_2_per_s=50, switch_2_to_1_per_s=50)
    assert abs(lossprint.export(model, to="netem", out=tmp_path).burst_size_error) < 0.1


def test_a_model_without_the_test_s_own_losses_says_how_to_get_them(tmp_path):
    empty = ModelFile(family=None, provenance=Provenance(left_out=("The test caused every loss.",)))
    with pytest.raises(LossprintError, match="--include-congestion"):
        lossprint.export(empty, to="ns2", out=tmp_path)


@pytest.mark.parametrize(("seen", "assumed"), [(3, 100), (400, 800)])
def test_a_buffer_that_never_overflowed_holds_more_than_the_longest_queue(tmp_path, seen, assumed):
    path = PathFacts(capacity_bps=1e6, base_rtt_s=0.01, queue_packets=seen, queue_is_lower_bound=True)
    exported = lossprint.export(build_model("bernoulli", loss_probability=0.01, path=path), to="ns2", out=tmp_path)
    assert f"{assumed} packets are assumed" in exported.answer
