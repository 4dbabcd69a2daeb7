//! One UDP datagram as a capture holds it, whatever carried it.

use crate::{Address, Direction, Ecn, Encapsulation};

/// Enough for iperf's and RTP's headers, and to reach past QUIC's longest connection id.
pub const HEAD_BYTES: usize = 32;
/// How much of a payload [`Datagram::digest`] covers. Any first fragment has this much.
pub const DIGEST_BYTES: usize = 512;

/// How much of a datagram was seen to pass.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Part {
    #[default]
    Whole,
    /// If the other fragments come too, the datagram is handed out again, as `Reassembled`.
    FirstFragment,
    Reassembled,
}

/// One captured UDP packet that is not a decoded tunnel. With offloads it may stand for many on the wire. The fields
/// that [`Segment`](crate::Segment) has too mean the same.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Datagram {
    pub time_ns: i64,
    pub frame: u32,
    pub src: Address,
    pub dst: Address,
    pub src_port: u16,
    pub dst_port: u16,
    pub encapsulation: Encapsulation,
    pub interface: u32,
    pub direction: Direction,
    pub ip_id: Option<u16>,
    pub ttl: u8,
    pub ecn: Ecn,
    pub payload_len: u32,
    pub part: Part,
    /// Whether a port is that of DNS, DHCP, NTP or the like.
    pub is_service: bool,
    /// How many bytes of the payload were captured, up to `DIGEST_BYTES`.
    pub captured: u16,
    /// The first of them, and then zeros.
    pub head: [u8; HEAD_BYTES],
    /// A hash of them all, if the reader was asked for [digests](crate::Reader::with_digests).
    pub digest: u32,
}
