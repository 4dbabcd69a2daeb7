//! Which packets make one flow.

use lossprint_inference::{MAX_CONNECTIONS, Side};

use crate::script::*;

#[test]
fn a_repeated_syn_is_the_same_connection_and_times_nothing() {
    let seen = play(
        "-1050 > syn mss=1000",
        "
        -50 > syn mss=1000
        -10 < syn ack=0 mss=1000
        0 > 0:1000
        1 > syn mss=1000
        40 < ack=1000
        ",
    );
    assert_eq!(seen.lost(), NOTHING);
    assert_eq!((seen.flow().acked_bytes, seen.flow().handshake_rtt), (1000, None));
}

#[test]
fn a_syn_with_another_number_reuses_the_port() {
    let seen = play(
        AT_SENDER,
        "
        0 > 0:3000/1000
        40 < ack=3000
        100 > syn seq=1000
        140 < syn ack=1000
        141 > 1000:2000
        181 < ack=2000
        ",
    );
    assert_eq!(seen.lost(), NOTHING);
    assert_eq!(seen.flows.iter().map(|flow| flow.acked_bytes).collect::<Vec<_>>(), [3000, 1000]);
}

#[test]
fn data_beyond_a_closed_connection_reuses_the_port() {
    let seen = play(
        AT_SENDER,
        "
        0 > 0:1000 fin
        40 < ack=1001 fin
        100 > 500000:501000
        140 < ack=501000
        ",
    );
    assert_eq!(seen.flows.iter().map(|flow| flow.counts.segments).collect::<Vec<_>>(), [1, 1]);
}

#[test]
fn one_stray_packet_does_not_derail_a_flow() {
    let seen = play(
        AT_SENDER,
        "
        0 > 0:1000
        1 > 2000000000:2000001000
        2 > 1000:2000
        42 < ack=2000
        ",
    );
    assert_eq!(seen.flow().counts.data_packets, 3);
    assert_eq!(seen.flow().counts.segments, 2);
}

#[test]
fn the_same_addresses_on_two_vlans_are_two_flows() {
    let seen = play(
        NO_HANDSHAKE,
        "
        0 > 0:1000 vlan=1
        20 > 0:1000 vlan=2
        40 < ack=1000 vlan=1
        60 < ack=1000 vlan=2
        ",
    );
    assert_eq!(seen.lost(), NOTHING);
    let flows: Vec<_> = seen.flows.iter().map(|flow| (flow.vlan, flow.rtt_min)).collect();
    assert_eq!(flows, [(1, Some(40 * MS)), (2, Some(40 * MS))]);
}

#[test]
fn two_directions_with_different_tags_are_one_connection() {
    let seen = play(
        NO_HANDSHAKE,
        "
        0 > 0:1000 vlan=7
        40 < ack=1000
        ",
    );
    assert_eq!(seen.flow().acked_bytes, 1000);
}

#[test]
fn a_capture_may_begin_in_the_middle_of_a_repair() {
    let seen = play(
        NO_HANDSHAKE,
        "
        0 > 50000:51000
        1 < ack=10000 sack=11000:30000
        2 > 10000:11000 # Its original was sent before the capture began.
        3 > 51000:56000/1000
        43 < ack=52000 sack=53000:56000
        44 > 52000:53000
        84 < ack=56000
        ",
    );
    assert_eq!(seen.lost(), ["52000:53000 at 3 by sack"]);
    assert_eq!(seen.flow().counts.retransmissions, 2);
    assert_eq!(seen.flow().counts.needless_retransmissions, 0);
    assert_eq!(seen.flow().counts.capture_missed, 0);
    assert_eq!(seen.flow().side, Side::Sender);
}

#[test]
fn with_one_direction_only_each_retransmission_counts() {
    let seen = play(
        NO_HANDSHAKE,
        "
        0 > 0:4000/1000
        41 > 1000:2000
        ",
    );
    assert_eq!(seen.lost(), ["1000:2000 at 0 by retransmission"]);
    assert_eq!((seen.flow().side, seen.flow().rtt_min), (Side::Unknown, None));
    assert!(seen.warns_of("no ACKs for 1 flow"), "{:?}", seen.warnings);
}

#[test]
fn acks_alone_give_a_warning() {
    let script: String = (1..100).map(|n| format!("{n} < ack={n}000\n")).collect();
    let seen = play(NO_HANDSHAKE, &script);
    assert!(seen.flows.is_empty() && seen.warns_of("only the ACKs of 1 connection"));
}

#[test]
fn a_clock_that_steps_back_changes_no_verdict() {
    let seen = play(
        AT_SENDER,
        "
        0 > 0:4000/1000
        40 < ack=1000 sack=2000:4000
        41 > 1000:2000
        -5000 > 4000:8000/1000
        -4960 < ack=4000 sack=5000:8000
        -4959 > 4000:5000
        -4919 < ack=8000
        ",
    );
    assert_eq!(seen.lost(), ["1000:2000 at 0 by sack", "4000:5000 at -5000 by sack"]);
    assert_eq!(seen.flow().rtt_min, Some(40 * MS));
    assert!(seen.warns_of("step back 1 time"), "{:?}", seen.warnings);
}

#[test]
fn iperfs_control_connection_is_marked_and_its_data_is_not() {
    let seen = play(
        NO_HANDSHAKE,
        "
        0 > 0:37 text=vq3kcd2bs7zrxwjd
        40 < 0:1 ack=37
        41 > 37:41 ack=1
        90 > 0:37 port=2 text=vq3kcd2bs7zrxwjd
        91 > 37:1037 port=2
        92 > 0:37 port=3 text=vq3kcd2bs7zrxwjd # With -R, only the cookie goes this way.
        130 < 0:1000 port=3 ack=37
        ",
    );
    assert_eq!(seen.flows.iter().map(|flow| flow.control).collect::<Vec<_>>(), [true, true, false, true, false]);
}

#[test]
fn every_flow_is_reported_when_there_are_too_many_to_keep() {
    let count = MAX_CONNECTIONS + 5000;
    let first = packets(NO_HANDSHAKE, "0 > 0:1000")[0];
    let capture: Vec<_> =
        (0..count).map(|port| lossprint_capture::Segment { src_port: port as u16, ..first }).collect();
    let seen = infer(&capture, None);
    assert_eq!(seen.flows.len(), count);
    assert!(seen.warns_of("had to be forgotten"));
}
