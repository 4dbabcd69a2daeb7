"""Campaigns under a running Airflow: `make up` on SQLite, and docker-compose.yml's services as plain processes."""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from itertools import permutations
from pathlib import Path
from typing import Any

import psutil
from scipy.stats import binomtest

import lossprint
from benchmarks.support.checks import Checks
from lossprint.base.programs import require_program
from lossprint.collectors.lab.fleet.fleet import Fleet
from lossprint.schema.process import LossProcess
from scripts import airflow_local
from scripts.airflow_control import DAGS_FOLDER, Api, Services, free_port, wait_for
from scripts.airflow_secrets import write_env
from tests.support import ROOT
from tests.support.campaigns import clashes, events, write_campaign

PATIENCE_S = 1500


def outcome(api: Api, dag_id: str, run_id: str) -> str:
    def ended() -> str | None:
        state = next(run["state"] for run in api.runs(dag_id) if run["dag_run_id"] == run_id)
        return state if state in ("success", "failed") else None

    return wait_for(f"{dag_id} to end", ended, PATIENCE_S, every_s=3)


def successes(api: Api, dag_id: str, run_type: str) -> list[dict[str, Any]]:
    return [run for run in api.runs(dag_id) if (run["run_type"], run["state"]) == (run_type, "success")]


def local(checks: Checks, folder: Path) -> None:
    """What `make up` and `make down` run."""
    home, port, dag_id = folder / "airflow", free_port(), "lossprint_campaign_lab-fleet"
    command = [sys.executable, "-m", "scripts.airflow_local", f"--home={home}", f"--port={port}"]
    began = time.monotonic()
    subprocess.run([*command, "up"], cwd=ROOT, check=True, stdout=subprocess.DEVNULL)
    try:
        api, lab_folder = Api(port, airflow_local.password_of(home)), (home / "ssh_config").resolve().parent
        mode = (home / "passwords.json").stat().st_mode & 0o777
        shown = f"in {time.monotonic() - began:.0f} s; the password's file has mode {mode:o}"
        checks.add("`make up` starts, with a private password", shown, mode == 0o600)
        fired = wait_for("two cycles", lambda: successes(api, dag_id, "scheduled")[1:], PATIENCE_S, every_s=5)
        api.call(f"dags/{dag_id}", {"is_paused": True}, "PATCH")
        paused = time.time()
        campaign = lossprint.campaign(home / "lossprint/campaigns/lab-fleet")
        cycles = campaign.runs().groupby("cycle").size().tolist()
        shown = f"{len(fired) + 1} times; runs in each cycle: {cycles}"
        checks.add("The campaign fires twice from its schedule", shown, cycles[:2] == [6, 6])

        processes = [*Services(home).processes(), *Services(home / "services").processes()]
        ours = {process.pid for process in processes}
        listening = [x.laddr for x in psutil.net_connections() if x.status == "LISTEN" and x.pid in ours]
        addresses = sorted({f"{address.ip}:{address.port}" for address in listening})
        checks.add("It listens on loopback only", ", ".join(addresses), addresses == [f"127.0.0.1:{port}"])

        for name, hosts in (("a lab path", {}), ("two SSH hosts", {"source": "amsterdam", "destination": "chennai"})):
            run_id = api.trigger("lossprint_measure", streams=[1], duration_s=8, export=["ns3"], **hosts)
            state = outcome(api, "lossprint_measure", run_id)
            report = max(home.glob("lossprint/measurements/*/report.html"), key=lambda file: file.stat().st_mtime)
            served = api.fetch(f"/lossprint/{report.relative_to(home / 'lossprint')}") == report.read_bytes()
            checks.add(
                f"The on-demand DAG on {name} ends in a report, served at its route",
                state,
                state == "success" and served,
            )

        steps = ("analyze", "export", "report")
        wait_for(
            "the assets' DAGs",
            lambda: all(successes(api, f"lossprint_{x}", "asset_triggered") for x in steps),
            PATIENCE_S,
            every_s=5,
        )
        exports = wait_for("exports", lambda: list(campaign.folder.glob("paths/*/exports/ns3")), PATIENCE_S)
        reports = list(campaign.folder.glob("paths/*/report.html"))
        shown = f"{len(reports)} reports, {len(exports)} models exported"
        checks.add("Assets trigger analysis, export and the index", shown, len(reports) == 6)

        time.sleep(max(paused + 3 * 120 - time.time(), 0))
        known, resumed = {run["dag_run_id"] for run in api.runs(dag_id)}, time.time()
        api.call(f"dags/{dag_id}", {"is_paused": False}, "PATCH")
        new = wait_for(
            "the next run", lambda: [x for x in api.runs(dag_id) if x["dag_run_id"] not in known], PATIENCE_S
        )
        age_s = resumed - datetime.fromisoformat(new[0]["run_after"]).timestamp()
        shown = f"after a pause of {(resumed - paused) // 120:.0f} intervals, the next run was due at {-age_s:+.0f} s"
        checks.add("Missed intervals are not replayed", shown, age_s < 120)
        processes += Services(home / "services").processes()
    finally:
        subprocess.run([*command, "down"], cwd=ROOT, check=True)
    left = [process for process in processes if process.is_running() and process.status() != psutil.STATUS_ZOMBIE]
    folders = [path for path in (home, lab_folder) if path.exists()]
    checks.add(
        "`make down` mid-cycle leaves nothing", f"{len(left)} processes, {len(folders)} folders", not left + folders
    )


