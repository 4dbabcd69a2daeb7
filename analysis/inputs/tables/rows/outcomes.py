"""Which probes were lost, as told by a flag, a status, an RTT or the time of the reply."""

import re
from dataclasses import dataclass, field

import numpy as np

from lossprint.analysis.inputs.tables.column import Column
from lossprint.analysis.inputs.tables.names import FLAGS, SHARES
from lossprint.analysis.inputs.tables.rows.rtts import Rtts, read_rtts, require_legible
from lossprint.analysis.inputs.tables.series import losses_among
from lossprint.analysis.inputs.tables.table import Table
from lossprint.analysis.inputs.tables.words import ARRIVED, LOST, MISSING, NO, SPREADSHEET_ERROR, YES
from lossprint.base.arrays import Floats, Mask

# Windows' IP_STATUS, in which 0 is success.
_WINDOWS_ERRORS = (11001, 11050)
_MOSTLY = 0.8


@dataclass(kw_only=True)
class Outcomes:
    """The fate of the probes that one column tells of."""

    column: Column
    lost: Mask
    known: Mask
    target: str | None = None
    """Set if the table has such a column for each target."""
    rtts_s: Floats | None = None
    notes: list[str] = field(default_factory=list)
    """What was assumed, for a warning if the rows are probes."""


def read_outcomes(table: Table) -> list[Outcomes]:
    """One entry, or one for each target. A flag or a status outranks the RTT, which a failed probe may have too."""
    rtts = by_subject(table.having("rtt"))
    kinds = (table.having(role) for role in ("lost", "loss", "arrived", *SHARES, "status", "failed", "reply_time"))
    flags = by_subject(next(filter(None, kinds), []))
    found = []
    for subject, column in (flags or rtts).items():
        timed = rtts.get(subject) or (next(iter(rtts.values())) if len(rtts) == 1 == len(flags) else None)
        times = read_rtts(table, timed) if timed else None
        if times and column is timed:
            require_legible(table, column)
            each = Outcomes(column=column, lost=times.unanswered, known=np.full(len(table), True))
            each.notes += times.loss_notes
        else:
            each = _marked(table, column, times)
        if times:
            each.rtts_s = times.seconds
            each.notes += filter(None, [times.unit_note])
        if column.meaning.role is None and (unread := table.first(None)) and unread.name:
            each.notes.append(f"Losses were read from {column}. For those in {unread}, give --loss-column.")
        each.target = subject if len(flags or rtts) > 1 else None
        found.append(each)
    return found


def by_subject(columns: list[Column]) -> dict[str, Column]:
    """`rtt_gateway` and `rtt_dns` are two targets, but beside a plain `rtt` they are something else."""
    subjects = {each.meaning.subject if each.name else str(each): each for each in reversed(columns)}
    return {"": subjects[""]} if "" in subjects else dict(reversed(subjects.items()))


