"""`model.json`: the chosen model, the evidence for it, and where the data came from."""

import json
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, ValidationError, model_validator

from lossprint.base.errors import LossprintError
from lossprint.base.files import read_text, write_json
from lossprint.models.loss.model import Figure, Model, Record
from lossprint.schema.process import Clock, Positive, Scope

FORMAT_VERSION = 1
MODEL_FILE = "model.json"
MAX_FILE_BYTES = 20_000_000


class PathFacts(Record):
    """What a replay needs to know of the path besides its loss."""

    capacity_bps: Positive | None = None
    capacity_is_lower_bound: bool = False
    """True if the measurement never filled the path."""
    base_rtt_s: Positive | None = None
    queue_packets: Annotated[int, Field(ge=0)] | None = None
    queue_is_lower_bound: bool = False
    """True if the measurement did not show where the buffer ends."""
    mss_bytes: Annotated[int, Field(gt=0)] | None = None
    congestion_control: str | None = None
    packet_rate_per_s: Positive | None = None
    """The mean rate of the packets that met one copy of the model while it was measured."""


class Provenance(Record):
    """Where the data came from."""

    inputs: tuple[str, ...] = ()
    run_ids: tuple[str, ...] = ()
    """The runs that were fitted, which a validation must not use."""
    capture_ids: tuple[str, ...] = ()
    """The same runs, as they are known from their captures alone."""
    left_out: tuple[str, ...] = ()
    """What was kept out of the fit, and why."""
    lossprint_version: str | None = None


class MmppMatrices(Record):
    """The Markov-modulated Poisson process that fits best, with as many states as the data supports."""

    unit: Literal["s", "packet"] = "s"
    """Rates are per second, or per packet if the data has no times."""
    scope: Scope = "link"
    generator: tuple[tuple[float, ...], ...]
    """Row i, column j is the rate of moving from state i to state j. Rows sum to 0."""
    rates: tuple[float, ...]
    """The loss rate in each state."""
    parameters: dict[str, Figure] = Field(default_factory=dict)
    """The same numbers with their intervals, named as in the family that plays them."""

    @model_validator(mode="after")
    def _check_shape(self) -> Self:
        if not self.rates or {len(self.generator), *map(len, self.generator)} != {len(self.rates)}:
            raise ValueError("`generator` needs a row and a column for each of the `rates`")
        return self

    def model(self) -> Model:
        """The same process as a model that can be played."""
        families = ("poisson", "mmpp") if self.unit == "s" else ("bernoulli", "gilbert_elliott")
        family = families[len(self.rates) > 1]
        states = len(self.rates) if family == "mmpp" else None
        return Model(family=family, scope=self.scope, states=states, parameters=self.parameters)


class SixState(Record):
    """The model of Hacker, Noble and Athey."""

    as_published: Model
    rate_matched: Model


class Traits(Record):
    """What a model should reproduce, all measured in the same way on the path's losses."""

    rate: float
    """Losses a second, or a packet if the data has no times."""
    mean_burst_size: float | None = None
    dispersion: float | None = None
    """The variance over the mean of the number of losses in a window."""


class Ranked(Record):
    """How one family did, on the clock and scope that suit it best."""

    family: str
    title: str
    clock: Clock | None = None
    scope: Scope | None = None
    states: int | None = None
    parameter_count: int | None = None
    held_out_per_loss: float | None = None
    """Log-likelihood of data kept out of the fit, per loss, less that of the best family. 0 is best."""
    traits: Traits | None = None
    """The path's traits, off by the factors by which the model misses them when played on its own clock and scope."""
    reproduces: bool | None = None
    """Whether those traits agree with the measured ones."""
    verdict: Literal["chosen", "as good", "worse", "not fitted"]
    reason: str | None = None


class Case(Record):
    """One answer to the question of clock and scope."""

    clock: Clock
    scope: Scope
    log_likelihood_behind: float | None = None
    """How far the best model of this case falls behind the best of all, on held-out data. Null if it was not tried."""
    possible: bool
    """False if the data rules it out."""


class SweepPoint(Record):
    """The loss at one stream count and rate cap."""

    streams: int
    rate_cap_bps: float | None = None
    runs: int
    losses: int
    losses_per_s: Figure
    """The same at every point if loss follows time on the link; in proportion to `streams` if on each flow."""
    loss_rate: Figure
    """The same at every point if loss follows packets."""


