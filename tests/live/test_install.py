"""scripts/install.sh with the real apt-cache. Commands that would change the system are only noted."""

import os
import shutil
import subprocess

import pytest

from lossprint.base.programs import find_program
from tests.support import ROOT

pytestmark = pytest.mark.needs("apt-cache", "make")

REAL = ("sh", "apt-cache", "cut", "dirname", "env", "grep", "id", "make", "uname")
NOTED = ("apt-get", "curl", "service", "systemctl", "uv")


def script(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)


@pytest.fixture
def install(tmp_path):
    """Runs the script on a machine that has next to nothing but an old cargo, and gives the commands that it ran."""
    for name in ("scripts/other_versions.sh", ".venv/bin/python"):
        script(tmp_path / name, "")
    shutil.copy(ROOT / "scripts/install.sh", tmp_path / "scripts")
    (tmp_path / "native").mkdir()
    shutil.copy(ROOT / "native/Cargo.toml", tmp_path / "native")
    for name in NOTED:
        script(tmp_path / "bin" / name, f'echo {name} "$@" >>"$HOME/ran"')
    for name, text in {"cargo": "echo cargo 1.65.0", "sudo": 'exec "$@"'}.items():
        script(tmp_path / "bin" / name, text)
    for name in REAL:
        (tmp_path / "bin" / name).symlink_to(find_program(name))
    # apt-cache asks dpkg for the machine's architectures.
    script(tmp_path / "bin/dpkg", f'[ "$1" != -s ] && exec {find_program("dpkg")} "$@"')

    def run(level, **variables):
        environment = {"HOME": str(tmp_path), "PATH": str(tmp_path / "bin"), **variables}
        subprocess.run([tmp_path / "scripts/install.sh", level], env=environment, capture_output=True)
        return (tmp_path / "ran").read_text().splitlines()

    return run


def asked_of_apt(ran):
    return next(line for line in ran if line.startswith("apt-get install")).split()


@pytest.mark.needs("localedef")
def test_in_german_it_installs_what_the_tests_need_and_stops_the_servers(install, tmp_path):
    subprocess.run(["localedef", "-i", "de_DE", "-f", "ISO-8859-1", tmp_path / "de_DE"], capture_output=True)
    german = {"LOCPATH": str(tmp_path), "LC_ALL": "de_DE", "LANGUAGE": "de"}
    if b"Installationskandidat" not in subprocess.check_output(["apt-cache", "policy", "apt"], env=os.environ | german):
        pytest.skip("needs a German locale's source, and apt's German messages")
    ran = install("test", **german)
    assert {"fping", "mtr-tiny", "irtt"} <= set(asked_of_apt(ran))
    assert {"systemctl disable --now irtt.service", "service irtt stop"} <= set(ran)
    assert {f"service prometheus{part} stop" for part in ("", "-alertmanager", "-node-exporter")} <= set(ran)


def test_an_old_cargo_is_not_removed(install):
    ran = install("check")
    assert "--no-remove" in asked_of_apt(ran)
    assert not {"cargo-web", "rustup"} & set(asked_of_apt(ran))
    assert any(line.startswith("curl") for line in ran)


def test_rustups_cargo_comes_before_an_old_one(install, tmp_path):
    script(tmp_path / ".cargo/bin/cargo", "echo cargo 1.95.0")
    ran = install("check")
    assert ran[-1].startswith("uv sync")
    assert not any("curl" in line for line in ran)
    make = [tmp_path / "bin/make", "-s", "-f", ROOT / "Makefile", "--eval", "which: ; @cargo --version;", "which"]
    said = subprocess.check_output(make, cwd=tmp_path, env={"HOME": str(tmp_path), "PATH": str(tmp_path / "bin")})
    assert said == b"cargo 1.95.0\n"
