//! Writes a capture of headers, in libpcap's format with nanoseconds.

use std::io::{self, Write};
use std::time::Duration;

const MAGIC: u32 = 0xa1b2_3c4d;
const VERSION_2_4: u32 = 0x0004_0002;
const ETHERNET: u32 = 1;
/// Holds IPv6 and the longest TCP header.
const SNAP_BYTES: usize = 114;

fn words(out: &mut impl Write, words: &[u32]) -> io::Result<()> {
    words.iter().try_for_each(|word| out.write_all(&word.to_le_bytes()))
}

pub fn begin(out: &mut impl Write) -> io::Result<()> {
    words(out, &[MAGIC, VERSION_2_4, 0, 0, SNAP_BYTES as u32, ETHERNET])
}

pub fn add(out: &mut impl Write, since_epoch: Duration, frame: &[u8]) -> io::Result<()> {
    let kept = &frame[..frame.len().min(SNAP_BYTES)];
    words(out, &[since_epoch.as_secs() as u32, since_epoch.subsec_nanos(), kept.len() as u32, frame.len() as u32])?;
    out.write_all(kept)
}
