from tests.support.synthetic.rounds import Round, judged


def test_a_program_that_lets_its_data_drain():
    assert judged([Round(5, prompted=False, short=True, pause_s=0.3)] * 20).shares["sender_application"] > 0.9


def test_a_sender_on_its_own_clock():
    assert judged([Round(20, prompted=False)] * 60).verdict == "sender_application"


def test_writes_whose_ends_wait_for_an_ack():
    assert judged([Round(20, prompted=False), Round(20, short=True)] * 30).verdict == "sender_application"


def test_a_paced_sender_that_loss_holds_down_is_not_to_blame():
    rounds = [Round(20, prompted=False, lost="systemic"), *[Round(20, prompted=False)] * 19] * 5
    assert judged(rounds).verdict == "loss"


def test_a_cap_that_the_run_declares():
    assert judged([Round(20)] * 60, rate_cap_bps=3.2e6).verdict == "sender_application"


def test_a_server_that_is_slow_to_answer():
    answers = [Round(1, asked=True, pause_s=1), Round(10, short=True, prompted=False, pause_s=0.01)] * 5
    assert judged(answers).verdict == "sender_application"


def test_equal_writes_with_rests_between_are_no_send_buffer():
    write = [Round(20), Round(20), Round(20, short=True, pause_s=0.12)]
    shares = judged(write * 30).shares
    assert shares["sender_application"] > 0.5
    assert shares["send_buffer"] < 0.25
