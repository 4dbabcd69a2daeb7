"""The DAG that shares a study's trials between workers."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from airflow.sdk import DAG, Param, task

from lossprint.base.progress import note
from lossprint.dags.settings import TASK_DEFAULTS, link, max_mapped_tasks, refuse_unknown, run_folder

if TYPE_CHECKING:
    from lossprint.studies.study import Study


def _chosen(params: dict[str, Any]) -> "Study":
    # Airflow parses this file again and again, so the heavy imports wait for a task.
    from lossprint.workflows.study import choose_study

    return choose_study(
        params["name"], engine=params["engine"], preset=params["preset"], model=params["model"], seed=params["seed"]
    )


def _folder(run_id: str) -> Path:
    return run_folder("studies", run_id)


def build() -> DAG:
    """`lossprint_study`, which runs when it is triggered."""

    @task
    def divide(**context: Any) -> list[int]:
        """Check the parameters, and number the shares."""
        refuse_unknown(context["params"], list(context["dag"].params))
        trials = len(_chosen(context["params"]).distinct_trials())
        return list(range(min(context["params"]["tasks"], trials, max_mapped_tasks())))

    @task
    def run_trials(share: int, shares: list[int], **context: Any) -> None:
        """Run one share, one trial at a time, since Airflow decides how many tasks a worker can hold."""
        from lossprint.workflows.study import run_share

        run_share(_chosen(context["params"]), _folder(context["run_id"]), share=share, shares=len(shares), jobs=1)

    @task
    def report(**context: Any) -> None:
        """Judge the claims."""
        from lossprint.workflows.study import write_report

        result = write_report(context["params"]["name"], _chosen(context["params"]), _folder(context["run_id"]))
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
            "engine": Param("ns2", type="string", description="As for `lossprint study`."),
            "preset": Param("quick", type="string", description="tiny, quick or full."),
            "model": Param(None, type=["null", "string"], description="A model.json that every worker can read."),
            "seed": Param(0, type="integer", minimum=0),
            "tasks": Param(16, type="integer", minimum=1, description="How many tasks share the trials."),
        },
    ) as dag:
        shares = divide()
        run_trials.partial(shares=shares).expand(share=shares) >> report()
    return dag
