"""The DAGs and the report route, in a real Airflow that loads them as a user's would."""

import json
import re
import socket

import pytest
from playwright.sync_api import expect

import lossprint
from lossprint.schema.process import LossProcess
from tests.support.campaigns import events, made_up_run, store_made_up, write_campaign
from tests.support.live.airflow import PASSWORD, Airflow
from tests.support.live.browser import DARK_PHONE, DESKTOP, chromium, wait_for_charts
from tests.support.live.fleet import FaultyFleet
from tests.support.site import browsing, crawl, fits, is_dark
from tests.support.surface import broken_promises, produced

DEAD = """
hosts: [x, y]
ssh_config: ../no_route
paths: mesh
schedule: "0 */6 * * *"
retries: 1
retry_delay: 0s
keep_captures: 7
"""


@pytest.fixture(scope="module")
def airflow(tmp_path_factory):
    home = tmp_path_factory.mktemp("airflow")
    with Airflow(home) as airflow:
        (home / "no_route").write_text("ProxyCommand false\n")
        (airflow.campaigns / "dead.yaml").write_text(DEAD)
        (airflow.campaigns / "typo.yaml").write_text(DEAD + "stream: 4\n")
        (airflow.store / "measurements/m").mkdir(parents=True)
        (airflow.store / "measurements/m/report.html").write_text("a report")
        (airflow.store / "measurements/m/way-out").symlink_to(home / "passwords.json")
        yield airflow


def crawled(airflow):
    def read(address):
        status, _, text = airflow.get(address, "cookie")
        return text.encode() if status == 200 else None

    reached, dead = crawl("/lossprint/", read)
    assert not dead
    return reached


def test_the_dags_and_routes_of_every_release_are_still_there(airflow):
    assert broken_promises("airflow", produced.from_airflow(airflow)) == []


def test_a_bare_number_of_keep_captures_is_warned_of_in_parsing(airflow):
    assert any("deleted after 7 seconds" in warning for warning in airflow.warnings())


def test_a_bad_campaign_file_breaks_only_its_own_dag(airflow):
    dags = airflow.dags()
    assert [dag_id for dag_id, dag in dags.items() if "broken" in dag["tags"]] == ["lossprint_campaign_typo"]
    assert "line 9, stream: unknown key" in dags["lossprint_campaign_typo"]["description"]
    assert (dags["lossprint_campaign_dead"]["cron"], dags["lossprint_campaign_dead"]["catchup"]) == (
        "0 */6 * * *",
        False,
    )
    assert airflow.run("lossprint_campaign_typo")["state"] == "failed"


@pytest.mark.needs("ssh")
def test_a_campaign_that_measured_nothing_is_red(airflow):
    run = airflow.run("lossprint_campaign_dead")
    assert (run["state"], run["tasks"]["judge"]) == ("failed", ["failed"])
    assert len(events(airflow.store / "campaigns/dead", "failed")) == 4
    assert run["events"] == {"lossprint_runs": {"campaigns": ["dead"]}}  # So the index shows the failures.


@pytest.mark.needs("ssh")
def test_a_file_that_breaks_later_keeps_its_tasks_and_begins_nothing_new(airflow):
    file = airflow.campaigns / "spoilt.yaml"
    file.write_text(DEAD)
    lossprint.campaign(file, out=airflow.store / "campaigns/spoilt").open_cycle(again=False)
    file.write_text(DEAD + "durration: 5s\n")
    dag, run = airflow.dags()["lossprint_campaign_spoilt"], airflow.run("lossprint_campaign_spoilt")
    file.unlink()
    assert ("broken" in dag["tags"], "durration" in dag["description"], dag["cron"]) == (True, True, "0 */6 * * *")
    assert (run["state"], run["tasks"]["plan"], "measure" in run["tasks"]) == ("failed", ["failed"], True)
    assert events(airflow.store / "campaigns/spoilt", "started") == []


