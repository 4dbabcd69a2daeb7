import subprocess

import pytest

import lossprint
from tests.support import cli, wire


def over_wifi(ip):
    """A data frame to an access point, with its SNAP header."""
    return (
        b"\x08\x01\0\0"
        + b"\x02\0\0\0\0\x01" * 3
        + b"\0\0"
        + b"\xaa\xaa\x03\0\0\0"
        + wire.ether_type(ip).to_bytes(2)
        + ip
    )


@pytest.fixture
def wifi(tmp_path):
    (tmp_path / "wifi.pcap").write_bytes(wire.pcap(wire.wrapped(wire.transfer(), over_wifi), 105))
    return tmp_path / "wifi.pcap"


def assert_is_the_transfer(losses):
    assert losses[["seq", "length"]].values.tolist() == [[wire.LOST_SEQ, wire.MSS]]
    assert losses["time"].item() == pytest.approx(wire.LOST_AT_NS / 1e9, abs=1e-5)


@pytest.mark.needs("tshark")
@pytest.mark.parametrize(("version", "snap"), [(4, 110), (6, 130)])
def test_a_link_type_that_the_core_lacks_is_read_even_with_only_headers(tmp_path, version, snap):
    (tmp_path / "wifi.pcap").write_bytes(wire.pcap(wire.wrapped(wire.transfer(version), over_wifi), 105, snap=snap))
    assert_is_the_transfer(lossprint.losses(tmp_path / "wifi.pcap"))


@pytest.mark.needs("tshark", "editcap")
@pytest.mark.parametrize("container", ["snoop", "netmon2"])
def test_a_container_that_the_core_lacks_is_read_at_either_end(tmp_path, container):
    plain, foreign = tmp_path / "plain.pcap", tmp_path / "foreign"
    plain.write_bytes(wire.pcap(wire.wrapped(wire.transfer(), wire.ethernet)))
    subprocess.run(["editcap", "-F", container, plain, foreign], check=True)
    assert_is_the_transfer(lossprint.losses(foreign))
    assert lossprint.flows(plain, receiver=foreign)["side"].tolist() == ["both"]


def test_without_tshark_the_error_says_how_to_get_it(wifi):
    assert "apt-get install tshark" in cli("losses", wifi, status=1, env={"PATH": ""}).stderr


@pytest.mark.needs("tshark")
def test_a_pipe_cannot_be_converted(wifi):
    with wifi.open("rb") as pipe:
        assert "Save it first" in cli("losses", "-", status=1, stdin=pipe).stderr


@pytest.mark.needs("tshark")
def test_errors_name_the_users_file_and_not_its_copy(tmp_path):
    udp = wire.Frame(0, over_wifi(wire.ip_packet(4, *wire.HOSTS[4], 17, bytes(8))))
    (tmp_path / "udp.pcap").write_bytes(wire.pcap([udp], 105))
    with pytest.raises(lossprint.LossprintError, match=r"udp\.pcap has no TCP"):
        lossprint.losses(tmp_path / "udp.pcap")
