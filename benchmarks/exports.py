"""Plays every family's export under constant-rate traffic, and compares what is lost with the model's own figures.

Usage: python -m benchmarks.exports [ns2] [ns3] [netem] [lab]
"""

import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import lossprint
from tests.support import steady

LOSSES = 30_000
"""Over the 10,000 that the targets ask for, chance alone would often move a very bursty model's loss rate by 5%."""

LOSSES_IN_REAL_TIME = 12_000
VERY_BURSTY = ("gilbert_elliott", "mmpp")
LABS_SIDE_BY_SIDE = 4

RATE_TARGET = 0.05
BURST_TARGET = 0.10

MODELS = list(steady.MODELS.values())
PACKETS = [steady.packets_for(model, LOSSES) for model in MODELS]
LAB_PACKETS = [
    steady.packets_for(each, LOSSES if each.family in VERY_BURSTY else LOSSES_IN_REAL_TIME) for each in MODELS
]


def in_ns2(folder):
    for model, packets in zip(MODELS, PACKETS, strict=True):
        lossprint.export(model, to="ns2", out=folder)
        yield steady.in_ns2(folder, packets)


def in_ns3(folder):
    return map(steady.build_ns3(MODELS, folder), range(len(MODELS)), PACKETS)


def in_netem(folder):
    for model, packets in zip(MODELS, PACKETS, strict=True):
        lossprint.export(model, to="netem", out=folder)
        data, acks = steady.tc_commands(folder)
        if not (steady.tc_parses(data) and steady.tc_parses(acks)):
            sys.exit(f"tc does not accept the export of {model.family}: {' '.join(data)}")
        yield steady.in_netem(data, packets)


def in_lab(_folder):
    def play(number):
        return steady.in_lab(MODELS[number], LAB_PACKETS[number], seed=number + 1)

    with ThreadPoolExecutor(LABS_SIDE_BY_SIDE) as pool:
        return list(pool.map(play, range(len(MODELS))))


PLAYERS = {"ns2": in_ns2, "ns3": in_ns3, "netem": in_netem, "lab": in_lab}


def main(names):
    columns, missed = [], 0
    for name in names:
        with tempfile.TemporaryDirectory() as folder:
            played = list(PLAYERS[name](Path(folder)))
        cells = []
        for model, lost, packets in zip(MODELS, played, LAB_PACKETS if name == "lab" else PACKETS, strict=True):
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
