"""A folder of drawn paths. One that is already there is not run again."""

import json
import os
import shutil
import warnings
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any, TypeVar

import pandas as pd
from xopen import xopen

from benchmarks.support.virtual_paths import truth
from benchmarks.support.virtual_paths.draw import HEAVY_FROM, MANY_FROM, NEAR_FROM, draw
from lossprint.analysis.transfer.timeline import Timeline
from lossprint.base.files import write_json
from lossprint.collectors.lab.path import SENDER
from lossprint.collectors.lab.virtual_time.run import playing
from lossprint.workflows.path.inputs import load_transfers

T = TypeVar("T")

CALIBRATION = [
    *range(3000),
    *range(NEAR_FROM, NEAR_FROM + 1500),
    *range(MANY_FROM, MANY_FROM + 600),
    *range(HEAVY_FROM, HEAVY_FROM + 100),
]
BENCHMARK = range(300_000, 301_000)
NEAR_BENCHMARK = range(NEAR_FROM + 300_000, NEAR_FROM + 300_500)
MANY_BENCHMARK = range(MANY_FROM + 300_000, MANY_FROM + 300_300)
"""Seeds. Nothing is learnt from the benchmarks'."""


@dataclass(frozen=True)
class Case:
    """One path that has been run."""

    folder: Path
    seed: int

    @property
    def capture(self) -> Path:
        """At the sender."""
        return self.folder / f"{self.seed}.pcap.gz"

    @cached_property
    def facts(self) -> dict[str, Any]:
        """What was drawn, and what the kernel counted."""
        return json.loads((self.folder / f"{self.seed}.json").read_text())

    @cached_property
    def drops(self) -> pd.DataFrame:
        return pd.read_parquet(self.folder / f"{self.seed}.parquet")

    @cached_property
    def timelines(self) -> list[Timeline]:
        """Of the measured streams, as `analyze` has them."""
        transfers = load_transfers(self.capture)
        return [Timeline(transfer) for transfer in transfers if transfer.src == transfers[0].src]


def case(folder: Path, seed: int) -> Case:
    """Run the path of this seed, unless it is in the folder."""
    made = Case(folder, seed)
    if not (folder / f"{seed}.json").exists():
        scenario, facts = draw(seed)
        folder.mkdir(parents=True, exist_ok=True)
        with playing(scenario) as played:
            with played.capture(SENDER).open("rb") as plain, xopen(made.capture, "wb", 1, threads=0) as packed:
                shutil.copyfileobj(plain, packed)
            truth.true_drops(played, facts).to_parquet(folder / f"{seed}.parquet")
            write_json(folder / f"{seed}.json", facts | truth.counted(played, facts))
    return made


def _one(work: Callable[[Case], T], folder: Path, seed: int) -> T:
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return work(case(folder, seed))


def each(work: Callable[[Case], T], folder: Path, seeds: Iterable[int], *, jobs: int | None = None) -> list[T]:
    """Do the work on every path, on all cores."""
    with ProcessPoolExecutor(jobs or len(os.sched_getaffinity(0))) as pool:
        return list(pool.map(partial(_one, work, folder), seeds, chunksize=5))
