//! Counts the ACKs that came, and those that the way back lost.
//!
//! A lost ACK leaves a gap in the receiver's IP ids. So does any other packet of a host that numbers all alike, but
//! only after a lost one does the next ACK cover the data of both.

use lossprint_capture::Segment;

use crate::base::sequence::{Position, ids_after};

/// A longer run of skipped ids is an outage, or random ids.
const MOST_SKIPPED: i16 = 32;
const ENOUGH: u64 = 20;

/// ACKs that only advance, and the bytes that they cover.
#[derive(Clone, Copy, Default)]
struct Covered {
    acks: u64,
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
        if !(1..=MOST_SKIPPED).contains(&step) {
            return;
        }
        self.skipped += step as u64 - 1;
        if let Some(bytes @ 1..) = advance {
            let covered = if step == 1 { &mut self.in_step } else { &mut self.after_skip };
            (covered.acks, covered.bytes) = (covered.acks + 1, covered.bytes + bytes as u64);
        }
    }

    pub fn seen(&self) -> u64 {
        self.seen
    }

    /// None if the ids cannot tell.
    pub fn lost(&self) -> Option<u64> {
        let mean = |covered: Covered| covered.bytes as f64 / covered.acks as f64;
        let skips_are_losses = self.after_skip.acks == 0 || mean(self.after_skip) > 1.5 * mean(self.in_step);
        (self.in_step.acks >= ENOUGH && skips_are_losses).then_some(self.skipped)
    }
}
