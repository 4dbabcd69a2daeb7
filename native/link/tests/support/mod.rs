//! Builds small networks from JSON, and frames to send through them.
#![allow(dead_code)] // each test file uses a different part

use lossprint_link::Nanos;
use lossprint_link::network::Network;
use lossprint_link::packet::{Header, Node};
use serde_json::{Value, json};

pub const MS: Nanos = 1_000_000;
/// With its headers this makes a 1500-byte packet, which takes 1 ms at `RATE`.
pub const FULL: usize = 1460;
pub const RATE: f64 = 12e6;

/// Hosts are called "0", "1" and so on. Each link is its two ends and its options.
pub fn network(hosts: usize, links: &[(Node, Node, Value)]) -> Network {
    let host = |n| json!({"name": format!("{n}"), "address": format!("10.0.0.{n}"), "mac": vec![0; 6], "interface": n});
    let link = |(source, destination, options): &(Node, Node, Value)| {
        let mut link = json!({"source": source.to_string(), "destination": destination.to_string()});
        link["queue_packets"] = json!(100);
        link.as_object_mut().unwrap().extend(options.as_object().unwrap().clone());
        link
    };
    let (hosts, links): (Vec<_>, Vec<_>) = ((0..hosts).map(host).collect(), links.iter().map(link).collect());
    Network::new(serde_json::from_value(json!({"hosts": hosts, "links": links, "mtu": 1500, "seed": 1})).unwrap())
        .unwrap()
}

/// From host 0 to host 1.
pub fn one_link(options: Value) -> Network {
    network(2, &[(0, 1, options)])
}

pub fn tcp(source: Node, destination: Node, port: u16, seq: u32, payload: usize) -> Vec<u8> {
    let mut frame = vec![0; 54 + payload];
    frame[12..15].copy_from_slice(&[8, 0, 0x45]);
    frame[23] = 6;
    frame[26..34].copy_from_slice(&[10, 0, 0, source as u8, 10, 0, 0, destination as u8]);
    frame[34..36].copy_from_slice(&port.to_be_bytes());
    frame[38..42].copy_from_slice(&seq.to_be_bytes());
    frame[46..48].copy_from_slice(&[0x50, 0x10]);
    frame
}

/// Send full segments from host 0 to host 1 at these times, numbered from 0.
pub fn send(network: &mut Network, times: impl IntoIterator<Item = Nanos>) {
    for (time, seq) in times.into_iter().zip(0..) {
        network.inject(0, &tcp(0, 1, 1, seq, FULL), time);
    }
}

/// What arrives by `time`, and when.
pub fn arrivals(network: &mut Network, time: Nanos) -> Vec<(Nanos, Header)> {
    network.advance(time);
    network.deliveries.drain(..).map(|delivery| (delivery.due, delivery.packet.header.unwrap())).collect()
}

/// The same as milliseconds and sequence numbers, with all the time that it takes.
pub fn timeline(network: &mut Network) -> Vec<(f64, u32)> {
    arrivals(network, 1_000_000 * MS).iter().map(|(due, header)| (*due as f64 / 1e6, header.seq)).collect()
}

pub fn dropped(network: &Network) -> Vec<(u32, &'static str)> {
    network.drops.iter().map(|drop| (drop.header.seq, drop.cause)).collect()
}

#[track_caller]
pub fn assert_near(found: f64, expected: f64, relative: f64) {
    assert!((found / expected - 1.0).abs() <= relative, "{found} is not within {relative} of {expected}");
}
