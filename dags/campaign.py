"""For each campaign file, one DAG for its transfers and one for its probes."""

from datetime import timedelta
from pathlib import Path
from typing import Any

from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import DAG, CronTriggerTimetable, DeltaTriggerTimetable, Param, TriggerRule, get_current_context, task
from airflow.sdk.exceptions import AirflowFailException, AirflowSkipException

from lossprint.base.errors import LossprintError
from lossprint.base.files import shown
from lossprint.base.progress import note
from lossprint.campaigns.file import CampaignFile, load_campaign_file
from lossprint.campaigns.folder import CampaignFolder
from lossprint.campaigns.plan import Batch
from lossprint.dags.assets import RUNS, announce, campaign_named
from lossprint.dags.settings import TASK_DEFAULTS, campaign_files, link, max_mapped_tasks, refuse_unknown, store
from lossprint.store.layout import folder_name, stored_campaign
from lossprint.workflows.campaign import Campaign

# When slots are short, a probe goes first, since it cannot be made up for later, and analysis goes last.
_TRANSFERS = TASK_DEFAULTS | {"priority_weight": 10, "weight_rule": "absolute"}
_PROBES = {"priority_weight": 100, "weight_rule": "absolute"}


def build_all() -> list[DAG]:
    """The DAGs of all campaign files. Those of a file that cannot be used fail with the reason."""
    by_name: dict[str, list[Path]] = {}
    for file in campaign_files():
        by_name.setdefault(file.stem, []).append(file)
    dags = []
    for name, (file, *twins) in by_name.items():
        settings, problem = _read(name, file, twins)
        if settings and settings.paths != ():
            dags.append(_build(name, file, settings, problem))
        elif problem:
            dags.append(_build_broken(name, problem))
        if settings and settings.probes:
            dags.append(_build_probes(name, file, settings.title, settings.probes.every_s, problem))
    return dags


def _read(name: str, file: Path, twins: list[Path]) -> tuple[CampaignFile | None, str | None]:
    """With a problem come the settings of the last run, since Airflow kills the tasks that leave their DAG."""
    try:
        if twins:
            raise LossprintError(f"{file} and {twins[0]} would be the same campaign. Rename one.")
        return load_campaign_file(file, check_targets=False), None
    except LossprintError as error:
        problem = shown(str(error))
    try:
        return CampaignFolder(stored_campaign(store(), name)).load_settings()[1], problem
    except LossprintError:
        return None, problem


def _labels(title: str, problem: str | None, *tags: str) -> dict[str, Any]:
    return {
        "description": problem[:1000] if problem else title,
        "tags": {"lossprint", "campaign", *tags, *["broken"] * bool(problem)},
    }


def _dag_id(name: str) -> str:
    return f"lossprint_campaign_{folder_name(name)}"


def _build(name: str, file: Path, settings: CampaignFile, problem: str | None) -> DAG:
    @task
    def plan() -> list[dict[str, int]]:
        """Open a cycle, and cut it into no more batches than Airflow can map."""
        if problem:
            raise AirflowFailException(problem)
        refuse_unknown(get_current_context()["params"], ["again"])
        campaign = Campaign(name, load_campaign_file(file), stored_campaign(store(), name))
        cycle = campaign.open_cycle(again=get_current_context()["params"]["again"] or campaign.status().complete)
        batches = [] if cycle is None else campaign.batches(cycle, at_most=max_mapped_tasks())
        return [batch._asdict() for batch in batches]

    # The batch itself retries failed paths. Airflow's retries are for a worker that died, and a batch can last hours.
    @task(retries=5, max_active_tis_per_dagrun=settings.limits.workers, map_index_template="{{ batch_name }}")
    def measure(batch: dict[str, int]) -> None:
        """Make the batch's missing runs."""
        context: Any = get_current_context()
        context["batch_name"] = str(Batch(**batch))
        campaign_named(name).measure(Batch(**batch))

    @task(trigger_rule=TriggerRule.ALL_DONE, outlets=[RUNS])
    def publish(batches: object) -> None:
        """Hand on whatever was measured, and whatever failed, even if a batch broke."""
        if not batches:
            raise AirflowSkipException("There was nothing to measure.")
        campaign = campaign_named(name)
        campaign.close()
        announce(RUNS, [name])
        note(f"The results will be at {link(campaign.folder / 'index.html')}")

    @task
    def judge() -> None:
        """Fail if nothing could be measured. Only a worker that died here is a reason to try again."""
        campaign = campaign_named(name)
        began = get_current_context()["dag_run"].start_date
        try:
            campaign.judge(campaign.status(), since=began.timestamp() if began else 0)
        except LossprintError as error:
            raise AirflowFailException(str(error)) from None

    with DAG(
        _dag_id(name),
        schedule=CronTriggerTimetable(settings.schedule, timezone="UTC") if settings.schedule else None,
        catchup=False,  # The past cannot be measured.
        max_active_runs=1,
        max_active_tasks=max(settings.limits.workers, 2),
        default_args=_TRANSFERS,
        params={"again": Param(False, type="boolean", description="Begin a new cycle even if the last lacks runs.")},
        auto_register=False,
        **_labels(settings.title or shown(name), problem),
    ) as dag:
        batches = plan()
        measured = measure.expand(batch=batches)
        published = publish(batches)
        judged = judge()
        measured >> published >> judged
        measured >> judged
    return dag


def _build_probes(name: str, file: Path, title: str | None, every_s: float, problem: str | None) -> DAG:
    def opened() -> Campaign:
        if problem:
            raise AirflowFailException(problem)
        return Campaign(name, load_campaign_file(file, check_targets=False), stored_campaign(store(), name))

    # The next run is the retry.
    @task(retries=0)
    def probe() -> None:
        """Probe each path once, and fail if no probe could be made."""
        if failure := opened().probe(only_due=False):
            raise LossprintError(failure)

    @task(trigger_rule=TriggerRule.ALL_DONE, outlets=[RUNS], retries=0)
    def publish() -> None:
        """Have the reports renewed now and then."""
        if not opened().reports_are_due():
            raise AirflowSkipException("The reports are recent.")
        announce(RUNS, [name])

    with DAG(
        f"lossprint_probes_{folder_name(name)}",
        schedule=DeltaTriggerTimetable(timedelta(seconds=every_s)),
        catchup=False,
        max_active_runs=1,
        default_args=_PROBES,
        auto_register=False,
        **_labels(title or shown(name), problem, "probes"),
    ) as dag:
        # Airflow judges a run by its last tasks. `judge` takes no worker, and makes the run red if `probe` failed.
        probe() >> [publish(), EmptyOperator(task_id="judge")]
    return dag


def _build_broken(name: str, problem: str) -> DAG:
    @task
    def read_file() -> None:
        """Fail with what is wrong with the campaign file."""
        raise AirflowFailException(problem)

    # It has a schedule so that it turns red, instead of merely falling silent.
    with DAG(
        _dag_id(name),
        schedule=CronTriggerTimetable("@hourly", timezone="UTC"),
        catchup=False,
        auto_register=False,
        **_labels(name, problem),
    ) as dag:
        read_file()
    return dag
