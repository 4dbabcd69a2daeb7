"""Rows that count an interval's packets. They give totals, but not which packets were lost."""

import re

import numpy as np

from lossprint.analysis.inputs.source import Reading
from lossprint.analysis.inputs.tables.column import Column, is_whole
from lossprint.analysis.inputs.tables.names import SHARES
from lossprint.analysis.inputs.tables.rows.outcomes import by_subject
from lossprint.analysis.inputs.tables.rows.rtts import read_rtts
from lossprint.analysis.inputs.tables.table import Table
from lossprint.analysis.inputs.tables.words import MISSING, SPREADSHEET_ERROR
from lossprint.analysis.inputs.trace import LossCounts
from lossprint.base.arrays import Floats
from lossprint.base.errors import LossprintError

_COUNTER32 = 2.0**32


def read(table: Table) -> list[Reading]:
    """The counts of each stream, and of each target that has columns of its own."""
    if (column := table.first("arrived", "lost", "loss", *SHARES, "failed")) is None:
        raise LossprintError(
            f"{table.source.name} has no count of lost or received packets. Name it with --loss-column."
        )
    targets, sent = by_subject(table.having(column.role)), by_subject(table.having("sent"))
    rivals = by_subject(table.having("lost", "failed") if column.role == "arrived" else [])
    readings = []
    for target, own in targets.items():
        rival = rivals.get(target) or (next(iter(rivals.values()), None) if len(targets) == 1 else None)
        own_sent = sent.get(target) or sent.get("") or table.first("sent")
        readings += _read(table, own, own_sent, rival, target if len(targets) > 1 else None)
    return readings


def _read(
    table: Table, column: Column, sent_column: Column | None, rival: Column | None, target: str | None
) -> list[Reading]:
    source = table.source
    known = np.full(len(table), True)
    for each in filter(None, (sent_column, column, None if sent_column else rival)):
        missing = each.like(f"{MISSING}|{SPREADSHEET_ERROR}|#+")
        table.leave_out(each, missing & known, "a count")
        known &= ~missing
        is_count = is_whole(np.round(each.numbers) if each.role in ("loss", *SHARES) else each.numbers)
        table.require(each, is_count | missing, "is no count of packets. Mend that row, or give --loss-column.")

    if sent_column:
        sent = sent_column.numbers
    else:
        sent = column.numbers + rival.numbers if rival else _implied_sent(table, column)
    lost = _lost(table, column, np.where(known, sent, np.nan))
    if (
        sent_column
        and rival
        and rival.role == "lost"
        and np.nansum(np.abs(rival.numbers - lost)) > lost[known].sum() / 10
    ):
        raise LossprintError(
            f"In {source.name}, {rival} is not {sent_column} less {column}. Choose one of them with --loss-column."
        )
    readings = [
        Reading(counts, labels.get("source"), target or labels.get("target"))
        for labels, rows in table.streams
        if (counts := _counts(table, table.run_name(labels), column, rows[known[rows]], sent, lost))
    ]
    if not readings:
        raise LossprintError(f"{source.name} counts no packet as sent. Give a table that does.")
    return readings


def _implied_sent(table: Table, column: Column) -> Floats:
    """SmokePing has a column for each ping of a round. Otherwise the rows' times and the probes' interval tell."""
    source = table.source
    pings = [each for each in table.columns if re.fullmatch(r"ping\d+", each.name)]
    if pings and column.role == "loss":
        return np.full(len(table), float(len(pings)))
    if source.hints.interval_s is None or table.times is None:
        raise LossprintError(
            f"{source.name} has counts or shares in {column}, but not how many packets were sent, so it gives no "
            "totals. Add a column `sent`, or give the time from one probe to the next with --interval. "
            "If every row is one loss, say --rows losses."
        )
    sent = np.zeros(len(table))
    for _, rows in table.streams:
        sent[rows] = np.round(_step_s(table.times[rows]) / source.hints.interval_s)
        if column.role in ("lost", "failed", "arrived") and _is_running_total(column.numbers[rows]):
            sent[rows] = np.cumsum(sent[rows])
    return sent


