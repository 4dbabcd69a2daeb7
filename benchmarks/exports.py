"""Plays every family's export under constant-rate traffic, and compares what is lost with the model's own figures.

Usage: python -m benchmarks.exports [ns2] [ns3] [netem] [lab]
"""

import shutil
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

import lossprint
from benchmarks.support.guest import Guest
from tests.support import steady

LOSSES = 30_000
"""Over the 10,000 that the targets ask for, chance alone would often move a very bursty model's loss rate by 5%."""

LOSSES_IN_REAL_TIME = 12_000
VERY_BURSTY = ("gilbert_elliott", "mmpp")
LABS_SIDE_BY_SIDE = 4

RATE_TARGET = 0.05
BURST_TARGET = 0.10

OVER_VETH = """
ip link add near type veth peer far
ip link set near up
ip link set far up
sh netem.sh near far
python3 -IS count.py near far {packets}
"""

MODELS = list(steady.MODELS.values())
PACKETS = [steady.packets_for(model, LOSSES) for model in MODELS]
FEWER_PACKETS = [
    steady.packets_for(each, LOSSES if each.family in VERY_BURSTY else LOSSES_IN_REAL_TIME) for each in MODELS
]


def in_ns2(folder):
    for model, packets in zip(MODELS, PACKETS, strict=True):
        lossprint.export(model, to="ns2", out=folder)
        yield steady.in_ns2(folder, packets)


def in_ns3(folder):
    return map(steady.build_ns3(MODELS, folder), range(len(MODELS)), PACKETS)


def in_netem(folder):
    """The link is made too fast to matter, since an emulated guest cannot send evenly. netem only counts packets."""
    guest = Guest(folder)
    for model, packets in zip(MODELS, FEWER_PACKETS, strict=True):
        lossprint.export(model, to="netem", out=folder / "netem", rate_bps=1e9, rtt_s=1e-4, queue_packets=10_000)
        shutil.copy(steady.HERE / "count.py", folder / "netem")
        yield np.array(guest.run(OVER_VETH.format(packets=packets), folder / "netem").split(), dtype=int)


def in_lab(_folder):
    def play(number):
        return steady.in_lab(MODELS[number], FEWER_PACKETS[number], seed=number + 1)

    with ThreadPoolExecutor(LABS_SIDE_BY_SIDE) as pool:
        return list(pool.map(play, range(len(MODELS))))


PLAYERS = {"ns2": in_ns2, "ns3": in_ns3, "netem": in_netem, "lab": in_lab}


def main(names):
    columns, missed = [], 0
    for name in names:
        with tempfile.TemporaryDirectory() as folder:
            played = list(PLAYERS[name](Path(folder)))
        cells, sent = [], FEWER_PACKETS if name in ("netem", "lab") else PACKETS
        for model, lost, packets in zip(MODELS, played, sent, strict=True):
            rate, size = steady.errors(model, lost, packets)
            met = len(lost) >= 10_000 and abs(rate) <= RATE_TARGET and abs(size) <= BURST_TARGET
            missed += not met
            cells.append(f"{rate:+.1%}, {size:+.1%}{'' if met else ' MISSED'}")
        columns.append(cells)
    print("Errors of loss rate and mean burst size.\n")
    print(f"| Model | Burst size | {' | '.join(names)} |\n|---|---|{'---|' * len(names)}")
    for (name, model), cells in zip(steady.MODELS.items(), zip(*columns, strict=True), strict=True):
        print(f"| {name} | {model.summary.mean_burst_size.value:.2f} | {' | '.join(cells)} |")
    return 1 if missed else 0


if __name__ == "__main__":
    if set(sys.argv[1:]) - set(PLAYERS):
        sys.exit(__doc__)
    sys.exit(main(sys.argv[1:] or list(PLAYERS)))
