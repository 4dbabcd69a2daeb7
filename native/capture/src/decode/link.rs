//! Link layers (tcpdump.org/linktypes.html), and the tags and labels between them and IP.

use super::{Bytes, Outcome, Skip, Walk, be16, be32, field};
use crate::{Direction, Encapsulation};

const IPV4: u16 = 0x0800;
const IPV6: u16 = 0x86dd;
pub(super) const ETHERNET: u16 = 1;

type Link = fn(&mut Walk<'_>, Bytes<'_>) -> Outcome;

fn decoder_of(link_type: u16) -> Option<Link> {
    Some(match link_type {
        ETHERNET => |walk, bytes| walk.ethernet(bytes),
        0 | 108 => |walk, bytes| walk.loopback(bytes),
        9 | 50 => |walk, bytes| walk.ppp(bytes),
        // 12 and 14 are raw IP as some systems number it in memory, and sometimes in files.
        12 | 14 | 101 | 228 | 229 => |walk, bytes| walk.ip(bytes),
        51 => |walk, bytes| walk.pppoe(bytes),
        104 => |walk, bytes| walk.cisco_hdlc(bytes),
        113 => |walk, bytes| walk.linux_sll(bytes),
        219 => |walk, bytes| walk.mpls(bytes),
        239 => |walk, bytes| walk.nflog(bytes),
        276 => |walk, bytes| walk.linux_sll2(bytes),
        _ => return None,
    })
}

pub(crate) fn is_decoded(link_type: u16) -> bool {
    decoder_of(link_type).is_some()
}