def _lost(table: Table, column: Column, sent: Floats) -> Floats:
    """A column called `loss` may hold packets, a percentage or a fraction. Only one of them gives whole packets."""
    values = column.numbers
    if column.role not in ("loss", *SHARES):
        return sent - values if column.role == "arrived" else values
    rows = np.isfinite(sent) & (sent > 0)
    is_percent = re.search(r"%|pct|perc|proz|icmppingloss", column.name.lower()) or column.like(".*%").any()
    packets_per_unit = {"a percentage": sent / 100} | ({} if is_percent else {"a fraction": sent})
    if column.role == "loss":
        packets_per_unit["a count"] = np.ones(len(sent))
    possible = {
        kind: per_unit
        for kind, per_unit in packets_per_unit.items()
        if ((values * per_unit)[rows] <= sent[rows] * (1 + 1e-9)).all()
    }
    if any(re.fullmatch(r"ping\d+", each.name) for each in table.columns) and column.role == "loss":
        return values  # rrdtool averages counts, so they need not be whole.
    fits = {kind: np.round(values * each) for kind, each in possible.items() if _fits(values[rows], each[rows])}
    if len(possible) == 1 and not fits:
        fits = {kind: values * each for kind, each in possible.items()}
        table.source.warn(f"The shares in {column} do not come to whole packets, so the total is approximate.")
    if len({lost[rows].sum() for lost in fits.values()}) != 1:
        raise LossprintError(
            f"In {table.source.name}, {column} may be {' or '.join(fits or packets_per_unit)} of the packets sent. "
            f"Say --rows counts --loss-column {column.option} if it counts packets, or give it in percent as loss_pct."
        )
    lost = next(iter(fits.values()))
    return sent - lost if column.role == "percent_arrived" else lost


def _fits(values: Floats, packets_per_unit: Floats) -> bool:
    """Whether whole packets would be printed as these values, rounded or cut to as many decimals as they have."""
    last_digit = next((10.0**-n for n in range(4) if np.allclose(values, np.round(values, n), rtol=0)), 1e-4)
    packets = np.round(values * packets_per_unit)
    error = packets / packets_per_unit - values
    is_printed = (np.abs(error) <= 0.51 * last_digit).all() or ((error > -1e-9) & (error < last_digit)).all()
    return bool(is_printed and ((packets > 0) == (values > 0)).all())


def _counts(
    table: Table, name: str, column: Column, rows: "np.ndarray", sent: Floats, lost: Floats
) -> LossCounts | None:
    source, sent, lost = table.source, sent[rows], lost[rows]
    intervals = len(rows)
    is_total, moves = _is_running_total(sent), np.diff(sent - lost if column.role == "arrived" else lost)
    if is_total and 2 * ((moves < 0) & (np.diff(sent) >= 0)).sum() > (moves > 0).sum():
        if not source.hints.rows:
            raise LossprintError(
                f"In {source.name}, the packets sent look like a running total, but {column} does not. "
                "Give both as totals, or say --rows counts if both are for one interval."
            )
    elif is_total:
        sent, lost = _increments(sent, lost, column)
        rows, intervals = rows[len(rows) - len(sent) :], len(sent)
        if (
            note := f"The counts in {source.name} keep rising, and were read as running totals."
        ) not in source.warnings:
            source.warn(note)
    if (lost > sent).any() or lost.sum() < 0:
        at = rows[np.argmax(lost > sent if (lost > sent).any() else lost < 0)]
        problem = "is more than were sent. Mend that row, or name the count of lost packets with --loss-column."
        table.require(column, np.arange(len(table)) != at, problem)
    if not sent.sum():
        return None
    watched_s = None if table.times is None else intervals * _step_s(table.times[rows]) or None
    # An average is no shortest round trip.
    shortest = next((each for each in table.having("summary") if re.search("min|best", each.name.lower())), None)
    rtts_s = read_rtts(table, shortest).seconds if shortest and shortest.meaning.unit not in (None, "min") else None
    rtt_s = None if rtts_s is None or not (rtts_s[rows] > 0).any() else float(rtts_s[rows][rtts_s[rows] > 0].min())
    return LossCounts(name=name, sent=sent, lost=lost, watched_s=watched_s, rtt_s=rtt_s)


def _step_s(times: Floats) -> float:
    """How long an interval lasts. A pause in the log is no part of any."""
    steps = np.diff(times)
    return float(steps[steps <= 2 * np.median(steps)].mean()) if len(steps) else 0.0


def _is_running_total(counts: Floats) -> bool:
    """An interval's count falls about as often as it rises. A counter falls only when it is reset."""
    steps = np.diff(counts)
    return bool((steps > 0).sum() > max(3 * (steps < 0).sum(), 1) and (steps > 0).mean() > 0.02)


def _increments(sent: Floats, lost: Floats, column: Column) -> tuple[Floats, Floats]:
    """The first reading is only where counting began, unless it is no more than one interval's worth."""
    totals = np.array([sent, sent - lost if column.role == "arrived" else lost])
    steps = np.diff(totals, prepend=0)
    steps[(steps < -0.9 * _COUNTER32) & (steps > -_COUNTER32)] += _COUNTER32
    steps = np.where(steps[0] < 0, totals, steps)
    steps = steps[:, int(sent[0] > 1.5 * np.median(steps[0, 1:])) :]
    return steps[0], steps[0] - steps[1] if column.role == "arrived" else steps[1]
