mod support;

use lossprint_link::Nanos;
use lossprint_link::network::Network;
use serde_json::{Value, json};
use support::{MS, tcp};

/// Host 0, one router that answers as `replies` says, and host 1. The second link has the options `onward`.
fn routed(mut replies: Value, mut onward: Value) -> Network {
    let host = |n| json!({"name": format!("{n}"), "address": format!("10.0.0.{n}"), "mac": vec![0; 6]});
    let link = |source, destination| json!({"source": source, "destination": destination, "queue_packets": 9});
    onward.as_object_mut().unwrap().extend(link("r", "1").as_object().unwrap().clone());
    replies["address"] = json!("10.0.1.1");
    let spec = json!({
        "hosts": [host(0), host(1)], "routers": ["r"], "mtu": 1500, "seed": 1,
        "responders": [{"address": "10.0.0.0"}, {"address": "10.0.0.1"}, replies],
        "links": [link("0", "r"), link("r", "0"), onward],
    });
    Network::new(serde_json::from_value(spec).unwrap()).unwrap()
}

fn ping(ttl: u8) -> Vec<u8> {
    let mut frame = tcp(0, 1, 0, 0, 0);
    (frame[22], frame[23]) = (ttl, 1);
    frame
}

fn delivered(network: &mut Network, frame: &[u8], count: Nanos) -> usize {
    (0..count).for_each(|n| network.inject(0, frame, n * 100 * MS));
    network.advance(count * 100 * MS);
    network.deliveries.len()
}

#[test]
fn a_router_answers_a_probe_that_expires_there_and_quotes_it() {
    let mut network = routed(json!({}), json!({}));
    assert_eq!(delivered(&mut network, &ping(1), 1), 1);
    let reply = &network.deliveries[0].packet;
    assert_eq!((reply.destination, reply.header.unwrap().flow.src.to_string()), (0, "10.0.1.1".into()));
    assert_eq!((reply.frame[34], &reply.frame[42..]), (11, &ping(1)[14..]));
}

#[test]
fn a_limit_holds_back_replies_and_nothing_else() {
    assert_eq!(delivered(&mut routed(json!({"per_s": 1}), json!({})), &ping(1), 96), 6 + 9);
    assert_eq!(delivered(&mut routed(json!({"loss": 1}), json!({})), &ping(1), 96), 0);
    assert_eq!(delivered(&mut routed(json!({"per_s": 1}), json!({})), &ping(2), 96), 96);
}

#[test]
fn pings_are_lost_without_using_up_a_transfer_s_losses() {
    let state =
        |next: [u8; 2], loss| json!({"sojourn": {"law": "fixed", "length": 1}, "next": next, "loss_probability": loss});
    let states = [state([0, 1], 0), state([1, 0], 1)];
    let loss = json!({"clock": "packets", "scope": "link", "strike_expiry_s": 1, "states": states});
    let mut network = routed(json!({}), json!({"loss": loss}));
    for n in 0..10 {
        network.inject(0, &ping(64), n * MS);
        network.inject(0, &tcp(0, 1, 1, 0, 100), n * MS);
    }
    network.advance(10 * MS);
    let segments = network.drops.iter().filter(|drop| drop.header.payload_bytes > 0).count();
    assert_eq!((segments, network.drops.len()), (5, 10));
}
