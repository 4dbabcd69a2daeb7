//! Which copy was lost, as seen at the sender.

use lossprint_inference::Side;

use crate::script::*;

#[test]
fn a_loss_is_dated_by_its_sending_and_not_by_its_repair() {
    let seen = play(
        AT_SENDER,
        "
        0 > 0:4000/1000
        40 < ack=1000 sack=2000:4000
        41 > 1000:2000
        81 < ack=4000
        ",
    );
    assert_eq!(seen.lost(), ["1000:2000 at 0 by sack"]);
    assert_eq!(seen.flow().counts.segments, 5);
    assert_eq!(seen.flow().counts.retransmissions, 1);
    assert_eq!(seen.flow().counts.needless_retransmissions, 0);
    assert_eq!(seen.flow().counts.timeouts, 0);
    assert_eq!((seen.flow().side, seen.flow().acked_bytes), (Side::Sender, 4000));
}

#[test]
fn a_lost_retransmission_is_a_second_loss() {
    let seen = play(
        AT_SENDER,
        "
        0 > 0:3000/1000
        40 < ack=0 sack=1000:3000
        41 > 0:1000
        42 > 3000:4000
        82 < ack=0 sack=1000:4000
        83 > 0:1000
        123 < ack=4000
        ",
    );
    assert_eq!(seen.lost(), ["0:1000 at 0 by sack", "0:1000 at 41 by sack"]);
    assert_eq!(seen.losses[1].attempt, 2);
    assert_eq!(seen.flow().counts.lost_retransmissions, 1);
}

#[test]
fn an_ack_too_soon_for_the_retransmission_shows_reordering() {
    let seen = play(
        AT_SENDER,
        "
        0 > 0:4000/1000
        40 < ack=0 sack=1000:4000
        41 > 0:1000
        50 < ack=4000
        ",
    );
    assert_eq!(seen.lost(), NOTHING);
    assert_eq!(seen.flow().counts.reordered, 1);
    assert_eq!(seen.flow().counts.needless_retransmissions, 1);
}

#[test]
fn a_dsack_shows_that_a_very_late_original_arrived() {
    let seen = play(
        AT_SENDER,
        "
        0 > 0:4000/1000
        40 < ack=0 sack=1000:4000
        41 > 0:1000
        81 < ack=4000
        95 < ack=4000 sack=0:1000
        ",
    );
    assert_eq!(seen.lost(), NOTHING);
    assert_eq!(seen.flow().counts.reordered, 1);
    assert_eq!(seen.flow().counts.duplicates, 0);
}

#[test]
fn a_dsack_behind_a_retransmission_is_its_duplicate_on_a_path_that_duplicates() {
    let seen = play(
        AT_SENDER,
        "
        0 > 0:4000/1000
        40 < ack=1000
        40.1 < ack=1000 sack=0:1000
        41 < ack=1000 sack=2000:4000
        42 > 1000:2000
        82 < ack=4000
        82.1 < ack=4000 sack=1000:2000
        ",
    );
    assert_eq!(seen.lost(), ["1000:2000 at 0 by sack"]);
    assert_eq!(seen.flow().counts.duplicates, 2);
}

#[test]
fn the_echo_shows_that_a_timeout_was_needless() {
    let seen = play(
        AT_SENDER,
        "
        0 > 0:1000 ts=100
        300 > 0:1000 ts=400
        500 < ack=1000 echo=100
        ",
    );
    assert_eq!(seen.lost(), NOTHING);
    assert_eq!(seen.flow().counts.timeouts, 1);
    assert_eq!(seen.flow().counts.needless_retransmissions, 1);
}

#[test]
fn the_echo_shows_a_loss_at_the_tail() {
    let seen = play(
        AT_SENDER,
        "
        0 > 0:1000 ts=100
        300 > 0:1000 ts=400
        500 < ack=1000 echo=400
        ",
    );
    assert_eq!(seen.lost(), ["0:1000 at 0 by timestamp"]);
    assert!(seen.losses[0].timeout);
}

#[test]
fn without_options_later_originals_show_that_a_timeout_was_needless() {
    let seen = play(
        WITHOUT_SACK,
        "
        0 > 0:3000/1000
        300 > 0:1000
        500 < ack=1000
        501 < ack=2000
        502 < ack=3000
        ",
    );
    assert_eq!(seen.lost(), NOTHING);
}

