"""That a path is emulated, and what was set on it."""

from collections.abc import Iterator, Sequence

from lossprint.models.loss.play.shares import loss_rate, never_changes
from lossprint.reports.text.numbers import counted, listed, show
from lossprint.schema.probe import ProbeRecord
from lossprint.schema.process import LossProcess
from lossprint.schema.run import LabLink, RunRecord

_WAY_BACK = ("loss", "ack_loss", "outages", "stalls")


def emulated(records: Sequence[RunRecord | ProbeRecord]) -> str | None:
    """None if no run was made in a lab."""
    set_up = [words for words in map(_set_up, records) if words is not None]
    if not set_up:
        return None
    which = "This path is emulated."
    if len(set_up) < len(records):
        which = f"{len(set_up):,} of the {len(records):,} runs were on an emulated path."
    if not set_up[-1]:
        return f"{which} Its runs do not record what was set."
    return f"{which} {'In the latest run it' if len(set(set_up)) > 1 else 'It'} was set to {set_up[-1]}."


def _set_up(record: RunRecord | ProbeRecord) -> str | None:
    if isinstance(record, ProbeRecord):
        return None if record.lab_links is None else _route(record.lab_links)
    there, back = (end.facts.lab_links if end.facts else None for end in (record.sender, record.receiver))
    if there is not None:
        hurt = [{key: link[key] for key in _WAY_BACK if key in link} for link in back or ()]
        return _route(there) + (f"; on the way back, {_route(hurt)}" if any(hurt) else "")
    if lab := record.lab:  # All that the first release kept.
        queue = f", a queue of {counted(lab.queue_packets, 'packet')}" if lab.queue_packets else ""
        link = f"{show(lab.rate_bps, 'rate')}{queue} and a round trip of {show(lab.rtt_s, 'seconds')}"
        return f"{link}; its runs do not record what loss was added"
    return "" if record.sender.kind == "lab" else None


def _route(links: Sequence[LabLink]) -> str:
    return "; then ".join(filter(None, (listed(list(_parts(link))) for link in links))) or "no limit, delay or loss"


def _parts(link: LabLink) -> Iterator[str]:
    if rate_bps := link.get("rate_bps"):
        yield show(rate_bps, "rate")
        kind = link.get("queue", {}).get("kind", "drop-tail")
        yield f"a {kind.upper() if kind == 'red' else kind} queue of {counted(link['queue_packets'], 'packet')}"
    if delay_s := link.get("delay_s"):
        yield f"{show(delay_s, 'seconds')} of delay one way"
    if loss := link.get("loss"):
        yield "the losses of a recorded trace" if loss == "replay" else _loss(LossProcess.model_validate(loss))
    if policer := link.get("policer"):
        yield f"a {show(policer['rate_bps'], 'rate')} policer with a {show(policer['bucket_bytes'], 'bytes')} bucket"
    for key, name in (("outages", "an outage"), ("stalls", "a stall")):
        if each := link.get(key):
            yield f"{name} of {show(each['length_s'], 'seconds')} every {show(each['period_s'], 'seconds')}"
    if late := link.get("reordering"):
        yield f"{show(late['probability'], 'percent')} of packets held back by {show(late['delay_s'], 'seconds')}"
    for key, name in (("ack_loss", "loss of ACKs"), ("duplication", "duplication")):
        if share := link.get(key):
            yield f"{show(share, 'percent')} {name}"
    if bursts := link.get("bursts"):
        yield f"cross traffic in bursts of {show(bursts['rate_bps'], 'rate')}"
    if flows := link.get("other_flows"):
        yield counted(flows, "competing TCP flow")


def _loss(process: LossProcess) -> str:
    if process.clock == "time" and not process.takes_what_is_sent:
        plenty = 1e9  # Packets a second, so that every strike finds one.
        if not any(state.loss_probability for state in process.states):
            return f"a model that loses {show(plenty * loss_rate(process, plenty))} packets a second"
        return "a model that loses packets by time"
    return f"{show(loss_rate(process), 'percent')} {'random loss' if never_changes(process) else 'loss from a model'}"
