//! Retransmissions that were lost before the capture point.
//!
//! They leave no gap in the sequence numbers. But a sender repairs its holes lowest first, a round trip after each
//! appeared, so a skipped IP id or a skipped hole says which bytes went missing once more.

use std::collections::{BTreeMap, VecDeque};

use crate::base::sequence::{Position, Span};
use crate::base::time::Nanos;
use crate::evidence::unresolved::UnresolvedRanges;

/// Holes at the capture point, by whether the sender can know of them yet.
#[derive(Default)]
pub struct Holes {
    recent: VecDeque<(Nanos, Span)>,
    /// Ends by start. Some have been filled since.
    due: BTreeMap<Position, Position>,
}

impl Holes {
    pub fn add(&mut self, now: Nanos, span: Span) {
        self.recent.push_back((now, span));
    }

    /// Takes up to `mss` bytes of the lowest hole under `below` that has been open since `known_by` or earlier.
    pub fn take_due(
        &mut self,
        unresolved: &UnresolvedRanges,
        known_by: Nanos,
        below: Position,
        mss: u16,
    ) -> Option<Span> {
        while let Some((_, span)) = self.recent.pop_front_if(|(since, _)| *since <= known_by) {
            let end = self.due.entry(span.start).or_insert(span.end);
            *end = span.end.max(*end);
        }
        while let Some(hole) = self.due.first_entry().filter(|hole| *hole.key() < below) {
            let (start, end) = hole.remove_entry();
            let (next, open) = match unresolved.at(start) {
                Some((_, range)) if range.first_ack.is_none() && !range.latest().observed.is_captured() => {
                    let is_due = range.latest().time_at(start) <= known_by;
                    (range.end.min(if is_due { start + Position::from(mss) } else { end }), is_due)
                }
                Some((_, range)) => (range.end, false),
                None => (unresolved.next_start(start).unwrap_or(end), false),
            };
            if next < end {
                self.due.insert(next, end);
            }
            if open {
                return Some(start..next.min(end));
            }
        }
        None
    }

    /// Forgets the holes that end at or before `resolved`.
    pub fn forget_below(&mut self, resolved: Position) {
        while self.recent.pop_front_if(|(_, span)| span.end <= resolved).is_some() {}
        while let Some(hole) = self.due.first_entry().filter(|hole| *hole.get() <= resolved) {
            hole.remove();
        }
    }
}
