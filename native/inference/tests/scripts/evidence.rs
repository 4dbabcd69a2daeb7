//! Header fields that look like evidence of loss, and are not.

use crate::script::*;

#[test]
fn ids_that_skip_in_every_pause_show_no_loss() {
    let script: String = (0..8)
        .map(|n| {
            format!("{0} > {1}:{2}/1000 id={3} \n {0} < ack={2} \n", n * 1000, n * 6000, (n + 1) * 6000, 1 + n * 20)
        })
        .collect();
    let seen = play(AT_RECEIVER, &script);
    assert_eq!(seen.lost(), NOTHING);
    assert_eq!((seen.flow().counts.segments, seen.flow().counts.retransmissions), (48, 0));
}

#[test]
fn a_loss_by_ids_is_taken_back_when_they_prove_to_be_shared() {
    let script = "
        0 > 0:6000/1000 id=1
        2 > 7000:8000 id=8
        2 < ack=6000 sack=7000:8000
        40 > 8000:9000 id=9
        44 > 6000:7000 id=11
        44 < ack=9000
        50 > 9000:12000/1000 id=14
        51 > 12000:15000/1000 id=20
        51 < ack=15000
    ";
    let seen = play(AT_RECEIVER, script);
    assert_eq!(seen.lost(), ["6000:7000 at 1 by gap"]);
    assert!(seen.warns_of("IP ids of 1 flow"), "{:?}", seen.warnings);
}

/// Two segments are lost. The window grows with each ACK, so that only their blocks mark them as duplicates.
fn two_holes(blocks: impl Fn(i64, i64) -> String) -> Outcome {
    let script = format!(
        "
        0 > 0:8000/1000
        40 < ack=1000
        41 < ack=1000 win=60001 {}
        42 < ack=1000 win=60002 {}
        43 < ack=1000 win=60003 {}
        44 > 1000:2000
        45 > 5000:6000
        85 < ack=8000
        ",
        blocks(2000, 3000),
        blocks(2000, 4000),
        blocks(2000, 5000)
    );
    let seen = play(AT_SENDER, &script);
    assert_eq!(seen.losses.iter().map(|loss| loss.seq.wrapping_sub(FIRST_SEQ)).collect::<Vec<_>>(), [1000, 5000]);
    assert_eq!((seen.flow().counts.segments, seen.flow().counts.duplicates), (10, 0));
    seen
}

#[test]
fn sack_blocks_that_are_off_by_any_amount_are_set_aside() {
    for offset in [-900_000_000, -300_000, 1234, 300_000, 900_000_000] {
        let seen = two_holes(|start, end| format!("sack={}:{}", start + offset, end + offset));
        assert!(seen.warns_of("SACK blocks of 3 ACKs"), "{offset}: {:?}", seen.warnings);
    }
}

#[test]
fn a_sound_block_counts_beside_one_that_is_not() {
    let seen = two_holes(|start, end| format!("sack={start}:{end},6000:8000,700000000:700001000"));
    assert_eq!(seen.lost(), ["1000:2000 at 0 by sack", "5000:6000 at 0 by sack"]);
}

#[test]
fn the_length_of_options_that_were_cut_off_shows_a_duplicate_ack() {
    assert!(two_holes(|_, _| "cut=12".into()).warns_of("snap length"));
}

#[test]
fn a_block_that_cannot_be_read_is_a_dsack_if_nothing_is_outstanding() {
    for block in ["cut=12", "sack=800001000:800002000"] {
        let seen =
            play(AT_SENDER, &format!("0 > 0:2000/1000 \n 90 > 1000:2000 \n 129 < ack=1000 \n 130 < ack=2000 {block}"));
        assert_eq!((seen.losses.len(), seen.flow().counts.needless_retransmissions), (0, 1));
    }
}

#[test]
fn a_timestamp_that_was_cut_off_is_no_sack_block() {
    let seen = play(WITHOUT_SACK, "0 > 0:2000/1000 cut=12 \n 300 > 0:1000 cut=12 \n 340 < ack=2000 cut=12");
    assert!(!seen.warns_of("snap length"), "{:?}", seen.warnings);
}

#[test]
fn padding_is_no_data() {
    for length in [2, 6, 10] {
        let script = format!(
            "
            -5 > 0:{length}
            0 > 0:4000/1000
            40 < 0:{length} ack=1000
            41 < 0:{length} ack=2000
            42 < 0:{length} ack=2000
            43 > 2000:3000
            83 < 0:{length} ack=4000
            "
        );
        let seen = play(WITHOUT_SACK, &script);
        assert_eq!(seen.lost(), ["2000:3000 at 0 by stalled_ack"]);
        assert_eq!(seen.flow().counts.segments, 5);
        assert!(seen.warns_of("5 packets includes link padding"), "{:?}", seen.warnings);
    }
}

#[test]
fn a_few_bytes_that_are_acknowledged_are_data_and_can_be_lost() {
    let seen = play(AT_SENDER, "0 > 0:6 \n 300 > 0:6 \n 340 < ack=6");
    assert_eq!(seen.lost(), ["0:6 at 0 by ack_timing"]);
    assert!(!seen.warns_of("padding"));
}

#[test]
fn padding_after_a_few_bytes_of_data_is_cut_off() {
    let seen = play(AT_SENDER, "-5 > 0:6 \n 0 > 0:6 psh \n 40 < ack=1 \n 500 > 1:7 psh \n 540 < ack=3");
    assert_eq!(seen.lost(), NOTHING);
    assert_eq!((seen.flow().acked_bytes, seen.flow().counts.retransmissions), (3, 0));
}

#[test]
fn a_long_run_of_padded_duplicate_acks_is_no_data() {
    let duplicates: String = (0..9).map(|n| format!("{n} < 0:6 ack=0 \n")).collect();
    let seen = play(NO_HANDSHAKE, &(duplicates + "500 > 0:1000 \n 540 < 0:6 ack=1000"));
    assert_eq!(seen.flows.len(), 1);
}

#[test]
fn ids_skipped_during_a_needless_timeout_are_no_lost_tail() {
    let script = "
        0 > 0:6000/1000 id=1
        2 > 7000:8000 id=8
        2 < ack=6000 sack=7000:8000
        44 > 6000:7000 id=9
        44 < ack=8000
        50 > 8000:10000/1000 id=10
        50 < ack=10000
        400 > 8000:9000 id=15
        400 < ack=10000 sack=8000:9000
        440 > 10000:14000/1000 id=16
        440 < ack=14000
    ";
    assert_eq!(play(AT_RECEIVER, script).lost(), ["6000:7000 at 1 by gap"]);
}
