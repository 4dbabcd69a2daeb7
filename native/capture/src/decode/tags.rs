//! What an EtherType announces: the tags and labels between a link layer and IP.

use super::{Bytes, LEAST_TCP_BYTES, Outcome, Skip, Walk, be16, be32, likeness};
use crate::traffic::Traffic;

pub(super) const IPV4: u16 = 0x0800;
pub(super) const ARP: u16 = 0x0806;
pub(super) const IPV6: u16 = 0x86dd;
pub(super) const PPPOE: u16 = 0x8864;
pub(super) const MPLS: u16 = 0x8847;
pub(super) const VN_TAG: u16 = 0x8926;
pub(super) const E_TAG: u16 = 0x893f;
pub(super) const CISCO_METADATA: u16 = 0x8909;
pub(super) const BACKBONE: u16 = 0x88e7;
/// Up to here the field is not a type but a length (IEEE 802.3), or Linux's word for one.
pub(super) const MAX_LENGTH: u16 = 1500;

type Next = fn(&mut Walk<'_>, Bytes<'_>) -> Outcome;

#[inline(always)]
fn decoder_of(ether_type: u16) -> Option<Next> {
    Some(match ether_type {
        IPV4 => |walk, bytes| walk.ipv4(bytes),
        IPV6 => |walk, bytes| walk.ipv6(bytes),
        _ if is_vlan(ether_type) => |walk, bytes| walk.vlan(bytes),
        MPLS | 0x8848 => |walk, bytes| walk.mpls(bytes),
        PPPOE => |walk, bytes| walk.pppoe(bytes),
        0x880b => |walk, bytes| walk.ppp(bytes),
        0x6558 => |walk, bytes| walk.inner_ethernet(bytes),
        VN_TAG => |walk, bytes| walk.after_tag(4, bytes),
        // IEEE 802.1BR, 7.5.
        E_TAG => |walk, bytes| walk.after_tag(6, bytes),
        CISCO_METADATA => |walk, bytes| walk.cisco_metadata(bytes),
        BACKBONE => |walk, bytes| walk.backbone(bytes),
        // HSR (IEC 62439-3) and the redundancy tag of IEEE 802.1CB.
        0x892f | 0xf1c1 => |walk, bytes| walk.after_tag(4, bytes),
        // Cisco's FabricPath.
        0x8903 => |walk, bytes| walk.inner_ethernet(bytes.after(2)?),
        0x22f3 => |walk, bytes| walk.trill(bytes),
        0x894f => |walk, bytes| walk.service_header(bytes),
        0xd28b => |walk, bytes| walk.arista_timestamp(bytes),
        0x88e5 => |walk, bytes| walk.macsec(bytes),
        // LLC in a frame too long for its length to fit the field.
        0x8870 => |walk, bytes| walk.llc(bytes),
        _ => return None,
    })
}

pub(super) fn is_decoded(ether_type: u16) -> bool {
    decoder_of(ether_type).is_some()
}

#[inline(always)]
pub(super) fn is_vlan(ether_type: u16) -> bool {
    matches!(ether_type, 0x8100 | 0x88a8 | 0x9100 | 0x9200 | 0x9300)
}

/// Whether these bytes begin with a SNAP header that names an EtherType (RFC 1042, and IEEE 802.1H's variant).
pub(super) fn is_snap(bytes: &[u8]) -> bool {
    matches!(bytes, [0xaa, 0xaa, 3, 0, 0, 0 | 0xf8, ..])
}

