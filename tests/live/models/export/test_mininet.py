import os
import subprocess

import pytest

import lossprint
from tests.support import steady

# Mininet raises limits of the whole machine as it starts, unless it believes that it already has.
EXAMPLE = "import runpy, mininet.net; mininet.net.Mininet.inited = True; runpy.run_path('example.py')"


@pytest.mark.root
@pytest.mark.lab
@pytest.mark.needs("ethtool", "iperf3", "mnexec")
def test_the_example_builds_its_network_and_shapes_the_router(tmp_path):
    """Many kernels lack netem, and Mininet is slow in a guest. So `tc` notes what it is asked, and shapes instead."""
    lossprint.export(steady.MODELS["gilbert"], to="mininet", out=tmp_path)
    (tmp_path / "tc").write_text(
        f'#!/bin/sh\necho "$@" >> {tmp_path}/asked\nPATH=/usr/sbin:/sbin:/usr/bin\n'
        'exec tc qdisc replace dev "$4" root tbf rate 10mbit burst 10k limit 50k\n'
    )
    (tmp_path / "tc").chmod(0o755)
    environment = os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}:/usr/sbin"}
    command = ["unshare", "--net", "/usr/bin/python3", "-c", EXAMPLE, "1"]
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "receiver" in done.stdout
    data, acks = (line.split() for line in (tmp_path / "asked").read_text().splitlines())
    assert data[3] == "router-eth1"
    assert data[-5:] == ["gemodel", "1.2%", "40%", "100%", "0%"]
    assert steady.tc_parses(data[5:])
    assert "loss" not in acks
