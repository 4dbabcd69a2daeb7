//! Packets that are many segments, and segments that are captured more than once.

use crate::script::*;

#[test]
fn losses_in_a_super_segment_are_counted_in_wire_segments() {
    let seen = play(
        AT_SENDER,
        "
        0 > 0:6000
        40 < ack=2000 sack=4000:6000
        41 > 2000:4000
        81 < ack=6000
        ",
    );
    assert_eq!(seen.lost(), ["2000:3000 at 0 by sack", "3000:4000 at 0 by sack"]);
    assert_eq!(seen.flow().counts.data_packets, 2);
    assert_eq!(seen.flow().counts.segments, 8);
    assert_eq!(seen.flow().counts.retransmissions, 2);
    assert_eq!((seen.losses[1].segment_index, seen.losses[1].byte_index), (3, 3000));
}

#[test]
fn a_big_tcp_packet_is_split_like_any_other() {
    let seen = play(
        AT_SENDER,
        "
        0 > 0:200000
        40 < ack=150000 sack=151000:200000
        41 > 150000:151000
        81 < ack=200000
        ",
    );
    assert_eq!(seen.lost(), ["150000:151000 at 0 by sack"]);
    assert_eq!(seen.flow().counts.segments, 201);
}

#[test]
fn without_a_handshake_the_acks_show_the_segment_size() {
    let seen = play(
        NO_HANDSHAKE,
        "
        0 > 0:12000
        40 < ack=2400
        41 < ack=3600
        42 < ack=6000
        43 < ack=12000
        44 > 12000:18000
        84 < ack=13200 sack=15600:18000
        85 > 13200:15600
        125 < ack=18000
        ",
    );
    assert_eq!(seen.lost(), ["13200:14400 at 44 by sack", "14400:15600 at 44 by sack"]);
    assert_eq!(seen.flow().mss_bytes, 1200);
}

#[test]
fn without_a_handshake_a_jumbo_frame_is_one_segment() {
    let seen = play(
        NO_HANDSHAKE,
        "
        0 > 0:26880/8960
        40 < ack=8960 sack=17920:26880
        41 > 8960:17920
        81 < ack=26880
        ",
    );
    assert_eq!(seen.lost(), ["8960:17920 at 0 by sack"]);
}

#[test]
fn a_packet_seen_merged_after_its_pieces_counts_once() {
    let seen = play(
        AT_RECEIVER,
        "
        0 > 0:3000/1000 id=1 if=1
        0.1 > 0:3000 id=1 if=2
        0.2 < ack=3000
        ",
    );
    assert_eq!(seen.lost(), NOTHING);
    assert_eq!(seen.flow().counts.segments, 3);
    assert_eq!(seen.flow().counts.retransmissions, 0);
    assert_eq!(seen.flow().counts.capture_duplicates, 3);
}

#[test]
fn a_forwarded_packet_counts_once_however_long_it_was_queued() {
    let seen = play(
        AT_SENDER,
        "
        0 > 0:1000 id=1 if=1
        300 > 0:1000 id=1 if=2
        340 < ack=1000
        ",
    );
    assert_eq!(seen.lost(), NOTHING);
    assert_eq!(seen.flow().counts.segments, 1);
}

#[test]
fn with_every_packet_seen_twice_a_true_repeat_is_still_a_loss() {
    // No IP id, timestamp or interface tells the sightings apart.
    let script = "
        0 > 0:4000/1000
        40 < ack=1000 sack=2000:4000
        41 > 1000:2000
        42 > 4000:5000
        82 < ack=1000 sack=2000:5000
        83 > 1000:2000
        110 > 1000:2000
        123 < ack=5000
        150 < ack=5000 sack=1000:2000
    ";
    let twice: Vec<_> = packets(AT_SENDER, script).into_iter().flat_map(|packet| [packet; 2]).collect();
    let seen = infer(&twice, None);
    assert_eq!(seen.lost(), ["1000:2000 at 0 by sack", "1000:2000 at 41 by sack"]);
    assert_eq!((seen.flow().counts.data_packets, seen.flow().counts.segments), (16, 8));
    assert_eq!(seen.flow().counts.duplicates, 0);
    assert!(seen.warns_of("repeats 8 data segments"));
}