class Stack:
    """The services of docker-compose.yml, with its commands and settings. Only addresses and folders differ."""

    def __init__(self, folder: Path, services: Services) -> None:
        self._folder, self.services = folder, services
        self._ports = {name: free_port() for name in ("postgres", "redis", "api-server")}
        write_env(folder / ".env")
        compose = require_program("docker-compose", purpose="read docker-compose.yml")
        argv = [
            compose,
            "--file",
            ROOT / "docker-compose.yml",
            "--env-file",
            folder / ".env",
            "config",
            "--format=json",
        ]
        text = subprocess.run(argv, check=True, capture_output=True, text=True).stdout.replace("$$", "$")
        for inside, here in {
            "@postgres:5432": f"@127.0.0.1:{self._ports['postgres']}",
            "@redis:6379": f"@127.0.0.1:{self._ports['redis']}",
            "//api-server:8080": f"//127.0.0.1:{self._ports['api-server']}",
            "/var/lib/lossprint": str(folder),
            "/opt/lossprint/dags": str(DAGS_FOLDER),
        }.items():
            text = text.replace(inside, here)
        self._config = json.loads(text)["services"]
        self.api = Api(self._ports["api-server"], self._config["api-server"]["environment"]["LOSSPRINT_ADMIN_PASSWORD"])

    def start(self) -> None:
        self._start_postgres()
        loopback = ["--bind", "127.0.0.1", "--port", str(self._ports["redis"]), "--save", ""]
        self.services.start("redis", [*self._config["redis"]["command"], *loopback], {}, cwd=self._folder)
        self.services.run("migrate", self._config["migrate"]["command"], self._settings("migrate", "migrate"))
        for name in ("api-server", "scheduler", "dag-processor"):
            self.services.start(name, self._config[name]["command"], self._settings(name, name))
        for number in range(self._config["worker"]["deploy"]["replicas"]):
            self.start_worker(f"worker-{number}")

    def start_worker(self, name: str) -> None:
        shutil.rmtree(self._folder / "homes" / name, ignore_errors=True)
        argv = [*self._config["worker"]["command"], "--celery-hostname", name]
        self.services.start(name, argv, self._settings("worker", name))

    def _settings(self, service: str, name: str) -> dict[str, str]:
        """Each has its own home, as in a container, so that none can lean on another's airflow.cfg."""
        return self._config[service]["environment"] | {
            "AIRFLOW_HOME": str(self._folder / "homes" / name),
            "AIRFLOW__API__HOST": "127.0.0.1",
            "AIRFLOW__API__PORT": str(self._ports["api-server"]),
            # Airflow's default would wait five minutes for the worker that we kill.
            "AIRFLOW__SCHEDULER__TASK_INSTANCE_HEARTBEAT_TIMEOUT": "120",
            "AIRFLOW__DAG_PROCESSOR__MIN_FILE_PROCESS_INTERVAL": "3600",
        }

    def _start_postgres(self) -> None:
        settings, port = self._config["postgres"]["environment"], str(self._ports["postgres"])
        programs = max(Path("/usr/lib/postgresql").glob("*/bin"), key=lambda path: float(path.parent.name))
        (home := self._folder / "postgres").mkdir()
        (home / "password").write_text(settings["POSTGRES_PASSWORD"])
        shutil.chown(home, "postgres")
        owner, user = {"user": "postgres", "cwd": home}, f"--username={settings['POSTGRES_USER']}"
        create = [
            programs / "initdb",
            "data",
            user,
            "--pwfile=password",
            "--auth=scram-sha-256",
            "--encoding=UTF8",
            "-N",
        ]
        self.services.run("initdb", create, {}, **owner)
        self.services.start(
            "postgres", [programs / "postgres", "-D", "data", "-h", "127.0.0.1", "-p", port, "-k", ""], {}, **owner
        )
        server = ["--host=127.0.0.1", f"--port={port}", user]
        wait_for("PostgreSQL", lambda: subprocess.call([programs / "pg_isready", "-q", *server]) == 0, 120)
        create = [programs / "createdb", *server, settings["POSTGRES_DB"]]
        self.services.run("createdb", create, {"PGPASSWORD": settings["POSTGRES_PASSWORD"]})


