"""`model.json`: the chosen model, the evidence for it, and where the data came from."""

from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, ValidationError, model_validator

from lossprint.base.errors import LossprintError
from lossprint.base.files import read_versioned, write_json
from lossprint.models.loss.model import Model
from lossprint.schema.model import MODEL_FILE, Evidence, Figure, PathFacts, Provenance, Record
from lossprint.schema.process import Clock, Scope

MAX_FILE_BYTES = 20_000_000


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
        if self.evidence and not self.evidence.losses and not self.provenance.left_out:
            return "the path lost nothing, which is too little data for one. Simulate no loss, or measure for longer."
        if not self.provenance.left_out:
            return super()._why_no_model()
        if self.provenance.inputs and not self.provenance.run_ids:
            return "its input has only counts, or lost everything. Record every probe, or capture the traffic."
        return "the test caused nearly all of the losses itself. To model those, analyze with --include-congestion."

    def save(self, path: Path | str) -> None:
        """Write the file atomically."""
        write_json(Path(path), self.stored())

    def stored(self) -> dict[str, Any]:
        """What the file holds."""
        return {"format_version": self.format_version} | self.model_dump(mode="json")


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
    content = read_versioned(path, what="a model file", remedy=remedy, max_bytes=MAX_FILE_BYTES)
    if "family" not in content:
        raise LossprintError(
            f"{path} is not a model file: it needs `format_version` and `family`. "
            "Give the model.json that `lossprint analyze` or `lossprint fit` wrote."
        )
    content.pop("$schema", None)
    try:
        return ModelFile.model_validate(content)
    except ValidationError as error:
        raise LossprintError(f"{path} is not a valid model: {_problems(error)}. {remedy}") from error


def _problems(error: ValidationError) -> str:
    def explain(problem: Any) -> str:
        place = ".".join(map(str, problem["loc"]))
        message = (
            "unknown key" if problem["type"] == "extra_forbidden" else problem["msg"].removeprefix("Value error, ")
        )
        return f"`{place}`: {message}" if place else str(message)

    return "; ".join(explain(problem) for problem in error.errors()[:3])
