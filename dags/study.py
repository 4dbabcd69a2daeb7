"""The DAG that shares a study's trials between workers."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from airflow.sdk import DAG, Param, task

from lossprint.base.progress import note
from lossprint.dags.settings import TASK_DEFAULTS, link, max_mapped_tasks, refuse_unknown, run_folder

if TYPE_CHECKING:
    from lossprint.studies.study import Study


def _chosen(context: dict[str, Any], engine: str | None) -> "Study":
    # Airflow parses this file again and again, so the heavy imports wait for a task.
    from lossprint.workflows.study import choose_study

    params = context["params"]
    settings = {name: params[name] for name in ("preset", "model", "seed")}
    return choose_study(params["name"], engine=engine, out=_folder(context), **settings)


def _folder(context: dict[str, Any]) -> Path:
    return run_folder("studies", context["run_id"])


def build() -> DAG:
    """`lossprint_study`, which runs when it is triggered."""

    @task
    def divide(**context: Any) -> list[dict[str, Any]]:
        """Check the parameters, and number the shares. The engine is chosen here, as workers could choose apart."""
        refuse_unknown(context["params"], list(context["dag"].params))
        chosen = _chosen(context, context["params"]["engine"] or None)
        count = min(context["params"]["tasks"], len(chosen.distinct_trials()), max_mapped_tasks())
        return [{"engine": chosen.setup.engine, "number": number, "count": count} for number in range(count)]

    @task
    def run_trials(share: dict[str, Any], **context: Any) -> None:
        """Run one share, one trial at a time, since Airflow decides how many tasks a worker can hold."""
        from lossprint.workflows.study import run_share

        chosen = _chosen(context, share["engine"])
        run_share(chosen, _folder(context), share=share["number"], shares=share["count"], jobs=1)

    @task
    def report(shares: Any, **context: Any) -> None:
        """Judge the claims."""
        from lossprint.workflows.study import write_report

        result = write_report(context["params"]["name"], _chosen(context, shares[0]["engine"]), _folder(context))
        note(f"Wrote {link(result.report)}")

    with DAG(
        "lossprint_study",
        description="Reruns a paper's experiments",
        schedule=None,
        is_paused_upon_creation=False,
        default_args=TASK_DEFAULTS,
        tags={"lossprint"},
        auto_register=False,
        params={
            "name": Param("parallel-sockets", type="string", description="As for `lossprint study`."),
            "engine": Param(None, type=["null", "string"], description="By default virtual, if it is built, or ns2."),
            "preset": Param("quick", type="string", description="tiny, quick or full."),
            "model": Param(None, type=["null", "string"], description="A model.json that every worker can read."),
            "seed": Param(0, type="integer", minimum=0),
            "tasks": Param(16, type="integer", minimum=1, description="How many tasks share the trials."),
        },
    ) as dag:
        shares = divide()
        run_trials.expand(share=shares) >> report(shares)
    return dag
