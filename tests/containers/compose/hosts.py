"""Four machines to measure, as containers. Logins come over one private network, and tests go over another."""

import random

from tests.containers.compose import stand_ins

NAMES = ("a", "b", "c", "d")
LOSS = {"a": 0.01, "b": 0.02, "c": 0.025, "d": 0.04}
"""Of the data and the pings that each host sends over the second network."""

_FIND_CLIENT = "for _ in $(seq 100); do pgrep -f '^iperf3 .*-c ' && break; sleep 0.2; done"
_PATTERN, _LOST_IN_A_BLOCK = 6000, 5
# The address moves to a bridge, so that packets are lost after tcpdump has seen them and unknown to TCP, as on a path.
_START = """
data=$(ip -o address show to "$DATA_ADDRESS" | cut -d' ' -f2)
subnet=$(ip -o address show to "$DATA_ADDRESS" | awk '{print $4}')
for device in eth0 eth1; do tc qdisc add dev $device root tbf rate 20mbit burst 16k limit 300k; done
ip link add path gso_max_segs 1 type bridge
ip address del "$subnet" dev "$data"
ip link set "$data" master path
ip address add "$subnet" dev path
ip link set path up
nft -f - <<END
table netdev path {
    chain out {
        type filter hook egress device $data priority 0
        meta length > 1000 numgen inc mod $PATTERN { $LOST } drop
        icmp type echo-request numgen inc mod $PATTERN { $LOST } drop
    }
}
END
for program in tcpdump ping mtr-packet; do setcap cap_net_raw+ep /usr/bin/$program; done
install -d -o probe ~probe/.ssh
echo "$USER_KEY" >~probe/.ssh/authorized_keys
"""


class Hosts:
    def __init__(self, project):
        self._project, self._docker = project, project.docker
        self.login_network, self._data_network = f"{project.name}-logins", f"{project.name}-data"
        self.addresses = {}

    def start(self, keys):
        """Writes into `keys` what a user would bring: a key, a config and the hosts' own keys."""
        project, image, known = self._project, stand_ins.host(), []
        keys.mkdir()
        project.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", keys / "id_ed25519")
        for network in (self.login_network, self._data_network):
            self._docker("network", "create", "--internal", project.hosts_label, network)
        for name in NAMES:
            container = self._container(name)
            self._docker(
                *("run", "--detach", "--init", "--cap-add=NET_ADMIN", project.hosts_label, f"--name={container}"),
                *(f"--hostname={name}", f"--network={self.login_network}", f"--network-alias={name}"),
                *(image, "/usr/sbin/sshd", "-D", "-e"),
            )
            self._docker("network", "connect", self._data_network, container)
            address = f'{{{{(index .NetworkSettings.Networks "{self._data_network}").IPAddress}}}}'
            self.addresses[name] = self._docker("inspect", "--format", address, container).strip()
            # A fixed number in each block, so that even a short run meets the true rate. With only one, the gaps would
            # be as even as RED's.
            rng, block = random.Random(name), round(_LOST_IN_A_BLOCK / LOSS[name])
            blocks = (range(first, first + block) for first in range(0, _PATTERN, block))
            lost = [number for numbers in blocks for number in rng.sample(numbers, _LOST_IN_A_BLOCK)]
            settings = {
                "DATA_ADDRESS": self.addresses[name],
                "PATTERN": _PATTERN,
                "LOST": ", ".join(map(str, lost)),
                "USER_KEY": (keys / "id_ed25519.pub").read_text(),
            }
            self._docker("exec", *(f"--env={k}={v}" for k, v in settings.items()), container, "sh", "-ec", _START)
            known.append(f"{name} {self._shell(name, 'cat /etc/ssh/ssh_host_ed25519_key.pub')}")
        (keys / "known_hosts").write_text("".join(known))
        (keys / "config").write_text("User probe\n")
        (keys / "config").chmod(0o600)

    def transfer(self, name):
        """The process id of the host's iperf3 client, if it has one within some seconds."""
        return self._shell(name, _FIND_CLIENT).strip()

    def hold_transfer(self, name):
        """The same, and suspend it, so that a fault cannot come too late for the run."""
        return self._shell(name, f"pid=$({_FIND_CLIENT}) && kill -STOP $pid 2>/dev/null && echo $pid; true").strip()

    def set_links(self, name, state):
        self._shell(name, f"ip link set eth0 {state}; ip link set eth1 {state}")

    def leftovers(self, *names):
        """The login's processes, but for sshd's own, and its work folders."""
        look = "ps -u probe -o args= | grep -v '^sshd:'; find /tmp -mindepth 1 -user probe ! -name lossprint.lock"
        return [line for name in names or NAMES for line in self._shell(name, look).splitlines()]

    def _shell(self, name, script):
        return self._docker("exec", self._container(name), "sh", "-c", script)

    def _container(self, name):
        return f"{self._project.name}-{name}"
