from lossprint.collectors.hosts.load import host_load, load_warnings


def counters(*, rx_dropped=0, backlog=0, softnet=0, resent=0, cores=("0 0 0 0 0 0 0 0", "0 0 0 0 0 0 0 0")):
    whole = " ".join(str(sum(map(int, ticks))) for ticks in zip(*(core.split() for core in cores), strict=True))
    return {
        "dev": f"Inter-| Receive\n    lo:{' 9' * 16}\n  eth0:1 2 0 {rx_dropped}{' 0' * 12}",
        "mib": f"Tcp: MaxConn RetransSegs\nTcp: -1 {resent}\nTcpExt: TCPBacklogDrop\nTcpExt: {backlog}",
        "softnet": f"0000ffff {softnet:08x} 00000001\n0000ffff {softnet:08x} 00000001",
        "cpu": "\n".join([f"cpu  {whole} 0 0", *(f"cpu{n} {core} 0 0" for n, core in enumerate(cores))]),
    }


def load(iperf_cpu=0.1, **after):
    return host_load(counters(), counters(**after), interface="eth0", iperf_cpu=iperf_cpu)


def test_counts_only_what_happened_during_the_run():
    before, after = counters(rx_dropped=5, backlog=9, resent=100), counters(rx_dropped=8, softnet=16, resent=142)
    found = host_load(before, after, interface="eth0", iperf_cpu=None)
    assert {name: count for name, count in found.drops.items() if count} == {
        "interface_rx_dropped": 3,
        "input_backlog": 32,
    }
    assert found.retransmitted_segments == 42
    (warning,) = load_warnings("far", found)
    assert "far itself dropped packets during the run (interface rx dropped: 3, input backlog: 32;" in warning


def test_a_quiet_host_has_no_warning():
    found = load(cores=("10 0 10 80 0 0 0 0", "0 0 0 90 0 0 10 0"))
    assert (found.cpu, found.interrupt_cpu, found.saturated) == (0.15, 0.1, False)
    assert load_warnings("far", found) == []


def test_each_way_of_saturating_the_cpu():
    cases = {
        "all cores: 95%": load(cores=("50 0 45 5 0 0 0 0", "0 0 0 5 0 0 0 95")),
        "one core's interrupts: 97%": load(cores=("0 0 0 3 0 7 90 0", "0 0 0 100 0 0 0 0")),
        "iperf: 99%": load(iperf_cpu=0.99),
    }
    for reason, found in cases.items():
        assert found.saturated
        assert f"was saturated ({reason})" in load_warnings("far", found)[0]


def test_niced_work_does_not_saturate():
    assert not load(cores=("0 100 0 0 0 0 0 0", "0 100 0 0 0 0 0 0")).saturated
