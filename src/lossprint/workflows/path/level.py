"""The few figures of a report on probes that are wanted after every probe."""

from lossprint.analysis.bursts.grouping import find_threshold, split
from lossprint.analysis.hops.locate import locate
from lossprint.campaigns.watch.levels import ProbeFindings
from lossprint.schema.probe import ProbeRecord
from lossprint.workflows.path import sections
from lossprint.workflows.path.inputs import from_probes


def judge_probes(records: list[ProbeRecord]) -> ProbeFindings:
    """By the same steps as `investigate`, for one path's probes."""
    data = next(from_probes(records)).load()
    if data.counted:
        losses = sections.counted_losses(data.counted)
    else:
        bursts = split(data.listed, "time", find_threshold(data.listed, "time").value)
        losses = sections.losses_section(data.listed, bursts, [])
    if not (hops := locate(data.routes, data.listed)):
        return ProbeFindings(losses.rate)
    lossy = range(hops.range[0], hops.range[1] + 1) if hops.range else ()
    return ProbeFindings(losses.rate, tuple(hop.address for hop in hops.list), tuple(lossy))
