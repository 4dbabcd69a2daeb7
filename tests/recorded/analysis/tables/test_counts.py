"""Tables with a row for each interval."""

import io

import numpy as np
import pandas as pd
import pytest

from lossprint.base.errors import LossprintError
from tests.support.files.inputs import table_readings, table_text

LOST = np.array([0, 0, 1, 0, 3, 0, 0, 30, 0, 1, 0, 0])
SENT = np.full(12, 30)
TIMES = 1_780_000_000 + 60 * np.arange(12)
RESET = np.concatenate([np.cumsum([SENT, LOST], axis=1)[:, :5], np.cumsum([SENT[5:], LOST[5:]], axis=1)], axis=1)
PINGS = " ".join(f"ping{n}" for n in range(1, 31))

TABLES = {
    "received": table_text("time,sent,received", TIMES, SENT, SENT - LOST),
    "tx": table_text("time,tx_packets,rx_packets,tx_bytes", TIMES, SENT, SENT - LOST, SENT * 64),
    "lost": table_text("time,Packets Sent,Packets Lost,avg_rtt", TIMES, SENT, LOST, SENT),
    "all three": table_text("time,xmt,rcv,%loss", TIMES, SENT, SENT - LOST, LOST * 100 // 30),
    "no sent": table_text("time,ok,failed", TIMES, SENT - LOST, LOST),
    "percent": table_text("time,sent,loss_pct", TIMES, SENT, np.round(LOST / 0.3, 1)),
    "percent signs": table_text("time,sent,loss", TIMES, SENT, [f"{n / 0.3:.0f}%" for n in LOST]),
    "bare percent": table_text("time,sent,loss", TIMES, SENT, np.round(LOST / 0.3, 2)),
    "bare count": table_text("time,sent,loss", TIMES, SENT, LOST),
    "fraction": table_text("time,sent,loss_rate", TIMES, SENT, np.round(LOST / 30, 4)),
    "success rate": table_text("time,sent,success %", TIMES, SENT, np.round(100 - LOST / 0.3, 1)),
    "running totals": table_text("time,sent,received", TIMES, np.cumsum(SENT), np.cumsum(SENT - LOST)),
    "reset": table_text("time,sent,lost", TIMES, *RESET),
    "wrap": table_text(
        "time,sent,received",
        [TIMES[0] - 60, *TIMES],
        (2**32 - 100 + np.cumsum([0, *SENT])) % 2**32,
        (2**32 - 200 + np.cumsum([0, *(SENT - LOST)])) % 2**32,
    ),
    "SmokePing": f"  uptime loss median {PINGS}\n\n"
    + "".join(f"{time}: -nan {lost:e}{' 2.1e-02' * 31}\n" for time, lost in zip(TIMES, LOST, strict=True)),
    "DataFrame": pd.DataFrame({"time": TIMES, "sent": SENT, "lost": LOST}),
    "Parquet": pd.read_csv(io.StringIO(table_text("time,sent,lost", TIMES, SENT, LOST))).to_parquet(),
}


def assert_read(given, **hints):
    (reading,), _ = table_readings(given, **hints)
    assert (reading.run.sent.tolist(), reading.run.lost.tolist()) == (SENT.tolist(), LOST.tolist())
    assert reading.run.watched_s == 720


@pytest.mark.parametrize("given", TABLES.values(), ids=TABLES)
def test_counts(given):
    assert_read(given)


@pytest.mark.parametrize(
    ("name", "values"),
    [("lost", LOST), ("lost", np.cumsum(LOST)), ("received", SENT - LOST), ("loss %", np.round(LOST / 0.3, 1))],
)
def test_there_are_no_totals_without_the_number_sent(name, values):
    text = table_text(f"time,{name}", TIMES, values)
    with pytest.raises(LossprintError, match=r"not how many packets were sent.*--interval"):
        table_readings(text)
    assert_read(text, interval_s=2)


def test_at_most_one_loss_an_interval_is_still_a_count():
    (reading,), _ = table_readings(table_text("time,sent,lost", TIMES, SENT, LOST.clip(max=1)))
    assert (reading.run.lost.sum(), reading.run.sent.sum()) == (4, 360)
    with pytest.raises(LossprintError, match="not how many"):
        table_readings(table_text("time,loss,median", TIMES, LOST.clip(max=1), SENT))


def test_each_target_has_its_counts():
    readings, said = table_readings("host,sent,lost\na,10,1\nb,10,0\na,10,2\nb,10,#N/A\n")
    assert [(each.destination, each.run.lost.sum(), each.run.sent.sum()) for each in readings] == [
        ("a", 3, 20),
        ("b", 0, 10),
    ]
    assert "line 5" in said


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sent,loss\n20,5\n20,10\n", "a percentage or a count.*--loss-column loss"),
        ("sent,lost\n20,5\n20,21\n", "line 3: '21' is more than were sent"),
        ("sent,received\n20,25\n20,20\n", "line 2: '25' is more than were sent"),
        ("sent,lost\n20,1\n1e308,1e308\n", "line 3: '1e308' is no count"),
        ("tx,rx,rx_dropped\n90,40,0\n80,30,1\n", "Choose one of them with --loss-column"),
        ("sent,lost\n10,2\n20,0\n30,3\n40,0\n", "running total.*--rows counts"),
        ("sent,lost\n0,0\n", "no packet as sent"),
    ],
)
def test_refusals(text, message):
    with pytest.raises(LossprintError, match=message):
        table_readings(text)


def test_the_named_column_is_the_count():
    for text, name in [("sent,loss\n20,5\n20,10\n", "loss"), ("sent,received,borta\n20,1,5\n20,1,10\n", "borta")]:
        assert table_readings(text, loss_column=name)[0][0].run.lost.tolist() == [5, 10]
