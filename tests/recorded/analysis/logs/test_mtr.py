import json
from itertools import count

import pytest

from lossprint.analysis.hops.locate import locate
from lossprint.base.errors import LossprintError
from tests.support.files.logs import fates, read_log

HOPS = ["192.0.2.9", "192.0.2.8", "192.0.2.1", "192.0.2.1"]
A = HOPS[-1]


def raw(*cycles):
    """Each cycle has a mark for each hop that was probed."""
    numbers, lines = count(33000), []
    for cycle in cycles:
        for hop, (mark, number) in enumerate(zip(cycle, numbers, strict=False)):
            lines.append(f"x {hop} {number}")
            lines += [f"h {hop} {HOPS[hop]}", f"p {hop} 20000 {number}"] if mark == "!" else []
    return "\n".join(lines) + "\n"


def report(form, hops):
    if form == "json":
        hubs = [{"count": n, "host": h, "Loss%": loss, "Snt": 300, "Best": 20.0} for n, (h, loss) in enumerate(hops, 1)]
        return json.dumps({"report": {"mtr": {"src": "h", "dst": A}, "hubs": hubs}}, indent=2) + "\n"
    head, row, foot = {
        "text": ("Start: 2026-03-03T09:00:00+0000\nHOST: h  Loss%   Snt  Best", "  {}.|-- {}  {:.1f}%  300  20.0", ""),
        "wide": ("HOST: h  Loss%   Snt  Best", "  {}. AS64496  name ({})  {:.1f}%  300  20.0", ""),
        "csv": (
            "Mtr_Version,Start_Time,Status,Host,Hop,Ip,Loss%,Snt, ,Best,",
            "MTR.0.95,1800000000,OK,192.0.2.1,{},{},{:.2f},300,0,20.0",
            "",
        ),
        "xml": (
            f'<?xml version="1.0"?>\n<MTR SRC="h" DST="{A}" TESTS="300">',
            '<HUB COUNT="{}" HOST="{}">\n<Loss> {:.1f}%</Loss>\n<Snt> 300</Snt>\n<Best> 20.0</Best>\n</HUB>',
            "</MTR>",
        ),
    }[form]
    rows = [row.format(n, *hop).replace("name (???)", "???") for n, hop in enumerate(hops, start=1)]
    return "\n".join([head, *rows, foot, ""])


def test_raw_counts_only_the_destination():
    log = raw("!.!!", "!..", "..!", "!!!", "!..", "!")
    assert fates(log + log) == [(A, "!.!!.")] * 2
    assert fates(raw("!!...", "!!...", "!!...", "!!!", "!!!")) == [(A, "...!!")]


def test_raw_without_requests_gives_a_lower_bound():
    lines = [line.split() for line in raw("!.!!", "!..", "!.!", "!!!").splitlines()]
    assert fates("\n".join(" ".join(line[:3]) for line in lines if line[0] != "x"), "may be higher") == [(A, [(1, 4)])]


@pytest.mark.parametrize("form", ["text", "wide", "json", "csv", "xml"])
def test_reports_count_only_the_destination(form):
    reached, short = report(form, [(HOPS[0], 40), ("???", 100), (A, 3.33)]), report(form, [(HOPS[0], 0), ("???", 100)])
    assert fates(reached + short) == [(A, [(10, 300), (300, 300)])]
    assert read_log(reached)[0].run.rtt_s == 0.02
    with pytest.raises(LossprintError, match="never heard from the destination"):
        read_log(short)


def test_raw_that_never_reaches_the_destination_is_refused():
    with pytest.raises(LossprintError, match="never heard from the destination"):
        read_log(raw(*["!!...."] * 4))


@pytest.mark.parametrize("form", ["text", "wide", "json", "csv", "xml"])
def test_reports_show_the_lossy_hop(form):
    rows = [(HOPS[0], 40), (HOPS[1], 0), ("192.0.2.7", 10), ("???", 100), (A, 9), (A, 0)]
    hops = locate(read_log(report(form, rows))[0].routes)
    assert (hops.lossy, hops.list[2].address) == (3, "192.0.2.7")
    assert [hop.replies for hop in hops.list] == ["limited", "all", "all", "none", "all"]


def test_raw_shows_the_lossy_hop():
    hops = locate(read_log(raw("!!!!", *["!!!", "!.!", "!!.", "!!!"] * 30))[0].routes)
    assert (hops.lossy, [hop.lost for hop in hops.list]) == (2, [0, 30, 30])