class ClockFinding(Record):
    """Whether loss follows time or packets, and strikes the link or each flow."""

    clock_known: bool
    scope_known: bool
    cases: tuple[Case, ...]
    text: str
    """The finding in words, with the cases that the data cannot separate."""
    sweep: str | None = None
    """The measurement that would separate them."""
    points: tuple[SweepPoint, ...] = ()


class Evidence(Record):
    """What the model was fitted to, and how the families compared."""

    losses: int
    runs: int
    watched_s: float | None = None
    """Time in which a loss could have been seen."""
    packets: int | None = None
    seed: int = 0
    losses_ranked: int | None = None
    """Fewer than `losses` if the families were compared on an even sample of a very large trace."""
    burst_threshold: float | None = None
    """The gap that parts bursts in `traits`: seconds, or packets if the data has no times."""
    dispersion_window: float | None = None
    traits: Traits | None = None
    ranking: tuple[Ranked, ...] = ()
    """The chosen family first, then the others from best to worst."""
    clock_and_scope: ClockFinding | None = None


class ModelFile(Model):
    """A loss model as lossprint stores it."""

    format_version: Literal[1] = 1
    mmpp: MmppMatrices | None = None
    mmpp_reason: str | None = None
    """Why `mmpp` is null, or has only one state."""
    six_state: SixState | None = None
    six_state_reason: str | None = None
    path: PathFacts = PathFacts()
    evidence: Evidence | None = None
    advice: tuple[str, ...] = ()
    """What to measure next, and what to beware of."""
    provenance: Provenance = Provenance()

    def _packet_rate_per_s(self) -> float | None:
        return self.path.packet_rate_per_s

    def _why_no_model(self) -> str:
        if not self.provenance.left_out:
            return super()._why_no_model()
        return "the test caused nearly all of the losses itself. To model those, analyze with --include-congestion."

    def save(self, path: Path | str) -> None:
        """Write the file atomically."""
        write_json(Path(path), {"format_version": self.format_version} | self.model_dump(mode="json"))


def build_model(
    family: str,
    *,
    clock: Clock | None = None,
    scope: Scope = "link",
    states: int | None = None,
    path: PathFacts | None = None,
    **parameters: float,
) -> ModelFile:
    """Make a model from its parameters, as in `build_model("poisson", rate_per_s=2)`."""
    fields = {"family": family, "clock": clock, "scope": scope, "states": states, "parameters": parameters}
    try:
        return ModelFile.model_validate(fields | {"path": path or PathFacts()})
    except ValidationError as error:
        raise LossprintError(f"Cannot build this model: {_problems(error)}.") from error


def load_model(path: Path | str) -> ModelFile:
    """Read a model file, or the `model.json` in a folder."""
    path = Path(path)
    if path.is_dir():
        path /= MODEL_FILE
    remedy = "Mend it, or make it again with `lossprint analyze`."
    text = read_text(path, what="a model file", max_bytes=MAX_FILE_BYTES)
    try:
        content = json.loads(text, object_pairs_hook=_without_repeats)
    except (ValueError, RecursionError) as error:
        cause = "it is nested too deeply" if isinstance(error, RecursionError) else error
        raise LossprintError(f"{path} is damaged or is not JSON: {cause}. {remedy}") from error
    if not isinstance(content, dict) or not {"format_version", "family"} <= content.keys():
        raise LossprintError(
            f"{path} is not a model file: it needs `format_version` and `family`. "
            "Give the model.json that `lossprint analyze` or `lossprint fit` wrote."
        )
    version = content["format_version"]
    if isinstance(version, int | float) and version > FORMAT_VERSION:
        raise LossprintError(
            f"{path} has format version {version}, newer than the {FORMAT_VERSION} that this lossprint reads. "
            "Upgrade lossprint."
        )
    content.pop("$schema", None)
    try:
        return ModelFile.model_validate(content)
    except ValidationError as error:
        raise LossprintError(f"{path} is not a valid model: {_problems(error)}. {remedy}") from error


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    content: dict[str, Any] = {}
    for key, value in pairs:
        if content.setdefault(key, value) != value and value == value:  # NaN is refused later, by name
            raise ValueError(f"`{key}` is given twice, with different values")
    return content


def _problems(error: ValidationError) -> str:
    def explain(problem: Any) -> str:
        place = ".".join(map(str, problem["loc"]))
        message = (
            "unknown key" if problem["type"] == "extra_forbidden" else problem["msg"].removeprefix("Value error, ")
        )
        return f"`{place}`: {message}" if place else str(message)

    return "; ".join(explain(problem) for problem in error.errors()[:3])
