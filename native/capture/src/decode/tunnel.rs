//! Tunnels over GRE and UDP. The segment takes the innermost addresses.

use super::{Bytes, Outcome, Skip, Walk, be16, be32, likeness};
use crate::traffic::Traffic;

impl Walk<'_> {
    /// RFC 7348, and its extension that names the next protocol.
    pub(super) fn vxlan(&mut self, bytes: Bytes<'_>) -> Outcome {
        const NAMES_PROTOCOL: u8 = 0x04;
        let (header, rest) = bytes.split::<8>()?;
        self.segment.encapsulation.tunnel_id = be32(header, 4) >> 8;
        match (header[0] & NAMES_PROTOCOL != 0, header[3]) {
            (false, _) | (true, 3) => self.inner_ethernet(rest),
            (true, 1 | 2) => self.ip(rest),
            (true, 4) => self.service_header(rest),
            _ => Err(Skip::Malformed),
        }
    }

    /// RFC 8926.
    pub(super) fn geneve(&mut self, bytes: Bytes<'_>) -> Outcome {
        let (header, rest) = bytes.split::<8>()?;
        self.segment.encapsulation.tunnel_id = be32(header, 4) >> 8;
        self.ether_type(be16(header, 2), rest.after(usize::from(header[0] & 0x3f) * 4)?)
    }

    /// 3GPP TS 29.281.
    pub(super) fn gtp(&mut self, bytes: Bytes<'_>) -> Outcome {
        const USER_DATA: u8 = 0xff;
        const HAS_EXTENSIONS: u8 = 0x04;
        let (header @ &[flags @ 0x30..=0x3f, USER_DATA, ..], mut rest) = bytes.split::<8>()? else {
            return Err(Traffic::Udp.into());
        };
        self.segment.encapsulation.label = be32(header, 4);
        if flags & 7 != 0 {
            // Here and in each extension, the last of every four bytes says whether another follows.
            rest = rest.after(3)?;
            while flags & HAS_EXTENSIONS != 0 && rest.peek::<1>()?[0] != 0 {
                self.descend()?;
                rest = rest.after(usize::from(rest.peek::<2>()?[1]) * 4)?;
            }
            rest = rest.after(1)?;
        }
        self.ip(rest)
    }

    /// RFC 2784 and RFC 2890, and PPTP's version 1 (RFC 2637).
    pub(super) fn gre(&mut self, bytes: Bytes<'_>) -> Outcome {
        const KEEPALIVE: u16 = 0;
        const CHECKSUM: u16 = 0x8000;
        const ROUTING: u16 = 0x4000;
        const KEY: u16 = 0x2000;
        const SEQUENCE: u16 = 0x1000;
        const ACKNOWLEDGEMENT: u16 = 0x0080;
        const VERSION: u16 = 0x0007;
        let (header, rest) = bytes.split::<4>()?;
        let (flags, protocol) = (be16(header, 0), be16(header, 2));
        let field_len = |flag: u16| if flags & flag != 0 { 4 } else { 0 };
        let rest = rest.after([CHECKSUM, KEY, SEQUENCE, ACKNOWLEDGEMENT].map(field_len).iter().sum())?;
        if rest.wire_len == 0 {
            return Err(Traffic::Gre(KEEPALIVE).into());
        }
        if flags & (KEY | VERSION) == KEY {
            self.segment.encapsulation.label = be32(bytes.after(4 + field_len(CHECKSUM))?.peek::<4>()?, 0);
        }
        match protocol {
            _ if flags & ROUTING != 0 => Err(Traffic::Gre(protocol).into()),
            // ERSPAN type I has no header of its own, and is known by having no sequence number.
            0x88be if flags & SEQUENCE == 0 => self.inner_ethernet(rest),
            0x88be | 0x22eb => self.erspan(rest),
            0x6558 if flags & (CHECKSUM | KEY | SEQUENCE) == KEY => {
                // NVGRE (RFC 7637): the key's last byte only spreads flows over paths.
                self.segment.encapsulation.tunnel_id = be32(bytes.peek::<8>()?, 4) >> 8;
                self.inner_ethernet(rest)
            }
            // MikroTik's EoIP, whose key is a length and a tunnel id.
            0x6400 if flags == KEY | 1 => {
                self.segment.encapsulation.tunnel_id = be16(bytes.peek::<8>()?, 6).swap_bytes().into();
                self.inner_ethernet(rest)
            }
            // WCCP's version 2 puts four bytes before the packet.
            0x883e => self.ip(if likeness::ip(rest).is_some() { rest } else { rest.after(4)? }),
            // Aruba numbers an access point's networks in steps of 16. What they carry depends on its forwarding mode.
            0x8200..=0x8370 if protocol % 16 == 0 => {
                if likeness::is_ethernet(rest) {
                    self.inner_ethernet(rest)
                } else {
                    self.wifi(rest)
                }
            }
            // Aruba's heartbeats have this type too.
            0x9000 if likeness::is_ethernet(rest) => self.inner_ethernet(rest),
            0x9000 if likeness::is_clear_wifi(rest) => self.wifi(rest),
            _ if super::tags::is_decoded(protocol) => self.ether_type(protocol, rest),
            _ => Err(Traffic::Gre(protocol).into()),
        }
    }

    /// Types II and III (draft-foschiano-erspan). The wrapping belongs to the mirror, not to the mirrored packet, and
    /// each session is a place of capture.
    fn erspan(&mut self, bytes: Bytes<'_>) -> Outcome {
        const IP_PACKET: u8 = 2;
        let header = bytes.peek::<8>()?;
        self.seen_on((be16(header, 2) & 0x03ff).into());
        self.segment.encapsulation = Default::default();
        match header[0] >> 4 {
            1 => self.inner_ethernet(bytes.after(8)?),
            2 => {
                let (header, rest) = bytes.split::<12>()?;
                let rest = rest.after(if header[11] & 1 == 1 { 8 } else { 0 })?;
                if header[10] >> 2 & 0x1f == IP_PACKET { self.ip(rest) } else { self.inner_ethernet(rest) }
            }
            _ => Err(Skip::Malformed),
        }
    }
}
