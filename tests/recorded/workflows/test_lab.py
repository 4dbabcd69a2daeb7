import json
import re

import pytest

import lossprint
from lossprint.workflows.lab import fleet, lab_path
from tests.support import ROOT

MODEL = ROOT / "examples/models/bernoulli.json"


def test_a_path_is_the_model_s_but_for_what_is_given(tmp_path):
    facts = {
        "capacity_bps": 5e6,
        "base_rtt_s": 0.1,
        "queue_packets": 7,
        "mss_bytes": 1200,
        "congestion_control": "bbr",
    }
    (tmp_path / "model.json").write_text(json.dumps(json.loads(MODEL.read_text()) | {"path": facts}))
    path = lab_path(tmp_path, rtt_s=0.01, rate_bps=None)
    assert (path.rate_bps, path.rtt_s, path.queue_packets, path.mtu, path.congestion_control) == (
        5e6,
        0.01,
        7,
        1252,
        "bbr",
    )
    assert path.loss == lossprint.load_model(MODEL).process()


@pytest.mark.parametrize(
    ("opened", "words"),
    [
        (lossprint.lab(rate_bps=1), "cannot have the rate_bps 1: it should be greater than or equal to 1000"),
        (lossprint.lab(MODEL, loss=0.1), "a model or a loss, not both"),
        (lossprint.lab(ROOT / "examples/topologies/dumbbell.yaml", rtt_s=0.1), "describes its own links"),
        (lossprint.lab(congestion_control="reno; id"), "a congestion control is named like cubic"),
        (fleet(["a", "-oProxyCommand=id"]), "a name starts with a letter or digit"),
        (fleet(["a", "a"]), "the name 'a' is used twice"),
    ],
)
def test_a_lab_that_cannot_be_is_explained(opened, words):
    with pytest.raises(lossprint.LossprintError, match=re.escape(words)), opened:
        pass


def test_a_path_that_cannot_be_is_explained():
    with pytest.raises(lossprint.LossprintError, match="cannot have the rate_bps 0"):
        lossprint.LabPath(rate_bps=0)
