//! Handshakes that are not the usual three packets.

use crate::script::*;

/// A SYN with 500 bytes, which start at byte 0.
const FAST_OPEN: &str = "0 > 0:500 syn mss=1000 ts=100";

#[test]
fn fast_open_data_that_arrived_is_not_lost_however_much_was_accepted() {
    for accepted in [0, 200] {
        let seen =
            play(FAST_OPEN, &format!("40 < syn ack={accepted} \n 41 > {accepted}:500 ts=141 \n 81 < ack=500 echo=141"));
        assert_eq!(seen.lost(), NOTHING);
    }
    let seen = play(FAST_OPEN, "40 < syn ack=500");
    assert_eq!((seen.losses.len(), seen.flow().acked_bytes), (0, 500));
}

#[test]
fn going_on_after_one_syn_shows_that_it_arrived() {
    assert_eq!(play(FAST_OPEN, "41 > 0:500 ts=141").lost(), NOTHING);
}

#[test]
fn fast_open_data_is_lost_with_its_syn() {
    for (repeat, echo) in [("syn", ""), ("syn ts=1100", "echo=1100"), ("0:500 syn ts=1100", "echo=1100")] {
        let seen = play(
            FAST_OPEN,
            &format!("1000 > {repeat} \n 1040 < syn ack=0 {echo} \n 1041 > 0:500 ts=1141 \n 1081 < ack=500 echo=1141"),
        );
        assert_eq!(seen.lost(), ["0:500 at 0 by timestamp"], "{repeat}");
    }
}

#[test]
fn the_repeat_of_declined_data_can_be_lost() {
    let seen = play(FAST_OPEN, "40 < syn ack=0 \n 41 > 0:500 ts=141 \n 341 > 0:500 ts=441 \n 381 < ack=500 echo=441");
    assert_eq!(seen.lost(), ["0:500 at 41 by timestamp"]);
}

#[test]
fn a_stray_syn_or_syn_ack_does_not_end_a_connection() {
    for stray in ["< syn ack=0", "< syn ack=0 seq=900000000", "> syn seq=900000000"] {
        let script =
            format!("0 > 0:3000/1000 \n 20 {stray} \n 40 < ack=1000 sack=2000:3000 \n 41 > 1000:2000 \n 81 < ack=3000");
        for handshake in [AT_SENDER, NO_HANDSHAKE] {
            let seen = play(handshake, &script);
            assert_eq!(seen.lost(), ["1000:2000 at 0 by sack"], "{stray}");
            assert_eq!(seen.flow().acked_bytes, 3000);
        }
    }
}

#[test]
fn the_data_shows_which_of_two_syn_acks_was_taken() {
    for (first, second) in [(0, -5_000_000), (-5_000_000, 0)] {
        let script = format!(
            "0 > syn \n 40 < syn ack=0 seq={first} \n 1040 < syn ack=0 seq={second} \n 1050 < 0:1000 \n 1051 > ack=1000"
        );
        let flow = *play(NO_HANDSHAKE, &script).flow();
        assert_eq!((flow.counts.segments, flow.acked_bytes), (1, 1000));
    }
}

#[test]
fn a_simultaneous_open_is_one_connection() {
    let seen = play("0 > syn \n 10 < syn \n 10.1 > syn ack=0 \n 40 < syn ack=0", "41 > 0:1000 \n 81 < ack=1000");
    assert_eq!((seen.losses.len(), seen.flow().acked_bytes), (0, 1000));
}

#[test]
fn a_connection_that_reuses_even_the_numbers_is_a_new_one() {
    let once = "0 > syn \n 40 < syn ack=0 \n 41 > 0:1000 fin \n 81 < ack=1001 fin \n";
    let mut capture = packets(once, once);
    capture[4..].iter_mut().for_each(|packet| packet.time_ns += 1000 * MS);
    let seen = infer(&capture, None);
    assert_eq!((seen.flows.len(), seen.losses.len()), (2, 0));
}
