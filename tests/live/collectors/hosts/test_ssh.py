import re
import subprocess

import pytest

from lossprint.collectors.failure import Cause, RunError
from lossprint.collectors.hosts.session import Sessions
from lossprint.collectors.hosts.spec import parse_host
from lossprint.collectors.hosts.ssh import SshHost
from lossprint.collectors.lab.fleet.fleet import Fleet

pytestmark = [pytest.mark.lab, pytest.mark.root, pytest.mark.needs("sshd", "ssh-keygen")]


@pytest.fixture(scope="module")
def fleet():
    with Fleet(["a"]) as fleet:
        yield fleet


@pytest.fixture
def stranger(tmp_path):
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", tmp_path / "stranger"], check=True)
    return tmp_path / "stranger"


def connection(fleet, tmp_path, **settings):
    """Log in with the fleet's config, changed so, and give the connection's addresses."""
    text = fleet.ssh_config.read_text()
    for key in settings:
        text = re.sub(rf"^ *{key} .*\n", "", text, flags=re.MULTILINE)
    config = tmp_path / "my ssh $(config)"
    config.write_text("".join(f"{key} {value}\n" for key, value in settings.items()) + text)
    with Sessions(30) as sessions:
        reply = sessions.open(parse_host("a", ssh_config=config)).ask("printenv", "SSH_CONNECTION")
        sessions.wait()
    return reply.text


def test_runs_share_a_connection(fleet, tmp_path):
    assert connection(fleet, tmp_path) == connection(fleet, tmp_path)


def test_a_config_for_interactive_use_works(fleet, tmp_path):
    assert connection(fleet, tmp_path, RequestTTY="force", RemoteCommand="top").endswith(" 22")


@pytest.mark.parametrize("checking", ["ask", "no"])
def test_an_unknown_host_key_is_refused_whatever_the_config_says(fleet, tmp_path, checking):
    connection(fleet, tmp_path)  # an open connection must not vouch for another config
    with pytest.raises(RunError, match=r"host key is unknown or has changed.*running: ssh -F") as raised:
        connection(fleet, tmp_path, UserKnownHostsFile=tmp_path / "known", StrictHostKeyChecking=checking)
    assert (raised.value.cause, raised.value.host) == (Cause.SETUP, "a")


def test_accept_new_takes_a_first_key_but_not_a_changed_one(fleet, tmp_path, stranger):
    assert connection(fleet, tmp_path, UserKnownHostsFile=tmp_path / "empty", StrictHostKeyChecking="accept-new")
    (tmp_path / "known").write_text(f"fleet {stranger.with_suffix('.pub').read_text()}")
    with pytest.raises(RunError, match="host key is unknown or has changed"):
        connection(fleet, tmp_path, UserKnownHostsFile=tmp_path / "known", StrictHostKeyChecking="accept-new")


def test_a_refused_login_is_not_worth_a_retry(fleet, tmp_path, stranger):
    with pytest.raises(RunError, match=r"refused the login.*ssh-copy-id") as raised:
        connection(fleet, tmp_path, IdentityFile=stranger)
    assert not raised.value.retry


def test_a_key_that_others_can_read_is_named(fleet, tmp_path):
    exposed = tmp_path / "exposed"
    exposed.write_bytes((fleet.lab.folder / "user_key").read_bytes())
    exposed.chmod(0o644)
    with pytest.raises(RunError, match=f"other users can read.*chmod 600 {exposed}"):
        connection(fleet, tmp_path, IdentityFile=exposed)


def test_a_killed_ssh_is_not_blamed_on_the_config(tmp_path):
    (tmp_path / "config").write_text('Match exec "kill $PPID"\n')
    with pytest.raises(RunError, match="ssh was killed") as raised:
        SshHost("a", hostname="127.0.0.1", config=tmp_path / "config").command(["true"])
    assert raised.value.retry


def test_a_bad_config_is_named(fleet, tmp_path):
    with pytest.raises(RunError, match="Bad configuration option: nonsense"):
        connection(fleet, tmp_path, Nonsense="yes")
