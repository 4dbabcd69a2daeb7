"""What a store's list says of one campaign, measurement or study."""

from dataclasses import dataclass, field
from typing import Literal

from lossprint.base.estimate import Estimate


@dataclass(frozen=True, kw_only=True)
class Note:
    """`.listing.json`: what the list cannot learn from a summary.json."""

    format_version: Literal[1] = 1
    title: str
    time: float
    result: str = ""
    problems: dict[str, str] = field(default_factory=dict)
    """Why a step failed, by its name."""


@dataclass(frozen=True, kw_only=True)
class Entry:
    """One row of the list. Files are named within the store."""

    kind: str
    folder: str
    page: str | None
    title: str
    time: float
    result: str
    loss_rate: Estimate | None
    problems: dict[str, str]
    exports: list[str]
