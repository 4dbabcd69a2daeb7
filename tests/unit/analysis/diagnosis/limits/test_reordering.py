from tests.support.synthetic.rounds import Round, judged, sawtooth


def test_needless_retransmissions_of_late_packets():
    assert judged(sawtooth(needless=True, reordered=True)).verdict == "reordering"


def test_they_prove_no_reordering_by_themselves():
    assert judged(sawtooth(needless=True)).shares["reordering"] == 0


def test_reordering_that_cuts_no_window_is_no_limit():
    assert judged([Round(20, window=20, reordered=True)] * 40).verdict == "receiver_window"
