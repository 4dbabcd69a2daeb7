import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import pytest

from lossprint.base.errors import LossprintError
from lossprint.collectors.lab.congestion import loader
from lossprint.collectors.lab.congestion.loader import loaded
from lossprint.collectors.lab.congestion.schemes import Scheme, parse
from lossprint.collectors.lab.real_time.network import Lab
from lossprint.collectors.lab.topology import Host, Link, Topology, Traffic
from lossprint.schema.process import Fixed, LossProcess, State
from tests.support import wait_until
from tests.support.unprivileged import python_without_privilege


def ebpf(test):
    return pytest.mark.root(pytest.mark.needs("clang", "bpftool")(test))


def setting(name):
    return Path(f"/proc/sys/net/ipv4/tcp_{name}").read_text().split()


def is_loaded(name):
    return name in setting("available_congestion_control")


def test_names_mean_the_papers_schemes():
    assert parse("fractional", streams=4) == Scheme(increase_packets=1 / 4)
    assert parse("combined:10", streams=6) == Scheme(increase_packets=1 / 60, first_is_reno=True)
    assert parse("multtcp:4") == Scheme(increase_packets=4, kept=7 / 8)
    assert parse("scalable:0.86") == Scheme(increase_packets=0, growth=0.01, kept=0.86, min_window_packets=8)
    with loaded("cubic") as name:
        assert name == "cubic"


@pytest.mark.parametrize("name", ["multtcp:0", "multtcp:", "fractional:x", "scalable:1", "combined:nan"])
def test_a_wrong_number_is_explained(name):
    with pytest.raises(LossprintError, match="The number after"):
        parse(name)


@ebpf
@pytest.mark.lab
def test_each_scheme_has_the_mean_window_of_its_sawtooth():
    """Every 300th packet is lost, so each window is periodic and a short run is enough."""
    period, rtt_s = 300, 0.02
    every = State(sojourn=Fixed(length=period), next=(1,), strike_on_entry=True)
    link = Link(nodes=("a", "b"), delay_s=rtt_s / 2, loss=LossProcess(clock="packets", scope="flow", states=(every,)))
    capped = Scheme(max_window_packets=6, slow_start=False)
    with ExitStack() as stack:
        traffic = [
            Traffic(source="a", destination="b", flows=n, congestion_control=stack.enter_context(loaded(c, streams=n)))
            for c, n in [("reno", 1), ("combined:2", 2), ("multtcp:2", 1), ("scalable", 1), (capped, 1)]
        ]
        hosts = (Host(name="a"), Host(name="b", delayed_acks=False))
        lab = stack.enter_context(Lab(Topology(hosts=hosts, links=(link,), traffic=traffic)))
        wait_until(lambda: lab.report().links[0].drops.get("systemic", 0) > 60)
        samples = []
        for _ in range(120):
            time.sleep(0.037)
            samples.append([window for entry in lab.report().traffic for window in entry.window_packets])
    reno, *combined, multtcp, scalable, limited = (sum(column) / len(column) for column in zip(*samples, strict=True))

    def sawtooth(increase, kept):
        return (period * increase * (1 + kept) / (2 * (1 - kept))) ** 0.5

    assert reno == pytest.approx(sawtooth(1, 0.5), rel=0.2)
    assert sorted(combined) == pytest.approx([sawtooth(1 / 4, 0.5), sawtooth(1, 0.5)], rel=0.2)
    assert multtcp == pytest.approx(sawtooth(2, 0.75), rel=0.2)
    assert scalable == pytest.approx(0.01 * period / 0.125 * (1 + 0.875) / 2, rel=0.2)
    assert max(sample[-1] for sample in samples) == 6 >= limited


@ebpf
def test_loads_are_independent_undone_and_never_the_default():
    default = setting("congestion_control")
    with loaded("scalable") as first:
        with loaded("scalable") as second, socket.socket() as chooser:
            chooser.setsockopt(socket.SOL_TCP, socket.TCP_CONGESTION, second.encode())
            assert first not in loader.sweep()
            assert setting("congestion_control") == default
        assert (is_loaded(first), is_loaded(second)) == (True, False)
    assert not is_loaded(first)


@ebpf
@pytest.mark.parametrize("holder_too", [False, True])
def test_a_killed_process_leaves_nothing_loaded(holder_too):
    code = "from lossprint.collectors.lab.congestion.loader import *\nwith loaded('scalable') as n: input(n + '\\n')"
    with subprocess.Popen([sys.executable, "-c", code], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as owner:
        name = owner.stdout.readline().decode().strip()
        assert is_loaded(name)
        if holder_too:
            os.kill(int(name.rpartition("_")[2], 16), signal.SIGKILL)
        owner.kill()
    wait_until(lambda: (holder_too and loader.sweep(), not is_loaded(name))[1])


@ebpf
def test_a_host_unloads_by_itself_at_the_deadline():
    with loaded("scalable", command=lambda argv: ["env", *argv], deadline_s=1) as name:
        wait_until(lambda: not is_loaded(name))


@ebpf
@pytest.mark.needs("setpriv")
def test_a_kernel_that_refuses_is_explained():
    def without_capabilities(argv):
        return ["setpriv", "--bounding-set=-all", *argv]

    with (
        pytest.raises(LossprintError, match=r"could not load .*not permitted.*takes root"),
        loaded("scalable", command=without_capabilities),
    ):
        pass


@pytest.mark.needs("setpriv")
def test_a_user_without_privilege_is_told_what_to_do():
    said = python_without_privilege("from lossprint.collectors.lab.congestion.loader import *; print(why_no_ebpf())")
    assert "choose one of the kernel's own" in said
