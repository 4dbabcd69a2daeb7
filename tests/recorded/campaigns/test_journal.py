from concurrent.futures import ThreadPoolExecutor

from lossprint.campaigns.journal import Journal
from lossprint.schema.campaign import Began, Failed, Finished, Started
from tests.support.campaigns import made_up_run

RUN, FIGURES = made_up_run(sent_bytes=700)


def test_an_attempt_counts_as_expected_until_it_ends_and_for_good_if_it_never_does(tmp_path):
    writer, reader = Journal(tmp_path / "journal"), Journal(tmp_path / "journal")
    totals = []
    for event in (
        Started(time=10, run=RUN, traffic_bytes=1000, disk_bytes=100),
        Failed(run=RUN, cause="transfer", host=None, message="It died.", traffic_bytes=50),
        Started(time=20, run=RUN, traffic_bytes=1000, disk_bytes=100),
        Started(time=30, run=RUN, traffic_bytes=1000, disk_bytes=100),
        Finished(run=RUN, figures=FIGURES, disk_bytes=60),
        Finished(run=RUN, figures=FIGURES, disk_bytes=60),
    ):
        writer.append(event)
        totals.append((reader.read().traffic_bytes, reader.read().disk_bytes))
    assert totals == [(1000, 100), (50, 0), (1050, 100), (2050, 100), (1750, 60), (1750, 60)]
    assert reader.read().traffic_since(25) == 700


def test_a_torn_line_spoils_nothing_else(tmp_path):
    journal = Journal(tmp_path / "journal")
    journal.append(Began(cycle=1))
    with (tmp_path / "journal").open("a") as file:
        file.write('{"time": 5, "event": "beg')
    assert journal.read().cycle == 1
    journal.append(Began(cycle=2))
    assert journal.read().cycle == 2


def test_writers_that_decide_at_once_take_turns(tmp_path):
    def begin_next(_):
        journal = Journal(tmp_path / "journal")
        with journal.exclusive() as state:
            journal.append(Began(cycle=state.cycle + 1))

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(begin_next, range(80)))
    assert Journal(tmp_path / "journal").read().cycle == 80
