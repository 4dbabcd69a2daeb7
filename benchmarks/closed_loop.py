"""Measures lab paths with hidden loss processes, fits a model to each, and replays it against held-out runs."""

import argparse
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import lossprint
from lossprint.collectors.lab.path import LabPath
from lossprint.collectors.record import RUN_FILE
from lossprint.collectors.settings import RunSettings
from lossprint.models.loss.file import build_model
from lossprint.models.loss.process import Exponential, Fixed, Lognormal, LossProcess, Normal, State
from lossprint.workflows.lab_run import record_lab_run

RATE_BPS = 30e6
RTT_S = 0.05
TARGET = 0.10
MOST_UTILISATION = 0.70
SIDE_BY_SIDE = 20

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
"""The path on which the wrong models are tried."""


def record(folder, names):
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

    with ThreadPoolExecutor(SIDE_BY_SIDE) as pool:
        list(pool.map(make, range(len(plan))))


def tripled(model):
    """Bursts of the fitted size, at three times the fitted loss rate."""
    size, rate = model.summary.mean_burst_size.value, 3 * model.summary.loss_rate.value
    return build_model(
        "gilbert", path=model.path, loss_after_loss=1 - 1 / size, loss_after_delivery=rate / (1 - rate) / size
    )


def throughputs(validation):
    """The throughput comparison at each stream count."""
    return [load["figures"]["goodput_bps"] for load in validation.summary["loads"]]


def show_error(figure):
    return "{:+.1%} ({:+.0%} to {:+.0%})".format(figure["error"], *figure["error_interval"])


def replay(folder, models, engine):
    """Each path's validation. Bernoulli loss stands beside each where that is cheap, and in the lab on one path."""

    def one(name):
        beside = engine == "ns2" or (engine == "lab" and name == BURSTY)
        return lossprint.validate(models[name], folder / name / "held-out", engine=engine, bernoulli=beside)

    # The lab mostly waits, while each simulator fills the cores by itself.
    with ThreadPoolExecutor(3 if engine == "lab" else 1) as pool:
        return dict(zip(models, pool.map(one, models), strict=True))


def report(engine, results):
    """Print one engine's table, and count the missed targets. Only the lab has one."""
    missed = 0
    print(f"\n{engine}\n\n| Path | Streams | Measured | Of capacity | Error | Bernoulli's error | Verdict |")
    print(f"|{'---|' * 7}")
    for name, result in results.items():
        for load, figure in zip(result.summary["loads"], throughputs(result), strict=True):
            used = figure["measured"] / RATE_BPS
            met = used < MOST_UTILISATION and (engine != "lab" or abs(figure["error"]) <= TARGET)
            missed += not met
            beside = f"{figure['bernoulli']['error']:+.0%}" if figure["bernoulli"] else ""
            print(
                f"| {name} | {load['streams']} | {figure['measured'] / 1e6:.2f} Mb/s | {used:.0%} "
                f"| {show_error(figure)}{'' if met else ' MISSED'} | {beside} | {result.verdict} |"
            )
    return missed


def report_wrong_models(engine, result, model, runs):
    """Print how the two wrong models did, and count those that did not fail."""
    triple = lossprint.validate(tripled(model), runs, engine=engine, bernoulli=False, repeats=7)
    rows = {
        "three times the loss rate": (triple.verdict, throughputs(triple)),
        "the same rate without bursts": (
            result.summary["bernoulli_verdict"],
            [figure["bernoulli"] for figure in throughputs(result)],
        ),
    }
    print(f"\n| Wrong model of {BURSTY} | Error, 1 stream | Error, 3 streams | Verdict |\n|---|---|---|---|")
    for name, (verdict, figures) in rows.items():
        print(f"| {name} | {' | '.join(map(show_error, figures))} | {verdict} |", flush=True)
    return sum(verdict != "fail" for verdict, _ in rows.values())


def main(folder, names, engines):
    record(folder, names)
    models = {name: lossprint.analyze(folder / name / "fitted", out=folder / name / "fit").model for name in names}
    print("| Path | Fitted model |\n|---|---|")
    for name, model in models.items():
        print(f"| {name} | {model.description} |", flush=True)
    missed = 0
    for engine in engines:
        results = replay(folder, models, engine)
        missed += report(engine, results)
        if BURSTY in results and results[BURSTY].summary["bernoulli_verdict"]:
            missed += report_wrong_models(engine, results[BURSTY], models[BURSTY], folder / BURSTY / "held-out")
    return 1 if missed else 0


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keep the runs here, and use those already here")
    parser.add_argument("--paths", nargs="+", choices=HIDDEN, default=list(HIDDEN))
    parser.add_argument("--engines", nargs="+", choices=("lab", "ns2", "ns3"), default=["lab", "ns2", "ns3"])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(main(options.keep or Path(scratch), options.paths, options.engines))
