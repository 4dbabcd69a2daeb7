"""Tab, pressed in real shells on a terminal. Each runs what it has completed, which shows the words."""

import os
import re
import select
import subprocess
from contextlib import contextmanager

import pytest

from tests.support import invoke

SHELLS = {
    "bash": (["bash", "--norc"], 'lossprint() { printf "<%s>" "$@"; echo "|$?"; }; source ./script'),
    "zsh": (
        ["zsh", "-f"],
        'lossprint() { printf "<%s>" "$@"; echo "|$?"; }; autoload compinit; compinit -uD; source ./script',
    ),
    "zsh, from its fpath": (
        ["zsh", "-f"],
        'lossprint() { printf "<%s>" "$@"; echo "|$?"; }; fpath+=$PWD/functions; autoload compinit; compinit -uD',
    ),
    "fish": (["fish", "--no-config"], 'function lossprint; printf "<%s>" $argv; echo "|$status"; end; source ./script'),
}

COMPLETED = {
    "ana\t": ["analyze"],
    "campaign rep\t": ["campaign", "report"],
    "campaign report --no-an\t": ["campaign", "report", "--no-analyze"],
    "--vers\t": ["--version"],
    "analyze slo\t": ["analyze", "slow transfer.pcap"],
    "analyze --rota\t slo\t": ["analyze", "--rotated", "slow transfer.pcap"],
    "analyze run --receiver slo\t": ["analyze", "run", "--receiver", "slow transfer.pcap"],
    "measure a b --ssh-config slo\t": ["measure", "a", "b", "--ssh-config", "slow transfer.pcap"],
    "losses a --format j\t": ["losses", "a", "--format", "json"],
    "losses a --format=c\t": ["losses", "a", "--format=csv"],
    "export a --to mini\t": ["export", "a", "--to", "mininet"],
    "export a --use m\t": ["export", "a", "--use", "mmpp"],
    "fit a --family po\t": ["fit", "a", "--family", "poisson"],
    "simulate a --engine v\t": ["simulate", "a", "--engine", "virtual"],
    "lab measure --cross-f\t": ["lab", "measure", "--cross-flows"],
    "measure --cross-f\t": ["measure", "--cross-f"],
    "analyze --seed slo\t": ["analyze", "--seed", "slo"],
    "slo\t": ["slo"],
}


@contextmanager
def terminal(argv, folder):
    """Yields a function that types a line, and gives the words with which `lossprint` was then called."""
    ours, its = os.openpty()
    env = {"PATH": "/usr/bin:/bin", "HOME": str(folder), "TERM": "vt100"}
    shell = subprocess.Popen(["setsid", "--ctty", *argv], stdin=its, stdout=its, stderr=its, cwd=folder, env=env)

    def enter(line):
        os.write(ours, f"{line}\r".encode())
        shown = ""
        while not (called := re.search(r"((?:<[^<>%]*>)+)\|0", shown)):
            assert select.select([ours], [], [], 60)[0], shown
            shown += os.read(ours, 65536).decode(errors="replace")
        return re.findall("<(.*?)>", called[1])

    try:
        yield enter
    finally:
        shell.kill()
        shell.wait()
        os.close(ours)
        os.close(its)


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=pytest.mark.needs(argv[0], "setsid")) for name, (argv, _) in SHELLS.items()]
)
def test_tab_completes_commands_options_choices_and_files_without_starting_lossprint(tmp_path, name):
    argv, setup = SHELLS[name]
    script = invoke("--completion", argv[0]).stdout
    (tmp_path / "functions").mkdir()
    for file, text in {"script": script, "functions/_lossprint": script, "slow transfer.pcap": ""}.items():
        (tmp_path / file).write_text(text)
    with terminal(argv, tmp_path) as enter:
        assert enter(f"{setup}; lossprint ready") == ["ready"]
        assert {typed: enter(f"lossprint {typed}") for typed in COMPLETED} == COMPLETED
