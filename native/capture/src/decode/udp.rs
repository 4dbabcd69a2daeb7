//! Sorts UDP into tunnels that are read, tunnels that are not, and the rest. All but the first are datagrams.

use std::hash::{DefaultHasher, Hasher};

use super::{Bytes, LEAST_TCP_BYTES, Outcome, Skip, Walk, be16, likeness, remote};
use crate::traffic::Traffic;
use crate::{DIGEST_BYTES, Datagram, HEAD_BYTES, MAX_PAYLOAD_BYTES, Part, Segment};

const CAPWAP_DATA: u16 = 5247;

type Tunnel = fn(&mut Walk<'_>, [u16; 2], Bytes<'_>) -> Outcome;

/// The decoder for a datagram, and the port that suggests it.
#[inline(always)]
fn tunnel_of([from, to]: [u16; 2], payload: Bytes<'_>) -> Option<(Tunnel, u16)> {
    let tzsp: Tunnel = |walk, _, bytes| walk.tzsp(bytes);
    let tunnel: Tunnel = match to {
        // 8472 is Linux's default, from before 4789 was assigned.
        4789 | 4790 | 8472 => |walk, _, bytes| walk.vxlan(bytes),
        6081 => |walk, _, bytes| walk.geneve(bytes),
        4754 => |walk, _, bytes| walk.gre(bytes),
        6635 => |walk, _, bytes| walk.mpls(bytes),
        2152 => |walk, _, bytes| walk.gtp(bytes),
        CAPWAP_DATA => |walk, [from, _], bytes| walk.capwap(from, bytes),
        _ if from == CAPWAP_DATA => return Some((|walk, [_, to], bytes| walk.capwap(to, bytes), from)),
        // Linux also gives this port to any client, so the version must be right too.
        37008 if matches!(payload.captured, [] | [1] | [1, 0..=5, ..]) => tzsp,
        _ if remote::is_plain_tzsp(payload) => tzsp,
        _ if is_plain_vxlan(payload) => |walk, _, bytes| walk.vxlan(bytes),
        _ => return None,
    };
    Some((tunnel, to))
}

/// Clouds and container networks move VXLAN to ports of their own.
fn is_plain_vxlan(payload: Bytes<'_>) -> bool {
    matches!(payload.captured, [8, 0, 0, 0, _, _, _, 0, ..]) && payload.after(8).is_ok_and(likeness::is_ethernet)
}

/// DNS and its kin, DHCP, NTP and SNMP. Their clients use any port, that of a tunnel too.
fn is_plain_service(port: u16) -> bool {
    matches!(port, 53 | 67 | 68 | 123 | 137 | 138 | 161 | 162 | 546 | 547 | 5353 | 5355)
}

/// What a datagram is that no decoder takes.
fn kind_of(ports: [u16; 2], payload: Bytes<'_>) -> Traffic {
    let uses = |port: u16| ports.contains(&port);
    match payload.captured {
        _ if payload.wire_len < LEAST_TCP_BYTES => Traffic::Udp,
        // Key exchange shares the port, and begins with four zeros (RFC 3948, 2.2).
        head if uses(4500) && !head.starts_with(&[0; 4]) && !ports.into_iter().any(is_plain_service) => Traffic::ESP,
        _ if likeness::wraps_tcp(payload) => Traffic::UdpTunnel(ports[1]),
        // VPNs hide on these ports too. A DNS message with WireGuard's first bytes has a count where its index is.
        [4, 0, 0, 0, 0, 0 | 1, 0, ..] if ports.into_iter().any(is_plain_service) => Traffic::Udp,
        // Transport data. Some providers put a client's id in the three reserved bytes.
        [4, 0, 0, 0, ..] => Traffic::WireGuard,
        _ if ports.into_iter().any(is_plain_service) => Traffic::Udp,
        [4, ..] if uses(51820) || uses(2408) => Traffic::WireGuard,
        // The first five bits are the opcode, and 6 and 9 are data.
        [0x30..=0x37 | 0x48..=0x4f, ..] if uses(1194) => Traffic::OpenVpn,
        // Application data. VPNs use this port; calls use DTLS too, on others.
        [23, 0xfe, 0xfd | 0xff, ..] | [23, 1, 0, ..] if uses(443) => Traffic::Dtls,
        // L2TP's data messages (RFC 2661, 3.1), which may be compressed or encrypted.
        [..0x80, ..] if uses(1701) => Traffic::UdpTunnel(1701),
        _ => Traffic::Udp,
    }
}

