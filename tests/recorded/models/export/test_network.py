"""The link that an export describes, from a model file of the first release."""

import json

import pytest

import lossprint
from tests.support import ROOT


def export(folder, target, mss_bytes):
    model = json.loads((ROOT / "tests/fixtures/v1/model.json").read_text())
    model["path"]["mss_bytes"] = mss_bytes
    (folder / "model.json").write_text(json.dumps(model))
    lossprint.export(folder / "model.json", to=target, out=folder / target)
    return folder / target


@pytest.mark.parametrize(
    ("mss_bytes", "mtu"),
    [
        *[(1448, 1500), (1460, 1500), (1428, 1500)],
        *[(8948, 9000), (8960, 9000), (8928, 9000), (8940, 9000), (8961, 9001)],
        *[(1440, 1492), (1452, 1492), (1208, 1280), (1368, 1420), (1456, 1496)],
    ],
)
def test_the_mtu_is_the_paths_whatever_its_headers(tmp_path, mss_bytes, mtu):
    assert f" mtu {mtu} " in (export(tmp_path, "netem", mss_bytes) / "example.sh").read_text()


def test_inet_says_what_version_it_needs(tmp_path):
    assert "INET 4.4 or later" in (export(tmp_path, "inet", 1460) / "omnetpp.ini").read_text()
