"""A self-contained `ErrorModel` header for ns-3."""

from lossprint.models.export.render import render
from lossprint.models.export.target import Rendering, Source
from lossprint.models.loss.play.player import time_shares
from lossprint.schema.process import LossProcess

LIBRARIES = tuple(
    f"-lns3-{name}" for name in ("applications", "internet", "point-to-point", "traffic-control", "network", "core")
)
"""Named outright, because Debian's pkg-config files list libraries that its ns-3 package does not install."""


def export(source: Source) -> Rendering:
    """The header, and a TCP transfer that uses it."""
    files = source.fill("ns3", "path-loss.h", "example.cc", player=player_cpp(), process=process_cpp(source.process))
    return Rendering(files=files, run=f"g++ -std=c++17 example.cc -o example {' '.join(LIBRARIES)} && ./example")


def player_cpp() -> str:
    """C++ that defines `lossprint::PathLossErrorModel`, which plays any `lossprint::Process`."""
    return render("ns3/player.h.j2")


def process_cpp(process: LossProcess) -> str:
    """The process as a C++ expression."""
    return render("ns3/process.cc.j2", process=process, start=time_shares(process).tolist()).rstrip()
