//! Captures made at the receiver, or on the way.

use lossprint_inference::Side;

use crate::script::*;

#[test]
fn a_gap_that_takes_a_round_trip_to_fill_is_a_loss() {
    let seen = play(
        AT_RECEIVER,
        "
        0 > 0:1000
        6 > 3000:4000
        6 < ack=1000 sack=3000:4000
        46 > 1000:3000/1000
        46 < ack=4000
        ",
    );
    assert_eq!(seen.lost(), ["1000:2000 at 2 by gap", "2000:3000 at 4 by gap"]);
    assert_eq!((seen.flow().side, seen.losses[0].flight_bytes), (Side::Receiver, None));
    assert!(seen.warns_of("not made at the sender"), "{:?}", seen.warnings);
}

#[test]
fn a_gap_that_fills_sooner_is_reordering() {
    let seen = play(
        AT_RECEIVER,
        "
        0 > 0:1000
        2 > 2000:3000
        2 < ack=1000 sack=2000:3000
        20 > 1000:2000
        20 < ack=3000
        ",
    );
    assert_eq!(seen.lost(), NOTHING);
    assert_eq!(seen.flow().counts.reordered, 1);
    assert_eq!(seen.flow().counts.retransmissions, 0);
    assert_eq!(seen.flow().counts.segments, 3);
}

#[test]
fn a_timestamp_shows_an_original_that_comes_even_after_its_repair() {
    let seen = play(
        AT_RECEIVER,
        "
        0 > 0:1000 ts=10
        2 > 2000:3000 ts=12
        2 < ack=1000 sack=2000:3000
        42 > 1000:2000 ts=52
        42 < ack=3000
        90 > 1000:2000 ts=11
        90 < ack=3000 sack=1000:2000
        ",
    );
    assert_eq!(seen.lost(), NOTHING);
    assert_eq!(seen.flow().counts.reordered, 1);
    assert_eq!(seen.flow().counts.needless_retransmissions, 1);
}

#[test]
fn a_skipped_ip_id_shows_a_lost_retransmission() {
    let seen = play(
        AT_RECEIVER,
        "
        0 > 0:6000/1000 id=1
        2 > 7000:8000 id=8
        2 < ack=6000 sack=7000:8000
        40 > 8000:9000 id=9
        44 > 9000:10000 id=11
        44 < ack=6000 sack=7000:10000
        84 > 6000:7000 id=12
        84 < ack=10000
        ",
    );
    assert_eq!(seen.lost(), ["6000:7000 at 1 by gap", "6000:7000 at 42 by sending_order"]);
}

#[test]
fn without_ids_a_hole_that_the_repairs_skip_shows_a_lost_retransmission() {
    let seen = play(
        AT_RECEIVER,
        "
        0 > 0:1000
        2 > 2000:3000
        4 > 4000:5000
        4 < ack=1000 sack=4000:5000,2000:3000
        46 > 3000:4000
        46 < ack=1000 sack=2000:5000
        90 > 1000:2000
        90 < ack=5000
        ",
    );
    assert_eq!(seen.lost(), ["1000:2000 at 1 by gap", "3000:4000 at 3 by gap", "1000:2000 at 25 by sending_order"]);
}

#[test]
fn skipped_ip_ids_show_the_lost_end_of_a_flight() {
    let seen = play(
        AT_RECEIVER,
        "
        -9 > 0:4000/1000 id=1
        -8 > 5000:6000 id=6 # A gap of just the ids skipped shows that they count this flow's packets.
        0 > 4000:5000 id=5
        0 < ack=6000
        300 > 6000:7000 id=9
        300 < ack=7000
        340 > 7000:9000/1000 id=10
        340 < ack=9000
        ",
    );
    assert_eq!(seen.lost(), ["6000:7000 at 13 by gap", "7000:8000 at 27 by gap"]);
    assert_eq!(seen.flow().counts.timeouts, 1);
}

#[test]
fn a_copy_from_the_network_is_a_duplicate() {
    let seen = play(
        AT_RECEIVER,
        "
        0 > 0:9000/1000 id=1
        0.2 > 8000:9000 id=9
        0.3 < ack=9000 sack=8000:9000
        ",
    );
    assert_eq!(seen.lost(), NOTHING);
    assert_eq!(seen.flow().counts.duplicates, 1);
    assert_eq!(seen.flow().counts.capture_duplicates, 0);
    assert_eq!(seen.flow().counts.retransmissions, 0);
}

#[test]
fn an_ack_recorded_before_its_data_hides_nothing() {
    let seen = play(
        AT_RECEIVER,
        "
        0 > 0:1000
        1 < ack=2000
        1 > 1000:2000
        ",
    );
    assert_eq!(seen.lost(), NOTHING);
    assert_eq!(seen.flow().counts.capture_missed, 0);
    assert_eq!(seen.flow().counts.retransmissions, 0);
}

#[test]
fn a_point_between_sees_losses_on_both_sides() {
    let seen = play(
        IN_THE_MIDDLE,
        "
        0 > 0:1000
        2 > 2000:6000/1000
        22 < ack=1000 sack=4000:6000,2000:3000
        42 > 1000:2000
        42 > 3000:4000
        62 < ack=6000
        ",
    );
    assert_eq!(seen.lost(), ["1000:2000 at 1 by gap", "3000:4000 at 2 by sack"]);
    assert_eq!((seen.flow().side, seen.flow().rtt_min), (Side::Middle, Some(40 * MS)));
}