@pytest.mark.needs("ping")
def test_probes_have_a_dag_of_their_own_which_renews_the_reports_only_now_and_then(airflow):
    hosts = "hosts: {here: local, lo: {host: 127.0.0.1, probe_only: true}}\n"
    (airflow.campaigns / "light.yaml").write_text(hosts + "probes: {duration: 1s, hops: false}\n")
    first = airflow.run("lossprint_probes_light")
    assert (first["state"], first["events"]) == ("success", {"lossprint_runs": {"campaigns": ["light"]}})
    campaign = lossprint.campaign(airflow.store / "campaigns/light")
    assert "here → lo" in campaign.report(analyze=False).read_text()
    second = airflow.run("lossprint_probes_light")
    assert (second["state"], second["events"]) == ("success", {})
    assert campaign.probes().lost.tolist() == [0, 0]


@pytest.mark.lab
@pytest.mark.root
@pytest.mark.needs("sshd", "iperf3", "tcpdump")
def test_a_dead_path_does_not_sink_a_campaign_on_its_way_to_the_index(airflow):
    with FaultyFleet(
        ["a", "b", "c"], loss={("a", "b"): LossProcess.independent(0.03)}, rate_bps=10e6, rtt_s=0.005
    ) as fleet:
        paths = [{"source": "a", "destination": ["b", "c"]}]
        file, probes = airflow.campaigns / "My fleet.yaml", {"duration": "1s", "hops": False}
        write_campaign(file, fleet, paths=paths, duration="3s", retries=0, analysis={"export": "ns3"}, probes=probes)
        fleet.stop_host("c")
        dag_id, probes_id = sorted(dag_id for dag_id in airflow.dags() if "my-fleet" in dag_id)
        assert airflow.run(probes_id)["state"] == "success"
        run = airflow.run(dag_id)
    assert (run["state"], run["events"]) == ("success", {"lossprint_runs": {"campaigns": ["My fleet"]}})
    assert "My fleet" in airflow.run("lossprint_analyze")["events"]["lossprint_models"]["campaigns"]
    assert [airflow.run(f"lossprint_{name}")["state"] for name in ("export", "report")] == ["success", "success"]
    [folder] = airflow.store.glob("campaigns/my-fleet*")
    assert [failure.destination for failure in lossprint.campaign(folder).status().failures] == ["c"]
    page = airflow.get(f"/lossprint/campaigns/{folder.name}/index.html", "token")[2]
    for text in (
        '"paths/a--b/model.json"',
        '"paths/a--b/exports/ns3/',
        "Cannot log in to c",
        '"paths/a--b--probes/report.html"',
    ):
        assert text in page
    home = f"/lossprint/campaigns/{folder.name}/paths/a--b"
    assert {f"{home}/history.html", f"{home}/report.html", f"{home}/exports/ns3/example.cc"} <= crawled(airflow)


@pytest.mark.lab
@pytest.mark.needs("iperf3", "tcpdump", "ns")
def test_the_on_demand_dag_measures_a_lab_path_and_exports_and_replays_its_model(airflow):
    lab = {"lab_rate_bps": 10e6, "lab_rtt_s": 0.01, "lab_loss": 0.03}
    run = airflow.run("lossprint_measure", streams=[1], duration_s=3, export=["netem"], validate="ns2", **lab)
    assert run["tasks"] == {"measure": ["success"], "export": ["success"], "validate": ["success"]}
    [folder] = (file.parents[1] for file in airflow.store.glob("measurements/manual*/exports/netem"))
    assert lossprint.load_model(folder / "model.json").summary.loss_rate.value == pytest.approx(0.03, rel=0.5)
    assert json.loads((folder / "summary.json").read_text())["replay"]["engine"] == "ns2"
    listed = airflow.get("/lossprint/", "token")[2]
    assert "Emulated path: 10 Mb/s, 10 ms, 3% loss" in listed
    assert f"{folder.name}/exports/netem/netem.sh" in listed


@pytest.mark.needs("iperf3")
def test_a_measurement_that_failed_is_listed_with_its_hosts_and_the_reason(airflow):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        server = f"iperf3://127.0.0.1:{closed.getsockname()[1]}"
        run = airflow.run("lossprint_measure", source="local", destination=server, streams=[1], duration_s=1)
    [row] = re.findall(r'(?s)<tr data-tags="failed">.*?</tr>', airflow.get("/lossprint/", "token")[2])
    assert run["state"] == "failed"
    assert re.search(rf"(?s)local → {server}.*\d\d:\d\d.*✕ failed.*127.0.0.1", row)


