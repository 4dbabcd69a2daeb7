"""The on-demand DAG: measure one path, report on it, and export and validate its model."""

import time
from pathlib import Path
from typing import Any

from airflow.sdk import DAG, Param, get_current_context, task
from airflow.sdk.exceptions import AirflowSkipException

import lossprint
from lossprint.base.names import one_of
from lossprint.base.progress import note
from lossprint.base.units import show_percent, show_rate, show_seconds
from lossprint.collectors.hosts.spec import parse_host
from lossprint.dags.settings import link, refuse_unknown, run_folder, ssh_config
from lossprint.schema.listing import Note
from lossprint.schema.settings import MAX_DURATION_S, MAX_STREAMS, RunSettings
from lossprint.store.listing import noting_failure, write_note

_HOST = "local, [user@]host[:port] or iperf3://host[:port]."
_TEXT, _NUMBER = ["null", "string"], ["null", "number"]
_HELD_OUT_SEEDS = 1_000_000


def _params() -> dict[str, Param]:
    lab, after = "Lab path, if there are no hosts", "After measuring"
    return {
        "source": Param(None, f"{_HOST} Leave both hosts empty for a lab path.", type=_TEXT),
        "destination": Param(None, _HOST, type=_TEXT),
        "streams": Param(
            [1, 2, 4], type="array", minItems=1, items={"type": "integer", "minimum": 1, "maximum": MAX_STREAMS}
        ),
        "duration_s": Param(30, "Of each run.", type="integer", minimum=1, maximum=MAX_DURATION_S),
        "repeats": Param(1, type="integer", minimum=1, maximum=1000),
        "congestion_control": Param(RunSettings().congestion_control, type="string"),
        "rate_cap_bps": Param(None, "For each stream.", type=_NUMBER, exclusiveMinimum=0),
        "reverse": Param(False, "The destination sends.", type="boolean"),
        "ipv6": Param(False, type="boolean"),
        "seed": Param(0, type="integer", minimum=0, maximum=_HELD_OUT_SEEDS - 1),
        "lab_rate_bps": Param(20_000_000, type="number", minimum=1e5, maximum=1e9, section=lab),
        "lab_rtt_s": Param(0.04, type="number", minimum=0.001, maximum=2, section=lab),
        "lab_loss": Param(
            0.005, "The chance that a packet is lost.", type="number", minimum=0, maximum=0.5, section=lab
        ),
        "export": Param(
            [], "Targets such as ns3 or netem.", type=["null", "array"], items={"type": "string"}, section=after
        ),
        "validate": Param(
            None,
            "Measure as much again, and compare that with a replay in ns2, ns3 or lab. A verdict needs 5 repeats.",
            type=_TEXT,
            section=after,
        ),
    }


def build() -> DAG:
    """Its tasks are not retried, since someone is waiting and a retry would send the traffic again."""

    @task
    def measure() -> None:
        """Record the runs, fit the model and write the report."""
        params, folder = _request()
        _check(params)
        write_note(folder, Note(title=_title(params), time=time.time()))
        with noting_failure(folder, "measure"):
            analysis = _measure(params, folder, seed=params["seed"])
        note(f"{analysis.answer}\nThe report is at {link(analysis.report)}")

    @task
    def export() -> None:
        """Write the model for each target."""
        from lossprint.workflows.export import export_each

        params, folder = _request()
        if not params["export"]:
            raise AirflowSkipException("No target was asked for.")
        if not _has_model(folder):
            return
        with noting_failure(folder, "export"):
            written, problems = export_each(folder / "model.json", params["export"], folder / "exports")
            for each in written:
                note("\n".join([each.answer, *map(link, each.files)]))
            if problems:
                raise lossprint.LossprintError(" ".join(problems))

    @task
    def validate() -> None:
        """Replay the model against new runs, and put the verdict in the report."""
        params, folder = _request()
        if not params["validate"]:
            raise AirflowSkipException("No replay was asked for.")
        if not _has_model(folder):
            return
        with noting_failure(folder, "validate"):
            _measure(params, folder / "held-out", seed=_HELD_OUT_SEEDS + params["seed"])
            note(lossprint.validate(folder / "model.json", folder / "held-out/runs", engine=params["validate"]).answer)

    with DAG(
        "lossprint_measure",
        description="Measures one path now",
        schedule=None,
        params=_params(),
        is_paused_upon_creation=False,
        tags={"lossprint"},
        auto_register=False,
    ) as dag:
        measure() >> [export(), validate()]
    return dag


def _request() -> tuple[dict[str, Any], Path]:
    context = get_current_context()
    return dict(context["params"]), run_folder("measurements", context["run_id"])


def _check(params: dict[str, Any]) -> None:
    """Refuse, before any traffic is sent, what only a later task would stumble on. `measure` checks its own."""
    from lossprint.models.export.targets import TARGETS
    from lossprint.models.simulation.engines import ENGINES

    refuse_unknown(params, _params())
    hosts = [parse_host(params[end]) for end in ("source", "destination") if params[end]]
    if len(hosts) == 1:
        raise lossprint.LossprintError("Only one host is given. Give both, or neither for a lab path.")
    for target in params["export"] or ():
        one_of("export target", target, TARGETS)
    if params["validate"]:
        one_of("engine", params["validate"], ENGINES)


def _title(params: dict[str, Any]) -> str:
    if params["source"]:
        return " → ".join([params["source"], params["destination"]][:: -1 if params["reverse"] else 1])
    rate, rtt, loss = (
        show_rate(params["lab_rate_bps"]),
        show_seconds(params["lab_rtt_s"]),
        show_percent(params["lab_loss"]),
    )
    return f"Emulated path: {rate}, {rtt}, {loss} loss"


def _has_model(folder: Path) -> bool:
    """A path that lost nothing, or too little for a model, is a result."""
    model = lossprint.load_model(folder)
    if not model.family:
        note(
            f"The path lost too little for a model, so this step has nothing to do. See {link(folder / 'report.html')}"
        )
    return bool(model.family)


def _measure(params: dict[str, Any], out: Path, *, seed: int) -> Any:
    from lossprint.collectors.lab.path import LabPath

    source = params["source"]
    if not source:
        source = LabPath(rate_bps=params["lab_rate_bps"], rtt_s=params["lab_rtt_s"], loss=params["lab_loss"])
    same = ("streams", "duration_s", "repeats", "congestion_control", "rate_cap_bps", "reverse", "ipv6")
    options = {name: params[name] for name in same}
    return lossprint.measure(
        source, params["destination"] or None, out=out, ssh_config=ssh_config(), seed=seed, **options
    )
