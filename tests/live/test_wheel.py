"""The wheel as a user gets it: built, installed elsewhere, and run from another folder."""

import json
import os
import subprocess
import sys
import sysconfig
import zipfile

import pytest

from tests.support import LOSSPRINT, ROOT

pytestmark = pytest.mark.needs("cargo", "git")

FOLDERS = ("analysis", "collectors", "dags", "models", "reports")


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    build = [LOSSPRINT.with_name("maturin"), "build", "--release", "--locked", "--quiet", "--out", folder]
    subprocess.run(build, cwd=ROOT, check=True)
    return next(folder.glob("*.whl"))


def test_the_wheel_holds_every_file_of_the_package_and_only_lossprint(wheel):
    listed = subprocess.run(["git", "ls-files", *FOLDERS, "src"], cwd=ROOT, capture_output=True, text=True, check=True)
    files = [name for name in listed.stdout.splitlines() if (ROOT / name).is_file()]
    names = set(zipfile.ZipFile(wheel).namelist())
    assert {"lossprint/" + name.removeprefix("src/lossprint/") for name in files} - names == set()
    assert {name.split("/")[0].split("-")[0] for name in names} == {"lossprint"}
    assert [name for name in names if name.endswith(".pyc")] == []


@pytest.mark.lab
@pytest.mark.virtual
@pytest.mark.needs("iperf3", "tcpdump", "ns")
def test_the_installed_wheel_measures_analyzes_exports_and_runs_a_study(wheel, tmp_path):
    venv = tmp_path / "venv"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    packages = next(venv.glob("lib/*/site-packages"))
    zipfile.ZipFile(wheel).extractall(packages)
    # The libraries are borrowed. A folder named in a .pth file does not bring along the checkout's own .pth.
    (packages / "libraries.pth").write_text(sysconfig.get_path("purelib"))
    env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}

    def run(*words):
        return subprocess.run(
            [venv / "bin" / "python", *words], cwd=tmp_path, env=env, stdout=subprocess.PIPE, check=True
        )

    assert str(packages).encode() in run("-c", "import lossprint.reports as part; print(part.__file__)").stdout
    link = ["--rate", "5Mb/s", "--rtt", "20ms", "--loss", "2%", "--queue-packets", "500"]
    run("-m", "lossprint", "lab", "measure", *link, "--streams", "1", "--duration", "8s", "--out", "path")
    assert json.loads((tmp_path / "path" / "summary.json").read_text())["losses"]["count"] > 0
    # A busy machine's own delays can hide a cause in real time, and cannot in virtual time.
    model = ROOT / "examples" / "models" / "bernoulli.json"
    run("-m", "lossprint", "simulate", model, "--rate", "20Mb/s", "--repeats", "2", "--out", "played")
    run("-m", "lossprint", "analyze", "played/runs", "--out", "played")
    run("-m", "lossprint", "export", "played/model.json", "--to", "ns3", "--out", "ns3")
    run("-m", "lossprint", "study", "scalable-tcp", "--preset", "tiny", "--out", "study")
    assert json.loads((tmp_path / "played" / "summary.json").read_text())["cause"]["verdict"] == "systemic"
    assert any((tmp_path / "ns3").glob("*.h"))
    assert "function drawChart" in (tmp_path / "study" / "report.html").read_text()