#[test]
fn without_sack_each_pause_of_the_ack_is_a_loss() {
    let seen = play(
        WITHOUT_SACK,
        "
        0 > 0:6000/1000
        40 < ack=1000
        41 < ack=1000
        42 < ack=1000
        43 < ack=1000
        43 > 1000:2000
        83 < ack=3000
        83 > 3000:4000
        123 < ack=6000
        ",
    );
    assert_eq!(seen.lost(), ["1000:2000 at 0 by stalled_ack", "3000:4000 at 0 by stalled_ack"]);
    assert_eq!(seen.flow().counts.loss_events, 1);
}

#[test]
fn going_back_after_a_timeout_loses_nothing_that_the_ack_jumps_over() {
    let seen = play(
        WITHOUT_SACK,
        "
        0 > 0:4000/1000
        40 < ack=1000
        41 < ack=1000
        400 > 1000:4000/1000
        440 < ack=4000
        ",
    );
    assert_eq!(seen.lost(), ["1000:2000 at 0 by stalled_ack"]);
    assert_eq!(seen.flow().counts.needless_retransmissions, 2);
    assert_eq!(seen.flow().counts.timeouts, 1);
}

#[test]
fn lost_acks_are_no_losses() {
    let seen = play(
        AT_SENDER,
        "
        0 > 0:3000/1000
        250 > 0:1000
        750 > 0:1000
        790 < ack=3000 sack=0:1000
        ",
    );
    assert_eq!(seen.lost(), NOTHING);
    assert_eq!(seen.flow().counts.timeouts, 2);
    assert_eq!(seen.flow().counts.needless_retransmissions, 2);
}

#[test]
fn a_needless_copy_sent_into_an_outage_is_lost_like_the_data_before_it() {
    let seen = play(
        AT_SENDER,
        "
        0 > 0:1000
        30 > 1000:2000
        250 > 0:1000
        750 > 0:1000
        790 < ack=1000 sack=0:1000
        791 > 1000:2000
        831 < ack=2000
        ",
    );
    assert_eq!(seen.lost(), ["1000:2000 at 30 by ack_timing", "0:1000 at 250 by no_dsack"]);
}

#[test]
fn a_needless_copy_that_draws_no_dsack_is_lost_if_no_ack_is_missing() {
    let seen = play(
        AT_SENDER,
        "
        0 > 0:4000/1000
        40 < ack=1000 id=1
        41 < ack=2000 id=2
        42 < ack=3000 id=3
        43 < ack=4000 id=4
        44 > 2000:4000/1000
        45 > 4000:5000
        84 < ack=4000 sack=2000:3000 id=5
        85 < ack=5000 id=6
        ",
    );
    assert_eq!(seen.lost(), ["3000:4000 at 44 by no_dsack"]);
}

#[test]
fn a_skipped_ack_id_may_have_been_the_dsack() {
    let seen = play(
        AT_SENDER,
        "
        0 > 0:4000/1000
        40 < ack=1000 id=1
        41 < ack=2000 id=2
        42 < ack=3000 id=3
        43 < ack=4000 id=4
        44 > 2000:4000/1000
        45 > 4000:5000
        84 < ack=4000 sack=2000:3000 id=5
        85 < ack=5000 id=7
        ",
    );
    assert_eq!(seen.lost(), NOTHING);
}

#[test]
fn a_late_original_that_the_receiver_refuses_as_too_old_is_no_loss() {
    let seen = play(
        AT_SENDER,
        "
        0 > 0:4000/1000 ts=100
        30 > 4000:6000/1000 ts=130
        40 < ack=0 sack=2000:4000 echo=50
        41 > 0:1000 ts=141
        60 < ack=0 sack=1000:4000 echo=50 # This path delays some segments by 20 ms.
        81 < ack=4000 sack=5000:6000 echo=141
        90 < ack=4000 sack=5000:6000 echo=141 # 4000:5000 has come, and been refused.
        91 > 4000:5000 ts=191
        131 < ack=6000 echo=191
        ",
    );
    assert_eq!(seen.lost(), ["0:1000 at 0 by sack"]);
    assert_eq!(seen.flow().counts.reordered, 2);
}

#[test]
fn a_retransmission_that_also_carries_new_data_is_one_segment() {
    let seen = play(
        AT_SENDER,
        "
        0 > 0:300
        300 > 0:800
        340 < ack=800
        ",
    );
    assert_eq!(seen.lost(), ["0:300 at 0 by ack_timing"]);
    assert_eq!(seen.flow().counts.segments, 2);
    assert_eq!(seen.flow().counts.retransmissions, 1);
    assert_eq!(seen.flow().acked_bytes, 800);
}

