"""Real UDP through the lab, captured at both ends, with the link's log of what it dropped.

`python -m tests.support.udp.recordings` records those that tests/fixtures/udp lacks.
"""

import lzma
import signal
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from lossprint.collectors.lab.parts import Periodic, Reordering
from lossprint.collectors.lab.real_time.network import Lab
from lossprint.workflows.lab import lab_path
from tests.support import FIXTURES

FOLDER = FIXTURES / "udp"

_IPERF3 = ("iperf3 -s -1", "iperf3 -c {receiver} -u -t 3 ")
_SEND = (None, f"{sys.executable} {Path(__file__).with_name('send.py')} ")
_UNTIDY = {"reordering": Reordering(probability=0.03, delay_s=0.03), "duplication": 0.02}

# The server, the client, the snap length, and the path.
CASES = {
    "iperf3": (_IPERF3[0], _IPERF3[1] + "-b 400k -l 200 -P 2", 96, {"loss": 0.03, **_UNTIDY}),
    "iperf3-64-bit": (
        _IPERF3[0],
        _IPERF3[1] + "-b 500k -l 200 --udp-counters-64bit",
        96,
        {"outages": Periodic(period_s=1.3, length_s=0.1)},
    ),
    "iperf3-fragments": (_IPERF3[0], _IPERF3[1] + "-b 3M -l 4000", 96, {"loss": 0.02}),
    "iperf2-queue": (
        "iperf -s -u",
        "iperf -c {receiver} -u -t 3 -b 1100k -l 400",
        96,
        {"rate_bps": 1e6, "queue_packets": 20},
    ),
    "rtp": (_SEND[0], _SEND[1] + "call {receiver}", 96, {"loss": 0.04, "reordering": _UNTIDY["reordering"]}),
    "gso": (_SEND[0], _SEND[1] + "batches {receiver}", 96, {"loss": 0.04, "offloads": True}),
    "alike": (_SEND[0], _SEND[1] + "alike {receiver}", 64, {"loss": 0.04}),
}


def record(name):
    server, client, snap, path = CASES[name]
    with TemporaryDirectory() as scratch:
        with Lab(lab_path(None, seed=1, **path).topology()) as lab, ExitStack() as running:

            def start(host, line):
                process = running.enter_context(subprocess.Popen(lab.command(host, line.split())))
                running.callback(process.send_signal, signal.SIGINT)

            for host in ("sender", "receiver"):
                start(host, f"tcpdump -i eth0 -Z root --immediate-mode -s {snap} -w {scratch}/{host} ip and not icmp")
            if server:
                start("receiver", server)
            time.sleep(1.5)
            words = client.replace("{receiver}", lab.address("receiver")).split()
            subprocess.run(lab.command("sender", words), check=True, timeout=60)
            time.sleep(0.5)
        (FOLDER / name).mkdir(parents=True)
        for host in ("sender", "receiver"):
            (FOLDER / name / f"{host}.pcap.xz").write_bytes(lzma.compress(Path(scratch, host).read_bytes()))
    drops = lab.drops().query("protocol == 'udp'")[["time", "src_port", "length", "cause"]]
    drops.to_csv(FOLDER / name / "drops.csv", index=False, float_format="%.6f")


if __name__ == "__main__":
    for name in CASES:
        if not (FOLDER / name).exists():
            record(name)
