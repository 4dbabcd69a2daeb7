"""How often the cause is named rightly from the sender's capture alone, on lab paths drawn at random."""

import argparse
import random
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd

from lossprint.base.units import show_rate, show_seconds
from lossprint.collectors.lab.parts import Bursts, Periodic, Policer, Queue
from lossprint.collectors.lab.path import CrossTraffic, LabPath
from lossprint.collectors.lab.run import record_lab_run
from lossprint.collectors.lab.spec import DROPS_FILE
from lossprint.models.loss.file import build_model
from lossprint.schema.process import LossProcess
from lossprint.schema.run import RUN_FILE, read_run
from lossprint.schema.settings import RunSettings

TARGET = 10 / 11
MAIN_SHARE = 0.7

Draw = Callable[[random.Random, float, float], dict]


def _product(rate_bps: float, rtt_s: float) -> float:
    return rate_bps * rtt_s / 12000


def _buffer(rng: random.Random, rate_bps: float, rtt_s: float) -> int:
    return max(round(_product(rate_bps, rtt_s) * rng.choice([0.15, 0.4, 1, 2])), 8)


def _bursts(rng: random.Random, between_s: float) -> LossProcess:
    size, within_s = rng.uniform(2, 6), rng.choice([0.005, 0.02])
    parameters = {"within_mean_s": within_s, "between_mean_s": between_s, "between_sd_s": between_s / 4}
    return build_model("burst_renewal", clock="time", mean_burst_size=size, **parameters).process()


def _gilbert(rng: random.Random) -> LossProcess:
    chances = {"good_to_bad": rng.uniform(0.001, 0.005), "bad_to_good": rng.uniform(0.2, 0.5)}
    return build_model("gilbert_elliott", loss_when_bad=0.7, loss_when_good=0, **chances).process()


def _cross_bursts(rng: random.Random, rate_bps: float, rtt_s: float) -> dict:
    bursts = Bursts(rate_bps=rate_bps * rng.uniform(1.2, 3), on_s=rng.choice([0.02, 0.1]), off_s=rng.uniform(0.3, 1))
    return {"cross_traffic": CrossTraffic(bursts=bursts), "queue_packets": _buffer(rng, rate_bps, rtt_s)}


KINDS: dict[str, Draw] = {
    "drop-tail": lambda rng, *link: {"queue_packets": _buffer(rng, *link)},
    "RED": lambda rng, *link: {
        "queue_packets": 2 * _buffer(rng, *link) + 20,
        "queue": Queue.of("red", min_fraction=0.15, max_fraction=0.6, weight=rng.choice([0.002, 0.02])),
    },
    "cross TCP": lambda rng, *link: {
        "cross_traffic": CrossTraffic(
            tcp_flows=rng.choice([2, 5, 12]), congestion_control=rng.choice(["reno", "cubic"])
        ),
        "queue_packets": _buffer(rng, *link),
    },
    "cross bursts": _cross_bursts,
    "random": lambda rng, *link: {
        "loss": LossProcess.independent(rng.choice([0.002, 0.005, 0.02])),
        "queue_packets": 1000,
    },
    "Gilbert-Elliott": lambda rng, *link: {"loss": _gilbert(rng), "queue_packets": 1000},
    "timed bursts": lambda rng, *link: {"loss": _bursts(rng, rng.uniform(0.7, 2)), "queue_packets": 1000},
    "policer": lambda rng, rate_bps, rtt_s: {
        "policer": Policer(rate_bps=rate_bps * rng.uniform(0.15, 0.6), bucket_bytes=rng.choice([15000, 60000, 200000]))
    },
    "outages": lambda rng, *link: {
        "outages": Periodic(period_s=rng.uniform(2, 5), length_s=rng.choice([0.1, 0.3, 0.8])),
        "queue_packets": 1000,
    },
    "queue and random": lambda rng, *link: {
        "loss": LossProcess.independent(0.002),
        "queue_packets": _buffer(rng, *link),
    },
}


