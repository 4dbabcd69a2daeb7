"""One stack, taken through a campaign and then through its faults. The tests run in order, and build on each other."""

import json
import re
import shutil
import urllib.request
from collections import Counter
from urllib.parse import quote

import pytest

import lossprint
from lossprint.collectors.run.folder import checksums
from lossprint.schema.run import read_run
from tests.containers.compose.hosts import LOSS
from tests.containers.compose.stack import eventually
from tests.support import ROOT
from tests.support.campaigns import clashes, events

pytestmark = pytest.mark.timeout(3600)

FIRST_RELEASE = ROOT / "tests/fixtures/v1/campaign"
WEST, EAST = "lossprint_campaign_west", "lossprint_campaign_east"
SLOTS = 6


def dropped(stack, campaign):
    """How many attempts did not end in a run."""
    return len(stack.events(campaign, "started")) - len(stack.events(campaign, "finished"))


def pause_workers(stack):
    """Once every slot is free, which is only when Celery too has noted the end of the last task."""
    count = "SELECT count(*) FROM celery_taskmeta WHERE status = 'STARTED'"
    psql = ("exec", "-T", "postgres", "psql", "--username=airflow", "--tuples-only", "--command", count)
    eventually("idle workers", lambda: stack.is_idle() and not int(stack.compose(*psql)))
    stack.compose("pause", "worker")


def measuring(stack, dag_id):
    [task] = stack.tasks("task_id=measure&state=running", dag_id)
    return task


def test_the_guides_commands_start_three_workers_that_probe_on_schedule(stack):
    assert len(stack.containers("worker")) == 3
    [run] = eventually("the probes", lambda: [x for x in stack.api.runs("lossprint_probes_mesh") if x["end_date"]])
    assert (run["run_type"], run["state"]) == ("scheduled", "success")


def test_a_campaign_beside_one_of_the_first_release_ends_in_models_exports_and_reports(stack):
    shutil.copytree(FIRST_RELEASE / "results", stack.folder / "fleet.results")
    shutil.copy(FIRST_RELEASE / "fleet.yaml", stack.folder)
    shutil.copy(stack.folder / "keys/config", stack.folder / "campaigns/ssh_config")
    stack.follow("Bring earlier results")
    stack.follow("Add Prometheus")
    runs = [stack.trigger(f"lossprint_campaign_{name}") for name in ("mesh", "fleet")]
    assert [ended() for ended in runs] == ["success", "success"]

    rates = {
        x["run"][1][0]: x["figures"]["lost_segments"] / x["figures"]["segments"]
        for x in stack.events("mesh", "finished")
    }
    assert rates == pytest.approx(LOSS, rel=0.2)
    eventually("the reports", stack.is_idle)
    index, modelled = stack.stored("mesh/index.html").decode(), []
    for path in ("a--b", "b--c", "c--d", "d--a", "d--a--probes"):
        assert f'"paths/{path}/report.html' in index
        # Two seconds of random loss on a full link can pass for congestion, which gets no model.
        if json.loads(stack.stored(f"mesh/paths/{path}/model.json"))["family"]:
            modelled.append(path)
            assert f'"paths/{path}/exports/ns3/example.cc' in index
            assert b"tc " in stack.stored(f"mesh/paths/{path}/exports/netem/netem.sh")
    assert "d--a--probes" in modelled
    assert len(modelled) > 1
    eventually("a report of the old run", lambda: stack.stored("fleet/paths/a--b/report.html"))


def test_a_worker_gives_the_status_and_the_results_and_can_probe(stack):
    stack.follow("Operate it")
    assert "a → b" in stack.said[-1]
    assert lossprint.campaign(stack.folder / "mesh.results").status().complete
    stack.compose("exec", "-T", "worker", "lossprint", "probe", "a", "--duration=2s", "--max-loss=50%")


def test_prometheus_has_each_path_and_alerts_on_the_lossy(stack):
    def ask(query):
        address = f"http://127.0.0.1:{stack.ports['LOSSPRINT_PROMETHEUS_PORT']}/api/v1/query?query={quote(query)}"
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(address, timeout=60) as answer:
            return {x["metric"]["source"]: float(x["value"][1]) for x in json.load(answer)["data"]["result"]}

    rates = 'lossprint_loss_ratio{campaign="mesh", method="transfer"}'
    eventually("every path's metrics", lambda: len(ask(rates)) == len(LOSS))
    assert ask(rates) == pytest.approx(LOSS, rel=0.2)
    eventually("an alert", lambda: "d" in ask('ALERTS{alertname="LossprintLossHigh", method="probe"}'))


