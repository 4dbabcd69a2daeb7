//! Waits for all the fragments of an IP or CAPWAP packet, since a receiver gets its segment only if none is lost.
//!
//! Only the start of the payload is kept: TCP's header and the total length are all that a segment needs.

use std::collections::VecDeque;
use std::ops::Range;

use super::ip::{TCP, UDP};
use super::{Bytes, udp};
use crate::traffic::Traffic;
use crate::{Address, Direction, Encapsulation, Segment};

/// Fragments travel together, so few packets are ever open at once. Beyond this the oldest is given up.
const MAX_WAITING: usize = 256;
/// As long as Linux waits. After that an id may belong to another packet.
const PATIENCE_NS: i64 = 30_000_000_000;
/// Room for TCP's header and the start of a short payload.
const TCP_HEAD_BYTES: usize = 256;
/// A tunnel may hold an 802.11 aggregate, with TCP headers all through its 11,454 bytes.
const TUNNEL_HEAD_BYTES: usize = 12 << 10;
/// 64 KiB over the smallest links that are in use makes about 120 fragments.
const MAX_PIECES: usize = 256;

/// What was cut into fragments.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Payload {
    Ip(u8),
    Capwap { native: bool },
}

pub(super) struct Fragment<'a> {
    pub id: u32,
    pub of: Payload,
    pub offset: usize,
    pub last: bool,
    pub bytes: Bytes<'a>,
}

pub(super) struct Whole {
    pub head: Vec<u8>,
    pub len: usize,
}

/// Includes the place of capture, so that a packet seen on two interfaces is put together twice.
#[derive(PartialEq)]
struct Key {
    id: u32,
    of: Payload,
    src: Address,
    dst: Address,
    encapsulation: Encapsulation,
    interface: u32,
    direction: Direction,
}

struct Waiting {
    key: Key,
    since_ns: i64,
    /// Each fragment's place in the payload and what is kept of it, in order of offset.
    pieces: Vec<(Range<usize>, Vec<u8>)>,
    len: Option<usize>,
}

#[derive(Default)]
pub(super) struct Fragments {
    waiting: VecDeque<Waiting>,
    given_up: u64,
    /// A tunnel over UDP has come in fragments, so UDP that lacks its first fragment may be more of it.
    udp_tunnel_seen: bool,
}

impl Fragments {
    /// Returns the packet if this fragment completes it. `outer` holds what the headers before the fragment said.
    pub fn add(&mut self, outer: &Segment, fragment: Fragment<'_>) -> Option<Whole> {
        let &Segment { time_ns, src, dst, encapsulation, interface, direction, .. } = outer;
        let key = Key { id: fragment.id, of: fragment.of, src, dst, encapsulation, interface, direction };
        self.udp_tunnel_seen |= key.of == Payload::Ip(UDP) && fragment.offset == 0 && udp::may_hold_tcp(fragment.bytes);
        let mut found =
            self.waiting.iter().rposition(|it| it.key == key && (time_ns - it.since_ns).abs() < PATIENCE_NS);
        if let Some(stale) = found.take_if(|at| self.waiting[*at].begins_otherwise(&fragment)) {
            self.give_up(stale);
        }
        let at = found.unwrap_or_else(|| {
            if self.waiting.len() == MAX_WAITING {
                self.give_up(0);
            }
            self.waiting.push_back(Waiting { key, since_ns: time_ns, pieces: Vec::new(), len: None });
            self.waiting.len() - 1
        });
        self.waiting[at].add(&fragment);
        let whole = self.waiting[at].whole()?;
        self.waiting.remove(at);
        Some(whole)
    }

    pub fn incomplete(&self) -> u64 {
        self.given_up + self.waiting.iter().filter(|it| self.matters(it)).count() as u64
    }

    fn give_up(&mut self, at: usize) {
        self.given_up += u64::from(self.matters(&self.waiting[at]));
        self.waiting.remove(at);
    }

    /// Whether a packet is worth a warning if it stays incomplete.
    fn matters(&self, packet: &Waiting) -> bool {
        match (packet.key.of, packet.pieces.first()) {
            (Payload::Ip(UDP), Some((place, kept))) if place.start == 0 => {
                udp::may_hold_tcp(Bytes { captured: kept, wire_len: place.end })
            }
            (Payload::Ip(UDP), _) => self.udp_tunnel_seen,
            (Payload::Ip(protocol), _) => Traffic::IpProtocol(protocol).may_hold_tcp(),
            (Payload::Capwap { .. }, _) => true,
        }
    }
}

impl Waiting {
    /// Whether this is the first fragment of another packet with the same id. Some senders give every packet id 0.
    fn begins_otherwise(&self, fragment: &Fragment<'_>) -> bool {
        let differs = |kept: &[u8]| kept.iter().zip(fragment.bytes.captured).any(|(old, new)| old != new);
        fragment.offset == 0 && self.pieces.first().is_some_and(|(place, kept)| place.start == 0 && differs(kept))
    }

    fn add(&mut self, fragment: &Fragment<'_>) {
        let Bytes { captured, wire_len } = fragment.bytes;
        let place = fragment.offset..fragment.offset + wire_len;
        if fragment.last {
            self.len = Some(place.end);
        }
        if self.pieces.len() < MAX_PIECES {
            let head = if fragment.of == Payload::Ip(TCP) { TCP_HEAD_BYTES } else { TUNNEL_HEAD_BYTES };
            // Overlapping fragments could otherwise make each piece as long as the head.
            let room = (4 * head).saturating_sub(self.pieces.iter().map(|(_, kept)| kept.len()).sum());
            let kept = captured[..captured.len().min(head.saturating_sub(place.start)).min(room)].to_vec();
            let at = self.pieces.partition_point(|(other, _)| other.start <= place.start);
            self.pieces.insert(at, (place, kept));
        }
    }

    fn whole(&self) -> Option<Whole> {
        let len = self.len?;
        let covered =
            self.pieces.iter().try_fold(0, |end, (place, _)| (place.start <= end).then(|| place.end.max(end)))?;
        (covered >= len).then(|| {
            let mut head = self.head();
            head.truncate(len);
            Whole { head, len }
        })
    }

    /// The payload's start, as far as it was captured without a gap.
    fn head(&self) -> Vec<u8> {
        let mut head = Vec::new();
        for (place, kept) in &self.pieces {
            let Some(known) = head.len().checked_sub(place.start) else { break };
            head.extend_from_slice(kept.get(known..).unwrap_or_default());
        }
        head
    }
}
