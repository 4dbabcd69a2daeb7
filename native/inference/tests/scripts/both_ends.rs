//! The sender's capture, corrected by the receiver's.

use lossprint_capture::{Address, Segment};
use lossprint_inference::Side;

use crate::script::*;

/// The original arrives and a needless copy is lost, but with so few ACKs it looks the other way round.
const SENT: &str = "
    0 > 0:3000/1000 id=1
    30 > 1000:2000 id=4
    31 > 3000:4000 id=5
    71 < ack=4000
";
const ARRIVED: &str = "
    20 > 0:3000/1000 id=1
    51 > 3000:4000 id=5
";
const LOST: [&str; 1] = ["1000:2000 at 30 by receiver"];

fn both(sender: &str, receiver: &str, change: impl Fn(Segment) -> Segment) -> Outcome {
    let arrived: Vec<_> = packets(receiver, ARRIVED).into_iter().map(change).collect();
    infer(&packets(sender, SENT), Some(&arrived))
}

fn behind_nat(packet: Segment) -> Segment {
    if packet.dst_port == 5201 {
        Segment { src: Address::v4([203, 0, 113, 9]), src_port: 61000, ..packet }
    } else {
        packet
    }
}

#[test]
fn the_receiver_shows_what_acks_cannot() {
    assert_eq!(play(AT_SENDER, SENT).lost(), ["1000:2000 at 0 by ack_timing"]);
    let seen = both(AT_SENDER, AT_RECEIVER, |packet| packet);
    assert_eq!(seen.lost(), LOST);
    assert_eq!((seen.flow().side, seen.warnings.len()), (Side::Both, 0));
}

#[test]
fn the_clocks_need_not_agree() {
    assert_eq!(both(AT_SENDER, AT_RECEIVER, |p| Segment { time_ns: p.time_ns - 86_400_000 * MS, ..p }).lost(), LOST);
}

#[test]
fn flows_are_matched_through_nat_with_or_without_a_handshake() {
    for (sender, receiver) in [(AT_SENDER, AT_RECEIVER), (NO_HANDSHAKE, AT_RECEIVER), (NO_HANDSHAKE, NO_HANDSHAKE)] {
        assert_eq!(both(sender, receiver, behind_nat).lost(), LOST);
    }
}

#[test]
fn flows_are_matched_through_a_firewall_that_renumbers_them() {
    let stamped = "-50 > syn mss=1000 ts=77 \n -10 < syn ack=0 \n -10 > ack=0 \n";
    let renumbered = |packet: Segment| behind_nat(Segment { seq: packet.seq.wrapping_add(1 << 31), ..packet });
    assert_eq!(both(stamped, stamped, renumbered).lost(), LOST);
}

#[test]
fn the_two_ends_may_have_different_offloads() {
    let sent = "0 > 0:6000 id=1 \n 40 < ack=2000 sack=3000:6000 \n 41 > 2000:3000 id=7 \n 81 < ack=6000";
    let arrived = "20 > 0:2000 id=1 \n 21 > 3000:6000/1000 id=4 \n 61 > 2000:3000 id=7";
    let seen = infer(&packets(AT_SENDER, sent), Some(&packets(AT_RECEIVER, arrived)));
    assert_eq!(seen.lost(), ["2000:3000 at 0 by receiver"]);
}

#[test]
fn what_the_receivers_capture_missed_is_no_loss() {
    let sent = "0 > 0:3000/1000 \n 40 < ack=3000 \n 41 > 3000:4000 \n 42 > 2000:3000";
    let arrived = "20 > 0:1000 \n 20 > 2000:3000 # The capture ends here.";
    assert_eq!(infer(&packets(AT_SENDER, sent), Some(&packets(AT_RECEIVER, arrived))).lost(), NOTHING);
}

#[test]
fn a_capture_of_another_transfer_gives_a_warning() {
    let sent = packets(AT_SENDER, "0 > 0:200000/1000 \n 40 < ack=200000");
    let other = packets(NO_HANDSHAKE, "0 > 900000000:900001000 port=9");
    let seen = infer(&sent, Some(&other));
    assert!(seen.flow().side == Side::Sender && seen.warns_of("no match for 1 flow"));
}

#[test]
fn a_flow_that_runs_the_other_way_keeps_its_losses() {
    let sent = "0 > 0:3000/1000 \n 41 > 1000:2000";
    let arrived = "20 > 0:1000 \n 20 < ack=1000 \n 22 > 2000:3000 \n 61 > 1000:2000 \n 61 < ack=3000";
    let seen = infer(&packets(AT_RECEIVER, arrived), Some(&packets(AT_SENDER, sent)));
    assert_eq!((seen.lost(), seen.flow().side), (vec!["1000:2000 at 21 by gap".to_owned()], Side::Receiver));
}