@pytest.mark.lab
@pytest.mark.needs("iperf3", "tcpdump")
def test_a_path_that_lost_nothing_is_no_failure(airflow):
    light = {"streams": [1], "duration_s": 1, "rate_cap_bps": 1e6, "lab_loss": 0}
    run = airflow.run("lossprint_measure", export=["NS-3"], validate="NS2", **light)
    assert run["tasks"] == {"measure": ["success"], "export": ["success"], "validate": ["success"]}


@pytest.mark.parametrize(
    "params",
    [
        {"sorce": "a.invalid"},
        {"export": ["ns3", "netme"]},
        {"validate": "ns4"},
        {"source": "-oProxyCommand=id", "destination": "local"},
    ],
)
def test_the_on_demand_dag_refuses_what_it_cannot_read(airflow, params):
    before = set(airflow.store.rglob("*"))
    assert airflow.run("lossprint_measure", **params)["state"] == "failed"
    assert set(airflow.store.rglob("*")) == before


@pytest.mark.parametrize("path", ["/lossprint/", "/lossprint/measurements/m/report.html", "/lossprint/missing"])
@pytest.mark.parametrize("login", [None, "forged"])
def test_reports_are_refused_without_a_login(airflow, path, login):
    assert airflow.get(path, login)[0] in (401, 403)


@pytest.mark.parametrize("login", ["token", "cookie"])
def test_reports_are_served_after_a_login_and_may_run_no_script_that_they_do_not_name(airflow, login):
    assert 'href="measurements/m/report.html"' in airflow.get("/lossprint/", login)[2]
    status, headers, text = airflow.get("/lossprint/measurements/m/report.html", login)
    assert (status, text) == (200, "a report")
    assert "default-src 'none'; script-src 'none'" in headers["content-security-policy"]


def test_nothing_outside_the_store_is_served(airflow):
    secret = airflow.store.parent / "passwords.json"
    for name in ("%2e%2e/passwords.json", "..%2fpasswords.json", str(secret), "measurements/m/way-out", "a%00b"):
        assert airflow.get(f"/lossprint/{name}", "token")[0] == 404


@pytest.mark.parametrize("device", [DESKTOP, DARK_PHONE], ids=["desktop", "dark phone"])
def test_a_link_leads_through_the_login_and_every_page_has_a_way_on(airflow, tmp_path, device):
    name, origin = f"tour{device['viewport']['width']}", airflow.serve()
    (tmp_path / "c.yaml").write_text(f"title: {name}\nhosts: [x, y]\npaths: mesh\n")
    campaign = lossprint.campaign(tmp_path / "c.yaml", out=airflow.store / "campaigns" / name)
    store_made_up(campaign.folder, [made_up_run(("x", "y"), cycle) for cycle in (1, 2, 3)])
    campaign.report(analyze=False)
    home = f"{origin}/lossprint/campaigns/{name}"
    with chromium() as browser:
        with browsing(browser, origin, "/lossprint/", **device) as tab:
            tab.goto(link := f"{home}/paths/x--y/history.html")
            tab.locator("input[name=username]").fill("admin")
            tab.locator("input[name=password]").fill(PASSWORD)
            tab.locator("button[type=submit]").click()
            tab.wait_for_url(link)
            wait_for_charts(tab)
            tab.get_by_role("link", name="Loss reports").click()
            expect(tab.get_by_role("row", name=name)).to_contain_text("x → y loses most", timeout=120_000)
            assert (fits(tab), is_dark(tab)) == (True, device is DARK_PHONE)

            tab.goto(f"{origin}/plugin/lossprint")
            frame = tab.frame_locator("iframe")
            frame.get_by_role("link", name=name).click()
            frame.get_by_role("link", name="History").click()
            frame.locator("#history svg .role-mark").first.wait_for(state="attached")
            tab.locator('a[href$="/plugin/lossprint"]').click()
            frame.get_by_role("heading", name="Loss reports").wait_for()
            login = tab.context.storage_state()

        with browser.new_context(storage_state=login, **device) as context:  # A 404 is itself a console message.
            tab = context.new_page()
            assert tab.goto(f"{home}/paths/x--y/exports/<b>.sh").status == 404
            assert "exports/<b>.sh" in tab.inner_text(".subtitle")
            tab.get_by_role("link", name=f"Go to campaigns/{name}").click()
            tab.wait_for_url(f"{home}/index.html")
            assert tab.goto(f"{home}/").url == f"{home}/index.html"
