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
fn a_firewall_may_change_the_ip_ids_of_a_connection_without_timestamps() {
    let outside = changed(SENT, |packet| {
        renumber(packet, [3_000_000_000, 1_000_000_000]);
        packet.ip_id = packet.ip_id.map(|id| id.wrapping_mul(7919));
        forward(packet, 0);
    });
    assert_counted_once(&merge(&[packets("", SENT), outside]), 7);
}

/// Four bursts in the middle of a transfer. The second segment of the last is lost.
const BURSTS: &str = "
    0 < ack=-4000 id=47 echo=1
    0.001 > 0:3000/1000 id=3 ts=10
    10 < ack=-2000 id=48 echo=2
    10.001 > 3000:6000/1000 id=6 ts=20
    20 < ack=0 id=49 echo=3
    20.001 > 6000:9000/1000 id=9 ts=30
    40 < ack=3000 id=50 echo=10
    40.001 > 9000:15000/1000 id=12 ts=50
    50 < ack=6000 id=51 echo=20
    60 < ack=9000 id=52 echo=30
    80 < ack=10000 sack=11000:15000 id=53 echo=50
    81 > 10000:11000 id=18 ts=91
    121 < ack=15000 id=54 echo=91
";

#[test]
fn a_capture_of_both_sides_of_a_firewall_may_begin_anywhere() {
    let ids: [fn(u16, bool) -> Option<u16>; 3] =
        [|id, _| Some(id), |_, _| None, |id, outside| Some(if outside { id.wrapping_mul(7919) } else { id })];
    for (nth, id) in ids.into_iter().enumerate() {
        let side = |outside: bool| {
            changed(BURSTS, |packet| {
                packet.ip_id = packet.ip_id.and_then(|own| id(own, outside));
                if outside {
                    renumber(packet, [3_000_000_000, 1_200_000_000]);
                    packet.time_ns += if is_data_direction(packet) { 150_000 } else { -150_000 };
                }
            })
        };
        let mut capture = [side(false), side(true)].concat();
        capture.sort_by_key(|packet| packet.time_ns);
        for start in 0..8 {
            let seen = infer(&capture[start..], None);
            let counts: Vec<_> = seen.flows.iter().map(|flow| flow.counts).collect();
            let found: Vec<_> = counts.iter().map(|c| (c.lost_segments, c.retransmissions, c.capture_missed)).collect();
            assert_eq!(found, [(1, 1, 0)], "ids {nth}, from packet {start}");
        }
    }
}

#[test]
fn a_first_packet_seen_again_far_away_is_no_retransmission() {
    let seen = play(IN_THE_MIDDLE, "0 > 0:37 psh id=3 ts=10 \n 40 > 0:37 psh id=3 ts=10 \n 41 < ack=37");
    assert_eq!(seen.flow().counts.retransmissions, 0);
}

#[test]
fn acks_that_stand_after_their_echoes_give_a_warning() {
    for late_ms in [0, 300] {
        let rounds = (0..120).map(|n| {
            let time = 40 * n;
            format!("{time} < ack={} ts={time} \n {time}.01 > {}:{} echo={time}", 1000 * n, 1000 * n, 1000 * (n + 1))
        });
        let capture = changed(&rounds.collect::<Vec<_>>().join("\n"), |packet| {
            packet.time_ns += if is_data_direction(packet) { 0 } else { late_ms * MS };
        });
        assert_eq!(merge(&[capture]).warns_of("after the data that echoes them"), late_ms > 0);
    }
}

#[test]
fn labels_keep_tenants_apart_and_may_differ_by_direction_and_route() {
    for script in [SENT, BURSTS] {
        let tenant = |label: u32, shift| {
            changed(script, |packet| {
                let rerouted = packet.time_ns > EPOCH + 30 * MS;
                packet.encapsulation.label = label + u32::from(is_data_direction(packet)) + 2 * u32::from(rerouted);
                (packet.seq, packet.ack) = (packet.seq.wrapping_add(shift), packet.ack.wrapping_add(shift));
                packet.options.sack = Default::default();
            })
        };
        let seen = merge(&[tenant(100, 0), tenant(200, 400_000_000)]);
        let found: Vec<_> = seen.flows.iter().map(|f| (f.counts.retransmissions, f.counts.capture_missed)).collect();
        assert_eq!(found, [(1, 0); 2]);
    }
}

#[test]
fn a_packet_with_and_without_a_label_is_one() {
    let labelled = changed(SENT, |packet| {
        packet.encapsulation.label = 77;
        forward(packet, 1);
    });
    assert_counted_once(&merge(&[packets("", SENT), labelled]), 7);
}

#[test]
fn a_connection_may_move_to_another_vlan_or_be_mirrored_from_later_on() {
    let on = |vlans, delay_ns| {
        changed(BURSTS, |packet| {
            renumber(packet, [50_000_000; 2]);
            packet.options.sack = Default::default();
            (packet.encapsulation.vlans, packet.time_ns) = (vlans, packet.time_ns + delay_ns);
        })
    };
    for first in [on(5, 0)[..12].to_vec(), on(5, 0)] {
        let seen = merge(&[first, on(6, 20_000)[12..].to_vec()]);
        assert_eq!((seen.flows.len(), seen.flows[0].counts.retransmissions), (1, 1));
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

#[test]
fn losses_decided_before_the_senders_tap_appears_give_a_warning() {
    let go_on = |script: &str, delay: i64, [data_ttl, ack_ttl]: [u8; 2]| {
        (6..200).fold(script.to_owned(), |script, n| {
            let (sent, start, end) = (20 * n + delay, 1000 * n, 1000 * (n + 1));
            let acked = sent + 40 - 2 * delay;
            script + &format!("{sent} > {start}:{end} id={} ttl={data_ttl}\n{acked} < ack={end} ttl={ack_ttl}\n", n + 4)
        })
    };
    for (skew, warns) in [(-60, false), (-3000, true)] {
        let received = changed(&go_on(RECEIVED, 20, [60, 64]), |packet| packet.time_ns += skew * MS);
        let seen = merge(&[packets("", &go_on(SENT, 0, [64, 60])), received]);
        assert_eq!((seen.losses.len(), seen.warns_of("on its clock")), (1, warns), "{:?}", seen.warnings);
    }
}
