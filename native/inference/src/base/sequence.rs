//! Sequence numbers, IP ids and TCP timestamps, all of which wrap.

use std::ops::Range;

/// A place in a flow's byte stream: a sequence number that does not wrap. Its low 32 bits are those on the wire.
pub type Position = i64;
pub type Span = Range<Position>;

/// No window is larger (RFC 7323, 2.3), so a sequence number farther off than this is another connection's.
pub const MAX_WINDOW: Position = 1 << 30;

/// Numbers that are closer than this are hardly so by chance.
pub const NEAR: Position = 1 << 20;

/// How many bytes the sequence number `a` is after `b`.
#[inline]
pub fn distance(a: u32, b: u32) -> Position {
    (a.wrapping_sub(b) as i32).into()
}

/// The position with these low bits that is nearest to `near`.
#[inline]
pub fn unwrap(wire: u32, near: Position) -> Position {
    near + distance(wire, near as u32)
}

/// How many ticks the TCP timestamp `a` is after `b`.
#[inline]
pub fn ticks_after(a: u32, b: u32) -> i32 {
    a.wrapping_sub(b) as i32
}

/// How many packets the IP id `a` is after `b`.
#[inline]
pub fn ids_after(a: u16, b: u16) -> i16 {
    a.wrapping_sub(b) as i16
}

/// The number of segments of `mss` bytes that carry `bytes`.
#[inline]
pub fn segments_in(bytes: Position, mss: u16) -> u64 {
    let mss = u64::from(mss);
    if bytes as u64 <= mss { u64::from(bytes > 0) } else { (bytes as u64).div_ceil(mss) }
}
