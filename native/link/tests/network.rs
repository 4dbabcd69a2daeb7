//! Timed scripts of packets through links and graphs.

mod support;

use serde_json::json;
use support::*;

#[test]
fn packets_are_spaced_by_the_rate_and_then_delayed() {
    let mut link = one_link(json!({"rate_bps": RATE, "delay_s": 0.02}));
    send(&mut link, [0, 0, 0, 10 * MS]);
    assert_eq!(timeline(&mut link), [(21.0, 0), (22.0, 1), (23.0, 2), (31.0, 3)]);
    let counters = link.counters().next().unwrap();
    assert_eq!((counters.sent_packets, counters.sent_bytes, counters.peak_queue_packets), (4, 6000, 2));
    assert_near(counters.busy_s, 0.004, 1e-9);
}

#[test]
fn the_buffer_does_not_count_the_packet_being_sent() {
    let mut link = one_link(json!({"rate_bps": RATE, "queue_packets": 2}));
    send(&mut link, [0, 0, 0, 0, MS]);
    assert_eq!(dropped(&link), [(3, "queue")]);
    assert_eq!(timeline(&mut link), [(1.0, 0), (2.0, 1), (3.0, 2), (4.0, 4)]);
}

#[test]
fn waking_only_at_each_deadline_makes_nothing_late() {
    let hop = |delay_s| json!({"rate_bps": RATE, "delay_s": delay_s});
    let mut chain = network(3, &[(0, 2, hop(0.005)), (2, 1, hop(0.0003))]);
    send(&mut chain, [0; 50]);
    let mut delivered = 0;
    while chain.deadline() != u64::MAX {
        let now = chain.deadline();
        delivered += arrivals(&mut chain, now).iter().inspect(|(due, _)| assert_eq!(*due, now)).count();
    }
    assert_eq!(delivered, 50);
}

#[test]
fn a_stall_holds_packets_in_order_and_an_outage_loses_them() {
    let spell = json!({"period_s": 0.1, "length_s": 0.03});
    let times = [60 * MS, 70 * MS, 99 * MS, 100 * MS];
    let mut stalling = one_link(json!({"stalls": spell}));
    send(&mut stalling, times);
    assert_eq!(timeline(&mut stalling), [(60.0, 0), (100.0, 1), (100.0, 2), (100.0, 3)]);
    let mut failing = one_link(json!({"outages": spell}));
    send(&mut failing, times);
    assert_eq!(dropped(&failing), [(1, "outage"), (2, "outage")]);
}

#[test]
fn a_policer_passes_its_bucket_and_then_its_rate() {
    let mut link = one_link(json!({"policer": {"rate_bps": RATE / 10.0, "bucket_bytes": 3000}}));
    send(&mut link, [0, 0, 0, 9 * MS, 11 * MS, 1000 * MS, 1000 * MS, 1000 * MS]);
    assert_eq!(dropped(&link), [(2, "policer"), (3, "policer"), (7, "policer")]);
}

#[test]
fn ack_loss_spares_data_and_a_loss_process_spares_acks() {
    let state = json!({"sojourn": {"law": "fixed", "length": 1}, "next": [1], "loss_probability": 1});
    let loss = json!({"clock": "packets", "scope": "link", "states": [state], "strike_expiry_s": 0.1});
    for (options, expected) in [(json!({"ack_loss": 1}), (1, "ack_loss")), (json!({"loss": loss}), (0, "systemic"))] {
        let mut link = one_link(options);
        let mut syn = tcp(0, 1, 1, 2, 0);
        syn[47] = 0x02;
        for frame in [tcp(0, 1, 1, 0, FULL), tcp(0, 1, 1, 1, 0), syn] {
            link.inject(0, &frame, 0);
        }
        assert_eq!(dropped(&link), [expected]);
    }
}

#[test]
fn reordering_and_duplication_happen_as_often_as_asked() {
    let mut link = one_link(json!({"duplication": 0.05, "reordering": {"probability": 0.1, "delay_s": 0.0025}}));
    send(&mut link, (0..20_000).map(|n| n * MS));
    let mut seen = timeline(&mut link);
    assert_near(seen.len() as f64 - 20_000.0, 1000.0, 0.1);
    seen.dedup();
    let delays: Vec<f64> = seen.iter().map(|(ms, seq)| ms - f64::from(*seq)).filter(|delay| *delay != 0.0).collect();
    assert_near(delays.len() as f64, 2000.0, 0.1);
    assert!(delays.iter().all(|delay| *delay == 2.5));
}

#[test]
fn bursts_fill_the_queue_but_reach_no_host_and_no_log() {
    let bursts = |rate_bps| json!({"rate_bps": rate_bps, "on_s": 0.02, "off_s": 0.06});
    let mut light = one_link(json!({"rate_bps": RATE, "bursts": bursts(RATE / 2.0)}));
    assert_eq!(timeline(&mut light), []);
    assert_near(light.counters().next().unwrap().busy_s, 1000.0 / 8.0, 0.05);

    let mut heavy = one_link(json!({"rate_bps": RATE, "queue_packets": 10, "bursts": bursts(4.0 * RATE)}));
    send(&mut heavy, (0..1000).map(|n| n * 10 * MS));
    assert_eq!(arrivals(&mut heavy, 11_000 * MS).len() + heavy.drops.len(), 1000);
    assert!(heavy.drops.len() > 100);
}

#[test]
fn a_ring_is_crossed_the_short_way_unless_it_is_one_way() {
    let hop = json!({"delay_s": 0.001});
    let clockwise = (0..16).map(|n| (n, (n + 1) % 16, hop.clone()));
    let both = clockwise.clone().chain((0..16).map(|n| ((n + 1) % 16, n, hop.clone())));
    for (links, hops) in [(clockwise.collect::<Vec<_>>(), 13.0), (both.collect(), 3.0)] {
        let mut ring = network(16, &links);
        ring.inject(5, &tcp(5, 2, 1, 0, FULL), 0);
        assert_eq!(timeline(&mut ring), [(hops, 0)]);
    }
}

#[test]
fn a_host_that_is_cut_off_neither_sends_nor_receives() {
    let mut pair = network(2, &[(0, 1, json!({"delay_s": 0.01})), (1, 0, json!({}))]);
    pair.inject(0, &tcp(0, 1, 1, 0, FULL), 0);
    pair.set_up(1, false);
    pair.inject(1, &tcp(1, 0, 1, 1, FULL), 20 * MS);
    pair.set_up(1, true);
    pair.inject(0, &tcp(0, 1, 1, 2, FULL), 30 * MS);
    pair.inject(0, &tcp(0, 9, 1, 3, FULL), 30 * MS);
    assert_eq!(timeline(&mut pair), [(40.0, 2)]);
    assert_eq!(dropped(&pair), [(0, "outage"), (1, "outage"), (3, "no_route")]);
}
