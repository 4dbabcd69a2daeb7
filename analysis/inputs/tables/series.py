"""Records of every packet, lost or not. Unlike a list of losses, they show how long the path was watched."""

import re

import numpy as np

from lossprint.analysis.inputs.tables.table import MAX_ROWS, TEXT, Table, matches, numbers_in, too_many_rows
from lossprint.base.arrays import Mask
from lossprint.base.errors import LossprintError

_YES = r"(?i:1(?:[.,]0+)?|true|yes|y|t|wahr|vrai)"
_NO = r"(?i:0(?:[.,]0+)?|false|no|n|f|falsch|faux)"
_LOST = r"(?i:lost|loss|drop|dropped|timeout|fail|failed)"
_ARRIVED = r"(?i:ok|received|delivered|arrived|success|reply)"
_COMMENT = re.compile(r"^#.*", re.MULTILINE)


def bare_series(text: str, source: str) -> Mask | None:
    """The ones in a file of nothing but 0 and 1: a digit a line, a row of them, or run together."""
    body = _COMMENT.sub("", text).strip()
    if not re.fullmatch(r"[01\s,;\[\]]+", body):
        return None
    # 10 and 11 may be times, and rows of two or three digits may be a table.
    if re.search("[01]{2}", body) and not re.match(r"[01]{20}|0[01]+\s*$", body):
        return None
    if re.match(r"[01](?:[ \t,;]+[01]){1,3}\n", body):
        return None
    digits = np.frombuffer(body.encode(), dtype=np.uint8)
    ones: Mask = digits[(digits == ord("0")) | (digits == ord("1"))] == ord("1")
    if len(ones) > MAX_ROWS:
        raise too_many_rows(source)
    return ones if len(ones) else None


def losses_among(ones: Mask, lost: int | None, source: str) -> Mask:
    """Where no name says what 1 means, it means a loss, unless that would make most packets lost."""
    if lost is None and 2 * ones.sum() > len(ones):
        raise LossprintError(
            f"{source} has more ones than zeros, so 1 may mean that a packet arrived. Say --lost 0 or --lost 1."
        )
    return ~ones if lost == 0 else ones


def is_binary(table: Table, role: str) -> bool:
    """Whether the column is one of yes and no, even if a few cells are neither."""
    ones, zeros = _ones_and_zeros(table, role)
    return bool((ones | zeros).sum() > 0.9 * len(ones)) or table.cells[role].dtype.kind == "b"


def _ones_and_zeros(table: Table, role: str) -> tuple[Mask, Mask]:
    cells = table.cells[role]
    if cells.dtype == TEXT:
        return matches(cells, _YES), matches(cells, _NO)
    return numbers_in(cells) == 1, numbers_in(cells) == 0


def marked_losses(table: Table, lost: int | None, *, time_chosen: bool) -> Mask | None:
    """Which rows are losses, if the table has a column that says so."""
    if "status" in table.cells and (is_lost := matches(table.cells["status"], _LOST)).any():
        known = is_lost | matches(table.cells["status"], _ARRIVED)
        table.require("status", known, "means neither lost nor received. Keep only the rows that are losses.")
        return is_lost
    role = next((role for role in ("lost", "arrived", "value") if role in table.cells), None)
    if role is None or (not (binary := is_binary(table, role)) and time_chosen):
        return None
    ones, zeros = _ones_and_zeros(table, role)
    remedy = "Mend that row." if binary else "If every row is one loss, name the column of times with --time-column."
    table.require(role, ones | zeros, f"is neither 0 nor 1. {remedy}")
    if role == "value":
        return losses_among(ones, lost, table.source)
    return ones if (role == "lost" if lost is None else lost == 1) else ~ones
