//! From a captured packet to the TCP segment inside it.
//!
//! Each protocol is a method of [`Walk`] that reads its header, notes what the segment needs, and calls the method of
//! the next.

mod fragments;
mod ip;
mod link;
mod plain;
mod tcp;
mod tunnel;

use crate::container::Packet;
use crate::{Counts, Encapsulation, Segment};
use fragments::Fragments;
pub(crate) use link::is_decoded;

/// How many tags, labels, tunnels and extension headers may stand before TCP. Data centres reach about eight.
pub const MAX_NESTING: u8 = 32;

/// Why a packet gave no segment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Skip {
    /// Another protocol, or a fragment that waits for its fellows.
    NotTcp,
    Cut,
    Malformed,
    TooDeep,
    ForeignLink,
}

type Outcome = Result<(), Skip>;

#[derive(Default)]
pub(crate) struct Decoder {
    fragments: Fragments,
    /// The first link type that was met and is not decoded.
    pub foreign_link_type: Option<u16>,
}

impl Decoder {
    /// Returns whether the packet held TCP. If so every field of `segment` is set; if not, it holds nothing of use.
    #[inline(always)]
    pub fn decode(&mut self, packet: &Packet<'_>, segment: &mut Segment, counts: &mut Counts) -> bool {
        segment.time_ns = packet.time_ns;
        segment.interface = packet.interface;
        segment.direction = packet.direction;
        segment.encapsulation = Encapsulation::default();
        (packet.link_type == link::ETHERNET && plain::decode(packet.captured, segment))
            || self.walk(packet.link_type, packet.captured, packet.wire_len, segment, counts)
    }

    /// Takes the packet's fields singly: copying the struct just after it was written stalls the processor.
    #[inline(never)]
    fn walk(
        &mut self,
        link_type: u16,
        captured: &[u8],
        wire_len: usize,
        segment: &mut Segment,
        counts: &mut Counts,
    ) -> bool {
        let bytes = Bytes { captured, wire_len: wire_len.max(captured.len()) };
        match (Walk { segment, fragments: &mut self.fragments, depth: 0, framed: false }).link(link_type, bytes) {
            Ok(()) => return true,
            Err(Skip::NotTcp) => {}
            Err(Skip::Cut) => counts.headers_cut += 1,
            Err(Skip::Malformed) => counts.malformed += 1,
            Err(Skip::TooDeep) => counts.too_deep += 1,
            Err(Skip::ForeignLink) => {
                counts.foreign_link += 1;
                self.foreign_link_type.get_or_insert(link_type);
            }
        }
        false
    }

    /// Fragmented packets that were given up on, or still wait.
    pub fn incomplete(&self) -> u64 {
        self.fragments.incomplete()
    }
}

/// One packet's descent through its headers.
struct Walk<'a> {
    segment: &'a mut Segment,
    fragments: &'a mut Fragments,
    depth: u8,
    /// An outer header gave the length of what follows, so IP may not claim more.
    framed: bool,
}

impl Walk<'_> {
    /// Every loop and every cycle of calls passes through here, which bounds both time and stack.
    fn descend(&mut self) -> Outcome {
        self.depth += 1;
        if self.depth > MAX_NESTING { Err(Skip::TooDeep) } else { Ok(()) }
    }
}

/// The rest of a packet: what was captured of it, and how long it really was. The first is never the longer.
#[derive(Clone, Copy)]
struct Bytes<'a> {
    captured: &'a [u8],
    wire_len: usize,
}

impl<'a> Bytes<'a> {
    #[inline(always)]
    fn peek<const N: usize>(self) -> Result<&'a [u8; N], Skip> {
        self.captured.first_chunk().ok_or(if self.wire_len < N { Skip::Malformed } else { Skip::Cut })
    }

    /// What follows the first `len` bytes, which need not have been captured.
    #[inline(always)]
    fn after(self, len: usize) -> Result<Self, Skip> {
        let wire_len = self.wire_len.checked_sub(len).ok_or(Skip::Malformed)?;
        Ok(Self { captured: self.captured.get(len..).unwrap_or_default(), wire_len })
    }

    #[inline(always)]
    fn split<const N: usize>(self) -> Result<(&'a [u8; N], Self), Skip> {
        Ok((self.peek()?, self.after(N)?))
    }

    /// Takes a header's word for the length. That drops link padding, and it is right even where a tool that removed
    /// payloads also shortened the record's own length.
    #[inline(always)]
    fn with_len(self, wire_len: usize) -> Self {
        Self { captured: &self.captured[..wire_len.min(self.captured.len())], wire_len }
    }
}

/// The `N` bytes at a fixed place in a header whose length has been checked.
#[inline(always)]
fn field<const N: usize>(header: &[u8], at: usize) -> [u8; N] {
    header[at..at + N].try_into().expect("the slice has the field's size")
}

#[inline(always)]
fn be16(header: &[u8], at: usize) -> u16 {
    u16::from_be_bytes(field(header, at))
}

#[inline(always)]
fn be32(header: &[u8], at: usize) -> u32 {
    u32::from_be_bytes(field(header, at))
}
