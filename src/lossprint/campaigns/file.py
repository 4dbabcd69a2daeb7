"""The campaign file. docs/formats/campaign.md describes every key."""

import difflib
from collections.abc import Callable, Iterator, Mapping
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args

from croniter import CroniterError, croniter
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)

from lossprint.base import units
from lossprint.base.errors import warn
from lossprint.base.names import spelt
from lossprint.base.yaml_file import KeyedError, load_yaml
from lossprint.collectors.hosts.host import Host, IperfServer
from lossprint.collectors.hosts.spec import parse_host
from lossprint.schema.settings import HostPair, RunSettings

MAX_HOSTS = 1000
MAX_REPEATS = 10_000
MAX_LISTED_PATHS = 1_000_000


def _listed(value: Any) -> Any:
    """One value may stand for a list of one."""
    return value if isinstance(value, list | tuple) else [value]


def _split(value: Any) -> Any:
    """`1,2,4` means here what it means on the command line."""
    return [item.strip() for item in value.split(",")] if isinstance(value, str) else _listed(value)


def _lower(value: Any) -> Any:
    return value.lower() if isinstance(value, str) else value


def _distinct(values: tuple[Any, ...]) -> tuple[Any, ...]:
    if len(set(values)) < len(values):
        raise ValueError("a value is listed twice. List each once, and use `repeats` for more runs")
    return values


def _as_in_a_run(name: str, read: Callable[[Any], Any] = lambda value: value) -> BeforeValidator:
    """Reads a value and holds it to the limits of the run setting `name`, so that those are stated once."""

    def check(value: Any) -> Any:
        try:
            return getattr(RunSettings.model_validate({name: read(value)}), name)
        except ValidationError as error:
            raise ValueError(f"{value!r} will not do. {error.errors()[0]['msg']}") from None

    return BeforeValidator(check)


Engine = Literal["ns2", "ns3", "lab"]
Label = Annotated[str, Field(min_length=1, max_length=253, pattern=r"^[^\x00-\x1f\x7f]+$")]
Labels = Annotated[tuple[Label, ...], BeforeValidator(_listed), Field(min_length=1)]
Seconds = Annotated[float, BeforeValidator(units.seconds)]
Size = Annotated[int, BeforeValidator(units.size_bytes), Field(gt=0)]


class _Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)


class HostEntry(_Section):
    """How to reach one host."""

    host: str
    address: str | None = None
    inbound: bool = True
    """False for a host behind a NAT or firewall. It then opens the connections, whichever way the data goes."""

    @model_validator(mode="before")
    @classmethod
    def _short_form(cls, value: Any) -> Any:
        return {"host": value} if isinstance(value, str | int | float) else value

    @model_validator(mode="after")
    def _readable(self) -> Self:
        parse_host(self.host, address=self.address)
        return self

    @property
    def can_connect(self) -> bool:
        """Whether we can make it open connections."""
        return not isinstance(parse_host(self.host), IperfServer)


class PathEntry(_Section):
    """The paths from each source to each destination."""

    source: Labels
    destination: Labels

    def pairs(self) -> Iterator[HostPair]:
        """Every pair but those from a host to itself."""
        return (HostPair(start, end) for start in self.source for end in self.destination if start != end)


class Limits(_Section):
    """What a campaign may use."""

    traffic_bytes: Size | None = Field(default=None, alias="traffic")
    traffic_per_day_bytes: Size | None = Field(default=None, alias="traffic_per_day")
    disk_bytes: Size | None = Field(default=None, alias="disk")
    cycles: Annotated[int, Field(ge=1)] | None = None
    parallel_runs: Annotated[int, Field(ge=1, le=256)] = 16
    """In one process."""
    workers: Annotated[int, Field(ge=1, le=64)] = 1
    """The Airflow tasks that share each round."""


class AnalysisEntry(_Section):
    """What becomes of each path's runs."""

    latest_runs: Annotated[int, Field(ge=1)] = 200
    export: Annotated[tuple[str, ...], BeforeValidator(_split)] = ()
    validate_in: Annotated[Engine, BeforeValidator(lambda name: spelt(name, get_args(Engine)))] | None = Field(
        default=None, alias="validate"
    )

    @field_validator("export")
    @classmethod
    def _known_targets(cls, targets: tuple[str, ...], info: ValidationInfo) -> tuple[str, ...]:
        if not (targets and info.context and info.context["check_targets"]):
            return targets
        from lossprint.models.export.targets import TARGETS

        targets = tuple(spelt(target, TARGETS) for target in targets)
        for number, target in enumerate(targets):
            if target not in TARGETS:
                raise KeyedError((number,), f"{target!r} is not a target. Choose from {', '.join(TARGETS)}")
        return targets


