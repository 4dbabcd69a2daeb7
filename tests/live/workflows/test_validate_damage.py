import json
import shutil

import pytest

import lossprint
from tests.support import ROOT

FIXTURES = ROOT / "tests/fixtures/v1"


@pytest.mark.needs("ns")
def test_a_damaged_run_is_left_out_of_a_validation_and_named_in_the_summary(tmp_path):
    lossprint.analyze(FIXTURES / "run", out=tmp_path, family="poisson")
    for name in ("sound", "cut"):
        shutil.copytree(FIXTURES / "run-pruned", tmp_path / "more" / name)
    (tmp_path / "more/cut/run.json").write_text("")
    with pytest.warns(lossprint.LossprintWarning, match="A damaged run is left out"):
        lossprint.validate(tmp_path, tmp_path / "more", engine="NS-2", repeats=1)
    assert "more/cut" in json.loads((tmp_path / "summary.json").read_text())["warnings"][-1]
