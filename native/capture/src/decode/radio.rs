//! The headers in which a radio describes an 802.11 frame. They matter for their length, and for a failed check.

use super::{Bytes, Outcome, Skip, Walk, be32, field};
use crate::traffic::Traffic;

fn le16(header: &[u8], at: usize) -> usize {
    u16::from_le_bytes(field(header, at)).into()
}

/// AVS's magic number, but for its last byte, which holds the version.
const AVS_MAGIC: [u8; 3] = [0x80, 0x21, 0x10];

impl Walk<'_> {
    /// radiotap.org. The flags are the second field, after a timer that is aligned to its eight bytes.
    pub(super) fn radiotap(&mut self, bytes: Bytes<'_>) -> Outcome {
        const HAS_TIMER: u8 = 0x01;
        const HAS_FLAGS: u8 = 0x02;
        const ANOTHER_BITMAP: u8 = 0x80;
        const FAILED_CHECK: u8 = 0x40;
        let fixed = bytes.peek::<8>()?;
        let len = le16(fixed, 2);
        if fixed[0] != 0 || len < fixed.len() {
            return Err(Skip::Malformed);
        }
        let (header, frame) = (bytes.with_len(len), bytes.after(len)?);
        let bitmaps = header.at(4).chunks_exact(4).take_while(|bitmap| bitmap[3] & ANOTHER_BITMAP != 0).count() + 1;
        let fields = 4 + 4 * bitmaps;
        let flags_at = if fixed[4] & HAS_TIMER != 0 { fields.next_multiple_of(8) + 8 } else { fields };
        let flags = header.at(flags_at).first().filter(|_| fixed[4] & HAS_FLAGS != 0);
        if flags.is_some_and(|flags| flags & FAILED_CHECK != 0) { self.corrupt_wifi(frame) } else { self.wifi(frame) }
    }

    /// The length is in the byte order of the capturing host. Some drivers give this link type to AVS's header.
    pub(super) fn prism(&mut self, bytes: Bytes<'_>) -> Outcome {
        let header = bytes.peek::<8>()?;
        if header.starts_with(&AVS_MAGIC) {
            return self.avs(bytes);
        }
        let len = be32(header, 4);
        self.wifi_after(len.min(len.swap_bytes()), bytes)
    }

    pub(super) fn avs(&mut self, bytes: Bytes<'_>) -> Outcome {
        self.wifi_after(be32(bytes.peek::<8>()?, 4), bytes)
    }

    fn wifi_after(&mut self, len: u32, bytes: Bytes<'_>) -> Outcome {
        if len < 8 { Err(Skip::Malformed) } else { self.wifi(bytes.after(len as usize)?) }
    }

    /// Per-Packet Information: a list of fields, before a packet of any link type.
    pub(super) fn ppi(&mut self, bytes: Bytes<'_>) -> Outcome {
        const ALIGNED: u8 = 0x01;
        const WIFI_COMMON: usize = 2;
        const FAILED_CHECK: u8 = 0x04;
        self.descend()?;
        let fixed = bytes.peek::<8>()?;
        let (len, link_type) = (le16(fixed, 2), le16(fixed, 4) as u16);
        if len < fixed.len() {
            return Err(Skip::Malformed);
        }
        let (header, packet) = (bytes.with_len(len), bytes.after(len)?);
        let mut at = fixed.len();
        while let Some((field, value)) = header.at(at).split_first_chunk::<4>() {
            if le16(field, 0) == WIFI_COMMON && value.get(8).is_some_and(|flags| flags & FAILED_CHECK != 0) {
                return self.corrupt_wifi(packet);
            }
            at = (at + 4 + le16(field, 2)).next_multiple_of(if fixed[1] & ALIGNED != 0 { 4 } else { 1 });
        }
        if fixed[6..] == [0, 0] { self.link(link_type, packet) } else { Err(Traffic::UnknownFrame.into()) }
    }
}
