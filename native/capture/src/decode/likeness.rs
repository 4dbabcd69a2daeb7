//! Tells what bytes are by their looks, where no header says so or the one that does may be wrong.
//!
//! A MAC address can begin like anything. So each test asks for fields that agree with one another or with the
//! packet's length, and a frame that is sound as Ethernet is Ethernet.

use super::ip::TCP;
use super::tags::{self, ARP, BACKBONE, CISCO_METADATA, E_TAG, IPV4, IPV6, MAX_LENGTH, MPLS, PPPOE, VN_TAG};
use super::{Bytes, MAX_NESTING, be16, wifi};
use crate::traffic::Traffic;

/// What may follow an IP packet in its frame: padding to Ethernet's least size, and a check sequence.
const TRAILER_BYTES: usize = 10;

#[derive(Clone, Copy)]
pub(super) struct Ip {
    /// TCP's header follows at once.
    pub is_tcp: bool,
    /// The length is the frame's.
    pub fits: bool,
    /// It fits, and in IPv4 the checksum holds too.
    pub is_certain: bool,
}

/// `Some` if the bytes may well be an IP packet.
pub(super) fn ip(bytes: Bytes<'_>) -> Option<Ip> {
    let fits = |len: usize| (len..=len + TRAILER_BYTES).contains(&bytes.wire_len);
    match *bytes.captured.first()? {
        first @ 0x45..=0x4f => {
            let header = bytes.captured.get(..usize::from(first & 0xf) * 4)?;
            let is_tcp = header[9] == TCP && be16(header, 6) & 0x9fff == 0;
            // Offloads leave the length and the checksum 0, to be filled in by the adapter.
            let len = usize::from(be16(header, 2));
            let fits = if len == 0 { is_tcp } else { len >= header.len() && fits(len) };
            let sum: u32 = (0..header.len()).step_by(2).map(|at| u32::from(be16(header, at))).sum();
            let is_certain = fits && (sum.is_multiple_of(0xffff) || first == 0x45 && be16(header, 10) == 0);
            // No maker's MAC addresses begin with 0x45, which has the group bit.
            (is_certain || first == 0x45 && (fits || sum.is_multiple_of(0xffff))).then_some(Ip {
                is_tcp,
                fits,
                is_certain,
            })
        }
        0x60..=0x6f => {
            let header = bytes.captured.first_chunk::<25>()?;
            // RFC 4291, 2.4: the special, global, local and group addresses.
            let in_use = |first: u8| matches!(first, 0 | 0x20..=0x3f | 0xfc..);
            let (len, is_tcp) = (usize::from(be16(header, 4)), header[6] == TCP);
            let fits = fits(40 + len);
            (in_use(header[8]) && in_use(header[24]) && (fits || is_tcp)).then_some(Ip {
                is_tcp,
                fits,
                is_certain: fits,
            })
        }
        _ => None,
    }
}

/// Whether this is an Ethernet frame whose content bears out its type.
pub(super) fn is_ethernet(frame: Bytes<'_>) -> bool {
    let is_ip = |at: usize| frame.after(at).is_ok_and(|rest| ip(rest).is_some());
    let mut at = 12;
    for _ in 0..MAX_NESTING {
        let Some((ether_type, rest)) = frame.at(at).split_first_chunk() else { break };
        at += 2;
        at += match u16::from_be_bytes(*ether_type) {
            IPV4 | IPV6 => return is_ip(at),
            ARP => return matches!(rest, [0, 1 | 6, 8, 0, 6, 4, ..]),
            PPPOE => return matches!(rest, [0x11, 0, _, _, _, _, 0 | 0x80 | 0xc0 | 0xc2, ..]),
            MPLS => return (1..=4).any(|labels| is_ip(at + 4 * labels)),
            ..=MAX_LENGTH => return matches!(rest, [0xaa, 0xaa, 3, ..] | [0x42, 0x42, 3, ..] | [0xfe, 0xfe, 3, ..]),
            ether_type if tags::is_vlan(ether_type) => 2,
            VN_TAG => 4,
            E_TAG | CISCO_METADATA => 6,
            BACKBONE => 16,
            _ => break,
        };
    }
    false
}

/// Far weaker than [`is_ethernet`]: one run of bytes in a thousand passes.
pub(super) fn has_known_ether_type(frame: Bytes<'_>) -> bool {
    let ether_type = frame.peek::<14>().map_or(0, |header| be16(header, 12));
    ether_type > MAX_LENGTH && (tags::is_decoded(ether_type) || !Traffic::EtherType(ether_type).may_hold_tcp())
}

/// Whether this is an 802.11 data frame with a SNAP header where one belongs.
pub(super) fn is_clear_wifi(frame: Bytes<'_>) -> bool {
    wifi::Header::of(frame).is_ok_and(|header| header.body(frame).is_some())
}

pub(super) enum Misfiled {
    Ip,
    Wifi,
}

/// What a frame that is filed as Ethernet is, if it is something else.
#[inline(always)]
pub(super) fn misfiled(frame: Bytes<'_>) -> Option<Misfiled> {
    // Ordinary frames leave here: they announce IP, and IP gives their length.
    let is_ordinary = frame.captured.first_chunk::<24>().is_some_and(|head| {
        let ends = |len_at: usize, before: usize| usize::from(be16(head, len_at)) + before == frame.wire_len;
        match be16(head, 12) {
            IPV6 => ends(18, 54),
            IPV4 => ends(16, 14),
            ether_type => ether_type == 0x8100 && be16(head, 16) == IPV4 && ends(20, 18),
        }
    });
    if is_ordinary { None } else { judge(frame) }
}

#[inline(never)]
fn judge(frame: Bytes<'_>) -> Option<Misfiled> {
    let (kind, is_certain) = match ip(frame) {
        Some(ip) => (Misfiled::Ip, ip.is_certain),
        None => {
            let header = wifi::Header::of(frame).ok()?;
            let is_clear = header.body(frame).is_some();
            (is_clear || header.is_borne_out(frame)).then_some((Misfiled::Wifi, is_clear))?
        }
    };
    (!is_ethernet(frame) && (is_certain || !has_known_ether_type(frame))).then_some(kind)
}

/// Whether a TCP packet in IP begins within the first bytes of a datagram, and ends where that ends.
#[inline(never)]
pub(super) fn wraps_tcp(datagram: Bytes<'_>) -> bool {
    /// Room for a tunnel's header, a link layer and its tags.
    const SEARCHED_BYTES: usize = 64;
    let begins = |at: usize| datagram.after(at).ok().and_then(ip).is_some_and(|ip| ip.is_tcp && ip.fits);
    let mut head = [0; SEARCHED_BYTES + 9];
    let len = datagram.captured.len().min(head.len());
    head[..len].copy_from_slice(&datagram.captured[..len]);
    // The version and the protocol field. Without branches, all places are tested in a few vector instructions.
    let may_begin = |at: usize| {
        (head[at] & 0xf0 == 0x40) & (head[at + 9] == TCP) | (head[at] & 0xf0 == 0x60) & (head[at + 6] == TCP)
    };
    (0..SEARCHED_BYTES).fold(0, |any, at| any | u8::from(may_begin(at))) != 0
        && (0..SEARCHED_BYTES).any(|at| may_begin(at) && begins(at))
}
