import pytest

from lossprint import LossprintError
from lossprint.base.names import one_of
from lossprint.base.units import seconds

DURATIONS = {"30 sec": 30, "1h30m": 5400, "1H30M": 5400, "1w": 604_800, "2 Days": 172_800, "1 hour, 5 mins": 3900}


@pytest.mark.parametrize(("text", "value"), [*DURATIONS.items(), ("6m", 360), ("6MIN", 360), ("5MS", 0.005), (7, 7)])
def test_durations(text, value):
    assert seconds(text) == value


@pytest.mark.parametrize("text", ["6M", "6 M", "6M 2d", "1:30", "1:30:00", "-1h", "1.2.3s", "nan", "1h30", "1,5h", ""])
def test_what_is_ambiguous_or_no_duration_is_refused(text):
    with pytest.raises(LossprintError, match="Write it like"):
        seconds(text)


def test_names():
    known = ("ns3", "gilbert_elliott")
    assert [one_of("name", name, known) for name in ("NS-3", "Gilbert-Elliott")] == list(known)
    with pytest.raises(LossprintError, match="There is no name 'ns4'"):
        one_of("name", "ns4", known)
