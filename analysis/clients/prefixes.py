"""The groups of paths whose senders, or whose receivers, share a prefix."""

import ipaddress
import socket
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from lossprint.base.arrays import Floats, Ints

End = Literal["src", "dst"]

_LENGTHS = {
    4: {32: 1.0, 24: 1.0, 16: 0.5, 8: 0.2} | {length: 0.1 for length in range(23, 8, -1) if length != 16},
    6: {128: 1.0, 48: 1.0, 64: 0.5, 56: 0.5, 32: 0.5} | dict.fromkeys([60, 52, 44, 40, 36, 28, 24, 120, 112], 0.1),
}
_LENGTHS[4] |= dict.fromkeys([25, 26, 27, 28], 0.03)
"""How likely a fault is to follow a prefix of each length. Of prefixes with the same paths, the first names them."""


@dataclass(frozen=True)
class Groups:
    """With the paths in `order`, group `n` is those from `first[n]` up to `after[n]`."""

    end: End
    order: Ints
    first: Ints
    after: Ints
    length: Ints
    weight: Floats

    def sums(self, values: Floats) -> Floats:
        """The total of each group."""
        running = np.append(0, np.cumsum(values[self.order]))
        return np.asarray(running[self.after] - running[self.first])

    def members(self, n: int) -> Ints:
        """The paths of one group."""
        return self.order[self.first[n] : self.after[n]]

    def prefix(self, n: int, paths: pd.DataFrame) -> str:
        """Its name. A single host has no length."""
        host = str(paths[self.end].iloc[self.order[self.first[n]]])
        network = ipaddress.ip_network((host, int(self.length[n])), strict=False)
        return host if network.num_addresses == 1 else str(network)


def groups_of(paths: pd.DataFrame) -> Iterator[Groups]:
    """Each set of two paths or more, and fewer than all, that one prefix picks out at one end."""
    ends: tuple[End, End] = ("dst", "src")
    for end in ends:
        is_v6 = paths[end].str.contains(":", regex=False).to_numpy()
        for version, rows in ((4, np.flatnonzero(~is_v6)), (6, np.flatnonzero(is_v6))):
            if len(rows) > 1:
                yield _groups(end, version, rows, paths[end].iloc[rows].tolist(), len(paths))


def _groups(end: End, version: int, rows: Ints, hosts: list[str], total: int) -> Groups:
    family = socket.AF_INET if version == 4 else socket.AF_INET6
    octets = np.frombuffer(b"".join(socket.inet_pton(family, host) for host in hosts), np.uint8).reshape(len(hosts), -1)
    order = np.lexsort(octets.T[::-1])
    differing = np.unpackbits(octets[order][1:] ^ octets[order][:-1], axis=1)
    shared = np.where(differing.any(axis=1), differing.argmax(axis=1), differing.shape[1])
    found = []
    for length, weight in _LENGTHS[version].items():
        edges = np.concatenate([[0], np.flatnonzero(shared < length) + 1, [len(hosts)]])
        found.append(pd.DataFrame({"first": edges[:-1], "after": edges[1:], "length": length, "weight": weight}))
    table = pd.concat(found).drop_duplicates(["first", "after"])
    table = table[(table["after"] - table["first"]).between(2, total - 1)]
    return Groups(end, rows[order], *(table[name].to_numpy() for name in table))
