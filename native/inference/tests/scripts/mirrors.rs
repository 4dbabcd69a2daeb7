//! One packet seen twice, or out of turn, is one packet. Connections that only look alike stay apart.

use lossprint_capture::{Address, Segment};
use lossprint_inference::Side;

use crate::script::*;

/// The second segment is lost on a path of 40 ms.
const SENT: &str = "
    -50 > syn mss=1000 sackok id=1 ttl=64
    -10 < syn ack=0 mss=1000 sackok ttl=60
    -9.99 > ack=0 id=2 ttl=64
    0 > 0:6000/1000 id=3 ttl=64
    40 < ack=1000 id=51 ttl=60
    40 < ack=1000 sack=2000:6000 id=52 ttl=60
    41 > 1000:2000 id=9 ttl=64
    81 < ack=6000 id=53 ttl=60
";
const RECEIVED: &str = "
    -30 > syn mss=1000 sackok id=1 ttl=60
    -29.99 < syn ack=0 mss=1000 sackok ttl=64
    10.01 > ack=0 id=2 ttl=60
    20 > 0:1000 id=3 ttl=60
    20.01 < ack=1000 id=51 ttl=64
    20.02 > 2000:6000/1000 id=5 ttl=60
    20.03 < ack=1000 sack=2000:6000 id=52 ttl=64
    61 > 1000:2000 id=9 ttl=60
    61.01 < ack=6000 id=53 ttl=64
";
const LOST: [&str; 1] = ["1000:2000 at 0 by sack"];

fn is_data_direction(packet: &Segment) -> bool {
    packet.dst_port == 5201
}

fn changed(script: &str, change: impl Fn(&mut Segment)) -> Vec<Segment> {
    let mut capture = packets(NO_HANDSHAKE, script);
    capture.iter_mut().for_each(change);
    capture
}

fn merge(captures: &[Vec<Segment>]) -> Outcome {
    let mut merged = captures.concat();
    merged.sort_by_key(|packet| packet.time_ns);
    infer(&merged, None)
}

/// Moves a packet `hops` routers towards the receiver.
fn forward(packet: &mut Segment, hops: i8) {
    let sign = if is_data_direction(packet) { 1 } else { -1 };
    packet.time_ns += i64::from(sign) * 3000 * i64::from(hops.max(1));
    packet.ttl = packet.ttl.wrapping_add_signed(-sign * hops);
}

fn renumber(packet: &mut Segment, [data, acks]: [u32; 2]) {
    let (own, other) = if is_data_direction(packet) { (data, acks) } else { (acks, data) };
    (packet.seq, packet.ack) = (packet.seq.wrapping_add(own), packet.ack.wrapping_add(other));
}

fn translate(packet: &mut Segment) {
    *if is_data_direction(packet) { &mut packet.src } else { &mut packet.dst } = Address::v4([198, 51, 100, 1]);
}

#[track_caller]
fn assert_counted_once(seen: &Outcome, repeats: u64) {
    assert_eq!(seen.lost(), LOST);
    let counts = seen.flow().counts;
    assert_eq!((counts.segments, counts.retransmissions, counts.capture_duplicates), (7, 1, repeats));
    assert_eq!(seen.flow().side, Side::Sender);
    assert!(seen.warns_of(&format!("repeats {repeats} data segments")), "{:?}", seen.warnings);
}

#[test]
fn a_mirror_of_several_vlans_is_one_connection() {
    let on = |hops: i8| {
        changed(SENT, |packet| {
            packet.encapsulation.vlans = 10 + hops as u64;
            (0..hops).for_each(|_| forward(packet, 1));
        })
    };
    assert_counted_once(&merge(&[on(0), on(1)]), 7);
    assert_counted_once(&merge(&[on(0), on(1), on(2)]), 14);
    assert_counted_once(&merge(&[on(0), on(1).into_iter().filter(is_data_direction).collect()]), 7);
}

#[test]
fn a_packet_inside_and_outside_a_tunnel_is_one() {
    let wrapped = changed(SENT, |packet| {
        packet.encapsulation.tunnel_id = 7;
        forward(packet, 0);
    });
    assert_counted_once(&merge(&[packets("", SENT), wrapped]), 7);
}

#[test]
fn both_sides_of_nat_are_one_connection() {
    let outside = changed(SENT, |packet| {
        translate(packet);
        forward(packet, 1);
    });
    // The scripts' numbers are too near 0 to be taken for random.
    let mut both = [packets("", SENT), outside];
    both.iter_mut().flatten().for_each(|packet| renumber(packet, [1 << 28, 0]));
    assert_eq!(merge(&both).flow().counts.lost_segments, 1);
}

