from tests.support.synthetic.rounds import MSS, Round, judged


def test_a_ceiling_that_acks_refill():
    limit = judged([Round(20)] * 60)
    assert (limit.verdict, limit.window_bytes) == ("send_buffer", 20 * MSS)


def test_a_stack_that_sends_each_write_whole_and_takes_the_next_at_its_ack():
    assert judged([Round(20, short=True)] * 60).verdict == "send_buffer"


def test_a_growing_window_is_no_ceiling():
    assert judged([Round(60 + n // 2) for n in range(40)]).shares["send_buffer"] == 0


def test_nor_is_a_plateau_after_a_loss():
    assert judged([Round(24, lost="systemic"), *[Round(20)] * 60]).verdict == "loss"
