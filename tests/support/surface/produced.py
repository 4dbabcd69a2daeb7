"""The surface that shows only in results: attributes, columns and keys."""

import json
import shutil
from functools import partial

import numpy as np
import pandas as pd

import lossprint
from tests.support import FIXTURES, ROOT, invoke
from tests.support.surface import attributes, keys
from tests.support.surface.declared import arguments

RECORDED = FIXTURES / "recordings"
RUN = FIXTURES / "v1" / "run"
MODELS = ROOT / "examples" / "models"

_ANALYSIS = "answer summary model losses report folder"
_MODEL = "family clock scope parameters summary description mmpp six_state path save process"


def _capture(name, end="sender", **options):
    return partial(lossprint.analyze, RECORDED / name / f"{end}.pcap.xz", **options)


_SERIES = pd.DataFrame({"lost": (np.random.default_rng(1).random(3000) < 0.02).astype(int)})

KINDS = {
    "capture": _capture("random"),
    "parallel streams": _capture("drop-tail"),
    "policer": _capture("policer"),
    "outages": _capture("outages-and-queue", family="poisson"),
    "receiver's capture": _capture("lost-acks", "receiver", family="poisson"),
    "run": partial(lossprint.analyze, RUN),
    "iperf only": partial(lossprint.analyze, RUN / "sender.iperf.json"),
    "table": partial(lossprint.fit, RECORDED / "bursts" / "drops.csv"),
    "series": partial(lossprint.fit, _SERIES, family="bernoulli"),
}
"""Each kind of input. Between them they fill the optional sections."""


def analyses(folder):
    return {kind: analyze(out=folder / f"kind-{n}") for n, (kind, analyze) in enumerate(KINDS.items())}


def from_files(results, folder):
    """What needs no traffic. `results` is from `analyses`."""
    analysis = results["capture"]
    surface = attributes("analysis", analysis, _ANALYSIS) | attributes("fit", results["table"], _ANALYSIS)
    surface["files of analyze"] = sorted(file.name for file in analysis.folder.iterdir())
    for name in ("summary.json", "model.json"):
        surface |= keys(name, *(_json(each.folder / name) for each in results.values()))
    for kind in ("capture", "table", "series"):
        surface[f"columns of losses.parquet, {kind}"] = list(pd.read_parquet(results[kind].folder / "losses.parquet"))
    for name in ("losses", "flows"):
        surface[f"columns of {name}"] = list(getattr(lossprint, name)(RUN / "sender.pcap.zst"))
        surface |= _printed(name, RUN / "sender.pcap.zst")
    return surface | _models(analysis.folder / "model.json", folder) | _prediction() | _campaign(folder)


def _models(file, folder):
    model = lossprint.load_model(file)
    surface = attributes("model", model, _MODEL) | _methods("model", model, "save process")
    surface |= attributes("estimate", model.summary.loss_rate, "value low high reason")
    for example in sorted(MODELS.glob("*.json")):
        surface[f"parameters of {example.name}"] = list(lossprint.load_model(example).parameters)
    exported = lossprint.export(MODELS / "bernoulli.json", to="ns2", out=folder / "export")
    return surface | attributes("export", exported, "files answer exact loss_rate_error burst_size_error")


def _prediction():
    prediction = lossprint.predict(rtt_s=0.07, loss_event_rate=1e-4, rate_bps=1e8, streams=[1, 2])
    options = ["--rtt=70ms", "--loss-event-rate=0.01%", "--rate=100Mb/s", "--streams=2", "--policy=rate-independent"]
    return (
        attributes("prediction", prediction, "throughput streams_needed fluid")
        | {"columns of predict": list(prediction.throughput)}
        | _printed("predict", *options)
    )


def _campaign(folder):
    stored = shutil.copytree(FIXTURES / "v1" / "campaign", folder / "campaign")
    file, out = stored / "fleet.yaml", stored / "results"
    (stored / "ssh_config").touch()
    campaign, methods = lossprint.campaign(file, out=out), "plan run status report runs"
    surface = attributes("campaign", campaign, methods) | _methods("campaign", campaign, methods)
    surface |= attributes("campaign status", campaign.status(), "complete")
    surface["columns of a campaign's runs"] = list(campaign.runs())
    for command in ("plan", "status"):
        surface |= _printed(f"campaign {command}", file, "--out", out, formats=["json"])
    return surface


def from_traffic(folder):
    """What needs the lab."""
    with lossprint.lab() as lab:
        surface = attributes("lab", lab, "hosts address command set_up drops report")
        surface |= _methods("lab", lab, "address command set_up drops report")
    surface |= attributes("lab report", lab.report(), "links traffic lateness fell_behind warning")
    surface["columns of a lab's drops"] = list(lab.drops())

    path = lossprint.LabPath(rate_bps=4e6, rtt_s=0.02, loss=0.02, seed=1)
    measured = lossprint.measure(path, out=folder / "measured", streams=1, duration_s=2)
    [run] = measured.folder.rglob("run.json")
    surface |= attributes("measure", measured, _ANALYSIS) | keys("run.json", _json(run))
    surface["columns of drops.csv"] = list(pd.read_csv(run.with_name("drops.csv")))

    checks = lossprint.doctor("local")
    return surface | attributes("check", checks[0], "name ok required detail") | _printed("doctor", "local")


def from_simulators(folder):
    """What needs ns-2."""
    model, run = MODELS / "gilbert.json", RECORDED / "random" / "sender.pcap.xz"
    validation = lossprint.validate(lossprint.load_model(model), run, repeats=1, rate_bps=4e6)
    surface = attributes("validation", validation, "verdict answer summary report")
    surface |= _printed("validate", model, run, "--repeats=3", "--rate=4Mb/s", status=(0, 3))

    study = lossprint.study("scalable-tcp", preset="tiny", out=folder / "study")
    surface |= attributes("study", study, "claims summary report") | {"columns of claims": list(study.claims)}
    # A study names its own settings, in words for the page.
    surface |= keys("study's summary.json", _json(folder / "study" / "summary.json") | {"settings": None})
    return surface | _printed("study", "scalable-tcp", "--preset=tiny", "--out", folder / "study")


def from_airflow(airflow):
    """Its campaigns folder must hold a dead.yaml."""
    dags = airflow.dags()
    wanted = sorted(name for name in dags if name == "lossprint_campaign_dead" or "_campaign_" not in name)
    params = {f"dag {name}()": [f"{key}={value!r}" for key, value in dags[name]["params"].items()] for name in wanted}
    return params | {"web routes": airflow.routes()}


def _methods(subject, thing, names):
    found = [arguments(f"{subject}.{name}", getattr(thing, name)) for name in names.split() if hasattr(thing, name)]
    return {key: words for each in found for key, words in each.items()}


def _printed(command, *words, formats=("json", "csv"), status=0):
    surface = {}
    for style in formats:
        text, subject = (
            invoke(*command.split(), *words, "--format", style, status=status).stdout,
            f"{command} as {style}",
        )
        surface |= keys(subject, json.loads(text)) if style == "json" else {subject: text.splitlines()[0].split(",")}
    return surface


def _json(file):
    return json.loads(file.read_text())
