//! The rules for playing a loss process, each against a figure worked out by hand.

mod support;

use lossprint_link::loss::Player;
use lossprint_link::packet::{Flow, Header};
use lossprint_link::{Nanos, Random};
use rand::SeedableRng;
use serde_json::{Value, json};
use support::*;

fn player(clock: &str, scope: &str, states: Value) -> Player {
    let process = json!({"clock": clock, "scope": scope, "states": states, "strike_expiry_s": 0.1});
    Player::new(serde_json::from_value(process).unwrap(), Random::seed_from_u64(1))
}

fn flow(port: u16) -> Flow {
    Header::parse(&tcp(0, 1, port, 0, 1)).unwrap().flow
}

/// The numbers of the packets that are lost.
fn losses(player: &mut Player, count: u64, every: Nanos) -> Vec<u64> {
    let flow = flow(0);
    (0..count).filter(|n| player.drops(&flow, n * every)).collect()
}

fn gaps(losses: &[u64]) -> Vec<f64> {
    losses.windows(2).map(|pair| (pair[1] - pair[0]) as f64).collect()
}

fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

fn renewal(sojourn: Value) -> Value {
    json!([{"sojourn": sojourn, "next": [1], "strike_on_entry": true}])
}

fn fixed(length: f64) -> Value {
    json!({"law": "fixed", "length": length})
}

#[test]
fn on_the_packet_clock_sojourns_are_rounded_and_at_least_one() {
    for (length, gap) in [(6.6, 7.0), (0.2, 1.0)] {
        let found = gaps(&losses(&mut player("packets", "link", renewal(fixed(length))), 100, 1000 * MS));
        assert!(found.len() > 10 && found.iter().all(|found| *found == gap));
    }
}

#[test]
fn each_law_has_its_mean_on_both_clocks() {
    // In packets, or milliseconds. A normal law cut at its mean gains sd·√(2/π), and one cut 10 sd out 0.098 sd.
    for (clock, unit) in [("packets", 1.0), ("time", 0.001)] {
        let normal = |mean: f64, sd: f64, minimum: f64| json!({"law": "normal", "mean": mean * unit, "sd": sd * unit, "minimum": minimum * unit});
        for (sojourn, expected) in [
            (json!({"law": "exponential", "mean": 3.0 * unit}), 3.0),
            (normal(20.0, 10.0, 20.0), 27.98),
            (normal(-990.0, 100.0, 10.0), 19.81),
            (json!({"law": "lognormal", "median": 20.0 * unit, "sigma": 0.5}), 22.66),
        ] {
            let found = gaps(&losses(&mut player(clock, "link", renewal(sojourn)), 500_000, MS));
            assert_near(mean(&found), expected, 0.015);
        }
    }
}

#[test]
fn a_two_state_chain_has_its_loss_rate_and_burst_size() {
    let states = json!([
        {"sojourn": fixed(1.0), "next": [0.99, 0.01]},
        {"sojourn": fixed(1.0), "next": [0.25, 0.75], "loss_probability": 1},
    ]);
    let lost = losses(&mut player("packets", "link", states), 1_000_000, MS);
    let bursts = gaps(&lost).iter().filter(|gap| **gap > 1.0).count() + 1;
    assert_near(lost.len() as f64 / 1e6, 0.01 / 0.26, 0.04);
    assert_near(lost.len() as f64 / bursts as f64, 4.0, 0.03);
}

#[test]
fn strikes_doom_a_packet_each_and_lapse_after_their_expiry() {
    // A strike every 20 ms leaves five standing, however long the silence.
    let mut player = player("time", "link", renewal(fixed(0.02)));
    for now in [0, 5000 * MS] {
        let fates: Vec<bool> = (0..7).map(|_| player.drops(&flow(0), now)).collect();
        assert_eq!(fates, [true, true, true, true, true, false, false]);
    }
}

#[test]
fn a_stream_of_strikes_runs_only_while_its_state_lasts() {
    let states = json!([
        {"sojourn": {"law": "exponential", "mean": 0.3}, "next": [0, 1]},
        {"sojourn": fixed(0.1), "next": [1, 0], "strike_rate_per_s": 80},
    ]);
    assert_near(losses(&mut player("time", "link", states), 2_000_000, MS).len() as f64 / 2000.0, 20.0, 0.04);
}

#[test]
fn flows_share_a_machine_only_with_scope_link() {
    for (scope, expected) in [("link", 100), ("flow", 400)] {
        let mut player = player("time", scope, renewal(fixed(1.0)));
        let lost = (0..100_000).filter(|n| player.drops(&flow((n % 4) as u16), n * MS)).count();
        assert!(lost.abs_diff(expected) <= 4, "{scope}: {lost}");
    }
}

#[test]
fn the_first_packets_of_new_flows_meet_the_long_run_loss_rate() {
    let rare_changes = json!([
        {"sojourn": fixed(1.0), "next": [1.0 - 1e-7, 1e-7]},
        {"sojourn": fixed(1.0), "next": [4e-7, 1.0 - 4e-7], "loss_probability": 1},
    ]);
    let cycle = json!([
        {"sojourn": {"law": "lognormal", "median": 8.0 / 0.125_f64.exp(), "sigma": 0.5}, "next": [0, 1]},
        {"sojourn": fixed(2.0), "next": [1, 0], "loss_probability": 1},
    ]);
    for (clock, states) in [
        ("packets", rare_changes),
        ("packets", renewal(fixed(5.0))),
        ("packets", renewal(json!({"law": "exponential", "mean": 5}))),
        ("time", renewal(fixed(0.5))),
        ("time", cycle),
    ] {
        let mut player = player(clock, "flow", states);
        let lost = (0..u16::MAX).filter(|port| player.drops(&flow(*port), u64::from(*port))).count();
        assert_near(lost as f64 / f64::from(u16::MAX), 0.2, 0.05);
    }
}

#[test]
fn a_process_far_faster_than_the_packets_neither_hangs_nor_changes_its_rate() {
    let states = json!([
        {"sojourn": fixed(3e-12), "next": [0, 1]},
        {"sojourn": fixed(1e-12), "next": [1, 0], "loss_probability": 1},
    ]);
    assert_near(losses(&mut player("time", "link", states), 80, 1000 * MS).len() as f64, 20.0, 0.5);
}