def draw_cases(seed: int, count: int) -> list[tuple[str, LabPath, RunSettings]]:
    """The kinds in turn. Every ninth path has a satellite's round trip, and every seventh has jumbo frames."""
    rng, cases = random.Random(seed), []
    for number in range(count):
        kind = list(KINDS)[number % len(KINDS)]
        far, jumbo = number % 9 == 4, number % 7 == 3
        rtt_s = 0.6 if far else rng.choice([0.008, 0.02, 0.05, 0.09, 0.15])
        rate_bps = rng.choice([3e6, 6e6] if far else [20e6, 30e6] if jumbo else [5e6, 10e6, 20e6])
        options = KINDS[kind](rng, rate_bps, rtt_s / (6 if jumbo else 1))
        path = LabPath(rate_bps=rate_bps, rtt_s=rtt_s, mtu=9000 if jumbo else 1500, seed=seed + number, **options)
        settings = RunSettings(
            streams=rng.choice([1, 1, 2, 4, 8]),
            congestion_control=rng.choice(["reno", "reno", "cubic", "cubic", "bbr"]),
            duration_s=60 if far else 25,
        )
        cases.append((kind, path, settings))
    return cases


def right_verdicts(drops: pd.DataFrame) -> tuple[set[str], str]:
    """What counts as right by the link's log, and the log's main cause in words."""
    if drops.empty:
        return {"none"}, "none"
    shares = drops["cause"].replace(dict.fromkeys(["queue", "red"], "congestion")).value_counts(normalize=True)
    main = str(shares.index[0])
    return {main, "mixed"} if shares.iloc[0] < MAIN_SHARE else {main}, f"{main} {shares.iloc[0]:.0%} of {len(drops)}"


def record(cases: list[tuple[str, LabPath, RunSettings]], folder: Path) -> list[Path]:
    """Measure the cases side by side. Those that the folder already has are kept."""

    def one(number: int) -> Path:
        run = folder / f"case-{number:02}"
        if not (run / RUN_FILE).exists():
            record_lab_run(*cases[number][1:], run)
        return run

    with ThreadPoolExecutor(8) as pool:
        return list(pool.map(one, range(len(cases))))


def diagnose_sender(run: Path) -> str:
    """The verdict on the sender's capture, with nothing else known."""
    from lossprint.analysis.diagnosis.diagnose import diagnose
    from lossprint.analysis.transfer.timeline import Timeline
    from lossprint.workflows.path.inputs import load_transfers

    return diagnose(
        [Timeline(transfer) for transfer in load_transfers(run / read_run(run).sender.capture.file)]
    ).cause.verdict


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=40)
    parser.add_argument("--seed", type=int, default=3)
    parser.add_argument("--keep", type=Path, help="keep the recordings here, and reuse them")
    options = parser.parse_args()
    cases, right, cross, called_systemic = draw_cases(options.seed, options.cases), 0, 0, 0
    with tempfile.TemporaryDirectory() as scratch:
        runs = record(cases, options.keep or Path(scratch))
        print("| Path | Link | Sender | The link's log | Verdict |\n|---|---|---|---|---|")
        for (kind, path, settings), run in zip(cases, runs, strict=True):
            accepted, logged = right_verdicts(pd.read_csv(run / DROPS_FILE))
            verdict = diagnose_sender(run)
            right += verdict in accepted
            cross += kind.startswith("cross")
            called_systemic += kind.startswith("cross") and verdict == "systemic"
            link = f"{show_rate(path.rate_bps)}, {show_seconds(path.rtt_s)}, MTU {path.mtu}"
            sender = f"{settings.streams} {settings.congestion_control}"
            print(f"| {kind} | {link} | {sender} | {logged} | {verdict}{'' if verdict in accepted else ' (wrong)'} |")
    print(f"\nRight on {right} of {len(cases)}. Of {cross} with cross traffic, {called_systemic} called systemic.")
    return int(right < TARGET * len(cases) or called_systemic > 0)


if __name__ == "__main__":
    sys.exit(main())