impl Walk<'_> {
    pub(super) fn link(&mut self, link_type: u16, bytes: Bytes<'_>) -> Outcome {
        decoder_of(link_type).ok_or(Skip::ForeignLink)?(self, bytes)
    }

    fn ethernet(&mut self, bytes: Bytes<'_>) -> Outcome {
        let (header, rest) = bytes.split::<14>()?;
        self.ether_type(be16(header, 12), rest)
    }

    pub(super) fn ether_type(&mut self, ether_type: u16, bytes: Bytes<'_>) -> Outcome {
        match ether_type {
            IPV4 => self.ipv4(bytes),
            IPV6 => self.ipv6(bytes),
            0x8100 | 0x88a8 | 0x9100 | 0x9200 => self.vlan(bytes),
            0x8847 | 0x8848 => self.mpls(bytes),
            0x8864 => self.pppoe(bytes),
            0x880b => self.ppp(bytes),
            0x6558 => self.inner_ethernet(bytes),
            // Not a type but a length (IEEE 802.3), or Linux's word for one.
            ..=1500 => self.snap(bytes),
            _ => Err(Skip::NotTcp),
        }
    }

    pub(super) fn inner_ethernet(&mut self, bytes: Bytes<'_>) -> Outcome {
        self.descend()?;
        self.ethernet(bytes)
    }

    fn vlan(&mut self, bytes: Bytes<'_>) -> Outcome {
        self.descend()?;
        let (tag, rest) = bytes.split::<4>()?;
        let id = be16(tag, 0) & 0x0fff;
        // Id 0 carries only a priority: the frame belongs to the untagged network.
        if id != 0 {
            let vlans = &mut self.segment.encapsulation.vlans;
            *vlans = *vlans << 12 | u64::from(id);
        }
        self.ether_type(be16(tag, 2), rest)
    }

    /// RFC 1042.
    fn snap(&mut self, bytes: Bytes<'_>) -> Outcome {
        self.descend()?;
        match bytes.split::<8>() {
            Ok((header @ [0xaa, 0xaa, 3, 0, 0, 0, ..], rest)) => self.ether_type(be16(header, 6), rest),
            _ => Err(Skip::NotTcp),
        }
    }

    /// RFC 3032. Nothing names what follows the last label, so its first four bits decide, as in routers (RFC 4928).
    pub(super) fn mpls(&mut self, mut bytes: Bytes<'_>) -> Outcome {
        loop {
            self.descend()?;
            let (label, rest) = bytes.split::<4>()?;
            bytes = rest;
            if label[2] & 1 == 1 {
                break;
            }
        }
        let (depth, encapsulation) = (self.depth, self.segment.encapsulation);
        let guess = match bytes.peek::<1>()?[0] >> 4 {
            4 | 6 => self.ip(bytes),
            // A pseudowire's control word (RFC 4385).
            0 => self.inner_ethernet(bytes.after(4)?),
            _ => Err(Skip::NotTcp),
        };
        // A pseudowire without a control word begins with any MAC address. The depth is not given back, so that
        // nested guesses cannot multiply.
        if matches!(guess, Err(Skip::NotTcp | Skip::Malformed)) && self.depth <= depth + 1 {
            self.segment.encapsulation = encapsulation;
            return self.inner_ethernet(bytes).or(guess);
        }
        guess
    }

    /// RFC 2516.
    fn pppoe(&mut self, bytes: Bytes<'_>) -> Outcome {
        let (header, rest) = bytes.split::<6>()?;
        if header[1] != 0 {
            return Err(Skip::NotTcp);
        }
        self.segment.encapsulation.tunnel_id = be16(header, 2).into();
        // Some access routers count Ethernet's padding into the IP length.
        self.framed = true;
        self.ppp(rest.with_len(be16(header, 4).into()))
    }

    /// RFC 1661, with or without the address and control bytes of RFC 1662.
    fn ppp(&mut self, bytes: Bytes<'_>) -> Outcome {
        self.descend()?;
        let bytes = match bytes.peek()? {
            [0xff, 0x03] => bytes.after(2)?,
            [0x0f | 0x8f, 0] => return self.cisco_hdlc(bytes),
            _ => bytes,
        };
        match bytes.peek()? {
            [0, 0x21 | 0x57] => self.ip(bytes.after(2)?),
            // The protocol field may be compressed to its odd byte.
            [0x21 | 0x57, _] => self.ip(bytes.after(1)?),
            [0x02, 0x81 | 0x83] => self.mpls(bytes.after(2)?),
            _ => Err(Skip::NotTcp),
        }
    }

    fn cisco_hdlc(&mut self, bytes: Bytes<'_>) -> Outcome {
        let (header, rest) = bytes.split::<4>()?;
        self.ether_type(be16(header, 2), rest)
    }

    /// The address family is in the byte order of the capturing host, and each system has its own number for IPv6.
    fn loopback(&mut self, bytes: Bytes<'_>) -> Outcome {
        match bytes.split()? {
            (&([family, 0, 0, 0] | [0, 0, 0, family]), rest) if matches!(family, 2 | 10 | 23 | 24 | 28 | 30) => {
                self.ip(rest)
            }
            _ => Err(Skip::NotTcp),
        }
    }

    fn linux_sll(&mut self, bytes: Bytes<'_>) -> Outcome {
        let (header, rest) = bytes.split::<16>()?;
        self.cooked(header[1], be16(header, 14), rest)
    }

    fn linux_sll2(&mut self, bytes: Bytes<'_>) -> Outcome {
        let (header, rest) = bytes.split::<20>()?;
        self.seen_on(be32(header, 4));
        self.cooked(header[10], be16(header, 0), rest)
    }

    /// `tcpdump -i any` shows a packet on each device that it crosses: bare on a VLAN or tunnel device, and wrapped on
    /// the one beneath. There the wrapping tells two sightings apart, not two connections.
    fn cooked(&mut self, packet_type: u8, ether_type: u16, bytes: Bytes<'_>) -> Outcome {
        const SENT_BY_THIS_HOST: u8 = 4;
        self.segment.direction =
            if packet_type == SENT_BY_THIS_HOST { Direction::Outgoing } else { Direction::Incoming };
        self.ether_type(ether_type, bytes)?;
        let wrapping = std::mem::take(&mut self.segment.encapsulation);
        if wrapping != Encapsulation::default() {
            self.seen_on(wrapping.vlans as u32);
            self.seen_on(wrapping.tunnel_id);
        }
        Ok(())
    }

    /// Mixes one more mark of the place of capture into the segment's interface.
    pub(super) fn seen_on(&mut self, place: u32) {
        self.segment.interface = self.segment.interface.wrapping_mul(0x9e37_79b1).wrapping_add(place);
    }

    /// Netfilter's log: attributes in the byte order of the capturing host, one of which is the packet.
    fn nflog(&mut self, bytes: Bytes<'_>) -> Outcome {
        const PACKET: u16 = 9;
        let (header, mut bytes) = bytes.split::<4>()?;
        if !matches!(header[0], 2 | 10) {
            return Err(Skip::NotTcp);
        }
        while bytes.wire_len > 0 {
            let attribute = bytes.peek::<4>()?;
            // Types are small numbers, so the type's first byte is 0 only when it is big-endian.
            let read = if attribute[2] == 0 { u16::from_be_bytes } else { u16::from_le_bytes };
            let (len, kind) = (usize::from(read(field(attribute, 0))), read(field(attribute, 2)));
            if kind == PACKET {
                return self.ip(bytes.after(4)?);
            }
            if len < 4 {
                return Err(Skip::Malformed);
            }
            bytes = bytes.after(len.next_multiple_of(4).min(bytes.wire_len))?;
        }
        Err(Skip::NotTcp)
    }
}
