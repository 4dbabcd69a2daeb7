"""Decides what a row is. If the table does not settle that, it is refused with the option that does."""

import numpy as np

from lossprint.analysis.inputs.tables.column import Column, is_whole
from lossprint.analysis.inputs.tables.names import FLAGS, SHARES, listing, words_in
from lossprint.analysis.inputs.tables.rows.outcomes import Outcomes, read_outcomes
from lossprint.analysis.inputs.tables.rows.roles import is_flag
from lossprint.analysis.inputs.tables.rows.rtts import read_rtts
from lossprint.analysis.inputs.tables.rows.schedule import beat_of, fill_of, sequence_fill
from lossprint.analysis.inputs.tables.table import Table
from lossprint.analysis.inputs.tables.words import ARRIVED, LOST, MISSING
from lossprint.base.errors import LossprintError

_FEWEST_ROWS = 10
"""Fewer may keep to a clock, or alternate, by chance."""
_OR_LOSSES = "or --rows losses if every row is one loss."


def what_rows_are(table: Table) -> tuple[str, list[Outcomes]]:
    """One of `Rows`, with each probe's fate where the columns tell it."""
    said = table.source.hints.rows
    if not len(table) or said == "losses" or (said is None and _lists_losses(table)):
        return "losses", []
    if said == "counts" or (said is None and _has_counts(table)):
        return "counts", []
    if said == "received":
        return said, read_outcomes(table)
    outcomes = read_outcomes(table)
    if said is None and _is_given_as_list(table, outcomes):
        return "losses", []
    if outcomes := outcomes or _by_unknown_columns(table):
        return said or _by_outcomes(table, outcomes), outcomes
    if said:
        raise _unclear(table, "has no column that tells which probes were lost. Name it with --loss-column.")
    return _by_sequence(table) or _by_times_alone(table), []


def _unclear(table: Table, message: str) -> LossprintError:
    return LossprintError(f"{table.source.name} {message}")


def _lists_losses(table: Table) -> bool:
    """lossprint's own table, lost packets' numbers, or a cause of loss in every row."""
    if table.first("segment_index", "path_segment_index", "lost_seq"):
        return True
    if table.source.hints.loss_column or table.first(
        "lost", "loss", "arrived", *SHARES, "status", "sent", "reply_time"
    ):
        return False
    has_causes = any(not cause.like(f"{MISSING}|{ARRIVED}").any() for cause in table.having("cause"))
    return has_causes and not (table.first("rtt", "failed") and beat_of(table))


def _is_given_as_list(table: Table, outcomes: list[Outcomes]) -> bool:
    """The user names only the times, they keep to no schedule, and no column of a known name marks a failure."""
    hints, other = table.source.hints, table.first("rtt", None, "sent", "summary")
    if not (hints.time_column and other) or hints.loss_column or beat_of(table) or (sequence_fill(table) or 0) > 0.5:
        return False
    if any(each.column.role != "rtt" or each.lost.any() for each in outcomes):
        return False
    table.source.warn(
        f"Every row of {table.source.name} was taken for one loss, and {other} was ignored. If it tells which were "
        "lost, give --loss-column."
    )
    return True


def _has_counts(table: Table) -> bool:
    """A row stands for several packets if it says so, or if it loses some and still has an average RTT."""
    tallies = [column for column in table.having(*FLAGS, *SHARES) if np.isfinite(column.numbers).any()]
    if tallies and (sent := table.first("sent")) and not (sent.numbers == 1).all():
        return True
    if table.first("status", "rtt"):  # Error codes are no counts.
        tallies = [column for column in tallies if column.role != "failed"]
    for column in tallies:
        values = column.numbers[np.isfinite(column.numbers)]
        is_share = column.role in ("loss", *SHARES)
        if is_share and np.isin(values, (0, 100)).all():
            continue
        if not np.isin(values, (0, 1)).all() or column.role == "percent" or "count" in words_in(column.name):
            return True
        has_average = any((each.numbers[column.numbers == 1] > 0).any() for each in table.having("summary"))
        if column.role == "loss" and (rtt := table.first("rtt")):
            has_average |= not read_rtts(table, rtt).unanswered[column.numbers == 1].all()
        if has_average and column.role != "arrived":
            return True
    return False


