//! Frames that another device passes on over UDP: a router's sniffer, or an access point.

use super::fragments::{Fragment, Payload};
use super::wifi::Header;
use super::{Bytes, Outcome, Skip, Walk, be16, be32, likeness};
use crate::traffic::Traffic;

/// Whether this is TZSP as MikroTik's routers send it. Their port is the user's choice.
pub(super) fn is_plain_tzsp(bytes: Bytes<'_>) -> bool {
    bytes.captured.starts_with(&[1, 0, 0, 1, 1]) && bytes.after(5).is_ok_and(likeness::is_ethernet)
}

impl Walk<'_> {
    /// The TaZmen Sniffer Protocol. The wrapping belongs to the sniffer, and each sniffer is a place of capture.
    pub(super) fn tzsp(&mut self, bytes: Bytes<'_>) -> Outcome {
        const PADDING: u8 = 0;
        const END: u8 = 1;
        const FAILED_CHECK: u8 = 17;
        const ORIGINAL_LENGTH: u8 = 41;
        // The other types are the protocol's own upkeep.
        let (header @ [_, 0 | 1, ..], mut rest) = bytes.split::<4>()? else { return Err(Traffic::Udp.into()) };
        let (mut is_corrupt, mut original_len) = (false, 0);
        loop {
            let (&[tag], after) = rest.split()?;
            rest = after;
            match (tag, rest.captured) {
                (END, _) => break,
                (PADDING, _) => continue,
                (FAILED_CHECK, [1, failed, ..]) => is_corrupt = *failed != 0,
                (ORIGINAL_LENGTH, [2, _, _, ..]) => original_len = be16(rest.captured, 1).into(),
                _ => {}
            }
            rest = rest.after(1 + usize::from(rest.peek::<1>()?[0]))?;
        }
        let frame = rest.with_len(rest.wire_len.max(original_len));
        self.seen_on(be32(&self.segment.src.0, 12));
        self.segment.encapsulation = Default::default();
        match be16(header, 2) {
            18 if is_corrupt => self.corrupt_wifi(frame),
            119 | 126 | 127 if is_corrupt => Err(Traffic::WifiCorrupt.into()),
            1 => self.link(super::link::ETHERNET, frame),
            4 => self.ppp(frame),
            7 => self.ip(frame),
            18 => self.wifi(frame),
            119 => self.prism(frame),
            // 127 is AVS here and radiotap in pcap, and senders confuse the two. Only radiotap begins with 0.
            126 | 127 if frame.peek()? == &[0] => self.radiotap(frame),
            127 => self.avs(frame),
            other => Err(Traffic::Tzsp(other).into()),
        }
    }

    /// The data channel of RFC 5415, 4.3. `port` is the access point's, which tells apart those behind one NAT.
    pub(super) fn capwap(&mut self, port: u16, bytes: Bytes<'_>) -> Outcome {
        const NATIVE: u32 = 0x100;
        const FRAGMENT: u32 = 0x80;
        const LAST: u32 = 0x40;
        const KEEPALIVE: u32 = 0x08;
        let header = bytes.peek::<8>()?;
        let bits = be32(header, 0);
        let len = (bits >> 19 & 0x1f) as usize * 4;
        match header[0] {
            1 => return Err(Traffic::Dtls.into()),
            0 if len >= header.len() => {}
            _ => return Err(Skip::Malformed),
        }
        let (native, bytes) = (bits & NATIVE != 0, bytes.after(len)?);
        if bits & KEEPALIVE != 0 {
            Err(Traffic::Udp.into())
        } else if bits & FRAGMENT != 0 {
            let id = u32::from(port) << 16 | u32::from(be16(header, 4));
            let (offset, last) = (usize::from(be16(header, 6) & !7), bits & LAST != 0);
            self.reassemble(Fragment { id, of: Payload::Capwap { native }, offset, last, bytes })
        } else {
            self.capwap_frame(native, bytes)
        }
    }

    pub(super) fn capwap_frame(&mut self, native: bool, frame: Bytes<'_>) -> Outcome {
        if native { self.wifi_as(Header::in_either_order(frame)?, frame) } else { self.inner_ethernet(frame) }
    }
}
