//! The queue disciplines, under traffic that does not react to loss.

mod support;

use lossprint_link::network::Network;
use lossprint_link::queue;
use serde_json::{Value, json};
use support::*;

/// Hosts 0 and 1 reach hosts 4 and 5 through a bottleneck from 2 to 3.
fn dumbbell(queue: Value, queue_packets: usize) -> Network {
    let bottleneck = json!({"rate_bps": RATE, "queue": queue, "queue_packets": queue_packets});
    network(6, &[(2, 3, bottleneck), (0, 2, json!({})), (1, 2, json!({})), (3, 4, json!({})), (3, 5, json!({}))])
}

/// Each flow is a source, a destination, a payload, and microseconds between packets. Its port is its place.
fn load(network: &mut Network, flows: &[(usize, usize, usize, u64)], seconds: u64) {
    for us in (0..seconds * 1_000_000).step_by(10) {
        for (&(source, destination, payload, every), port) in flows.iter().zip(0..) {
            if us % every == 0 {
                network.inject(source, &tcp(source, destination, port, 0, payload), us * 1000);
            }
        }
    }
}

fn shares(kind: &str, flows: &[(usize, usize, usize, u64)]) -> Vec<f64> {
    let mut network = dumbbell(json!({"kind": kind}), 100);
    load(&mut network, flows, 5);
    let mut shares = vec![0.0; flows.len()];
    for (_, header) in arrivals(&mut network, 5000 * MS) {
        shares[usize::from(header.flow.src_port)] += 8.0 * (header.payload_bytes + 40) as f64 / (5.0 * RATE);
    }
    shares
}

#[test]
fn each_round_robin_is_fair_at_its_own_level_whatever_the_load_and_packet_size() {
    let flows = [(0, 4, FULL, 310), (0, 5, FULL, 1130), (1, 4, 260, 170)];
    let [a, b, c] = shares("per-source", &flows)[..] else { panic!() };
    assert_near(a + b, 0.5, 0.01);
    assert_near(c, 0.5, 0.01);
    assert!(a > 2.0 * b);
    for (kind, expected) in [("per-pair", [1.0 / 3.0; 3]), ("two-level", [0.25, 0.25, 0.5])] {
        shares(kind, &flows).iter().zip(expected).for_each(|(found, expected)| assert_near(*found, expected, 0.01));
    }
}

#[test]
fn a_round_robin_takes_nothing_from_a_modest_source() {
    let mut network = dumbbell(json!({"kind": "two-level"}), 20);
    load(&mut network, &[(0, 4, FULL, 100), (1, 4, FULL, 5000)], 2);
    assert!(!network.drops.is_empty() && network.drops.iter().all(|drop| drop.header.flow.src_port == 0));
}

/// Gaps between drops, in packets, once RED has settled under 5% more than the link carries.
fn red_gaps(wait: bool) -> Vec<u32> {
    let mut link = one_link(json!({"rate_bps": RATE, "queue": {"kind": "red", "wait": wait, "weight": 0.02}}));
    send(&mut link, (0..60_000).map(|n| n * MS * 100 / 105));
    let drops = dropped(&link);
    assert!(drops.iter().all(|(_, cause)| *cause == "red"));
    assert!((60..90).contains(&link.counters().next().unwrap().peak_queue_packets));
    drops[100..].windows(2).map(|pair| pair[1].0 - pair[0].0).collect()
}

#[test]
fn red_sheds_the_excess_before_the_buffer_fills_and_wait_spaces_its_drops() {
    let (plain, waiting) = (red_gaps(false), red_gaps(true));
    for gaps in [&plain, &waiting] {
        assert_near(f64::from(gaps.iter().sum::<u32>()) / gaps.len() as f64, 21.0, 0.02);
    }
    assert_eq!(plain.iter().min(), Some(&1));
    assert!(waiting.iter().all(|gap| (10..=35).contains(gap)));
}

/// Each flow's share of the drops, when the flows have rates of 3 to 1 and a third sends only small packets.
fn threshold_shares(mut options: Value) -> [f64; 3] {
    (options["kind"], options["hold_s"]) = (json!("threshold"), json!(0.015));
    let mut network = dumbbell(options, 1_000_000);
    load(&mut network, &[(0, 4, FULL, 1000), (1, 4, FULL, 3000), (1, 5, 30, 7000)], 12);
    assert!(network.drops.windows(2).all(|pair| (15 * MS..=19 * MS).contains(&(pair[1].time - pair[0].time))));
    let of = |port| network.drops.iter().filter(|drop| drop.header.flow.src_port == port).count();
    [0, 1, 2].map(|port| of(port) as f64 / network.drops.len() as f64)
}

#[test]
fn the_threshold_dropper_takes_one_packet_in_each_hold_from_the_flow_that_its_policy_picks() {
    for (options, first) in [
        (json!({"policy": "rate-independent"}), 0.5),
        (json!({"policy": "rate-independent", "weights": [1, 4]}), 0.2),
        (json!({"policy": "rate-proportional"}), 0.75),
        (json!({"policy": "largest-rate"}), 1.0),
    ] {
        let shares = threshold_shares(options.clone());
        assert!((shares[0] - first).abs() < 0.05 && shares[2] == 0.0, "{options}: {shares:?}");
    }
}

#[test]
fn the_arriving_policy_drops_the_packet_that_finds_the_threshold_reached() {
    let mut link = one_link(json!({"rate_bps": RATE, "queue": {"kind": "threshold", "policy": "arriving"}}));
    send(&mut link, [0; 20]);
    assert_eq!(dropped(&link), [(4, "threshold")]);
}

#[test]
fn beatdown_keeps_to_its_flow_until_that_has_all_but_stopped() {
    let queue = json!({"kind": "threshold", "policy": "beatdown", "hold_s": 0.1});
    let mut link = one_link(json!({"rate_bps": RATE / 10.0, "queue": queue, "queue_packets": 10_000}));
    for ms in 0..3000 {
        // Flow 0 is the faster for a second, then the slower, then nearly silent.
        for (port, every) in [(0, [1, 5, 50][ms as usize / 1000]), (1, 2)] {
            if ms % every == 0 {
                link.inject(0, &tcp(0, 1, port, 0, FULL), ms * MS);
            }
        }
    }
    let switch = link.drops.iter().position(|drop| drop.header.flow.src_port == 1).unwrap();
    assert!((2000 * MS..2300 * MS).contains(&link.drops[switch].time));
    assert!(link.drops[switch..].iter().all(|drop| drop.header.flow.src_port == 1));
}

#[test]
fn a_wrong_option_is_named() {
    for (options, words) in [
        (json!({"kind": "codel"}), "Choose from drop-tail, red"),
        (json!({"kind": "red", "weigth": 1}), "unknown field `weigth`"),
        (json!({"kind": "red", "weight": "x"}), "`weight`: invalid type"),
        (json!({"kind": "red", "min_fraction": 0.9}), "must be below `max_fraction`"),
        (json!({"kind": "per-pair", "wait": true}), "Remove `wait`"),
    ] {
        let error = queue::build(serde_json::from_value(options).unwrap()).err().unwrap();
        assert!(error.contains(words), "{error}");
    }
}