def _marked(table: Table, column: Column, rtts: Rtts | None) -> Outcomes:
    empty, broken = column.like(MISSING), column.like(f"{SPREADSHEET_ERROR}|#+")
    if column.role == "reply_time":
        return Outcomes(column=column, lost=empty | column.like(LOST) | (column.numbers <= 0), known=~broken)
    unanswered = rtts.unanswered if rtts and 0 < rtts.unanswered.sum() < len(table) else None
    if column.role == "status":
        lost, arrived = _statuses(table, column, unanswered)
    else:
        lost, arrived = _flags(table, column, empty)
    notes, unclear = [], ~(lost | arrived | broken)
    if column.role != "failed" and (empty & ~unclear).any():
        notes.append(f"Rows with nothing in {column} were taken for {'losses' if lost[empty].any() else 'replies'}.")
    if column.role in SHARES or (column.role == "loss" and (column.numbers == 100).any()):
        notes.append(f"{table.source.name} does not say how many packets a row stands for. Each was taken for one.")
    if unanswered is not None:
        lost, arrived = lost | (unclear & unanswered), arrived | (unclear & ~unanswered)
    elif column.role == "status" and table.source.hints.loss_column and (unclear := unclear & ~empty).any():
        codes, words = column.distinct
        commonest = np.bincount(codes[arrived if arrived.any() else unclear]).argmax()
        lost, arrived = lost | (unclear & (codes != commonest)), arrived | (codes == commonest)
        notes.append(f"In {column}, {words.iloc[commonest]!r} was taken for a reply, and unknown words for losses.")
    if column.role == "status" and not (lost.any() and arrived.any()) and empty.any() and not empty.all():
        meant = "replies" if lost.any() else "losses"
        lost, arrived = (lost, arrived | empty) if lost.any() else (lost | (empty & ~arrived), arrived)
        notes.append(f"Rows with nothing in {column} were taken for {meant}.")
    problem = "is neither 0 nor 1. Mend that row, or say --rows losses if every row is one loss."
    if column.role == "status":
        problem = (
            f"means neither lost nor received. Say --loss-column {column.option} if all but the commonest status "
            "are losses, or --rows losses if every row is one."
        )
    table.require(column, lost | arrived | broken | empty, problem)
    return Outcomes(column=column, lost=lost, known=lost | arrived, notes=notes)


def _flags(table: Table, column: Column, empty: Mask) -> tuple[Mask, Mask]:
    """The lost and the answered, by a column whose name says what yes means."""
    values, hint = column.numbers, table.source.hints.lost
    yes = (values == 1) | column.like(YES) | ((values == 100) & (column.role in ("loss", *SHARES)))
    no = (values == 0) | column.like(NO)
    lost, arrived = column.like(LOST) & ~column.like(ARRIVED), column.like(ARRIVED)
    if column.role == "failed":  # The text or the code of an error.
        yes |= ~(no | empty | arrived | column.like(f"{SPREADSHEET_ERROR}|#+"))
    yes_is_lost = column.role in (*FLAGS, *SHARES) and "arrived" not in column.role if hint is None else hint == 1
    # People mark the exceptions, and leave the other cells empty.
    if (yes | lost | arrived).any() and not (no | (arrived if yes_is_lost else lost)).any():
        no |= empty
    return (lost | yes, arrived | no) if yes_is_lost else (lost | no, arrived | yes)


def _statuses(table: Table, column: Column, unanswered: Mask | None) -> tuple[Mask, Mask]:
    """The lost and the answered, by words and codes. Other rows are left to the RTT."""
    values, arrived = column.numbers, column.like(ARRIVED)
    lost = (column.like(LOST) & ~arrived) | ((values >= _WINDOWS_ERRORS[0]) & (values <= _WINDOWS_ERRORS[1]))
    if (http := (values >= 200) & (values < 600)).any() and (values == 200).any():
        return lost | (values == 0), arrived | (http & (values < 400))
    if re.search("^rc$|exit|return", column.name.lower()) and table.source.hints.lost is None:
        lost |= values > 0
    if (lost & (values > 0)).any():
        return lost, arrived | (values == 0)
    yes, no = column.like(YES), column.like(NO)
    if column.meaning.role == "status" and table.source.hints.lost is None:
        lost, arrived, yes, no = lost | no, arrived | yes, yes & False, no & False
    yes, no = yes | (values == 1), no | (values == 0)
    # 1 is a reply in some logs, and a program's exit status in others.
    if (marked := yes | no).any() and (unanswered is None or table.source.hints.lost is not None):
        is_lost = np.full(len(table), False)
        if table.source.hints.lost is None and _MOSTLY <= yes[marked].mean() < 1:
            table.source.warn(
                f"{table.source.name} has mostly ones in {column}, so 1 was taken for a reply. If it is a loss, "
                "say --lost 1."
            )
            is_lost = no
        else:
            is_lost[marked] = losses_among(yes[marked], table.source, f" in {column}")
        return lost | is_lost, arrived | (marked & ~is_lost)
    return lost, arrived