impl Walk<'_> {
    #[inline(always)]
    pub(super) fn ether_type(&mut self, ether_type: u16, bytes: Bytes<'_>) -> Outcome {
        match decoder_of(ether_type) {
            // Spares the commonest a call through a pointer.
            _ if ether_type == IPV4 => self.ipv4(bytes),
            Some(next) => next(self, bytes),
            None if ether_type <= MAX_LENGTH => self.length_field(ether_type, bytes),
            None => Err(Traffic::EtherType(ether_type).into()),
        }
    }

    /// Passes over the `len` bytes of a tag that are followed by the next EtherType.
    #[inline(always)]
    fn after_tag(&mut self, len: usize, bytes: Bytes<'_>) -> Outcome {
        self.descend()?;
        let (ether_type, rest) = bytes.after(len)?.split::<2>()?;
        self.ether_type(be16(ether_type, 0), rest)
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

    /// TrustSec's tag: a version, a count of four-byte options, and the options.
    fn cisco_metadata(&mut self, bytes: Bytes<'_>) -> Outcome {
        let &[_, options] = bytes.peek()?;
        self.after_tag(2 + 4 * usize::from(options.max(1)), bytes)
    }

    /// Provider backbone bridging (IEEE 802.1Q, 9.7): a service id, then the customer's frame.
    fn backbone(&mut self, bytes: Bytes<'_>) -> Outcome {
        let (tag, rest) = bytes.split::<4>()?;
        self.segment.encapsulation.tunnel_id = be32(tag, 0) & 0x00ff_ffff;
        self.inner_ethernet(rest)
    }

    /// RFC 6325, 3.2.
    fn trill(&mut self, bytes: Bytes<'_>) -> Outcome {
        let options = usize::from(be16(bytes.peek::<2>()?, 0) >> 6 & 0x1f);
        self.inner_ethernet(bytes.after(6 + 4 * options)?)
    }

    /// NSH (RFC 8300, 2.2).
    pub(super) fn service_header(&mut self, bytes: Bytes<'_>) -> Outcome {
        self.descend()?;
        let &[_, words, _, next] = bytes.peek()?;
        let rest = bytes.after(4 * usize::from(words & 0x3f))?;
        match next {
            1 | 2 => self.ip(rest),
            3 => self.inner_ethernet(rest),
            5 => self.mpls(rest),
            _ => Err(Traffic::EtherType(0x894f).into()),
        }
    }

    /// A subtype, a version that gives the timestamp's length, and the timestamp.
    fn arista_timestamp(&mut self, bytes: Bytes<'_>) -> Outcome {
        match bytes.peek()? {
            [0, 1, _, 0x10..=0x1f] => self.after_tag(12, bytes),
            [0, 1, _, 0x20..=0x2f] => self.after_tag(10, bytes),
            _ => Err(Traffic::EtherType(0xd28b).into()),
        }
    }

    /// IEEE 802.1AE, 9.3. With integrity alone, the frame is in the clear.
    fn macsec(&mut self, bytes: Bytes<'_>) -> Outcome {
        const NAMES_CHANNEL: u8 = 0x20;
        const ENCRYPTED: u8 = 0x08;
        let &[control] = bytes.peek()?;
        if control & ENCRYPTED != 0 {
            return Err(Traffic::Macsec.into());
        }
        self.after_tag(if control & NAMES_CHANNEL != 0 { 14 } else { 6 }, bytes)
    }

    /// Stations announce themselves in short frames that follow no standard.
    #[inline(never)]
    fn length_field(&mut self, len: u16, bytes: Bytes<'_>) -> Outcome {
        /// What padding and a check sequence bring a short payload to.
        const PADDED_BYTES: usize = 50;
        let is_short = usize::from(len) < LEAST_TCP_BYTES && bytes.wire_len <= PADDED_BYTES;
        self.llc(bytes).map_err(|skip| match skip {
            Skip::Other(traffic) if is_short && traffic.may_hold_tcp() => Traffic::LlcControl.into(),
            skip => skip,
        })
    }

    /// IEEE 802.2.
    #[inline(never)]
    pub(super) fn llc(&mut self, bytes: Bytes<'_>) -> Outcome {
        if is_snap(bytes.captured) {
            return self.after_tag(6, bytes);
        }
        match bytes.peek()? {
            [0xaa, 0xaa, 3] => match bytes.split()? {
                // Bridged Ethernet (RFC 2684, 5.2).
                ([_, _, _, 0, 0x80, 0xc2, 0, 1 | 7], rest) => self.inner_ethernet(rest.after(2)?),
                _ => Err(Traffic::LlcControl.into()),
            },
            // XID and TEST, with which access points announce a station.
            [0, 0 | 1, 0xaf | 0xbf | 0xe3 | 0xf3] => Err(Traffic::LlcControl.into()),
            // Every protocol uses one service at both ends, so chance seldom makes a harmless one.
            &[to, from, _] if to == from & 0xfe || to == from => Err(Traffic::Llc(to).into()),
            _ => Err(Traffic::UnknownFrame.into()),
        }
    }

    /// RFC 3032. Nothing names what follows the last label, so it is judged by its looks.
    pub(super) fn mpls(&mut self, mut bytes: Bytes<'_>) -> Outcome {
        /// Enough for any of the looks: a control word, Ethernet and IPv4.
        const TELLING_BYTES: usize = 38;
        loop {
            self.descend()?;
            let (label, rest) = bytes.split::<4>()?;
            bytes = rest;
            if label[2] & 1 == 1 {
                self.segment.encapsulation.label = be32(label, 0) >> 12;
                break;
            }
        }
        // A pseudowire begins with a control word (RFC 4385), whose first four bits are 0, or with any MAC address.
        let first = bytes.peek::<1>()?[0] >> 4;
        let after_word = bytes.after(4).ok().filter(|_| first == 0);
        let frame_that = |is: fn(Bytes<'_>) -> bool| after_word.into_iter().chain([bytes]).find(|frame| is(*frame));
        let ip = likeness::ip(bytes);
        if ip.is_some_and(|ip| ip.is_certain) {
            self.ip(bytes)
        } else if let Some(frame) = frame_that(likeness::is_ethernet) {
            self.inner_ethernet(frame)
        } else if ip.is_some() {
            self.ip(bytes)
        } else if let Some(frame) = frame_that(likeness::has_known_ether_type) {
            self.inner_ethernet(frame)
        } else if bytes.captured.starts_with(&[0x10, 0]) && !matches!(bytes.at(2), [0, 0x21 | 0x57, ..]) {
            // The associated channel (RFC 4385, 5), unless it carries IP.
            Err(Traffic::MplsControl.into())
        } else if bytes.captured.len() < bytes.wire_len.min(TELLING_BYTES) {
            Err(Skip::Cut)
        } else {
            Err(Traffic::Mpls.into())
        }
    }
}
