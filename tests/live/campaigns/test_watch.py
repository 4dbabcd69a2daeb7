"""The guide to watching, followed on a lab host with Debian's Prometheus, Alertmanager and node_exporter.

They listen on that host's own loopback.
"""

import json
import os
import re
import signal
import subprocess
from urllib.parse import urlencode

import pytest
import yaml

import lossprint
from lossprint.collectors.lab.fleet.fleet import Fleet
from tests.support import LOSSPRINT, ROOT, cli, wait_until
from tests.support.campaigns import write_campaign
from tests.support.guides import blocks

SETUP = ROOT / "reports/monitoring/setup"
ODD = 'b "$(id)" \\ {{ 1 }} →'
IN_A_FLEET = [pytest.mark.lab, pytest.mark.root, pytest.mark.needs("sshd", "iperf3", "tcpdump", "ping", "mtr", "nft")]


class Watcher:
    """The guide's programs, running on the host `a`."""

    def __init__(self, fleet, folder):
        self.fleet, self.folder = fleet, folder

    def command(self, script, host="a"):
        start = f'cd "$1"; PATH="{LOSSPRINT.parent}:$PATH"; '
        return self.fleet.lab.command(host, ["bash", "-ec", start + script, "-", self.folder])

    def run(self, script, host="a"):
        return subprocess.run(self.command(script, host), capture_output=True, text=True, check=False).stdout

    def get(self, port, path):
        return self.run(f"busybox wget -Y off -qO- 'http://127.0.0.1:{port}{path}'")

    def query(self, expression):
        answer = self.get(19090, f"/api/v1/query?{urlencode({'query': expression})}")
        return json.loads(answer)["data"]["result"] if answer else None