class CampaignFile(_Section):
    """All that a campaign file says."""

    format_version: Annotated[Literal[1], BeforeValidator(lambda value: 1 if value == "1" else value)] = 1
    title: Label | None = None
    hosts: Annotated[dict[Label, HostEntry], Field(min_length=2, max_length=MAX_HOSTS)]
    ssh_config: Path | None = None
    paths: Annotated[tuple[PathEntry, ...], Field(min_length=1)] | None
    """None stands for `mesh`."""
    streams: Annotated[
        tuple[Annotated[int, _as_in_a_run("streams")], ...],
        BeforeValidator(_split),
        Field(min_length=1),
        AfterValidator(_distinct),
    ] = (1,)
    congestion_control: Annotated[
        tuple[Annotated[str, _as_in_a_run("congestion_control", _lower)], ...],
        BeforeValidator(_split),
        Field(min_length=1, max_length=32),
        AfterValidator(_distinct),
    ] = (RunSettings().congestion_control,)
    repeats: Annotated[int, Field(ge=1, le=MAX_REPEATS)] = 1
    duration_s: Annotated[float, _as_in_a_run("duration_s", units.seconds)] = Field(default=30.0, alias="duration")
    rate_cap_bps: Annotated[float, _as_in_a_run("rate_cap_bps", units.bits_per_second)] | None = Field(
        default=None, alias="rate_cap"
    )
    window_bytes: Annotated[int, _as_in_a_run("window_bytes", units.size_bytes)] | None = Field(
        default=None, alias="window"
    )
    ipv6: bool = False
    port: Annotated[int, _as_in_a_run("port")] | None = None
    seed: Annotated[int, Field(ge=0)] = 0
    schedule: str | None = None
    retries: Annotated[int, Field(ge=0, le=10)] = 2
    retry_delay_s: Annotated[Seconds, Field(le=3600)] = Field(default=30.0, alias="retry_delay")
    keep_captures_s: Seconds | None = Field(default=None, alias="keep_captures")
    """None stands for `forever`."""
    expected_rate_bps: Annotated[float, BeforeValidator(units.bits_per_second), Field(gt=0, le=1e30)] = Field(
        default=1e8, alias="expected_rate"
    )
    limits: Limits = Limits()
    analysis: AnalysisEntry = AnalysisEntry()

    @field_validator("hosts", mode="before")
    @classmethod
    def _name_hosts(cls, hosts: Any) -> Any:
        """In a list, and where a name has no value, a host is its own name."""
        if isinstance(hosts, Mapping):
            return {name: name if entry is None else entry for name, entry in hosts.items()}
        if not isinstance(hosts, list):
            raise ValueError("write a list of hosts, or a line like `name: user@host` for each")
        named: dict[str, str] = {}
        for number, host in enumerate(hosts):
            if not isinstance(host, str | int):
                raise KeyedError((number,), "a list holds plain hosts. To name them, write `name: host` without dashes")
            if str(host) in named:
                raise KeyedError((number,), f"{host!r} is listed twice. List each host once")
            try:
                parse_host(str(host))
            except ValueError as error:
                raise KeyedError((number,), str(error)) from None
            named[str(host)] = str(host)
        return named

    @field_validator("hosts")
    @classmethod
    def _distinct_hosts(cls, hosts: dict[str, HostEntry]) -> dict[str, HostEntry]:
        first_name: dict[str, str] = {}
        for name, entry in hosts.items():
            if (other := first_name.setdefault(f"{entry.host} {entry.address}", name)) != name:
                raise KeyedError((name,), f"this is the same host as {other!r}. List each host once")
        return hosts

    @field_validator("paths", mode="before")
    @classmethod
    def _mesh_or_list(cls, paths: Any) -> Any:
        if isinstance(paths, str) and paths.strip().lower() == "mesh":
            return None
        if not isinstance(paths, list | tuple):
            raise ValueError("write `mesh`, or a list with entries like `{source: a, destination: [b, c]}`")
        return paths

    @field_validator("paths")
    @classmethod
    def _measurable(cls, paths: tuple[PathEntry, ...] | None, info: ValidationInfo) -> tuple[PathEntry, ...] | None:
        if (hosts := info.data.get("hosts")) is None:  # The hosts have an error of their own.
            return paths
        possible = _possible(hosts)
        if paths is None and not any(possible(HostPair(a, b)) for a in hosts for b in hosts if a != b):
            raise ValueError(f"no two of the hosts make a path. {_WHO_CONNECTS}")
        if sum(len(entry.source) * len(entry.destination) for entry in paths or ()) > MAX_LISTED_PATHS:
            raise ValueError(f"this lists over {MAX_LISTED_PATHS:,} paths, the limit. Split the campaign")
        for number, entry in enumerate(paths or ()):
            for key in ("source", "destination"):
                if unknown := next((name for name in getattr(entry, key) if name not in hosts), None):
                    close = difflib.get_close_matches(unknown, hosts, n=1)
                    remedy = f"Did you mean {close[0]!r}?" if close else "Add it there."
                    raise KeyedError((number, key), f"{unknown!r} is not under `hosts`. {remedy}")
            if not any(entry.pairs()):
                raise KeyedError((number,), "source and destination are the same host. Name two")
            if impossible := next((pair for pair in entry.pairs() if not possible(pair)), None):
                raise KeyedError((number,), f"{impossible} cannot be measured. {_WHO_CONNECTS}")
        return paths

    @field_validator("schedule")
    @classmethod
    def _cron(cls, schedule: str | None) -> str | None:
        if schedule is None:
            return None
        schedule = " ".join(schedule.split())
        try:
            croniter(schedule).get_next()
            readable = schedule in ("@hourly", "@daily", "@weekly", "@monthly") or len(schedule.split()) == 5
        except CroniterError:
            readable = False
        if not readable:
            raise ValueError(f'{schedule!r} is not a schedule. Write cron fields like "0 */6 * * *", or "@daily"')
        return schedule

    @field_validator("keep_captures_s", mode="before")
    @classmethod
    def _forever(cls, value: Any, info: ValidationInfo) -> Any:
        if isinstance(value, str) and value.strip().lower() == "forever":
            return None
        # Only a file that someone typed has a context. campaign.json stores seconds.
        if info.context and value is not None and str(value).strip()[-1:] in ".0123456789" and units.seconds(value):
            warn(
                f"{info.context['path']}: `keep_captures: {value}` has no unit, so captures are deleted after {value} "
                f"seconds. Write {value}d for days, or {value}s if seconds are meant."
            )
        return value

    def pairs(self) -> list[HostPair]:
        """Every path, once. A mesh leaves out pairs of which neither host can connect to the other."""
        entries = self.paths or [PathEntry(source=tuple(self.hosts), destination=tuple(self.hosts))]
        return list(filter(_possible(self.hosts), dict.fromkeys(pair for entry in entries for pair in entry.pairs())))

    def host(self, name: str) -> Host:
        """The host with this name."""
        entry = self.hosts[name]
        return parse_host(entry.host, name=name, address=entry.address, ssh_config=self.ssh_config)

    def next_time(self, after: datetime) -> datetime | None:
        """When the schedule next fires, if there is one."""
        return croniter(self.schedule, after).get_next(datetime) if self.schedule else None

    def plain(self) -> dict[str, Any]:
        """JSON values that read back as this same campaign."""
        content = self.model_dump(mode="json", by_alias=True, exclude_none=True)
        return content | {"paths": content.get("paths", "mesh")}


_WHO_CONNECTS = "One end must be a host that we log in to, and the other must accept connections"


def _possible(hosts: Mapping[str, HostEntry]) -> Callable[[HostPair], bool]:
    clients = {name for name, entry in hosts.items() if entry.can_connect}
    servers = {name for name, entry in hosts.items() if entry.inbound}
    return lambda pair: (pair[0] in clients and pair[1] in servers) or (pair[1] in clients and pair[0] in servers)


def load_campaign_file(path: Path, *, check_targets: bool = True) -> CampaignFile:
    """Read a campaign file. A relative `ssh_config` starts from the file's folder.

    Checking the export targets that it names means loading them, which takes seconds.
    """
    file = load_yaml(path, CampaignFile, what="a campaign file", context={"check_targets": check_targets, "path": path})
    if file.ssh_config is None:
        return file
    return file.model_copy(update={"ssh_config": path.absolute().parent / file.ssh_config.expanduser()})
