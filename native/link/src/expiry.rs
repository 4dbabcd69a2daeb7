//! What a node does with a probe whose time to live runs out there, so that traceroute and mtr work.
//!
//! TCP keeps its time to live, so a connection may cross any number of nodes.

use std::net::IpAddr;

use rand::RngExt;

use crate::coalesce::{set_ip_checksum, sum};
use crate::packet::{ETHERNET_BYTES as IP, Packet, Protocol};
use crate::{Nanos, Random, seconds, spec};

const ICMP: u8 = 1;
const ICMP6: u8 = 58;
const QUOTED_BYTES: usize = 128;
/// The replies that a limit lets through at once, as in Linux.
const BURST: f64 = 6.0;

/// Take one from the time to live. False if there is none to spare.
pub fn lives_on(packet: &mut Packet) -> bool {
    let Some(header) = packet.header.filter(|header| header.flow.protocol != Protocol::Tcp) else { return true };
    let ip = &mut packet.frame[IP..];
    let at = if header.flow.src.is_ipv4() { 8 } else { 7 };
    if ip[at] <= 1 {
        return false;
    }
    ip[at] -= 1;
    let length = usize::from(ip[0] & 0x0f) * 4;
    if header.flow.src.is_ipv4() && length >= 20 {
        set_ip_checksum(&mut ip[..length]);
    }
    true
}

/// A node's control plane.
pub struct Responder {
    spec: spec::Responder,
    /// The replies that it may still send, and since when.
    allowance: (f64, Nanos),
}

impl Responder {
    pub fn new(spec: spec::Responder) -> Self {
        Self { spec, allowance: (BURST, 0) }
    }

    /// The frame that says "time exceeded" (RFC 792, RFC 4443), if the node cares to send one.
    pub fn reply(&mut self, expired: &Packet, now: Nanos, random: &mut Random) -> Option<Vec<u8>> {
        if let Some(per_s) = self.spec.per_s {
            let held = BURST.min(self.allowance.0 + seconds(now - self.allowance.1) * per_s);
            self.allowance = (if held >= 1.0 { held - 1.0 } else { held }, now);
            if held < 1.0 {
                return None;
            }
        }
        if random.random::<f64>() < self.spec.loss {
            return None;
        }
        let quoted = &expired.frame[IP..expired.frame.len().min(IP + QUOTED_BYTES)];
        let message = |kind: u8, pseudo_header: u32| {
            let mut message = [&[kind, 0, 0, 0, 0, 0, 0, 0], quoted].concat();
            let checksum = !sum(&[&message[..], &[0]].concat(), pseudo_header);
            message[2..4].copy_from_slice(&checksum.to_be_bytes());
            message
        };
        let length = 8 + quoted.len() as u8;
        let ip = match (expired.header?.flow.src, self.spec.address, self.spec.address6) {
            (IpAddr::V4(to), IpAddr::V4(from), _) => {
                let start = [0x45, 0, 0, 20 + length, 0, 0, 0, 0, 64, ICMP, 0, 0];
                let mut ip = [&start[..], &from.octets(), &to.octets(), &message(11, 0)].concat();
                set_ip_checksum(&mut ip[..20]);
                ip
            }
            (IpAddr::V6(to), _, Some(IpAddr::V6(from))) => {
                let ends = [from.octets(), to.octets()].concat();
                let pseudo_header = sum(&ends, u32::from(length) + u32::from(ICMP6));
                [&[0x60, 0, 0, 0, 0, length, ICMP6, 64][..], &ends, &message(3, pseudo_header.into())].concat()
            }
            _ => return None,
        };
        Some([&expired.frame[..IP], &ip].concat())
    }
}