def test_a_campaign_that_is_announced_while_another_waits_gets_its_report_too(stack):
    pause_workers(stack)
    in_the_way = stack.trigger("lossprint_report")
    [asset] = stack.api.call("assets?name_pattern=lossprint_exports")["assets"]
    for name in ("mesh", "fleet"):
        stack.api.call("assets/events", {"asset_id": asset["id"], "extra": {"campaigns": [name]}})
    known = len(stack.api.runs("lossprint_report"))
    stack.compose("unpause", "worker")
    assert in_the_way() == "success"
    [run] = eventually("a report", lambda: [x for x in stack.api.runs("lossprint_report")[known:] if x["end_date"]])
    log = stack.api.fetch(
        f"/api/v2/dags/lossprint_report/dagRuns/{quote(run['dag_run_id'])}/taskInstances/index/logs/1"
    )
    assert re.findall(rb"campaigns/(\w+)/index.html", log) == [b"fleet", b"mesh"]


def test_tasks_beyond_the_slots_wait_and_those_that_redis_forgets_are_sent_again(stack):
    def in_redis():
        return int(stack.compose("exec", "-T", "redis", "redis-cli", "llen", "default"))

    pause_workers(stack)
    dags = ["lossprint_analyze", "lossprint_export", "lossprint_report", "lossprint_probes_mesh", WEST, EAST]
    runs = [stack.trigger(dag_id) for dag_id in dags]
    eventually("a full queue", lambda: len(stack.tasks("state=queued")) == SLOTS and in_redis() >= SLOTS / 2)
    runs.append(stack.trigger("lossprint_measure", source="a", destination="b", streams=[1], duration_s=1))
    eventually("a task that waits", lambda: stack.tasks("state=scheduled", "lossprint_measure"))
    stack.compose("restart", "redis")
    assert (len(stack.tasks("state=queued")), in_redis()) == (SLOTS, 0)
    stack.compose("unpause", "worker")
    assert [ended() for ended in runs] == ["success"] * len(runs)
    assert stack.api.call(f"eventLogs?event={quote('stuck in queued reschedule')}")["total_entries"] >= SLOTS / 2


def test_a_worker_is_killed_and_a_host_is_cut_off_each_in_mid_run(stack, hosts):
    before = dropped(stack, "west")
    west = stack.trigger(WEST)
    eventually("a transfer", lambda: hosts.hold_transfer("a"))
    killed = measuring(stack, WEST)
    stack.project.docker("kill", killed["hostname"])

    east = stack.trigger(EAST)
    eventually("a transfer", lambda: hosts.hold_transfer("c"))
    hosts.set_links("c", "down")
    assert hosts.leftovers("c")
    eventually("the hosts to clean up by themselves", lambda: not hosts.leftovers("a", "b", "c"))
    eventually(
        "the reason", lambda: ("unreachable", "c") in [(x["cause"], x["host"]) for x in stack.events("east", "failed")]
    )
    hosts.set_links("c", "up")

    assert (west(), east()) == ("success", "success")
    [retried] = stack.tasks(f"task_id=measure&run_id_pattern={quote(killed['dag_run_id'])}", WEST)
    assert retried["try_number"] > killed["try_number"]
    assert retried["hostname"] != killed["hostname"]
    assert dropped(stack, "west") > before


def test_a_campaigns_file_is_spoilt_in_mid_run(stack, hosts):
    def is_broken():
        return "broken" in [tag["name"] for tag in stack.api.call(f"dags/{EAST}")["tags"]]

    file = stack.folder / "campaigns/east.yaml"
    east, sound = stack.trigger(EAST), file.read_text()
    eventually("a transfer", lambda: hosts.transfer("c"))
    stack.compose("pause", "worker")
    file.write_text(f"{sound}durration: 5s\n")
    stack.compose("restart", "dag-processor")  # Which reads the files at once.
    eventually("the error to be seen", is_broken)
    stack.compose("unpause", "worker")
    assert east() == "success"
    file.write_text(sound)
    stack.compose("restart", "dag-processor")
    eventually("the mended file to be read", lambda: not is_broken())


def test_the_scheduler_is_killed_and_postgresql_restarts_each_in_mid_run(stack, hosts):
    west = stack.trigger(WEST)
    eventually("a transfer", lambda: hosts.transfer("a"))
    [scheduler] = stack.containers("scheduler")
    stack.project.docker("restart", "--time=0", scheduler)
    assert west() == "success"

    east = stack.trigger(EAST)
    eventually("a transfer", lambda: hosts.transfer("c"))
    stack.compose("restart", "postgres")
    assert east() == "success"