def _by_outcomes(table: Table, outcomes: list[Outcomes]) -> str:
    """Probes, unless only the lost ones or only the answered ones were logged."""
    column, fill = outcomes[0].column, sequence_fill(table)
    lost = np.concatenate([each.lost[each.known] for each in outcomes])
    if not len(lost):
        raise _unclear(table, f"has nothing in {column}. Give --loss-column another, {_OR_LOSSES}")
    if (sent := table.first("sent")) and (sent.numbers > 1).any() and column.role == "rtt":
        raise _unclear(
            table, f"has several packets a row in {sent}, but no count of losses. Name one with --loss-column."
        )
    if lost.all() and table.times is not None:
        beat = beat_of(table) if len(table) >= _FEWEST_ROWS else None
        if beat and not beat.skipped:
            table.source.warn(
                f"No row of {table.source.name} shows a reply, and they keep to a schedule, so every probe was taken "
                "for lost. If it lists only the losses, say --rows losses."
            )
            return "probes"
        if column.role == "rtt" or beat:
            table.source.warn(
                f"No row of {table.source.name} shows a reply, so it was read as a list of losses. If it lists every "
                "probe, say --rows probes."
            )
        return "losses"
    if not lost.any():
        return _without_failures(table, column, fill)
    if len(lost) >= _FEWEST_ROWS and all(np.diff(outcomes[0].lost[rows]).all() for _, rows in table.streams):
        raise _unclear(
            table, f"changes {column} in every row, as a log of changes does. If a row is a probe, say --rows probes."
        )
    # A list of losses may have these too: an RTT that is sometimes unknown, or a mark on those that timed out.
    is_weak = column.role == "failed" or (column.role == "rtt" and column.like(MISSING)[outcomes[0].lost].all())
    if is_weak and table.times is not None and (fill or 0) <= 0.5 and not beat_of(table):
        if fill is not None or table.first("flow", "src_port", "dst_port"):
            raise _unclear(
                table, f"keeps to no schedule. Say --rows probes if {column} marks lost probes, {_OR_LOSSES}"
            )
        table.source.warn(
            f"The rows of {table.source.name} keep to no schedule, but were read as probes, and their losses from "
            f"{column}. If every row is one loss, say --rows losses."
        )
    return "probes"


def _without_failures(table: Table, column: Column, fill: float | None) -> str:
    """Nothing was lost, or the log leaves out what was."""
    if fill is not None and 0.5 < fill < 1:
        return "received"
    if column.role in ("lost", "loss", "percent") or fill == 1 or table.source.hints.loss_column:
        return "probes"
    beat = beat_of(table)
    if beat and beat.skipped:
        raise _unclear(
            table,
            f"shows no failed probe, but {beat.skipped} row(s) are missing from its schedule of one every "
            f"{beat.step_s:.3g} s. Say --rows received if those probes were lost, or --rows probes if none was sent.",
        )
    if not beat and column.role in ("rtt", "failed"):
        raise _unclear(
            table,
            f"shows no failed probe in {column}, and keeps to no schedule. Say --rows probes if nothing was lost, "
            + _OR_LOSSES,
        )
    return "probes"


