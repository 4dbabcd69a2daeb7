import pytest

from lossprint.collectors.hosts.host import IperfServer, LocalHost
from lossprint.collectors.hosts.spec import HostSpecError, parse_host
from lossprint.collectors.hosts.ssh import SshHost


@pytest.mark.parametrize(
    ("spec", "host"),
    [
        ("local", LocalHost()),
        ("far", SshHost("far", "far")),
        ("ssh://local", SshHost("ssh://local", "local")),
        ("ann@far.example:2222", SshHost("ann@far.example:2222", "far.example", "ann", 2222)),
        ("ann@corp@far", SshHost("ann@corp@far", "far", "ann@corp")),
        ("2001:db8::1", SshHost("2001:db8::1", "2001:db8::1")),
        ("ann@2001:db8::1", SshHost("ann@2001:db8::1", "2001:db8::1", "ann")),
        ("[2001:db8::1]:22", SshHost("[2001:db8::1]:22", "2001:db8::1", None, 22)),
        ("iperf3://far/", IperfServer("iperf3://far/", "far", 5201)),
        ("iperf3://2001:db8::1", IperfServer("iperf3://2001:db8::1", "2001:db8::1", 5201)),
        ("iperf3://[::1]:5300", IperfServer("iperf3://[::1]:5300", "::1", 5300)),
    ],
)
def test_reads_each_form(spec, host):
    assert parse_host(spec) == host


@pytest.mark.parametrize(
    "text", ["", "-oProxyCommand=id", "a b", "a'b", 'a"b', "$(id)", "a`id`", "a;b", "a\n", "fe80::1%$(id)", "x" * 5000]
)
def test_text_that_could_be_a_command_or_an_option_is_no_host_user_or_address(text):
    for spec in (text, f"{text}@far", f"ann@{text}", f"iperf3://{text}", f"[{text}]:22"):
        with pytest.raises(HostSpecError, match="is not a host"):
            parse_host(spec)
    with pytest.raises(HostSpecError, match="not a host name or an IP address"):
        parse_host("far", address=text)


@pytest.mark.parametrize("spec", ["far:0", "far:65536", "far:ssh", "http://far", "iperf3://ann@far"])
def test_refuses_bad_ports_and_schemes(spec):
    with pytest.raises(HostSpecError):
        parse_host(spec)


@pytest.mark.needs("ssh")
def test_a_label_never_reaches_the_command(tmp_path):
    (tmp_path / "config").write_text("Host far\n  HostName 192.0.2.7\n")
    host = parse_host("far", name="-v $(id) 'x'", ssh_config=tmp_path / "config")
    assert host.name == "-v $(id) 'x'"
    assert host.command(["sh"])[-3:] == ["--", "far", "sh"]
    assert not any("$(id)" in word for word in host.command(["sh"]))
    assert host.data_address() == "192.0.2.7"
