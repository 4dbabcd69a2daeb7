//! Counts the ACKs that came, and those that the way back lost.
//!
//! A lost ACK leaves a gap in the receiver's IP ids. So does any other packet of a host that numbers all alike, but
//! only after a lost one does the next ACK cover the data of both.

use lossprint_capture::Segment;

use crate::base::sequence::{Position, ids_after};

/// A longer run of skipped ids is an outage, or random ids.
const MOST_SKIPPED: i16 = 32;
const ENOUGH: u64 = 20;

/// ACKs that only advance, the ids by which they move on, and the bytes that they cover.
#[derive(Clone, Copy, Default)]
struct Covered {
    acks: u64,
    ids: u64,
    bytes: u64,
}

#[derive(Default)]
pub struct AckCount {
    seen: u64,
    last_id: Option<u16>,
    skipped: u64,
    in_step: Covered,
    after_skip: Covered,
}

impl AckCount {
    /// `advance` is None if the ACK has anything to do with a hole.
    #[inline(always)]
    pub fn add(&mut self, packet: &Segment, advance: Option<Position>) {
        self.seen += 1;
        let last = std::mem::replace(&mut self.last_id, packet.ip_id);
        let Some(step) = packet.ip_id.zip(last).map(|(id, last)| ids_after(id, last)) else { return };
        if (-MOST_SKIPPED..0).contains(&step) {
            // It was overtaken, and is not lost after all.
            (self.last_id, self.skipped) = (last, self.skipped.saturating_sub(1));
        }
        if !(1..=MOST_SKIPPED).contains(&step) {
            return;
        }
        self.skipped += step as u64 - 1;
        if let Some(bytes @ 1..) = advance {
            let covered = if step == 1 { &mut self.in_step } else { &mut self.after_skip };
            covered.acks += 1;
            covered.ids += step as u64;
            covered.bytes += bytes as u64;
        }
    }

    pub fn seen(&self) -> u64 {
        self.seen
    }

    /// None if the ids cannot tell.
    pub fn lost(&self) -> Option<u64> {
        let Covered { acks, ids, bytes } = self.after_skip;
        let usual_acks = bytes as f64 * self.in_step.acks as f64 / self.in_step.bytes as f64;
        // The data covered must be that of clearly more ACKs than came, and of nearly as many as the ids say.
        let skips_are_losses = self.skipped == 0 || usual_acks > (1.5 * acks as f64).max(0.6 * ids as f64);
        (self.in_step.acks >= ENOUGH && skips_are_losses).then_some(self.skipped)
    }
}
