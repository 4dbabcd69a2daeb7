//! The description of a lab, as `collectors/lab` hands it over. Ranges are checked there, and meanings given there.

use std::net::IpAddr;

use serde::Deserialize;

use crate::{Nanos, loss, nanos};

#[derive(Debug, Deserialize)]
pub struct Spec {
    pub hosts: Vec<Host>,
    #[serde(default)]
    pub routers: Vec<String>,
    /// For the nodes in order, hosts first. A node without one says nothing.
    #[serde(default)]
    pub responders: Vec<Responder>,
    pub links: Vec<Link>,
    pub mtu: usize,
    pub seed: u64,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Host {
    pub name: String,
    pub address: IpAddr,
    pub address6: Option<IpAddr>,
    pub mac: [u8; 6],
    #[serde(default)]
    pub offloads: bool,
    /// The index of the interface on which the link meets this host in real time.
    #[serde(default)]
    pub interface: i32,
}

/// How a node answers a probe whose time to live ends there.
#[derive(Clone, Debug, Deserialize)]
pub struct Responder {
    pub address: IpAddr,
    pub address6: Option<IpAddr>,
    pub per_s: Option<f64>,
    #[serde(default)]
    pub loss: f64,
}

/// One direction.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Link {
    pub source: String,
    pub destination: String,
    pub rate_bps: Option<f64>,
    pub delay_s: f64,
    pub queue_packets: usize,
    pub queue: serde_json::Map<String, serde_json::Value>,
    pub loss: Option<loss::Process>,
    pub ack_loss: f64,
    pub duplication: f64,
    pub reordering: Option<Reordering>,
    pub stalls: Option<Periodic>,
    pub outages: Option<Periodic>,
    pub policer: Option<Policer>,
    pub bursts: Option<Bursts>,
}

#[derive(Clone, Copy, Debug, Deserialize)]
pub struct Reordering {
    pub probability: f64,
    pub delay_s: f64,
}

#[derive(Clone, Copy, Debug, Deserialize)]
pub struct Periodic {
    pub period_s: f64,
    pub length_s: f64,
}

impl Periodic {
    /// The end of the spell that covers `time`, if one does.
    pub fn until(&self, time: Nanos) -> Option<Nanos> {
        let period = nanos(self.period_s);
        let left = period - time % period;
        (left <= nanos(self.length_s)).then_some(time + left)
    }
}

#[derive(Clone, Copy, Debug, Deserialize)]
pub struct Policer {
    pub rate_bps: f64,
    pub bucket_bytes: f64,
}

#[derive(Clone, Copy, Debug, Deserialize)]
pub struct Bursts {
    pub rate_bps: f64,
    pub on_s: f64,
    pub off_s: f64,
}
