//! The TCP header (RFC 9293, 3.1) and its options.

use super::{Bytes, Outcome, Skip, Walk, be16, be32};
use crate::{Flags, MAX_PAYLOAD_BYTES, Options, SHORT_PAYLOAD_BYTES, SackBlock, Timestamps};

const FIXED_BYTES: usize = 20;

const END: u8 = 0;
const NOP: u8 = 1;
const MSS: u8 = 2;
const WINDOW_SCALE: u8 = 3;
const SACK_PERMITTED: u8 = 4;
const SACK: u8 = 5;
const TIMESTAMPS: u8 = 8;

impl Walk<'_> {
    #[inline(always)]
    pub(super) fn tcp(&mut self, bytes: Bytes<'_>) -> Outcome {
        // Up to the window is enough, and some research traces keep no more.
        let header = bytes.peek::<16>()?;
        let header_len = usize::from(header[12] >> 4) * 4;
        let payload = bytes.after(header_len)?;
        if header_len < FIXED_BYTES || payload.wire_len > MAX_PAYLOAD_BYTES as usize {
            return Err(Skip::Malformed);
        }
        let segment = &mut *self.segment;
        segment.src_port = be16(header, 0);
        segment.dst_port = be16(header, 2);
        segment.seq = be32(header, 4);
        segment.ack = be32(header, 8);
        segment.flags = Flags(be16(header, 12) & 0x01ff);
        segment.window = be16(header, 14);
        segment.checksum = bytes.peek::<18>().map_or(0, |header| be16(header, 16));
        segment.payload_len = payload.wire_len as u32;
        segment.payload_head.set(if segment.payload_len <= SHORT_PAYLOAD_BYTES { payload.captured } else { &[] });

        let captured = bytes.captured.get(FIXED_BYTES..header_len.min(bytes.captured.len())).unwrap_or_default();
        let len = header_len - FIXED_BYTES;
        segment.options = Options { len: len as u8, cut: captured.len() < len, ..Options::default() };
        // Nearly every packet has the layout of RFC 7323, appendix A, and nothing else.
        match captured {
            [] => {}
            [NOP, NOP, TIMESTAMPS, 10, _, _, _, _, _, _, _, _, rest @ ..] => {
                segment.options.timestamps = Some(Timestamps { value: be32(captured, 4), echo: be32(captured, 8) });
                if !rest.is_empty() {
                    read_options(rest, &mut segment.options);
                }
            }
            _ => read_options(captured, &mut segment.options),
        }
        Ok(())
    }
}

/// Like a TCP stack, ignores an option of the wrong length and stops at one whose length is impossible.
fn read_options(mut bytes: &[u8], options: &mut Options) {
    loop {
        let (kind, len, rest) = match bytes {
            [NOP, rest @ ..] => {
                bytes = rest;
                continue;
            }
            [kind, len @ 2..=255, rest @ ..] if *kind != END => (*kind, usize::from(*len) - 2, rest),
            _ => return,
        };
        if len > rest.len() && !options.cut {
            return;
        }
        let (value, rest) = rest.split_at(len.min(rest.len()));
        match (kind, len, value.len()) {
            (MSS, 2, 2) => options.mss = Some(be16(value, 0)),
            (WINDOW_SCALE, 1, 1) => options.window_scale = Some(value[0]),
            (SACK_PERMITTED, 0, _) => options.sack_permitted = true,
            (TIMESTAMPS, 8, 8) => options.timestamps = Some(Timestamps { value: be32(value, 0), echo: be32(value, 4) }),
            (SACK, 8 | 16 | 24 | 32, _) => {
                for block in value.chunks_exact(8) {
                    options.sack.push(SackBlock { start: be32(block, 0), end: be32(block, 4) });
                }
            }
            _ => {}
        }
        bytes = rest;
    }
}
