//! Link layers (tcpdump.org/linktypes.html).

use super::likeness::{self, Misfiled};
use super::{Bytes, Outcome, Skip, Walk, be16, be32, field, mark_place};
use crate::traffic::Traffic;
use crate::{Direction, Encapsulation};

pub(super) const ETHERNET: u16 = 1;

type Link = fn(&mut Walk<'_>, Bytes<'_>) -> Outcome;

fn decoder_of(link_type: u16) -> Option<Link> {
    Some(match link_type {
        ETHERNET => |walk, bytes| walk.filed_as_ethernet(bytes),
        0 | 108 => |walk, bytes| walk.loopback(bytes),
        9 | 50 => |walk, bytes| walk.ppp(bytes),
        // 12 and 14 are raw IP as some systems number it in memory, and sometimes in files.
        12 | 14 | 101 | 228 | 229 => |walk, bytes| walk.ip(bytes),
        51 => |walk, bytes| walk.pppoe(bytes),
        104 => |walk, bytes| walk.cisco_hdlc(bytes),
        105 => |walk, bytes| walk.wifi(bytes),
        113 => |walk, bytes| walk.linux_sll(bytes),
        119 => |walk, bytes| walk.prism(bytes),
        127 => |walk, bytes| walk.radiotap(bytes),
        163 => |walk, bytes| walk.avs(bytes),
        192 => |walk, bytes| walk.ppi(bytes),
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
        decoder_of(link_type).ok_or(Traffic::LinkType(link_type))?(self, bytes)
    }

    /// Windows' capture tools call every adapter Ethernet, also those that give them bare IP or 802.11. One file may
    /// hold all three, so each frame is judged by itself.
    fn filed_as_ethernet(&mut self, bytes: Bytes<'_>) -> Outcome {
        match likeness::misfiled(bytes) {
            None => self.ethernet(bytes),
            Some(Misfiled::Ip) => self.ip(bytes),
            Some(Misfiled::Wifi) => self.wifi(bytes),
        }
    }

    #[inline(always)]
    fn ethernet(&mut self, bytes: Bytes<'_>) -> Outcome {
        let (header, rest) = bytes.split::<14>()?;
        self.ether_type(be16(header, 12), rest)
    }

    pub(super) fn inner_ethernet(&mut self, bytes: Bytes<'_>) -> Outcome {
        self.descend()?;
        self.ethernet(bytes)
    }

    /// RFC 2516.
    pub(super) fn pppoe(&mut self, bytes: Bytes<'_>) -> Outcome {
        const DISCOVERY: u16 = 0x8863;
        let (header, rest) = bytes.split::<6>()?;
        if header[1] != 0 {
            return Err(Traffic::EtherType(DISCOVERY).into());
        }
        self.segment.encapsulation.tunnel_id = be16(header, 2).into();
        // Some access routers count Ethernet's padding into the IP length.
        self.framed = true;
        self.ppp(rest.with_len(be16(header, 4).into()))
    }

    /// RFC 1661, with or without the address and control bytes of RFC 1662.
    pub(super) fn ppp(&mut self, bytes: Bytes<'_>) -> Outcome {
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
            &[short, _] if short & 1 == 1 => Err(Traffic::Ppp(short.into()).into()),
            protocol => Err(Traffic::Ppp(be16(protocol, 0)).into()),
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
            _ => Err(Traffic::NotIp.into()),
        }
    }

    fn linux_sll(&mut self, bytes: Bytes<'_>) -> Outcome {
        let (header, rest) = bytes.split::<16>()?;
        self.cooked(header[1], be16(header, 2), be16(header, 14), rest)
    }

    fn linux_sll2(&mut self, bytes: Bytes<'_>) -> Outcome {
        let (header, rest) = bytes.split::<20>()?;
        self.seen_on(be32(header, 4));
        self.cooked(header[10], be16(header, 8), be16(header, 0), rest)
    }

    /// `tcpdump -i any` shows a packet on each device that it crosses: bare on a VLAN or tunnel device, and wrapped on
    /// the one beneath. There the wrapping tells two sightings apart, not two connections.
    fn cooked(&mut self, packet_type: u8, device: u16, ether_type: u16, bytes: Bytes<'_>) -> Outcome {
        const SENT_BY_THIS_HOST: u8 = 4;
        self.segment.direction =
            if packet_type == SENT_BY_THIS_HOST { Direction::Outgoing } else { Direction::Incoming };
        // Linux's ARPHRD_ numbers. The protocol field of these devices is no EtherType.
        match device {
            280 | 824 => Err(Traffic::LocalBus.into()),
            801 => self.wifi(bytes),
            802 => self.prism(bytes),
            803 => self.radiotap(bytes),
            _ => self.ether_type(ether_type, bytes),
        }?;
        for segment in std::iter::once(&mut *self.segment).chain(&mut *self.further) {
            let wrapping = std::mem::take(&mut segment.encapsulation);
            if wrapping != Encapsulation::default() {
                mark_place(segment, wrapping.vlans as u32);
                mark_place(segment, wrapping.tunnel_id);
            }
        }
        Ok(())
    }

    /// Netfilter's log: attributes in the byte order of the capturing host, one of which is the packet.
    fn nflog(&mut self, bytes: Bytes<'_>) -> Outcome {
        const PACKET: u16 = 9;
        const ARP_FAMILY: u8 = 3;
        let (header, mut bytes) = bytes.split::<4>()?;
        if header[0] == ARP_FAMILY {
            return Err(Traffic::EtherType(super::tags::ARP).into());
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
        Err(Traffic::NotIp.into())
    }
}
