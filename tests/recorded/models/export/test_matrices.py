import json
import re
import subprocess
import sys

import numpy as np
import pytest

import lossprint
from lossprint.models.loss.file import MmppMatrices, build_model
from tests.support import ROOT, steady


def exported(model, folder):
    result = lossprint.export(model, to="matrices", out=folder)
    return result, json.loads((folder / "mmpp.json").read_text())


def test_an_mmpp_is_written_as_it_is(tmp_path):
    result, mmpp = exported(steady.MODELS["mmpp"], tmp_path)
    assert result.exact
    assert np.allclose(mmpp["generator_per_s"], [[-12, 12], [150, -150]])
    assert mmpp["loss_rates_per_s"] == [0.5, 800]
    assert mmpp["stationary"] == pytest.approx([150 / 162, 12 / 162])
    assert np.loadtxt(tmp_path / "generator.csv", delimiter=",").tolist() == mmpp["generator_per_s"]
    assert np.loadtxt(tmp_path / "loss_rates.csv").tolist() == mmpp["loss_rates_per_s"]


def test_the_format_is_that_of_the_first_release(tmp_path):
    released = json.loads((ROOT / "tests/fixtures/v1/mmpp.json").read_text())
    _, mmpp = exported(ROOT / "examples/models/mmpp.json", tmp_path)
    assert mmpp.keys() == released.keys()
    assert mmpp["format_version"] == released["format_version"]
    assert np.allclose(mmpp["generator_per_s"], released["generator_per_s"])


@pytest.mark.parametrize(
    "name", [name for name in steady.MODELS if name not in steady.SPELLS] + ["cycle, by time", "regimes, by packets"]
)
def test_any_other_family_gets_an_mmpp_of_its_rate_and_bursts(name, tmp_path):
    result, mmpp = exported(steady.MODELS[name], tmp_path)
    losses_per_s = np.dot(mmpp["stationary"], mmpp["loss_rates_per_s"])
    assert losses_per_s == pytest.approx(steady.MODELS[name].summary.losses_per_s.value)
    assert abs(result.burst_size_error) < 0.1


def test_the_mmpp_that_was_fitted_comes_first_and_its_distance_is_shown(tmp_path):
    fitted = MmppMatrices(generator=((0.0,),), rates=(3.0,), parameters={"rate_per_s": 3.0})
    model = build_model("periodic", period_s=0.5, jitter_s=0).model_copy(update={"mmpp": fitted})
    result, mmpp = exported(model, tmp_path)
    assert mmpp["loss_rates_per_s"] == [3]
    assert result.loss_rate_error == pytest.approx(0.5)


@pytest.mark.parametrize("name", ["poisson", "mmpp"])
def test_the_example_plays_the_matrices(name, tmp_path):
    exported(steady.MODELS[name], tmp_path)
    printed = subprocess.check_output([sys.executable, "-IS", tmp_path / "example.py"], text=True)
    played, _ = map(float, re.findall(r"[\d.]+", printed))
    assert played == pytest.approx(steady.MODELS[name].summary.losses_per_s.value, rel=0.05)
