"""What an exporter is given, and what it hands back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, Literal

from lossprint.base.arrays import Floats
from lossprint.base.errors import LossprintError
from lossprint.models.export.course import Course, Steps, check_changes, loss_steps
from lossprint.models.export.gemodel import independent_chance
from lossprint.models.export.network import Network
from lossprint.models.export.render import render
from lossprint.models.loss.file import MmppMatrices
from lossprint.models.loss.play.player import MAX_LOSSES
from lossprint.models.loss.play.shares import expected_visits, loss_rate
from lossprint.models.loss.play.steady import Behaviour, behaviour_of, steady_behaviour, steady_losses
from lossprint.schema.process import LossProcess

_CHANCE_EXCESS = 1.02

# A long sample takes most of an export's time, and one model often goes to several targets.
_steady_behaviour = lru_cache(maxsize=64)(steady_behaviour)

Substitute = Literal[
    "sample", "schedule", "independent", "outages", "shells", "gilbert_elliott", "fitted mmpp", "matched mmpp"
]
_ScopeNote = Literal["one chain", "one sample", "sample each flow"]
_ClockNote = Literal["counts packets", "counts time", "losses as outages", "one packet rate", "too fast", "no spells"]
_TcpNote = Literal["ns-2's TCP", "ns-3's TCP"]
_TraceNote = Literal["time column", "packet column", "spells file", "nothing lost"]
_LeftOutNote = Literal["no cycle", "no order", "no regimes", "even cycle", "chain restarts"]
Note = (
    _ScopeNote | _ClockNote | _TcpNote | _TraceNote | _LeftOutNote | Literal["sample ends", "rounded delay", "player"]
)
"""What to beware of in an export. `reports.text.export` has the sentences."""


@dataclass(frozen=True)
class Nearest:
    """What a target plays in place of a model that it cannot express."""

    kind: Substitute
    behaviour: Behaviour


@dataclass(frozen=True, kw_only=True)
class Source:
    """The model to export, and its path."""

    process: LossProcess
    network: Network
    statement: tuple[str, ...]
    """Lines that say where the model came from. They hold users' text."""
    packet_rate_per_s: float
    """The steady traffic that is assumed wherever time must become packets, or packets time."""
    threshold_packets: float
    """The gap that parts bursts in that traffic."""
    fitted_mmpp: MmppMatrices | None
    duration_s: float
    seed: int
    """With `duration_s`, it picks the sample for a target that takes a list of losses or a schedule."""

    @cached_property
    def behaviour(self) -> Behaviour:
        """What the steady traffic sees of the model."""
        return self.steady(self.process)

    @cached_property
    def independent(self) -> Behaviour:
        """What it sees of independent loss at the model's rate."""
        return self.steady(LossProcess.independent(self.behaviour.loss_rate))

    @property
    def bursty(self) -> bool:
        """Whether the model's bursts are larger than those that independent loss makes by chance."""
        return self.behaviour.mean_burst_size > _CHANCE_EXCESS * self.independent.mean_burst_size

    def steady(self, process: LossProcess) -> Behaviour:
        """What the same traffic sees of another process."""
        return _steady_behaviour(process, self.packet_rate_per_s, self.threshold_packets)

    @property
    def sample_packets(self) -> int:
        """How many packets the sample covers."""
        return max(round(self.duration_s * self.packet_rate_per_s), 1)

    @property
    def has_spells(self) -> bool:
        """Whether the model's chance of loss changes with time, so that a schedule can play it."""
        return self.process.takes_what_is_sent and independent_chance(self.process) is None

    @property
    def unkept(self) -> list[Note]:
        """What is lost of the model where a memoryless process stands in for it."""
        return ["no order"] if self.process.script else ["no cycle"] if self.process.period else []

    def sample(self, most: int = MAX_LOSSES) -> Floats:
        """The numbers of the lost packets in `duration_s` of the steady traffic."""
        expected = self.sample_packets * loss_rate(self.process, self.packet_rate_per_s)
        if expected > most:
            raise LossprintError(
                f"That would list about {expected:,.0f} losses, and the limit is {most:,}. Give a shorter --duration."
            )
        return steady_losses(self.process, self.packet_rate_per_s, self.sample_packets, seed=self.seed)

    def sampled(self, lost: Floats, kind: Substitute = "sample") -> Nearest:
        """A sample as what stands in for the model. It differs by chance alone."""
        return Nearest(kind, behaviour_of(lost, self.threshold_packets, len(lost) / self.sample_packets))

    def spells(self) -> Steps:
        """The chances of loss that the sample met."""
        return loss_steps(self.process, self.sample_packets / self.packet_rate_per_s, self.seed)

    def course(self, *, with_loss: bool = False) -> Course:
        """The path's changes over `duration_s`."""
        if not with_loss:
            return Course.draw(self.network, self.duration_s, self.seed)
        check_changes(expected_visits(self.process, self.duration_s))
        loss = loss_steps(self.process, self.duration_s, self.seed)
        return Course.draw(self.network, self.duration_s, self.seed, loss)

    def fill(self, target: str, *names: str, **context: Any) -> dict[str, str]:
        """Render `templates/TARGET/NAME.j2` for each name. The templates also get `source` and `network`."""
        return {name: render(f"{target}/{name}.j2", source=self, network=self.network, **context) for name in names}


@dataclass(frozen=True, kw_only=True)
class Rendering:
    """A model in one target's terms."""

    files: dict[str, str]
    run: str
    """The command that runs the example, from the folder of the files."""
    nearest: Nearest | None = None
    """None if the target plays the model itself."""
    notes: Sequence[Note] = ()
    rtt_ms: int | None = None
    """The round trip that is played, for the note `rounded delay`."""
    course: Course | None = None
    """The schedule that the files follow."""


@dataclass(frozen=True)
class Target:
    """An exporter, and what it can play of a path besides the loss."""

    export: Callable[[Source], Rendering]
    link: Literal["none", "optional", "needed"]
    """Whether it has a bottleneck. An optional one is left out unless its rate is known."""
    varies_delay: bool = False
    varies_capacity: bool = False
