//! Waits for all the fragments of an IP packet, since a receiver gets its segment only if none is lost.
//!
//! Only the start of the payload is kept: TCP's header and the total length are all that a segment needs.

use std::collections::VecDeque;
use std::ops::Range;

use super::Bytes;
use super::ip::may_hold_tcp;
use crate::{Address, Direction, Encapsulation, Segment};

/// Fragments travel together, so few packets are ever open at once. Beyond this the oldest is given up.
const MAX_WAITING: usize = 256;
/// As long as Linux waits. After that an id may belong to another packet.
const PATIENCE_NS: i64 = 30_000_000_000;
/// Room for a tunnel's headers and TCP's.
const HEAD_BYTES: usize = 256;
/// 64 KiB over the smallest links that are in use makes about 120 fragments.
const MAX_PIECES: usize = 256;

pub(super) struct Fragment<'a> {
    pub id: u32,
    pub protocol: u8,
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
    protocol: u8,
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
}

impl Fragments {
    /// Returns the packet if this fragment completes it. `outer` holds what the headers before the fragment said.
    pub fn add(&mut self, outer: &Segment, fragment: Fragment<'_>) -> Option<Whole> {
        let &Segment { time_ns, src, dst, encapsulation, interface, direction, .. } = outer;
        let key = Key { id: fragment.id, protocol: fragment.protocol, src, dst, encapsulation, interface, direction };
        let found = self.waiting.iter().rposition(|it| it.key == key && (time_ns - it.since_ns).abs() < PATIENCE_NS);
        let at = found.unwrap_or_else(|| {
            if self.waiting.len() == MAX_WAITING {
                self.given_up += u64::from(self.waiting.pop_front().is_some_and(|oldest| oldest.matters()));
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
        self.given_up + self.waiting.iter().filter(|it| it.matters()).count() as u64
    }
}

impl Waiting {
    fn add(&mut self, fragment: &Fragment<'_>) {
        let Bytes { captured, wire_len } = fragment.bytes;
        let place = fragment.offset..fragment.offset + wire_len;
        if fragment.last {
            self.len = Some(place.end);
        }
        if self.pieces.len() < MAX_PIECES {
            let kept = captured[..captured.len().min(HEAD_BYTES.saturating_sub(place.start))].to_vec();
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

    fn matters(&self) -> bool {
        may_hold_tcp(self.key.protocol, &self.head())
    }
}