#[test]
fn both_sides_of_a_firewall_that_renumbers_are_one_connection() {
    for shifts in [[3_000_000_000, 1_000_000_000], [50_000_000, 0], [0, 2_000_000_000]] {
        let outside = changed(SENT, |packet| {
            renumber(packet, shifts);
            forward(packet, 0);
        });
        assert_counted_once(&merge(&[packets("", SENT), outside]), 7);
    }
}

#[test]
fn merged_ends_are_followed_at_the_sender_whatever_their_clocks() {
    for (skew, interface) in [-5000, -60, -20, 0, 60, 5000].into_iter().flat_map(|skew| [(skew, 0), (skew, 1)]) {
        let received =
            changed(RECEIVED, |packet| (packet.time_ns, packet.interface) = (packet.time_ns + skew * MS, interface));
        let seen = merge(&[packets("", SENT), received]);
        assert_counted_once(&seen, 6);
        assert_eq!(seen.flow().rtt_min, Some(40 * MS), "{skew} ms");
    }
}

#[test]
fn merged_ends_that_nothing_tells_apart_give_a_warning() {
    let received = changed(RECEIVED, |packet| (packet.time_ns, packet.ttl) = (packet.time_ns - 30 * MS, 64));
    let seen = merge(&[changed(SENT, |packet| packet.ttl = 64), received]);
    assert_eq!(seen.losses.len(), 1);
    assert!(seen.warns_of("two distant places"), "{:?}", seen.warnings);
}

#[test]
fn a_tap_that_stops_gives_way_to_one_that_goes_on() {
    let seen = merge(&[packets("", SENT)[..3].to_vec(), packets("", RECEIVED)]);
    assert_eq!((seen.losses.len(), seen.flow().counts.capture_missed), (1, 0));
}

#[test]
fn a_new_route_is_no_mirror() {
    let seen = play(
        AT_RECEIVER,
        "
        0 > 0:3000/1000 ttl=60 ts=10
        0 < ack=3000
        5 > 4000:6000/1000 ttl=57 ts=15
        5 < ack=3000 sack=4000:6000
        45 > 3000:4000 ttl=57 ts=55
        45 < ack=6000
        ",
    );
    assert_eq!(seen.lost(), ["3000:4000 at 2 by gap"]);
    assert_eq!(seen.flow().counts.capture_duplicates, 0);
}

#[test]
fn tenants_with_equal_addresses_stay_apart() {
    let tenant = |vlans, shift| {
        changed(SENT, |packet| {
            packet.encapsulation.vlans = vlans;
            renumber(packet, [shift; 2]);
        })
    };
    let seen = merge(&[tenant(1, 0), tenant(2, 900_000_000)]);
    assert_eq!(
        seen.flows.iter().map(|flow| (flow.vlan, flow.counts.lost_segments)).collect::<Vec<_>>(),
        [(1, 1), (2, 1)]
    );
}

#[test]
fn acks_that_are_mirrored_alone_report_nothing_twice() {
    let script = "
        0 > 0:3000/1000
        40 < ack=1000 id=1
        300 > 1000:2000
        301 < ack=3000 id=2
        340 < ack=3000 sack=1000:2000 id=3
    ";
    let once = packets(AT_SENDER, script);
    let seen = merge(&[once.clone(), once.into_iter().filter(|packet| !is_data_direction(packet)).collect()]);
    assert_eq!((seen.losses.len(), seen.flow().counts.duplicates), (0, 0));
}

#[test]
fn acks_from_a_clock_that_is_behind_wait_for_their_data() {
    let script = "
        0 > 0:1000
        0.01 < ack=1000
        1 > 1000:2000
        1.01 < ack=2000
        2 > 2000:3000
        2.01 < ack=3000
        4 > 4000:5000
        4.01 < ack=3000 sack=4000:5000
        44 > 3000:4000
        44.01 < ack=5000
    ";
    for skew in [MS / 50, MS / 3, 5 * MS, 3000 * MS] {
        let mut capture = packets(AT_RECEIVER, script);
        capture.iter_mut().filter(|packet| !is_data_direction(packet)).for_each(|ack| ack.time_ns -= skew);
        let seen = merge(&[capture]);
        assert_eq!(seen.lost(), ["3000:4000 at 3 by gap"], "{skew} ns");
        assert_eq!((seen.flow().side, seen.flow().counts.capture_missed), (Side::Receiver, 0));
        assert!(seen.warns_of("before the data"), "{:?}", seen.warnings);
    }
}

#[test]
fn an_ack_whose_data_never_comes_shows_what_the_capture_missed() {
    let seen = play(AT_RECEIVER, "0 > 0:1000 \n 1 < ack=2000 \n 2 > 2000:3000 \n 3 < ack=4000");
    assert_eq!((seen.losses.len(), seen.flow().counts.capture_missed), (0, 2));
    assert!(!seen.warns_of("before the data"));
}
