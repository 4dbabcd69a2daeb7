"""`make up` and `make down`: Airflow on SQLite and loopback, with a campaign over a small fleet of lab hosts.

`up` leaves one supervisor running, which holds the lab and Airflow's three services. `airflow standalone` is not used
because it opens log servers on every interface.
"""

import argparse
import json
import os
import secrets
import shutil
import signal
import socket
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil

from lossprint.base.errors import LossprintError
from lossprint.base.programs import require_program
from lossprint.collectors.lab.fleet.fleet import Fleet
from lossprint.collectors.lab.real_time.support import why_no_lab
from lossprint.models.loss.file import build_model
from scripts.airflow_control import DAGS_FOLDER, Api, Services, wait_for
from scripts.airflow_secrets import fernet_key, write_private

ROOT = DAGS_FOLDER.parent
CAMPAIGN = Path(__file__).with_name("airflow_lab_fleet.yaml")
HOSTS = ("amsterdam", "boston", "chennai")

_START_WITHIN_S = 1200.0
_STOP_WITHIN_S = 60.0


def password_of(home: Path) -> str:
    """The password that `up` generated."""
    return str(json.loads((home / "passwords.json").read_text())["admin"])


def up(home: Path, port: int) -> None:
    """Start everything, and return when the DAGs are loaded."""
    services = Services(home)
    if services.processes("supervisor"):
        raise LossprintError("Airflow is up already. Run `make down` to stop it.")
    if home.exists():
        raise LossprintError(f"{home} is left from an earlier start. Copy what you want from it, and run `make down`.")
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError:
        raise LossprintError(f"Port {port} is taken. Choose another: LOSSPRINT_PORT={port + 1} make up") from None
    home.mkdir(mode=0o700, parents=True)
    write_private(home / "passwords.json", json.dumps({"admin": secrets.token_urlsafe(18)}))
    api = Api(port, password_of(home))
    print("Starting Airflow, which takes about a minute.", file=sys.stderr)
    if reason := _why_no_fleet():
        print(f"There will be no lab fleet. {reason}", file=sys.stderr)

    try:
        serve = [sys.executable, "-m", "scripts.airflow_local", "serve", f"--home={home}", f"--port={port}"]
        services.start("supervisor", serve, _user_folders(), cwd=ROOT)
        _wait_for_dags(services, api)
    except BaseException:
        down(home)
        raise
    print(f"Airflow   {api.url}\nUser      admin\nPassword  {password_of(home)}")
    print(f'Reports   "Loss reports" in the menu\nStop      make down, which also deletes {home}')


