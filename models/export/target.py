"""What an exporter is given, and what it hands back."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from lossprint.base.arrays import Floats
from lossprint.base.errors import LossprintError
from lossprint.models.export.network import Network
from lossprint.models.export.render import render
from lossprint.models.loss.file import MmppMatrices
from lossprint.models.loss.play.shares import loss_rate
from lossprint.models.loss.play.steady import Behaviour, behaviour_of, steady_behaviour, steady_losses
from lossprint.schema.process import LossProcess

MAX_LISTED_LOSSES = 2_000_000

_CHANCE_EXCESS = 1.02

Substitute = Literal["sample", "independent", "outages", "gilbert_elliott", "fitted mmpp", "matched mmpp"]
_ScopeNote = Literal["one chain", "one sample", "sample each flow"]
_ClockNote = Literal["counts packets", "counts time", "losses as outages", "one packet rate"]
_TcpNote = Literal["ns-2's TCP", "ns-3's TCP"]
Note = _ScopeNote | _ClockNote | _TcpNote | Literal["sample ends", "rounded delay", "time column", "packet column"]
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
    """With `duration_s`, it picks the sample for a target that takes only a list of losses."""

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
        return steady_behaviour(process, self.packet_rate_per_s, self.threshold_packets)

    @property
    def sample_packets(self) -> int:
        """How many packets the sample covers."""
        return max(round(self.duration_s * self.packet_rate_per_s), 1)

    def sample(self) -> Floats:
        """The numbers of the lost packets in `duration_s` of the steady traffic."""
        expected = self.sample_packets * loss_rate(self.process, self.packet_rate_per_s)
        if expected > MAX_LISTED_LOSSES:
            raise LossprintError(
                f"That would list about {expected:,.0f} losses, and the limit is {MAX_LISTED_LOSSES:,}. "
                "Give a shorter --duration."
            )
        lost = steady_losses(self.process, self.packet_rate_per_s, self.sample_packets, seed=self.seed)
        if not len(lost):
            raise LossprintError(f"This model lost nothing in {self.duration_s:g} s. Give a longer --duration.")
        return lost

    def sampled(self, lost: Floats) -> Nearest:
        """A sample as what stands in for the model. It differs by chance alone."""
        behaviour = behaviour_of(lost, self.threshold_packets, len(lost) / self.sample_packets)
        return Nearest("sample", behaviour)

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
    has_link: bool = True
    """Whether the files use the path's rate, delay and buffer."""
