import subprocess

import pytest

import lossprint
from tests.support import cli
from tests.support.files import wire, wrappings


def over_fddi(ip):
    return b"\x50" + b"\x02" * 12 + wrappings.snap(ip)


@pytest.fixture
def fddi(tmp_path):
    (tmp_path / "fddi.pcap").write_bytes(wire.pcap(wire.wrapped(wire.transfer(), over_fddi), 10))
    return tmp_path / "fddi.pcap"


def assert_is_the_transfer(losses):
    assert losses[["seq", "length"]].values.tolist() == [[wire.LOST_SEQ, wire.MSS]]
    assert losses["time"].item() == pytest.approx(wire.LOST_AT_NS / 1e9, abs=1e-5)


@pytest.mark.needs("tshark")
@pytest.mark.parametrize(("version", "snap"), [(4, 110), (6, 130)])
def test_a_link_type_that_the_core_lacks_is_read_even_with_only_headers(tmp_path, version, snap):
    (tmp_path / "fddi.pcap").write_bytes(wire.pcap(wire.wrapped(wire.transfer(version), over_fddi), 10, snap=snap))
    assert_is_the_transfer(lossprint.losses(tmp_path / "fddi.pcap"))


@pytest.mark.needs("tshark", "editcap")
@pytest.mark.parametrize("container", ["snoop", "netmon2"])
def test_a_container_that_the_core_lacks_is_read_at_either_end(tmp_path, container):
    plain, foreign = tmp_path / "plain.pcap", tmp_path / "foreign"
    plain.write_bytes(wire.pcap(wire.wrapped(wire.transfer(), wire.ethernet)))
    subprocess.run(["editcap", "-F", container, plain, foreign], check=True)
    assert_is_the_transfer(lossprint.losses(foreign))
    assert lossprint.flows(plain, receiver=foreign)["side"].tolist() == ["both"]


def test_without_tshark_the_error_says_how_to_get_it(fddi):
    assert "apt-get install tshark" in cli("losses", fddi, status=1, env={"PATH": ""}).stderr


@pytest.mark.needs("tshark")
def test_a_pipe_cannot_be_converted(fddi):
    with fddi.open("rb") as pipe:
        assert "Save it first" in cli("losses", "-", status=1, stdin=pipe).stderr


@pytest.mark.needs("tshark")
def test_errors_name_the_users_file_and_not_its_copy(tmp_path):
    udp = wire.Frame(0, over_fddi(wire.ip_packet(4, *wire.HOSTS[4], 17, bytes(8))))
    (tmp_path / "udp.pcap").write_bytes(wire.pcap([udp], 10))
    with pytest.raises(lossprint.LossprintError, match=r"udp\.pcap has no TCP"):
        lossprint.losses(tmp_path / "udp.pcap")