def test_the_stack_goes_down_in_mid_run_and_comes_up_again(stack, hosts):
    stack.compose("logs", "--no-color", "--timestamps")
    before = dropped(stack, "west")
    west = stack.trigger(WEST)
    eventually("a transfer", lambda: hosts.hold_transfer("a"))
    stack.compose("down")
    assert not stack.containers()
    eventually("the hosts to clean up by themselves", lambda: not hosts.leftovers())
    stack.compose("up", "--detach")
    assert west() == "success"
    assert dropped(stack, "west") > before


def test_every_service_is_healthy_and_no_dag_run_has_failed(stack, hosts):
    eventually("the reports", stack.is_idle)
    services = ["api-server", "dag-processor", "metrics", "postgres", "prometheus", "redis", "scheduler"]
    eventually("health", lambda: stack.health() == [(name, "healthy") for name in services + 3 * ["worker"]], 3)
    assert [run["dag_id"] for run in stack.dag_runs("state=failed")] == []
    assert hosts.leftovers() == []


@pytest.fixture(scope="module")
def volumes(stack, tmp_path_factory):
    folder = tmp_path_factory.mktemp("volumes")
    for name in ("store", "logs"):
        stack.compose("cp", f"api-server:/var/lib/lossprint/{name}", folder)
    return folder


@pytest.mark.parametrize(("name", "cycles"), [("mesh", [4]), ("west", [3] * 4), ("east", [3] * 4), ("fleet", [2])])
def test_no_run_is_lost_or_doubled(volumes, name, cycles):
    folder = volumes / "store/campaigns" / name
    entered = Counter(json.dumps(event["run"]) for event in events(folder, "finished"))
    assert list(entered.values()) == [1] * sum(cycles)
    assert len(list(folder.glob("runs/*/[!.]*/"))) == sum(cycles)
    campaign = lossprint.campaign(folder)
    assert campaign.runs().groupby("cycle").size().tolist() == cycles
    assert (campaign.status().complete, list(campaign.status().damaged)) == (True, [])
    for run in folder.glob("runs/*/[!.]*/"):
        assert read_run(run).status == "captured"
        assert checksums(run).items() <= read_run(run).files.items()


def test_no_host_was_in_two_tests_at_once(volumes):
    assert clashes(volumes / "store/campaigns") == []


def test_what_the_first_release_stored_is_unchanged(volumes):
    old, new = FIRST_RELEASE / "results", volumes / "store/campaigns/fleet"
    files = [file.relative_to(old) for file in old.glob("runs/*/*/*")]
    assert files
    assert [file for file in files if (new / file).read_bytes() != (old / file).read_bytes()] == []
    assert (new / "journal.jsonl").read_bytes().startswith((old / "journal.jsonl").read_bytes())


def test_no_secret_is_in_the_image_its_history_a_log_or_the_store(stack, volumes):
    docker = stack.project.docker
    secrets = [*stack.secrets().values(), *(stack.folder / "ssh/id_ed25519").read_text().splitlines()[4:6]]
    assert len(secrets) == 8
    stack.compose("logs", "--no-color", "--timestamps")
    ours = "tar -c /opt/lossprint/source /opt/lossprint/dags /var/lib/lossprint /home /root /etc /tmp"
    places = {
        "the output of Compose and the services": "\n".join(stack.said),
        "the history": docker("history", "--no-trunc", stack.image) + docker("inspect", stack.image),
        "the image": docker(
            "run", "--rm", "--user=0", stack.project.hosts_label, stack.image, "sh", "-c", ours, errors="replace"
        ),
    }
    places |= {file: file.read_text(errors="replace") for file in volumes.rglob("*") if file.is_file()}
    assert any("task_id=measure" in str(place) for place in places)
    token = re.compile(r"eyJ[\w-]{20,}\.eyJ[\w-]{20,}\.[\w-]{20,}")
    assert [place for place, text in places.items() if any(x in text for x in secrets) or token.search(text)] == []


@pytest.mark.parametrize("user_id", [0, 4321])
def test_ssh_finds_the_keys_whoever_owns_them(stack, hosts, user_id):
    project, image = stack.project, f"{stack.project.name}-user{user_id}"
    stack.build(image, user_id)
    keys = f"{project.name}-keys{user_id}"
    project.docker("volume", "create", project.hosts_label, keys)
    run = ("run", "--rm", project.hosts_label, f"--network={hosts.login_network}")
    fill = f"cp -p /keys/* /copy && chown -R {user_id} /copy"
    project.docker(*run, "--user=0", f"-v={stack.folder}/ssh:/keys:ro", f"-v={keys}:/copy", image, "sh", "-c", fill)
    said = project.docker(
        *run,
        f"-v={keys}:/home/lossprint/.ssh:ro",
        image,
        "sh",
        "-c",
        "test -w ~ -a -w /var/lib/lossprint/store && id -u && ssh a hostname",
    )
    assert said.split() == [str(user_id), "a"]
