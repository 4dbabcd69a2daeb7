"""Measures lab paths with hidden loss processes, fits a model to each, and replays it against held-out runs."""

import argparse
import functools
import itertools
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import lossprint
from lossprint.collectors.lab.path import LabPath
from lossprint.collectors.lab.run import record_lab_run
from lossprint.models.loss.file import build_model
from lossprint.schema.process import Exponential, Fixed, Lognormal, LossProcess, Normal, State
from lossprint.schema.run import RUN_FILE
from lossprint.schema.settings import RunSettings
from lossprint.workflows.path.inputs import find_paths
from lossprint.workflows.path.investigate import Options, investigate

RATE_BPS = 30e6
RTT_S = 0.05
TARGET = 0.10
MOST_UTILISATION = 0.70
REPLAYS = {"lab": 10, "ns2": 10, "ns3": 5}
"""For each path and stream count. ns-3 takes thirty times as long as ns-2."""

FITTED = {
    RunSettings(streams=1, duration_s=40): 8,
    RunSettings(streams=2, duration_s=40): 8,
    RunSettings(streams=1, duration_s=40, rate_cap_bps=1e6): 4,
}
"""How many runs of each kind the fit sees. The capped ones tell loss by time from loss by packet."""

HELD_OUT = {RunSettings(streams=1, duration_s=60): 16, RunSettings(streams=3, duration_s=40): 12}

HIDDEN = {
    "gilbert-elliott": build_model(
        "gilbert_elliott", good_to_bad=0.005, bad_to_good=0.15, loss_when_bad=0.5, loss_when_good=0.0005
    ).process(),
    "bursts-on-link": build_model(
        "burst_renewal", mean_burst_size=3, within_mean_s=0.008, between_mean_s=0.4, between_sd_s=0.1
    ).process(),
    "poisson-per-flow": build_model("poisson", scope="flow", rate_per_s=3).process(),
    # In no family: fades come by the clock, but within one each packet takes its own chance.
    "fades": LossProcess(
        clock="time",
        states=(
            State(sojourn=Normal(mean=0.4, sd=0.15, minimum=0.1), next=(0, 1)),
            State(sojourn=Fixed(length=0.05), next=(1, 0), loss_probability=0.2),
        ),
    ),
    # In no family: pairs of losses, parted by gaps of two different laws, with lone losses in the longer.
    "two-scales": LossProcess(
        clock="packets",
        states=(
            State(sojourn=Fixed(length=2), next=(0, 0.5, 0.5), loss_probability=1),
            State(sojourn=Exponential(mean=60), next=(1, 0, 0)),
            State(sojourn=Lognormal(median=400, sigma=0.5), next=(1, 0, 0), loss_probability=0.002),
        ),
    ),
}

BURSTY = "gilbert-elliott"
WRONG = "wrong-models"
"""Deliberately wrong models are tried on the bursty path, under this name."""


def record(folder, names, labs):
    """Make the runs that `folder` does not hold yet."""
    plan = [
        (name, folder / name / part, settings)
        for part, kinds in (("fitted", FITTED), ("held-out", HELD_OUT))
        for name in HIDDEN
        for settings, count in kinds.items()
        for _ in range(count)
    ]

    def make(seed):
        name, runs, settings = plan[seed]
        if name in names and not (runs / str(seed) / RUN_FILE).exists():
            path = LabPath(rate_bps=RATE_BPS, rtt_s=RTT_S, loss=HIDDEN[name], seed=seed)
            record_lab_run(path, settings, runs / str(seed))

    with ThreadPoolExecutor(labs) as pool:
        list(pool.map(make, range(len(plan))))


def fit(folder):
    """The model of the path in `folder`. One that is already there is kept, so delete it to fit again."""
    file = folder / "model.json"
    if not file.exists():
        (path,) = find_paths([folder / "fitted"])
        investigate(path.load(), Options(inputs=("fitted",))).model.save(file)  # `analyze`, without drawing a report
    return lossprint.load_model(file)


def wrong_models(model):
    size, rate = model.summary.mean_burst_size.value, model.summary.loss_rate.value
    tripled = {"loss_after_loss": 1 - 1 / size, "loss_after_delivery": 3 * rate / (1 - 3 * rate) / size}
    return {
        "three times the loss rate": build_model("gilbert", path=model.path, **tripled),
        "the same rate without bursts": build_model("bernoulli", path=model.path, loss_probability=rate),
    }


def print_rows(engine, name, result):
    """Print a row for each stream count, and give each one's measured throughput and error."""
    figures = [setting["figures"]["goodput_bps"] for setting in result.summary["loads"]]
    for setting, figure in zip(result.summary["loads"], figures, strict=True):
        error = "{:+.1%} ({:+.0%} to {:+.0%})".format(figure["error"], *figure["error_interval"])
        others = ", ".join(f"{each['error']:+.0%}" for each in list(setting["figures"].values())[1:])
        beside = f"{figure['bernoulli']['error']:+.0%}" if figure["bernoulli"] else ""
        measured = f"{figure['measured'] / 1e6:.2f} Mb/s"
        cells = [engine, name, setting["streams"], measured, error, others, beside, result.verdict]
        print(f"| {' | '.join(map(str, cells))} |", flush=True)
    return [(figure["measured"], figure["error"]) for figure in figures]


def main(folder, names, engines, labs):
    record(folder, {BURSTY if name == WRONG else name for name in names}, labs)
    print("| Engine | Path | Streams | Measured | Error | Of loss rate, burst size, gap | Bernoulli's | Verdict |")
    print(f"|{'---|' * 8}")
    missed, fitted = [], {}
    for engine, name in itertools.product(engines, names):
        path = folder / (BURSTY if name == WRONG else name)
        model = fitted[path.name] = fit(path)
        jobs = labs if engine == "lab" else None
        check = functools.partial(lossprint.validate, runs=path / "held-out", engine=engine, jobs=jobs)
        if name == WRONG:
            for title, wrong in wrong_models(model).items():
                print_rows(engine, title, result := check(wrong, repeats=5, bernoulli=False))
                missed += [f"{title} does not fail in {engine}"] * (result.verdict != "fail")
            continue
        rows = print_rows(engine, name, check(model, repeats=REPLAYS[engine], bernoulli=engine == "ns2"))
        if any(measured_bps >= MOST_UTILISATION * RATE_BPS for measured_bps, _ in rows):
            missed.append(f"{name} is not limited by loss")
        if engine == "lab" and any(abs(error) > TARGET for _, error in rows):
            missed.append(f"{name} is off by more than {TARGET:.0%} in the lab")
    print("", *(f"- {name}: {model.description}" for name, model in fitted.items()), sep="\n")
    return f"Missed: {'; '.join(missed)}." if missed else 0


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keep the runs here, and use those already here")
    parser.add_argument("--paths", nargs="+", choices=[*HIDDEN, WRONG], default=[*HIDDEN, WRONG])
    parser.add_argument("--engines", nargs="+", choices=REPLAYS, default=list(REPLAYS))
    parser.add_argument("--labs", type=int, default=12, metavar="N", help="how many labs run at once")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(main(options.keep or Path(scratch), options.paths, options.engines, options.labs))