fn split(datagram: Bytes<'_>) -> Result<([u16; 2], Bytes<'_>), Skip> {
    let (header, payload) = datagram.split::<8>()?;
    Ok(([be16(header, 0), be16(header, 2)], payload))
}

/// The payload has the length of the whole datagram's.
fn split_first(fragment: Bytes<'_>) -> Option<([u16; 2], Bytes<'_>)> {
    let (ports, payload) = split(fragment).ok()?;
    Some((ports, payload.with_len(usize::from(be16(fragment.captured, 4)).saturating_sub(8))))
}

/// Whether a datagram that begins with this fragment could hold TCP.
pub(super) fn may_hold_tcp(fragment: Bytes<'_>) -> bool {
    split_first(fragment)
        .is_some_and(|(ports, payload)| tunnel_of(ports, payload).is_some() || kind_of(ports, payload).may_hold_tcp())
}

impl Walk<'_> {
    pub(super) fn udp(&mut self, datagram: Bytes<'_>, part: Part) -> Outcome {
        let (ports, payload) = split(datagram)?;
        let Some((tunnel, port)) = tunnel_of(ports, payload) else {
            self.keep_datagram(ports, payload, part);
            return Err(kind_of(ports, payload).into());
        };
        let (src, encapsulation) = (self.segment.src, self.segment.encapsulation);
        // A port is only a hint: anything may use it, and is not malformed for being no tunnel.
        tunnel(self, ports, payload).map_err(|skip| {
            let held_ip = self.segment.src != src;
            if !held_ip && matches!(skip, Skip::Other(_) | Skip::Malformed) {
                self.segment.encapsulation = encapsulation;
                self.keep_datagram(ports, payload, part);
            }
            match skip {
                _ if ports.into_iter().any(is_plain_service) => Traffic::Udp.into(),
                Skip::Malformed => Traffic::UdpTunnel(port).into(),
                skip => skip,
            }
        })
    }

    /// A capture that is filtered by port has no other fragments.
    pub(super) fn first_udp_fragment(&mut self, fragment: Bytes<'_>) {
        if let Some((ports, payload)) = split_first(fragment).filter(|&(ports, rest)| tunnel_of(ports, rest).is_none())
        {
            self.keep_datagram(ports, payload, Part::FirstFragment);
        }
    }

    #[inline(never)]
    fn keep_datagram(&mut self, ports: [u16; 2], payload: Bytes<'_>, part: Part) {
        let Segment { time_ns, src, dst, encapsulation, interface, direction, ip_id, ttl, ecn, .. } = *self.segment;
        let captured = &payload.captured[..payload.captured.len().min(DIGEST_BYTES)];
        let (mut head, kept) = ([0; HEAD_BYTES], captured.len().min(HEAD_BYTES));
        head[..kept].copy_from_slice(&captured[..kept]);
        let digest = self.decoder.makes_digests.then(|| {
            let mut hasher = DefaultHasher::new();
            hasher.write(captured);
            hasher.finish() as u32
        });
        self.decoder.datagrams.push(Datagram {
            time_ns,
            frame: 0,
            src,
            dst,
            src_port: ports[0],
            dst_port: ports[1],
            encapsulation,
            interface,
            direction,
            ip_id,
            ttl,
            ecn,
            payload_len: payload.wire_len.min(MAX_PAYLOAD_BYTES as usize) as u32,
            part,
            is_service: ports.into_iter().any(is_plain_service),
            captured: captured.len() as u16,
            head,
            digest: digest.unwrap_or(0),
        });
    }
}