def _is_measuring(services: Services, worker: str) -> bool:
    """Whether one of its tasks has a session open. A shared connection that lingers has another command line."""
    for process in services.processes(worker):
        with suppress(psutil.Error):
            if process.name() == "ssh" and process.cmdline()[-1:] == ["sh"]:
                return True
    return False


def celery(checks: Checks, folder: Path) -> None:
    """A mesh of 6 hosts beside a second campaign on the same hosts. One worker is killed on the way."""
    hosts = ["amsterdam", "boston", "chennai", "denver", "essen", "fukuoka"]
    truth = {path: 0.015 + 0.001 * number for number, path in enumerate(permutations(hosts, 2))}
    loss = {path: LossProcess.independent(chance) for path, chance in truth.items()}
    ring = [{"source": host, "destination": hosts[number - 1]} for number, host in enumerate(hosts)]
    with Fleet(hosts, loss=loss, rate_bps=8e6, rtt_s=0.01, queue_packets=200) as fleet, Services(folder) as services:
        write_campaign(folder / "campaigns/mesh.yaml", fleet, duration="5s", limits={"workers": 2})
        write_campaign(folder / "campaigns/ring.yaml", fleet, paths=ring, duration="3s", repeats=2)
        stack = Stack(folder, services)
        stack.start()
        api, store = stack.api, folder / "store/campaigns"
        wait_for(
            "the DAGs", lambda: services.check() or api.call("dags/lossprint_campaign_ring"), PATIENCE_S, every_s=3
        )
        run_ids = {name: api.trigger(f"lossprint_campaign_{name}") for name in ("mesh", "ring")}

        wait_for("ten runs", lambda: len(events(store / "mesh", "finished")) >= 10, PATIENCE_S)
        workers = ("worker-0", "worker-1")
        busy = wait_for("a run", lambda: [x for x in workers if _is_measuring(services, x)], PATIENCE_S, every_s=0.2)
        kept = {file: file.read_bytes() for file in store.glob("*/runs/*/*/run.json")}
        services.kill(busy[0])
        stack.start_worker(busy[0])
        states = [outcome(api, f"lossprint_campaign_{name}", run_id) for name, run_id in run_ids.items()]
        mesh, second = (lossprint.campaign(store / name).runs() for name in run_ids)
        used = sum("task_id=measure" in services.log(name).read_text() for name in workers)
        shown = f"{' and '.join(states)}; {len(mesh)} and {len(second)} runs; {used} workers measured"
        met = states == ["success"] * 2 and (len(mesh), len(second), used) == (30, 12, 2)
        checks.add("Two campaigns, triggered through the REST API, complete under Celery", shown, met)
        tasks = [api.call(f"dags/lossprint_campaign_{x}/dagRuns/~/taskInstances")["task_instances"] for x in run_ids]
        retried = sum(task["task_id"] == "measure" and task["try_number"] > 1 for own in tasks for task in own)
        intact = all(file.read_bytes() == content for file, content in kept.items())
        shown = f"{retried} batches retried; the {len(kept)} runs from before are {'intact' if intact else 'changed'}"
        checks.add("A worker killed with SIGKILL loses and doubles no run", shown, intact and retried > 0)
        between = int(second.start.between(mesh.start.min(), mesh.end.max()).sum())
        shown = f"{len(clashes(store))} overlaps, with {between} runs of the second campaign during the mesh"
        checks.add("No host is in two tests at once", shown, not clashes(store) and between > 0)

        def linked() -> bool:
            return api.fetch("/lossprint/campaigns/mesh/index.html").count(b'/model.json"') == 30

        wait_for("an index with every model", linked, PATIENCE_S, every_s=5)
        models = [lossprint.load_model(store / f"mesh/paths/{a}--{b}/model.json") for a, b in truth]
        fitted = sum(model.family is not None for model in models)
        agree = sum(
            binomtest(int(run.lost_segments), int(run.segments), truth[run.source, run.destination]).pvalue > 0.001
            for run in mesh.itertuples()
        )
        shown = f"{fitted} models; {agree} loss rates agree with the path's own"
        checks.add("Each of 30 paths has its model, on the index page", shown, fitted == 30 and agree >= 29)


@contextmanager
def scratch(keep: Path | None) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as name:
        Path(name).chmod(0o711)  # PostgreSQL runs as its own user.
        try:
            yield Path(name)
        finally:
            if keep:
                shutil.copytree(name, keep, dirs_exist_ok=True, symlinks=True)


PARTS = {"celery": celery, "local": local}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--keep", type=Path, help="copy the results and logs to this folder")
    options, checks = parser.parse_args(), Checks()
    for name in options.only:
        with scratch(options.keep) as folder:
            PARTS[name](checks, folder)
    return checks.missed


if __name__ == "__main__":
    sys.exit(main())
