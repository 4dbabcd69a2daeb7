"""How often `compare` calls equal paths different, and how often it finds that loss has doubled."""

import random
import re
import shutil
import tempfile
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import count, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
from xopen import xopen

from benchmarks.support.virtual_paths.draw import draw
from lossprint.analysis.comparison.judge import goodput_change, loss_change
from lossprint.analysis.comparison.unlike import unlike_runs
from lossprint.analysis.transfer.timeline import Timeline
from lossprint.base.files import replacing
from lossprint.collectors.lab.path import SENDER
from lossprint.collectors.lab.virtual_time.plan import Scenario
from lossprint.collectors.lab.virtual_time.run import playing
from lossprint.schema.summary.tallies import RunTallies
from lossprint.workflows.path.inputs import find_paths
from lossprint.workflows.path.tallies import tally_runs

FIRST_SEED = 200_000
"""Nothing is learnt from these seeds."""

_NETEM_LOSS = re.compile(r"(netem .*loss \w+ )([\d.]+)")
_MANY_EVENTS = 200
_LONGER = 4


class Outcome(NamedTuple):
    """One pair."""

    row: str
    loss: str
    goodput: str
    warned: bool
    """Whether `analyze` would warn against pooling the two."""


def again(scenario: Scenario, seed: int) -> Scenario:
    """The same path with other luck, measured from another moment and for another length."""
    rng = random.Random(seed)
    return replace(
        scenario,
        topology=scenario.topology.model_copy(update={"seed": rng.getrandbits(63)}),
        streams=tuple(replace(stream, start_s=stream.start_s + rng.uniform(0, 0.05)) for stream in scenario.streams),
        duration_s=scenario.duration_s * rng.uniform(0.85, 1.15),
    )


def _captured(scenario: Scenario, file: Path) -> Path:
    if not file.exists():
        with (
            playing(replace(scenario, readings_s=())) as played,
            replacing(file) as scratch,
            played.capture(SENDER).open("rb") as plain,
            xopen(scratch, "wb", 1, threads=0, format="gz") as packed,
        ):
            shutil.copyfileobj(plain, packed)
    return file


def equal_captures(folder: Path, seed: int) -> list[Path]:
    """Two runs of a drawn path of any kind."""
    first = draw(seed)[0]
    return [_captured(run, folder / f"{seed}-{n}.pcap.gz") for n, run in enumerate((first, again(first, seed)))]


def doubled_captures(folder: Path, seed: int) -> list[Path]:
    """Two long runs of a path whose random loss strikes twice as often in the second."""
    first = draw(seed)[0]
    first = replace(first, duration_s=_LONGER * first.duration_s)
    script = _NETEM_LOSS.sub(lambda found: f"{found[1]}{2 * float(found[2]):.5f}", first.script)
    runs = first, replace(again(first, seed), script=script)
    return [_captured(run, folder / f"{seed}-doubled-{n}.pcap.gz") for n, run in enumerate(runs)]


def lossy_seeds(first: int) -> Iterator[int]:
    """Those of the paths that `doubled_captures` can change."""
    for seed in count(first):
        scenario, facts = draw(seed)
        if facts["kind"] == "random_loss" and _NETEM_LOSS.search(scenario.script):
            yield seed


def ping_log(file: Path, rng: np.random.Generator, *, pings: int, bursts: float, size: float) -> Path:
    """With about so many bursts of loss, of this mean size. Their sizes have a long tail."""
    lost = np.zeros(pings, dtype=bool)
    for start in rng.integers(pings, size=rng.poisson(bursts)):
        lost[start : start + 1 + rng.poisson((size - 1) * rng.lognormal(-0.5, 1))] = True
    arrived = np.flatnonzero(~lost) + 1
    lines = [
        "PING 192.0.2.1 (192.0.2.1) 56(84) bytes of data.",
        *(f"64 bytes from 192.0.2.1: icmp_seq={number} ttl=60 time=20.1 ms" for number in arrived),
        "--- 192.0.2.1 ping statistics ---",
        f"{pings} packets transmitted, {len(arrived)} received, {lost.mean():.0%} packet loss, time {pings - 1}000ms",
    ]
    file.write_text("\n".join(lines) + "\n")
    return file


def _tallied(file: Path) -> tuple[list[RunTallies], int]:
    """As `compare` reads it, with the number of loss events."""
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        data = find_paths([file])[0].load()
    events = sum(transfer.flows["loss_events"].sum() for transfer in data.transfers)
    return tally_runs(data, [*map(Timeline, data.transfers)]), events


def _judged(row: Callable[[int], str], files: list[Path]) -> Outcome:
    (a, events), (b, _) = map(_tallied, files)
    return Outcome(row(events), loss_change(a, b).verdict, goodput_change(a, b).verdict, any(unlike_runs(a + b)))


def _doubled_row(what: str, events: float) -> str:
    return f"{what}, loss doubled, {'at least' if events >= _MANY_EVENTS else 'under'} {_MANY_EVENTS} loss events"


def _pair(folder: Path, kind: str, seed: int) -> Outcome:
    if kind == "equal":
        return _judged(lambda _: "TCP, equal paths", equal_captures(folder, seed))
    if kind == "doubled":
        return _judged(partial(_doubled_row, "TCP"), doubled_captures(folder, seed))
    rng, times = np.random.default_rng(seed), 2 if kind == "doubled pings" else 1
    bursts, size = np.exp(rng.uniform(np.log([1 if times == 1 else 50, 1]), np.log([500, 20])))
    pings = round(min(max(bursts * size * 10, 1000), 20_000))
    with tempfile.TemporaryDirectory() as scratch:
        files = [
            ping_log(Path(scratch, name), rng, pings=pings, bursts=bursts * factor, size=size)
            for name, factor in (("a.txt", 1), ("b.txt", times))
        ]
        return _judged(
            lambda _: "Bursty ping, equal paths" if times == 1 else _doubled_row("Bursty ping", bursts), files
        )


def main(folder: Path | None = None, *, pairs: int = 400, first: int = FIRST_SEED, jobs: int | None = None) -> bool:
    """Print the table. True if equal paths are called different at most 5 times in 100. `folder` keeps the captures."""
    seeds = range(first, first + pairs)
    work = {"equal": seeds, "doubled": islice(lossy_seeds(first), pairs // 8)}
    work |= {"pings": seeds, "doubled pings": seeds[: pairs // 4]}
    kinds, chosen = zip(*((kind, seed) for kind, own in work.items() for seed in own), strict=True)
    rows = defaultdict(list)
    with tempfile.TemporaryDirectory() as scratch, ProcessPoolExecutor(jobs) as pool:
        for outcome in pool.map(partial(_pair, folder or Path(scratch)), kinds, chosen, chunksize=5):
            rows[outcome.row].append(outcome)
    print("| Pairs | Count | Called different | Loss | Goodput | Warned against pooling |\n|---|---|---|---|---|---|")
    met = True
    for row, outcomes in sorted(rows.items()):
        different = np.mean([bool({each.loss, each.goodput} & {"worse", "better"}) for each in outcomes])
        verdicts = [_counts([each.loss for each in outcomes]), _counts([each.goodput for each in outcomes])]
        warned = np.mean([each.warned for each in outcomes])
        print(f"| {row} | {len(outcomes)} | {different:.1%} | {' | '.join(verdicts)} | {warned:.1%} |")
        met &= "equal" not in row or bool(different <= 0.05)
    return met


def _counts(verdicts: list[str]) -> str:
    return ", ".join(
        f"{verdicts.count(each)} {each}" for each in ("worse", "better", "same", "unknown") if each in verdicts
    )
