"""Tcl for the stock ns-2 simulator."""

from lossprint.models.export.render import render
from lossprint.models.export.target import Rendering, Source
from lossprint.models.loss.play.shares import time_shares
from lossprint.schema.process import Exponential, Fixed, LossProcess, State

_FOR_EVER = 1e15


def export(source: Source) -> Rendering:
    """The player, and a TCP transfer that uses it."""
    course, names = source.course(), ["path_loss.tcl", "linux_tcp.tcl", "example.tcl"]
    names += ["path_changes.tcl"] * source.network.varies
    files = source.fill("ns2", *names, player=player_tcl(source.process), course=course)
    return Rendering(files=files, run="ns example.tcl", notes=["ns-2's TCP"], course=course)


def player_tcl(process: LossProcess) -> str:
    """Tcl that defines the class `PathLoss`, whose objects play this process. Its header says how to attach one."""
    states = tuple(_without_idle_steps(process, number) for number in range(len(process.states)))
    process = process.model_copy(update={"states": states})
    return render("ns2/player.tcl.j2", process=process, start=time_shares(process).tolist())


def _without_idle_steps(process: LossProcess, number: int) -> State:
    """The same state, but for returns to itself that change nothing. Each return would cost a call into Tcl."""
    state = process.states[number]
    stay = state.next[number]
    if state.strike_on_entry or stay == 0 or not process.rounded:
        return state
    if len(process.states) == 1:
        return state.model_copy(update={"sojourn": Fixed(length=_FOR_EVER)})
    if process.clock == "packets" and state.sojourn == Fixed(length=1) and stay < 1:
        leave = tuple(0.0 if other == number else chance / (1 - stay) for other, chance in enumerate(state.next))
        return state.model_copy(update={"sojourn": Exponential(mean=1 / (1 - stay)), "next": leave})
    return state
