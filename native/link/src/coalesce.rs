//! Generic receive offload: joins consecutive TCP segments into one frame, as a network card would for its host.
//!
//! The kernel then handles dozens of segments for the price of one, which is what lets one thread carry a gigabit.

use std::ops::Range;

use crate::packet::{ETHERNET_BYTES as IP, Packet, Protocol};

const MAX_FRAME_BYTES: usize = 65_000;
const ACK: u8 = 0x10;
const PSH: u8 = 0x08;

/// `struct virtio_net_hdr`, which tells the kernel how a frame divides into segments. All zeros mean that it does not.
pub type Division = [u8; 10];

/// A frame that may take more segments.
pub struct Joined {
    frame: Vec<u8>,
    /// Where TCP's header lies, or None if nothing may be added.
    tcp: Option<Range<usize>>,
    segment_bytes: usize,
    next_seq: u32,
}

/// Only for data segments that have neither IP options nor a flag that needs attention.
fn tcp_header(packet: &Packet) -> Option<Range<usize>> {
    let (header, frame) = (packet.data()?, &packet.frame);
    let start = match frame[IP] {
        0x45 if frame[IP + 6] & 0x3f == 0 && frame[IP + 7] == 0 => IP + 20,
        0x60..=0x6f if frame[IP + 6] == 6 => IP + 40,
        _ => return None,
    };
    let end = frame.len() - header.payload_bytes;
    (header.flow.protocol == Protocol::Tcp && end >= start + 20 && frame[start + 13] & !PSH == ACK)
        .then_some(start..end)
}

pub(crate) fn sum(bytes: &[u8], start: u32) -> u16 {
    let total = bytes.chunks_exact(2).fold(start, |total, word| total + u32::from(word[0]) * 256 + u32::from(word[1]));
    let folded = (total & 0xffff) + (total >> 16);
    ((folded & 0xffff) + (folded >> 16)) as u16
}

/// Put right the checksum of an IPv4 header.
pub fn set_ip_checksum(header: &mut [u8]) {
    header[10..12].fill(0);
    let checksum = !sum(header, 0);
    header[10..12].copy_from_slice(&checksum.to_be_bytes());
}

/// The size of each segment in a frame that divides, and otherwise 0.
pub fn segment_bytes(division: &Division) -> u16 {
    u16::from_ne_bytes([division[4], division[5]])
}

impl Joined {
    pub fn new(packet: Packet) -> Self {
        let (seq, segment_bytes) = packet.header.map_or((0, 0), |header| (header.seq, header.payload_bytes));
        let next_seq = seq.wrapping_add(segment_bytes as u32);
        Self { tcp: tcp_header(&packet), frame: packet.frame, segment_bytes, next_seq }
    }

    /// Add the packet's data, if it follows on and its headers say nothing new.
    pub fn take(&mut self, packet: &Packet) -> bool {
        let (Some(tcp), Some(header)) = (tcp_header(packet), packet.header) else { return false };
        let same = |part: Range<usize>| self.frame[part.clone()] == packet.frame[part];
        let follows = self.tcp.as_ref() == Some(&tcp)
            && header.seq == self.next_seq
            && header.payload_bytes <= self.segment_bytes
            && self.frame.len() + header.payload_bytes <= MAX_FRAME_BYTES
            && (self.frame.len() - tcp.end).is_multiple_of(self.segment_bytes)
            && self.frame[tcp.start + 13] == ACK
            && same(IP..IP + 2) // traffic class
            && same(addresses(&tcp).start..tcp.start + 4) // and ports
            && same(tcp.start + 8..tcp.start + 12) // acknowledgement
            && same(tcp.start + 14..tcp.start + 16) // window
            && same(tcp.start + 20..tcp.end); // options
        if follows {
            self.frame.extend_from_slice(&packet.frame[tcp.end..]);
            self.frame[tcp.start + 13] = packet.frame[tcp.start + 13];
            self.next_seq = self.next_seq.wrapping_add(header.payload_bytes as u32);
        }
        follows
    }

    /// The frame, with its lengths and checksums put right.
    pub fn finish(self) -> (Division, Vec<u8>) {
        let Self { mut frame, tcp, segment_bytes, .. } = self;
        let Some(tcp) = tcp.filter(|tcp| frame.len() - tcp.end > segment_bytes) else { return ([0; 10], frame) };
        let put = |frame: &mut [u8], at: usize, value: u16| frame[at..at + 2].copy_from_slice(&value.to_be_bytes());
        let (ipv4, tcp_bytes) = (tcp.start == IP + 20, (frame.len() - tcp.start) as u16);
        if ipv4 {
            put(&mut frame, IP + 2, tcp_bytes + 20);
            set_ip_checksum(&mut frame[IP..tcp.start]);
        } else {
            put(&mut frame, IP + 4, tcp_bytes);
        }
        // The kernel expects the sum of the pseudo-header here, and completes it only if it has to.
        let partial = sum(&frame[addresses(&tcp)], 6 + u32::from(tcp_bytes));
        put(&mut frame, tcp.start + 16, partial);
        let (needs_checksum, kind) = (1, if ipv4 { 1 } else { 4 });
        let mut division = [needs_checksum, kind, 0, 0, 0, 0, 0, 0, 0, 0];
        for (field, value) in division[2..].chunks_mut(2).zip([tcp.end, segment_bytes, tcp.start, 16]) {
            field.copy_from_slice(&(value as u16).to_ne_bytes());
        }
        (division, frame)
    }
}

/// In both versions of IP, the two addresses end the header.
fn addresses(tcp: &Range<usize>) -> Range<usize> {
    if tcp.start == IP + 20 { IP + 12..tcp.start } else { IP + 8..tcp.start }
}
