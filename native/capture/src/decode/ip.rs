//! IPv4 (RFC 791) and IPv6 (RFC 8200).

use super::fragments::{Fragment, Payload};
use super::{Bytes, Outcome, Skip, Walk, be16, be32, field};
use crate::traffic::Traffic;
use crate::{Address, Ecn, Part};

const HOP_BY_HOP: u8 = 0;
const IP_IN_IP: u8 = 4;
pub(super) const TCP: u8 = 6;
pub(super) const UDP: u8 = 17;
const IPV6_IN_IP: u8 = 41;
const ROUTING: u8 = 43;
const FRAGMENT: u8 = 44;
const GRE: u8 = 47;
const AUTHENTICATION: u8 = 51;
const DESTINATION_OPTIONS: u8 = 60;
const MPLS_IN_IP: u8 = 137;
const ETHERIP: u8 = 97;
const ETHERNET_IN_IP: u8 = 143;

impl Walk<'_> {
    /// IP of either version.
    pub(super) fn ip(&mut self, bytes: Bytes<'_>) -> Outcome {
        match bytes.peek::<1>()?[0] >> 4 {
            4 => self.ipv4(bytes),
            6 => self.ipv6(bytes),
            _ => Err(Traffic::NotIp.into()),
        }
    }

    pub(super) fn ipv4(&mut self, bytes: Bytes<'_>) -> Outcome {
        const MORE_FRAGMENTS: u16 = 0x2000;
        const OFFSET: u16 = 0x1fff;
        let header = bytes.peek::<20>()?;
        if !(0x45..=0x4f).contains(&header[0]) {
            return Err(Skip::Malformed);
        }
        // Segmentation offload and BIG TCP leave the length 0, and then only the capture knows it.
        let packet = match be16(header, 2) {
            0 => bytes,
            len if usize::from(len) > bytes.wire_len && self.framed => bytes,
            len => bytes.with_len(len.into()),
        };
        let payload = packet.after(usize::from(header[0] & 0xf) * 4)?;
        let (id, fragment, protocol) = (be16(header, 4), be16(header, 6), header[9]);
        self.segment.ecn = Ecn::from_traffic_class(header[1]);
        self.segment.ip_id = Some(id);
        self.segment.ttl = header[8];
        self.segment.src = Address::v4(field(header, 12));
        self.segment.dst = Address::v4(field(header, 16));
        if fragment & (MORE_FRAGMENTS | OFFSET) != 0 {
            let (offset, last) = (usize::from(fragment & OFFSET) * 8, fragment & MORE_FRAGMENTS == 0);
            return self.reassemble(Fragment {
                id: id.into(),
                of: Payload::Ip(protocol),
                offset,
                last,
                bytes: payload,
            });
        }
        self.protocol(protocol, payload)
    }

    pub(super) fn ipv6(&mut self, bytes: Bytes<'_>) -> Outcome {
        let (header, rest) = bytes.split::<40>()?;
        if header[0] >> 4 != 6 {
            return Err(Skip::Malformed);
        }
        let protocol = header[6];
        let payload = match be16(header, 4) {
            0 if protocol == HOP_BY_HOP => jumbo_len(rest.captured).map_or(rest, |len| rest.with_len(len)),
            0 => rest,
            len => rest.with_len(len.into()),
        };
        self.segment.ecn = Ecn::from_traffic_class(header[1] >> 4);
        self.segment.ip_id = None;
        self.segment.ttl = header[7];
        self.segment.src = Address(field(header, 8));
        self.segment.dst = Address(field(header, 24));
        self.protocol(protocol, payload)
    }

    fn protocol(&mut self, protocol: u8, bytes: Bytes<'_>) -> Outcome {
        if protocol == TCP {
            return self.tcp(bytes);
        }
        self.descend()?;
        match protocol {
            UDP => self.udp(bytes, Part::Whole),
            GRE => self.gre(bytes),
            IP_IN_IP | IPV6_IN_IP => self.ip(bytes),
            MPLS_IN_IP => self.mpls(bytes),
            ETHERNET_IN_IP => self.inner_ethernet(bytes),
            ETHERIP => self.inner_ethernet(bytes.after(2)?),
            HOP_BY_HOP | ROUTING | DESTINATION_OPTIONS => {
                let &[next, words] = bytes.peek()?;
                let len = (usize::from(words) + 1) * 8;
                if protocol == ROUTING {
                    self.follow_route(bytes, len)?;
                }
                self.protocol(next, bytes.after(len)?)
            }
            AUTHENTICATION => {
                let &[next, words] = bytes.peek()?;
                self.protocol(next, bytes.after((usize::from(words) + 2) * 4)?)
            }
            FRAGMENT => {
                let (header, bytes) = bytes.split::<8>()?;
                let (offset, last) = (usize::from(be16(header, 2) & !7), header[3] & 1 == 0);
                self.reassemble(Fragment { id: be32(header, 4), of: Payload::Ip(header[0]), offset, last, bytes })
            }
            _ => Err(Traffic::IpProtocol(protocol).into()),
        }
    }

    /// While a routing header has hops left, the packet's destination is only the next of them. The connection's other
    /// end is the last, and replies come from there.
    fn follow_route(&mut self, bytes: Bytes<'_>, len: usize) -> Outcome {
        const SOURCE_ROUTE: u8 = 0;
        const MOBILE: u8 = 2;
        const SEGMENT_ROUTING: u8 = 4;
        let at = match bytes.peek()? {
            [_, 2..=255, SOURCE_ROUTE | MOBILE, 1..=255] => len - 16,
            [_, 2..=255, SEGMENT_ROUTING, 1..=255] => 8,
            _ => return Ok(()),
        };
        self.segment.dst = Address(*bytes.after(at)?.peek()?);
        Ok(())
    }

    #[cold]
    pub(super) fn reassemble(&mut self, fragment: Fragment<'_>) -> Outcome {
        let payload = fragment.of;
        if payload == Payload::Ip(UDP) && fragment.offset == 0 && !fragment.last {
            self.first_udp_fragment(fragment.bytes);
        }
        let whole = self.decoder.fragments.add(self.segment, fragment).ok_or(Skip::Accounted)?;
        let bytes = Bytes { captured: &whole.head, wire_len: whole.len };
        match payload {
            Payload::Ip(UDP) => self.descend().and_then(|()| self.udp(bytes, Part::Reassembled)),
            Payload::Ip(protocol) => self.protocol(protocol, bytes),
            Payload::Capwap { native } => self.capwap_frame(native, bytes),
        }
    }
}

/// The length in a jumbo payload option (RFC 2675), which Linux and the RFC's alignment rule put first.
fn jumbo_len(hop_by_hop: &[u8]) -> Option<usize> {
    match hop_by_hop {
        [_, _, 0xc2, 4, _, _, _, _, ..] => Some(be32(hop_by_hop, 4) as usize),
        _ => None,
    }
}
