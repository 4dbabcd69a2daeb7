"""The table of `lossprint paths`."""

import pandas as pd

from lossprint.analysis.clients.goodput import goodputs_bps
from lossprint.analysis.clients.tally import Tally
from lossprint.analysis.inputs.capture import CaptureTables

_COLUMNS = "src dst flows segments lost_segments loss_rate goodput_bps limit loss_rate_low loss_rate_high"


def paths_table(tables: CaptureTables) -> pd.DataFrame:
    """A row for each ordered pair of hosts that sent data, the most lossy first."""
    tally = Tally.of(tables)
    table = tally.counts.assign(goodput_bps=goodputs_bps(tables, tally), limit=_limits(tables, tally))
    return table.iloc[tally.ranking][_COLUMNS.split()].reset_index(drop=True)


def _limits(tables: CaptureTables, tally: Tally) -> list[str]:
    return ["unknown"] * len(tally.counts)
