"""Reads a probe's log in this process, and puts the result in a form that is short to compare."""

import warnings

from lossprint.analysis.inputs.recognise import read_source
from lossprint.analysis.inputs.source import Hints, Source
from lossprint.analysis.inputs.trace import LossCounts
from lossprint.base.errors import LossprintWarning


def read_log(content, warning=None, **hints):
    """Its readings. It must give a warning with this text, or none."""
    source = Source("log.txt", content if isinstance(content, bytes) else content.encode(), Hints(**hints))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", LossprintWarning)
        found = read_source(source)
    assert warning in " ".join(source.warnings) if warning else not source.warnings, source.warnings
    return found


def fates(content, warning=None, **hints):
    """Each run's target, with `!` for a reply and `.` for a loss, or with (lost, sent) for each interval."""
    return [(each.destination, _fate(each.run)) for each in read_log(content, warning, **hints)]


def _fate(run):
    if isinstance(run, LossCounts):
        return list(zip(run.lost.tolist(), run.sent.tolist(), strict=True))
    lost = set(run.packets.at)
    return "".join("." if place in lost else "!" for place in range(int(run.packets.end)))
