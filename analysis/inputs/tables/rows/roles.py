"""Checks the role that each column has by name against its values, and gives one to columns whose names say nothing."""

import re
from dataclasses import replace

import numpy as np

from lossprint.analysis.inputs.tables.column import Column, is_whole
from lossprint.analysis.inputs.tables.names import FLAGS, SHARES, TELLING, meaning_of, words_in
from lossprint.analysis.inputs.tables.numbers import epoch_unit
from lossprint.analysis.inputs.tables.rows.schedule import beat_of, fill_of
from lossprint.analysis.inputs.tables.table import Table
from lossprint.analysis.inputs.tables.times import goes_up_and_down, in_order_of_time
from lossprint.analysis.inputs.tables.words import ADDRESS, ARRIVED, LOST, MISSING, NO, ROLE_OF_NAME, YES
from lossprint.base.errors import LossprintError

_RANKS = {name: rank for rank, name in enumerate(ROLE_OF_NAME)}
_EVIDENCE = (*FLAGS, *SHARES, "status", "reply_time", "seq", "lost_seq")
_FEWEST_NUMBERS = 10


def with_roles(table: Table) -> Table:
    """The table in order of time, with the most telling column of each role first."""
    hints = table.source.hints
    table.chosen("--loss-column", hints.loss_column)
    filled = [column for column in table.columns if column.name or not column.like("").all()]
    for column in set(table.columns) - set(filled):
        column.role = "detail"
    if len(filled) == 1 and filled[0].role in (None, "value", "detail", "index") and not hints.time_column:
        filled[0].role = _lone_role(table, filled[0])
    table = in_order_of_time(table)
    if len(table) and hints.rows != "losses" and not table.first("segment_index", "path_segment_index"):
        _name_by_metric(table)
        for column in table.columns:
            column.role = _checked_role(table, column)
        if chosen := table.chosen("--loss-column", hints.loss_column):
            _choose(table, chosen)
    elif chosen := table.chosen("--loss-column", hints.loss_column):
        chosen.role = "lost_seq"
    return replace(table, columns=sorted(table.columns, key=lambda each: _RANKS.get("".join(words_in(each.name)), 0)))


def is_flag(column: Column) -> bool:
    """Whether the column is one of yes and no, even if a few cells are neither."""
    marks = np.isin(column.numbers, (0, 1)) | column.like(f"{YES}|{NO}")
    return bool(marks.any() and marks.sum() > 0.9 * (~column.like(f"{MISSING}|#.*")).sum())


def _lone_role(table: Table, column: Column) -> str:
    """A column by itself is a list of times, unless its values say otherwise."""
    rows, values = table.source.hints.rows, column.numbers[np.isfinite(column.numbers)]
    if rows:
        return {"losses": "time", "received": "seq", "counts": "lost"}.get(rows, "status" if is_flag(column) else "rtt")
    if is_flag(column) or column.like(ARRIVED).any():
        return "status"
    if column.like(LOST).any() and len(values):
        return "rtt"
    if len(values) < _FEWEST_NUMBERS or values.min() > 1e9:
        return "time"
    # Shuffled times spread from the start of a run to its end. RTTs and gaps crowd together.
    above = values[values > 0]
    if goes_up_and_down(above) and not 4 * above.min() < np.median(above) > above.max() / 4:
        raise LossprintError(
            f"{table.source.name} has one column of numbers that go up and down, so they may not be times. "
            "Say --rows probes if they are RTTs, or --rows losses if they are the times of losses."
        )
    if is_whole(values).all() and len(np.unique(values)) > len(values) / 4 and fill_of(values) > 0.5:
        raise LossprintError(
            f"{table.source.name} has whole numbers that mostly follow one another. Say --rows received if they are "
            "the sequence numbers that arrived, or --rows losses if they are the times of losses."
        )
    return "time"


def _name_by_metric(table: Table) -> None:
    """Prometheus, InfluxDB and Zabbix call every measurement `value`, and name it in another column."""
    if (value := table.first("value")) is None:
        return
    for column in table.having("metric"):
        names = column.distinct[1]
        if (meaning := meaning_of(names.iloc[0])).role in TELLING:
            problem = f"is another measurement than {names.iloc[0]!r}. Export only one of them."
            table.require(column, column.distinct[0] == 0, problem)
            value.meaning, value.role, column.role = meaning, meaning.role, "detail"


