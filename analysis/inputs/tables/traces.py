"""From a table's rows to one trace for each run. The result does not depend on the order of rows that have times."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from lossprint.analysis.inputs.trace import Axis, LossTrace, evenly
from lossprint.base.arrays import Floats
from lossprint.base.errors import LossprintError, warn

MAX_GROUPS = 100_000
"""Runs, and flows in all."""


def table_traces(rows: pd.DataFrame, source: str, name: str, interval_s: float | None) -> list[LossTrace]:
    """`rows` is what `typed_rows` gives."""
    if not len(rows):
        return [LossTrace(name=name, time=Axis(at=np.empty(0), start=0.0, end=0.0, edges_known=False))]
    if order := [role for role in ("time", "order") if role in rows]:
        rows = rows.sort_values(order, kind="stable")

    path = [role for role in ("src", "dst") if role in rows]
    if path and (paths := len(rows[path].drop_duplicates())) > 1:
        warn(f"{source} has {paths} pairs of src and dst, which are pooled. For one path's model, keep its rows.")
    else:
        path = []
    run = ["run"] * ("run" in rows) + path
    flow = ["flow"] if "flow" in rows else [role for role in ("src_port", "dst_port") if role in rows]
    if run + flow and len(rows[run + flow].drop_duplicates()) > MAX_GROUPS:
        raise LossprintError(
            f"{source} has over {MAX_GROUPS:,} runs or flows, which is the limit. Remove the column that names "
            "them, or fit a part of the table."
        )
    columns = {str(role): rows[role].to_numpy() for role in rows.select_dtypes(["number", "bool"])}
    traces = []
    for run_name, in_run in _groups(rows, run, np.arange(len(rows))):
        trace = _trace(run_name or name, columns, in_run, "path_segment_index", interval_s)
        flows = _groups(rows, flow, in_run) if flow else ()
        traces.append(replace(trace, flows=tuple(_trace(n, columns, at, "segment_index", None) for n, at in flows)))
    return traces


def _groups(rows: pd.DataFrame, roles: list[str], among: "np.ndarray") -> Iterator[tuple[str, "np.ndarray"]]:
    """The positions of each group's rows, with the groups in the order of their names."""
    if not roles:
        yield "", among
        return
    groups = rows[roles].iloc[among].groupby(roles, sort=False).indices
    named = {" ".join(key) if isinstance(key, tuple) else str(key): at for key, at in groups.items()}
    for name in sorted(named, key=lambda name: (len(name), name)):
        yield name, among[named[name]]


def _trace(
    name: str, columns: dict[str, "np.ndarray"], at: "np.ndarray", index: str, interval_s: float | None
) -> LossTrace:
    times = columns["time"][at] if "time" in columns else evenly(len(at), interval_s)
    if "lost" in columns:
        return LossTrace.of_probes(name, columns["lost"][at], times)
    trace = LossTrace(name=name, time=_between_losses(columns["time"][at]))
    if index not in columns:
        return trace
    # lossprint's own table says how many packets had been sent before each loss.
    packets = np.sort(columns[index][at])
    return replace(trace, packets=_between_losses(packets), sent=np.column_stack([columns["time"][at], packets]))


def _between_losses(at: Floats) -> Axis:
    return Axis(at=at, start=float(at[0]), end=float(at[-1]), edges_known=False)
