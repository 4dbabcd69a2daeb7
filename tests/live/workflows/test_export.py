import json
import py_compile
import subprocess
from xml.etree import ElementTree

import pytest

import lossprint
from lossprint.models.export.targets import TARGETS
from lossprint.schema.model import Evidence, Provenance
from tests.support import steady

AWKWARD = 'Bob\'s "runs" [2] {a $HOME `x` -- é\ncoding: ascii */ second line\\'


@pytest.mark.needs("ns", "g++", "ns3++")
@pytest.mark.parametrize("target", TARGETS)
def test_an_awkward_file_name_stays_text(target, tmp_path):
    origin = {"evidence": Evidence(losses=100, runs=1), "provenance": Provenance(inputs=(AWKWARD,))}
    awkward = steady.MODELS["k_state"].model_copy(update=origin)
    for file in lossprint.export(awkward, to=target, out=tmp_path, duration_s=5).files:
        assert not any(line.startswith("coding") for line in file.read_text().splitlines())
        match file.suffix:
            case ".py":
                py_compile.compile(file, doraise=True)
            case ".sh":
                subprocess.run(["sh", "-n", file], check=True)
            case ".xml":
                ElementTree.parse(file)
            case ".json":
                assert AWKWARD in json.loads(file.read_text())["source"][3]
            case ".h":
                assert "Bob" not in subprocess.check_output(["g++", "-E", "-P", "-xc++", file], text=True)
            case ".tcl" if file.stem == "example":
                assert "Mb/s" in subprocess.check_output(["ns", file, "1", "1"], text=True)
