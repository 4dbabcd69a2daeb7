import pytest

from lossprint.collectors.lab.path import RECEIVER, SENDER, LabPath
from lossprint.reports.text.numbers import show
from lossprint.reports.text.page.lab import emulated
from lossprint.schema.process import LossProcess
from lossprint.schema.run import End, HostFacts, LabFacts, RunRecord


def run(path=None, *, kind="ssh", lab=None):
    def end(near, far):
        links = path.topology().settings_between(near, far) if path else None
        return End(host=near, kind=kind, facts=HostFacts(lab_links=links))

    return RunRecord.model_construct(sender=end(SENDER, RECEIVER), receiver=end(RECEIVER, SENDER), lab=lab)


def test_all_that_was_set_is_named():
    path = LabPath(
        queue="red",
        loss=LossProcess.independent(0.01),
        policer={"rate": "5Mb/s", "bucket": 30_000},
        ack_loss=0.1,
        cross_traffic={"tcp_flows": 2},
    )
    assert emulated([run(path)]) == (
        "This path is emulated. It was set to 20 Mb/s, a RED queue of 67 packets, 20 ms of delay one way, "
        "1% random loss, a 5 Mb/s policer with a 30 kB bucket and 2 competing TCP flows; "
        "on the way back, 10% loss of ACKs."
    )


def test_real_runs_say_nothing_and_a_mixture_says_so():
    assert emulated([run()]) is None
    said = emulated([run(), run(LabPath()), run(LabPath(rate_bps=1e6))])
    assert said.startswith("2 of the 3 runs were on an emulated path. In the latest run it was set to 1 Mb/s,")


def test_runs_of_the_first_release_say_what_they_kept():
    lab = LabFacts(rate_bps=8e6, rtt_s=0.08, dropped_packets=1, fell_behind=False)
    assert "8 Mb/s and a round trip of 80 ms; its runs do not record what loss" in emulated([run(lab=lab)])
    assert emulated([run(kind="lab")]).endswith("Its runs do not record what was set.")


@pytest.mark.parametrize(("error", "text"), [(-0.004, "0%"), (0.004, "0%"), (-0.006, "-1%"), (0.25, "+25%")])
def test_an_error_that_rounds_to_nothing_has_no_sign(error, text):
    assert show(error, "error") == text
