import json

import jsonschema
import pytest

from lossprint.base.errors import LossprintError
from lossprint.models.loss.families import FAMILIES
from lossprint.models.loss.file import build_model, load_model
from tests.support import ROOT
from tests.support.loss_models import KNOWN, chosen_model, reno_run, trace

SCHEMA = json.loads((ROOT / "docs/formats/model.schema.json").read_text())
BY_HAND = {"format_version": 1, "family": "poisson", "scope": "flow", "parameters": {"rate_per_s": 2}}


def written(folder, content, encoding="utf-8"):
    path = folder / "model.json"
    path.write_text(content if isinstance(content, str) else json.dumps(content), encoding=encoding)
    return path


@pytest.mark.parametrize("enough", [True, False])
def test_real_output_meets_the_schema_and_loads_unchanged(tmp_path, enough):
    bursts = build_model("burst_renewal", mean_burst_size=3, within_mean_s=0.04, between_mean_s=1, between_sd_s=0.2)
    model = chosen_model([reno_run(bursts.process(), streams=2) if enough else trace([], 10)])
    model.save(tmp_path / "model.json")
    jsonschema.validate(json.loads((tmp_path / "model.json").read_text()), SCHEMA)
    assert (model.six_state is not None) == enough
    assert load_model(tmp_path) == model


def test_a_file_of_the_first_format_version_still_opens():
    model = load_model(ROOT / "tests/fixtures/v1/model.json")
    assert (model.family, model.clock, model.scope) == ("burst_renewal", "time", "link")
    assert model.parameters["between_mean_s"].covers(2.5)
    assert len(model.six_state.rate_matched.process().states) == 6
    assert model.mmpp.model().process().clock == "time"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_short_file_written_by_hand_loads(tmp_path, encoding):
    jsonschema.validate(BY_HAND, SCHEMA)
    model = load_model(written(tmp_path, BY_HAND, encoding))
    assert (model.clock, model.process().scope, model.summary.between_bursts_s.value) == ("time", "flow", 0.5)
    assert model.description == "Poisson, by time on each flow: 2 losses a second, singly, on average 500 ms apart."


def test_an_edited_parameter_does_not_keep_its_old_summary(tmp_path):
    content = KNOWN["bernoulli"].model_dump(mode="json")
    content["parameters"]["loss_probability"] = 0.03
    assert load_model(written(tmp_path, content)).summary.loss_rate.value == 0.03


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"format_version": 1, "fam', "damaged or is not JSON"),
        ("[" * 100_000, "nested too deeply"),
        ('{"format_version": 1, "family": "poisson", "family": "gilbert"}', "`family` is given twice"),
        ({"losses": {"count": 3}}, "not a model file"),
        (BY_HAND | {"format_version": 2}, "Upgrade lossprint"),
        (BY_HAND | {"family": "poison"}, "no family 'poison'; choose from bernoulli"),
        (BY_HAND | {"clock": "packets"}, "runs on the clock `time`"),
        (BY_HAND | {"scop": "link"}, "`scop`: unknown key"),
        (BY_HAND | {"states": 3}, "no choice of `states`"),
        (BY_HAND | {"parameters": {"rate": 2}}, "needs a number for each of rate_per_s; it has rate"),
        (BY_HAND | {"parameters": {"rate_per_s": -2}}, "`rate_per_s` is -2, but must lie between"),
        (BY_HAND | {"parameters": {"rate_per_s": float("nan")}}, "rate_per_s"),
        (BY_HAND | {"parameters": {"rate_per_s": True}}, "give a number"),
        (BY_HAND | {"family": "periodic", "parameters": {"period_s": 1, "jitter_s": 2}}, "at most 0.8 times"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 30 else "",
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, content, message):
    with pytest.raises(LossprintError, match=message):
        load_model(written(tmp_path, content))


def test_an_mmpp_that_would_stick_in_a_state_is_refused():
    with pytest.raises(LossprintError, match="every state needs a switch rate"):
        build_model("mmpp", rate_1_per_s=1, rate_2_per_s=5, switch_1_to_2_per_s=1, switch_2_to_1_per_s=0)


def test_the_format_page_names_every_family_and_parameter():
    page = (ROOT / "docs/formats/model.md").read_text()
    for name, kind in FAMILIES.items():
        assert f"`{name}`" in page
        assert [each.name for each in kind().parameters if f"`{each.name}`" not in page] == []
