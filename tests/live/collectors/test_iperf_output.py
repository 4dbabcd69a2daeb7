import json
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from lossprint.collectors.probes.iperf_output.read import looks_like_iperf, parse_iperf

SIZE = 2**20

# The program, the server's options, the client's, and which streams run from the server to the client.
LIVE = {
    "JSON": ("iperf3", "-J", "-J -P 2", [False, False]),
    "JSON, reverse": ("iperf3", "-J", "-J -R --get-server-output", [True]),
    "JSON, both ways": ("iperf3", "-J", "-J --bidir", [False, True]),
    "text": ("iperf3", "", "-V -P 2 --timestamps -T title -f K", [False, False]),
    "text, reverse": ("iperf3", "", "-R --get-server-output", [True]),
    "text, both ways": ("iperf3", "", "--bidir", [False, True]),
    "iperf 2": ("iperf", "-e -i 0.5", "-e -i 0.5", [False]),
    "iperf 2, reverse": ("iperf", "", "-R", [True]),
    "iperf 2, CSV": ("iperf", "-y C", "-y C -i 0.5", [False]),
}


def server_ports():
    """Free ports below those that clients are given, since only that tells the server in iperf 2's CSV."""
    for port in range(15_201, 16_000):
        try:
            socket.create_server(("127.0.0.1", port)).close()
        except OSError:
            continue
        yield port


def exchange(port, program, server_options, client_options, _):
    """One second at 8 Mb/s over loopback. Returns the port, and what the client and the server printed."""
    once = "-1" if program == "iperf3" else "-P 1"
    serve = f"{program} -s -B 127.0.0.1 -p {port} {once} {server_options}".split()
    with subprocess.Popen(serve, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as server:
        try:
            listening = f"until grep -q ':{port:04X} 0*:0000 0A' /proc/net/tcp; do sleep 0.05; done"
            subprocess.run(["sh", "-c", listening], timeout=30, check=True)
            connect = f"{program} -c 127.0.0.1 -p {port} -t 1 -b {8 * SIZE} {client_options}".split()
            client = subprocess.run(connect, capture_output=True, text=True, timeout=60, check=True)
            return port, client.stdout, server.communicate(timeout=30)[0]
        finally:
            server.kill()


@pytest.fixture(scope="module")
def live():
    with ThreadPoolExecutor(len(LIVE)) as pool:
        results = pool.map(lambda port, case: exchange(port, *case), server_ports(), LIVE.values())
        return dict(zip(LIVE, results, strict=True))


@pytest.mark.needs("iperf3", "iperf")
@pytest.mark.parametrize("name", LIVE)
def test_both_ends_of_a_real_test_tell_the_same_story(live, name):
    port, *outputs = live[name]
    (client,), (server,) = map(parse_iperf, outputs)
    assert all(looks_like_iperf(output) for output in outputs)
    assert {stream.client_port for stream in client.streams} == {stream.client_port for stream in server.streams}
    for result in (client, server):
        assert (result.error, result.protocol) == (None, "TCP")
        assert sorted(stream.reverse for stream in result.streams) == LIVE[name][3]
        for stream in result.streams:
            assert (stream.src_port if stream.reverse else stream.dst_port) == port
            size = stream.received_bytes or stream.sent_bytes
            assert SIZE / 16 < size < 16 * SIZE
            assert stream.goodput_bps == pytest.approx(8 * size / stream.duration_s, rel=0.6)


@pytest.mark.needs("iperf3", "iperf")
def test_totals_equal_iperfs_own_and_the_senders_state_is_found(live):
    output = live["JSON"][1]
    (result,), end = parse_iperf(output), json.loads(output)["end"]
    assert (result.sent_bytes, result.retransmits) == (end["sum_sent"]["bytes"], end["sum_sent"]["retransmits"])
    assert result.goodput_bps == pytest.approx(end["sum_received"]["bits_per_second"], rel=1e-3)
    for name in ("JSON", "JSON, reverse", "iperf 2"):
        stream = parse_iperf(live[name][1])[0].streams[0]
        assert 0 < stream.rtt_min_s <= stream.rtt_mean_s <= stream.rtt_max_s < 5
        assert stream.cwnd_max_bytes > 1000
        assert stream.retransmits is not None


@pytest.mark.needs("iperf3", "iperf")
@pytest.mark.parametrize("name", ["JSON", "text", "iperf 2", "iperf 2, CSV"])
def test_a_log_of_several_tests_gives_each(live, name):
    other = {"JSON": "JSON, reverse", "text": "text, reverse", "iperf 2": "iperf 2, reverse"}.get(name)
    first = live[name][1]
    second = live[other][1] if other else first.replace(str(live[name][0]), "5001")
    assert parse_iperf(first + second) == parse_iperf(first) + parse_iperf(second)


@pytest.mark.needs("iperf3", "iperf")
@pytest.mark.parametrize("command", ["iperf3 -J", "iperf3", "iperf"])
def test_a_refused_connection_is_an_error_whatever_the_exit_status(command):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        words = [*command.split(), "-c", "127.0.0.1", "-p", str(closed.getsockname()[1])]
        done = subprocess.run(
            words, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False, timeout=30
        )
    (result,) = parse_iperf(done.stdout)
    assert "refused" in result.error
    assert result.goodput_bps is None