def _checked_role(table: Table, column: Column) -> str | None:
    role = column.role
    if role in (None, "value", "metric", "detail", "cause"):
        return _role_by_values(table, column)
    if role == "rtt" and re.fullmatch(r"ping", column.name.lower()) and table.having("rtt") != [column]:
        return "detail"  # PowerShell numbers its probes under this name.
    if role == "rtt" and column.like(ARRIVED if (column.numbers > 1).any() else f"{ARRIVED}|{YES}").any():
        return "status"
    if role == "status" and (column.numbers % 1 > 0).any() and not column.like(ARRIVED).any():
        return "rtt"
    if role == "rtt" and is_flag(column) and not column.meaning.unit and "rtt" not in column.meaning.senses:
        return "status"
    if role in ("sent", "index") and (numbered := _numbered_role(table, column)):
        return numbered
    if role in ("failed", "status") and len(column.distinct[1]) == 1 and _is_outranked(table, column):
        return "detail"
    if role in ("seq", "sent") and not is_whole(column.numbers).any():
        return None
    return _checked_flag(table, column) if role in FLAGS else role


def _numbered_role(table: Table, column: Column) -> str | None:
    """`count` may number the probes, `id` the packets that arrived, and `n` may say how many were sent."""
    steps, flag = np.diff(column.numbers), table.first(*FLAGS)
    if column.role == "sent":
        is_probe = flag is None or (is_flag(flag) and (np.diff(flag.numbers) < 0).any())
        return "seq" if len(steps) and (steps == 1).all() and is_probe else None
    if flag and not steps.any() and column.name.lower() == "n":
        return "sent"
    return "seq" if not table.first("seq") and 0.5 < fill_of(column.numbers) < 1 and beat_of(table) else None


def _is_outranked(table: Table, column: Column) -> bool:
    """A column that never changes may be a setting, such as the timeout, or tell only that the script ran."""
    if column.role == "failed":
        return bool(table.first("rtt"))
    return bool(column.like(ARRIVED).all()) and any(not (each.numbers >= 0).all() for each in table.having("rtt"))


def _checked_flag(table: Table, column: Column) -> str | None:
    values = column.numbers[np.isfinite(column.numbers)]
    if column.like(r".*\d ?%").any():
        return "percent_arrived" if column.role == "arrived" else "percent"
    if column.role == "failed" and len(values) and values.min() == values.max() > 1:
        return "detail"  # How long the sender waits.
    if column.role == "arrived" and not is_flag(column):
        if len(values) and not table.first("sent") and epoch_unit(values[values >= np.median(values)]):
            return "reply_time"
        is_delay = column.like(LOST).any() or (re.match("resp|repl", column.name.lower()) and (values % 1).any())
        if column.like(r".*\d ?ms").any() or (len(values) and is_delay):
            return "rtt"
        if not len(values) and not column.like(f"{ARRIVED}|{LOST}").any():
            return None
    return column.role


def _role_by_values(table: Table, column: Column) -> str | None:
    lost = column.like(LOST)
    if column.like(ARRIVED).any() and (lost.any() or column.role in (None, "value")):
        return "status"
    if column.role in ("detail", "cause"):
        return column.role
    numbers = np.isfinite(column.numbers)
    if column.like(r".*\d ?ms").any() or (lost.any() and (column.numbers > 1).any()):
        return "rtt"
    if numbers.any() and re.fullmatch(ADDRESS, column.name):
        return "status" if is_flag(column) else "rtt"
    if column.like(ADDRESS).all() and not column.name and not table.first("target"):
        return "target"
    if not column.name and numbers.all() and column.numbers.max() > _FEWEST_NUMBERS:
        # Without other times, numbers with gaps could be seconds.
        counting = (np.diff(column.numbers) == 1).mean() if len(table) > 1 and is_whole(column.numbers).all() else 0
        return "seq" if counting == 1 or (counting > 0.5 and table.times is not None) else None
    return None


def _choose(table: Table, chosen: Column) -> None:
    """The column that the user names is the only evidence of loss. RTTs and the order of packets are still of use."""
    rows = table.source.hints.rows
    if rows == "received":
        chosen.role = "seq"
    elif rows == "counts" or (table.first("sent") and chosen.role not in TELLING):
        chosen.role = chosen.role if chosen.role in ("arrived", *SHARES) else "lost"
    elif chosen.role == "loss":
        chosen.role = "lost"
    elif chosen.role not in (*_EVIDENCE, "rtt"):
        is_measured = not is_flag(chosen) and len(np.unique(chosen.numbers[chosen.numbers > 0])) > 2
        is_moment = "time" in chosen.meaning.senses and not goes_up_and_down(chosen.numbers[chosen.numbers > 0])
        chosen.role = "reply_time" if is_moment else "rtt" if is_measured else "status"
    for column in table.having(*_EVIDENCE, "rtt", "summary", None):
        is_rival = column.role not in ("seq", "rtt") or column.role == chosen.role or chosen.role == "seq"
        if column is not chosen and is_rival:
            column.role = "detail"