def _by_unknown_columns(table: Table) -> list[Outcomes]:
    """Columns that look like flags or RTTs are read as such if they have no name to say otherwise."""
    telling = {column: role for column in table.having(None) if (role := _looks_like(table, column))}
    if not telling:
        return []
    column, said = next(iter(telling)), table.source.hints.rows
    is_unnamed = all(not each.name or each.meaning.role == "value" for each in telling)
    is_clear = len(set(telling.values())) == 1 and (len(telling) == 1 or all(each.name for each in telling))
    if not (is_clear and (said or (is_unnamed and (beat_of(table) or sequence_fill(table) == 1)))):
        if not said and 0.5 < (sequence_fill(table) or 0) < 1 and all(each.name for each in telling):
            return []
        raise _unclear(
            table,
            f"may tell in {column} which packets were lost. Say --loss-column {column.option} if it does, "
            + ("--rows probes if each such column is a target, " if len(telling) > 1 else "")
            + ("--rows received if rows are sequence numbers, " if table.times is None else "")
            + _OR_LOSSES,
        )
    # A target that lost nothing shows no sign of its own.
    for each in table.having(None):
        is_target = said and each.name and not each.meaning.senses and np.isfinite(each.numbers).any()
        each.role = telling[column] if each in telling or is_target else None
    outcomes = read_outcomes(table)
    outcomes[0].notes.append(
        f"The rows of {table.source.name} were read as probes, with {column} as their "
        f"{'RTT' if column.role == 'rtt' else 'outcome'}. If that is wrong, give --rows or --loss-column."
    )
    return outcomes


def _looks_like(table: Table, column: Column) -> str | None:
    if len(column.distinct[1]) == 1:
        return None
    if is_flag(column) or column.like(LOST).any():
        return "status"
    is_measured = len(np.unique(column.numbers[column.numbers > 0])) > 2
    return "rtt" if is_measured and 0 < read_rtts(table, column).unanswered.mean() < 0.5 else None


def _by_sequence(table: Table) -> str | None:
    """Most numbers arrive, so those of received packets follow one another, and those of lost ones do not."""
    if (fill := sequence_fill(table)) is None:
        return None
    if 0.5 < fill < 1 or (fill > 0.5 and beat_of(table)):
        return "received"
    if fill < 0.2 and table.times is not None:
        return None
    raise _unclear(
        table,
        f"has sequence numbers in {table.first('seq')}. Say --rows received if they are of the packets that arrived, "
        "or --rows losses if they are of those that were lost.",
    )


def _by_times_alone(table: Table) -> str:
    """Every row is a loss, if nothing speaks against it."""
    time, others = table.first("time"), table.having(None, "seq", "sent", "summary")
    if time is None or table.times is None:
        if numbers := next((each for each in others if fill_of(each.numbers[is_whole(each.numbers)]) > 0.5), None):
            raise _unclear(
                table,
                f"may have sequence numbers in {numbers}. Say --rows received --loss-column {numbers.option} if they "
                "are of the packets that arrived, or give the column of times with --time-column.",
            )
        names = [column.name for column in sorted(table.columns, key=lambda column: column.number)]
        raise _unclear(
            table,
            f"has no column named like `time` or `lost`; it has {listing(names) if any(names) else 'no names'}. "
            "Name or number the column of times with --time-column, or the one that tells of loss with --loss-column.",
        )
    beat = beat_of(table) if len(table) >= _FEWEST_ROWS else None
    if column := table.first("summary", "sent") or (table.first(None, "seq", "target", "index") if beat else None):
        raise _unclear(
            table,
            f"looks like a log of measurements, but {column} does not show what was lost. Name the column that does "
            "with --loss-column, or say --rows losses if every row is one loss.",
        )
    if "arrived" in time.meaning.senses and not table.source.hints.time_column:
        raise _unclear(table, f"has times of arrival. Say --rows received if packets were sent evenly, {_OR_LOSSES}")
    doubt = None
    if others:
        doubt = f"{others[0]} was ignored. If it tells which were lost, give --loss-column"
    elif beat:
        doubt = f"they come every {beat.step_s:.3g} s. If they are replies, say --rows received"
    elif not time.name and is_whole(table.times).all() and table.times[-1] < 1e9:
        doubt = "its number for a time. If these are packets' numbers, head the column lost_seq"
    if doubt:
        table.source.warn(f"Every row of {table.source.name} was taken for one loss, and {doubt}.")
    return "losses"
