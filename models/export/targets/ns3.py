"""A self-contained `ErrorModel` header for ns-3."""

from lossprint.models.export.render import render
from lossprint.models.export.target import Rendering, Source
from lossprint.models.loss.play.shares import time_shares
from lossprint.schema.process import LossProcess


def export(source: Source) -> Rendering:
    """The header, and a TCP transfer that uses it."""
    course, names = source.course(), ["path-loss.h", "linux-tcp.h", "example.cc", "build.sh"]
    names += ["path-changes.h"] * source.network.varies
    files = source.fill("ns3", *names, player=player_cpp(), process=process_cpp(source.process), course=course)
    return Rendering(files=files, run="sh build.sh example.cc && ./example", notes=["ns-3's TCP"], course=course)


def player_cpp() -> str:
    """C++ that defines `lossprint::PathLossErrorModel`, which plays any `lossprint::Process`."""
    return render("ns3/player.h.j2")


def process_cpp(process: LossProcess) -> str:
    """The process as a C++ expression."""
    return render("ns3/process.cc.j2", process=process, start=time_shares(process).tolist()).rstrip()
