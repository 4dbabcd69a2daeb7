"""Where the DAGs and the plugin find campaign files and keep results."""

import os
from collections.abc import Collection, Iterable
from datetime import timedelta
from pathlib import Path
from urllib.parse import quote

from airflow.configuration import AIRFLOW_HOME, conf

from lossprint.base.errors import LossprintError
from lossprint.store.layout import STORE_VARIABLE, folder_name

URL_PREFIX = "/lossprint"

TASK_DEFAULTS = {"retries": 2, "retry_delay": timedelta(seconds=15)}
"""Tasks resume where they stopped, so a retry costs little."""


def store() -> Path:
    """The folder of all results. Every worker and the API server must see it at the same place."""
    return _folder(STORE_VARIABLE, "lossprint")


def campaign_files() -> list[Path]:
    """The campaign files, each of which becomes a DAG."""
    found = _folder("LOSSPRINT_CAMPAIGNS", "campaigns").glob("[!.]*")
    return sorted(file for file in found if file.suffix.lower() in (".yaml", ".yml"))


def max_mapped_tasks() -> int:
    """The most tasks that one task may expand into."""
    return conf.getint("core", "max_map_length")


def ssh_config() -> Path | None:
    """The SSH config for on-demand measurements, if it is not the worker's own."""
    name = os.environ.get("LOSSPRINT_SSH_CONFIG")
    return Path(name) if name else None


def run_folder(kind: str, run_id: str) -> Path:
    """The folder for the results of one DAG run. Whoever triggers a run chooses its id, so it can hold anything."""
    return store() / kind / folder_name(run_id)


def refuse_unknown(given: Iterable[str], known: Collection[str]) -> None:
    """Airflow lets a misspelt parameter through, and the run would then go on with the default."""
    for name in given:
        if name not in known:
            raise LossprintError(f"There is no parameter {name!r}. Choose from {', '.join(known)}.")


def link(file: Path) -> str:
    """The address of a file of the store, behind Airflow's login."""
    base_url = conf.get("api", "base_url", fallback="").rstrip("/")
    return f"{base_url}{URL_PREFIX}/{quote(os.fsencode(file.relative_to(store())))}"


def _folder(variable: str, default: str) -> Path:
    return Path(os.environ.get(variable) or Path(AIRFLOW_HOME, default)).expanduser().absolute()