#[test]
fn a_segment_that_is_repaired_in_pieces_is_one_loss() {
    let seen = play(
        AT_SENDER,
        "
        0 > 0:2000/1000
        40 < ack=0 sack=1000:2000
        50 > 0:1000/500
        90 < ack=500 sack=1000:2000
        91 < ack=2000
        ",
    );
    assert_eq!(seen.lost(), ["0:1000 at 0 by sack"]);
}

#[test]
fn keep_alives_are_no_retransmissions() {
    let seen = play(
        AT_SENDER,
        "
        0 > 0:1000
        40 < ack=1000
        9000 > 999:1000
        18000 > 999:1000
        18040 < ack=1000 sack=999:1000
        27000 > seq=999
        ",
    );
    assert_eq!(seen.lost(), NOTHING);
    assert_eq!(seen.flow().counts.data_packets, 3);
    assert_eq!(seen.flow().counts.segments, 1);
    assert_eq!(seen.flow().counts.retransmissions, 0);
    assert_eq!(seen.flow().counts.duplicates, 0);
}

#[test]
fn window_probes_are_no_losses() {
    let seen = play(
        AT_SENDER,
        "
        0 > 0:1000
        40 < ack=1000 win=0
        300 > 1000:1001
        340 < ack=1000 win=0
        900 > 1000:1001
        940 < ack=1001 win=5000
        941 > 1001:2001
        981 < ack=2001
        ",
    );
    assert_eq!(seen.lost(), NOTHING);
    assert_eq!(seen.flow().counts.retransmissions, 0);
    assert_eq!(seen.flow().counts.capture_missed, 0);
    assert_eq!(seen.flow().window_limited, Some(900 * MS));
}

#[test]
fn a_hole_that_the_capture_ends_on_is_a_loss_but_data_in_flight_is_not() {
    let seen = play(
        AT_SENDER,
        "
        0 > 0:8000/1000
        40 < ack=1000 sack=2000:5000
        ",
    );
    assert_eq!(seen.lost(), ["1000:2000 at 0 by sack"]);
}

#[test]
fn acknowledged_data_that_the_capture_missed_is_no_loss() {
    let seen = play(
        AT_SENDER,
        "
        0 > 0:1000
        2 > 2000:3000
        42 < ack=3000
        ",
    );
    assert_eq!(seen.lost(), NOTHING);
    assert_eq!(seen.flow().counts.capture_missed, 1);
    assert_eq!(seen.flow().counts.segments, 3);
    assert!(seen.warns_of("missed 1 data segment (33.33%)"), "{:?}", seen.warnings);
}

#[test]
fn a_lost_segment_that_the_capture_missed_is_a_loss_all_the_same() {
    let seen = play(
        AT_SENDER,
        "
        0 > 0:1000
        2 > 2000:3000
        42 < ack=1000 sack=2000:3000
        50 > 1000:2000
        90 < ack=3000
        ",
    );
    assert_eq!(seen.lost(), ["1000:2000 at 1 by gap"]);
    assert_eq!(seen.flow().counts.capture_missed, 0);
}

#[test]
fn with_sack_blocks_cut_off_retransmissions_are_believed() {
    let seen = play(
        AT_SENDER,
        "
        0 > 0:6000/1000
        40 < ack=1000
        41 < ack=1000 cut=12
        42 > 1000:2000
        43 > 3000:4000
        83 < ack=6000
        ",
    );
    assert_eq!(seen.lost(), ["1000:2000 at 0 by stalled_ack", "3000:4000 at 0 by ack_timing"]);
    assert!(seen.warns_of("snap length"), "{:?}", seen.warnings);
}

#[test]
fn sack_blocks_that_a_firewall_forgot_to_renumber_are_ignored() {
    let seen = play(
        AT_SENDER,
        "
        0 > 0:3000/1000
        40 < ack=1000
        41 < ack=1000 sack=500002000:500003000
        50 > 1000:2000
        90 < ack=3000
        ",
    );
    assert_eq!(seen.lost(), ["1000:2000 at 0 by stalled_ack"]);
    assert_eq!(seen.flow().counts.segments, 4);
}

#[test]
fn the_ack_of_a_repair_shows_a_lost_flight_that_the_capture_ends_on() {
    let seen = play(
        AT_SENDER,
        "
        0 > 0:3000/1000 ts=100
        300 > 0:1000 ts=400
        340 < ack=1000 echo=400
        ",
    );
    assert_eq!(
        seen.lost(),
        ["0:1000 at 0 by timestamp", "1000:2000 at 0 by stalled_ack", "2000:3000 at 0 by stalled_ack"]
    );
}
