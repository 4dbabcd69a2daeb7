"""Splits paths into groups that share no host, and so can be measured at once: an edge colouring."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from lossprint.schema.settings import HostPair


def colour(paths: Sequence[HostPair]) -> list[list[HostPair]]:
    """Group distinct paths so that no host appears twice in a group.

    A full mesh gets the fewest groups possible. Anything else gets fewer than twice the fewest.
    """
    hosts = list(dict.fromkeys(host for path in paths for host in path))
    is_mesh = len(paths) == len(hosts) * (len(hosts) - 1)
    return _round_robin(hosts) if is_mesh else _first_fit(paths)


def _round_robin(hosts: Sequence[str]) -> list[list[HostPair]]:
    """The circle method of tournaments: hosts on a circle of odd size meet their mirror image in a turning axis."""
    size = len(hosts) - 1 + len(hosts) % 2
    groups = []
    for axis in range(size):
        group = [HostPair(hosts[(axis + k) % size], hosts[(axis - k) % size]) for k in range(1, size // 2 + 1)]
        if size < len(hosts):  # The host on the axis has no image, and meets the one that is off the circle.
            group.append(HostPair(hosts[axis], hosts[-1]))
        groups += [group, [HostPair(destination, source) for source, destination in group]]
    return groups


def _first_fit(paths: Sequence[HostPair]) -> list[list[HostPair]]:
    """Put each path in the first group that has both its hosts free, beginning with the busiest hosts."""
    degree = Counter(host for path in paths for host in path)
    busy: defaultdict[str, int] = defaultdict(int)  # Bit n is set if the host is in group n.
    groups: list[list[HostPair]] = []
    for path in sorted(paths, key=lambda path: -degree[path.source] - degree[path.destination]):
        taken = busy[path.source] | busy[path.destination]
        free_bit = ~taken & (taken + 1)
        if free_bit.bit_length() > len(groups):
            groups.append([])
        groups[free_bit.bit_length() - 1].append(path)
        busy[path.source] |= free_bit
        busy[path.destination] |= free_bit
    return groups