def serve(home: Path, port: int) -> None:
    """Run until told to stop, or until a service fails."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    settings = _settings(home, port)
    (logs := home / "services").mkdir()
    with ExitStack() as stack:
        if not _why_no_fleet():
            fleet = stack.enter_context(_fleet())
            (home / "campaigns").mkdir()
            (home / "ssh_config").symlink_to(fleet.ssh_config)
            shutil.copy(CAMPAIGN, home / "campaigns" / "lab-fleet.yaml")
            settings["LOSSPRINT_SSH_CONFIG"] = str(fleet.ssh_config)
        services = stack.enter_context(Services(logs))
        services.run("migration", ["airflow", "db", "migrate"], settings)
        services.start("api-server", ["airflow", "api-server"], settings)
        services.start("dag-processor", ["airflow", "dag-processor"], settings)
        # A task that starts before the API answers would fail.
        _wait_for_dags(services, Api(port, password_of(home)))
        services.start("scheduler", ["airflow", "scheduler", "--skip-serve-logs"], settings)
        while True:
            services.check()
            time.sleep(1)


def down(home: Path) -> None:
    """Stop whatever `up` started, even if its supervisor was killed, and delete its folder."""
    if not home.exists():
        return
    if not (home / "passwords.json").exists():
        raise LossprintError(f"`make up` did not make {home}, so it stays. Move it away.")
    supervisor = Services(home)
    # The supervisor is asked first, so that it can stop Airflow before the lab.
    for process in supervisor.processes("supervisor"):
        with suppress(psutil.Error):
            if "scripts.airflow_local" in process.cmdline():
                process.terminate()
                with suppress(LossprintError):
                    wait_for("the supervisor", lambda: not supervisor.processes(), _STOP_WITHIN_S, every_s=0.3)
    Services(home / "services").stop()
    supervisor.stop()
    shutil.rmtree(home)
    print(f"Airflow and its lab have stopped, and {home} is deleted.")


def _wait_for_dags(services: Services, api: Api) -> None:
    def loaded() -> object:
        services.check()
        return api.call("dags/lossprint_measure")

    wait_for("Airflow to load the DAGs", loaded, _START_WITHIN_S)


def _user_folders() -> dict[str, str]:
    names = [name for name in ("LOSSPRINT_CAMPAIGNS", "LOSSPRINT_STORE") if os.environ.get(name)]
    return {name: str(Path(os.environ[name]).expanduser().absolute()) for name in names}


def _why_no_fleet() -> str | None:
    if "LOSSPRINT_CAMPAIGNS" in _user_folders():
        return "The campaigns in LOSSPRINT_CAMPAIGNS take its place."
    try:
        require_program("sshd", purpose="run a fleet of lab hosts")
    except LossprintError as error:
        return str(error)
    return why_no_lab()


def _fleet() -> Fleet:
    """Each path has another kind of loss, and those that are not listed have none."""
    amsterdam, boston, chennai = HOSTS
    models = {
        (amsterdam, boston): build_model("bernoulli", loss_probability=0.005),
        (amsterdam, chennai): build_model("bernoulli", loss_probability=0.02),
        (boston, chennai): build_model("poisson", rate_per_s=4),
        (chennai, amsterdam): build_model(
            "burst_renewal", mean_burst_size=4, within_mean_s=0.01, between_mean_s=0.6, between_sd_s=0.12
        ),
    }
    loss = {path: model.process() for path, model in models.items()}
    return Fleet(HOSTS, loss=loss, rate_bps=20e6, rtt_s=0.03, queue_packets=200)


def _settings(home: Path, port: int) -> dict[str, str]:
    return {
        "AIRFLOW_HOME": str(home),
        "AIRFLOW__CORE__DAGS_FOLDER": str(DAGS_FOLDER),
        "AIRFLOW__CORE__LOAD_EXAMPLES": "false",
        "AIRFLOW__CORE__DAGS_ARE_PAUSED_AT_CREATION": "false",
        "AIRFLOW__CORE__EXECUTOR": "LocalExecutor",
        "AIRFLOW__CORE__PARALLELISM": "3",
        # The defaults are too short for a small machine that is busy with a lab.
        "AIRFLOW__CORE__DAGBAG_IMPORT_TIMEOUT": "300",
        "AIRFLOW__DAG_PROCESSOR__DAG_FILE_PROCESSOR_TIMEOUT": "300",
        "AIRFLOW__WORKERS__EXECUTION_API_TIMEOUT": "120",
        "AIRFLOW__DAG_PROCESSOR__MIN_FILE_PROCESS_INTERVAL": "60",
        "AIRFLOW__CORE__FERNET_KEY": fernet_key(),
        "AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_USERS": "admin:admin",
        "AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_PASSWORDS_FILE": str(home / "passwords.json"),
        "AIRFLOW__API__HOST": "127.0.0.1",
        "AIRFLOW__API__PORT": str(port),
        "AIRFLOW__API__BASE_URL": f"http://127.0.0.1:{port}",
        "AIRFLOW__API__SECRET_KEY": secrets.token_hex(32),
        "AIRFLOW__API_AUTH__JWT_SECRET": secrets.token_hex(32),
    }


def main() -> None:
    """Run the command line."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("command", choices=("up", "down", "serve"))
    parser.add_argument("--home", type=Path, default=ROOT / "out" / "airflow")
    parser.add_argument("--port", type=int, default=os.environ.get("LOSSPRINT_PORT") or "8080")
    options = parser.parse_args()
    home = options.home.resolve()
    try:
        if options.command == "down":
            down(home)
        else:
            {"up": up, "serve": serve}[options.command](home, options.port)
    except LossprintError as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
