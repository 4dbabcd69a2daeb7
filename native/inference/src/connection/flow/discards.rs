//! Late segments that the path delivered and the receiver threw away.
//!
//! A receiver refuses a segment whose timestamp is older than that of the last one it took in order (PAWS; RFC 7323,
//! 5.3). So when a retransmission overtakes a delayed original of higher bytes, the original looks lost. It is not.

use super::Flow;
use crate::base::sequence::{Position, Span, ticks_after};
use crate::base::time::Nanos;
use crate::evidence::transmission::{Observed, Stamp};

/// How many missing segments are searched for a discarded one, lowest first.
const SEARCHED: usize = 32;

/// Whether a receiver that echoes `echo` would refuse this. Linux allows one tick of slack.
#[inline]
pub(super) fn is_too_old(stamp: Stamp, echo: Option<u32>) -> bool {
    stamp.timestamp.zip(echo).is_some_and(|(own, echo)| ticks_after(echo, own) > 1)
}

impl Flow {
    /// The missing originals that the receiver would now refuse, each with how overdue it is.
    fn refusable(&self, echo: Option<u32>, now: Nanos) -> Vec<(Span, Nanos)> {
        let mut found = Vec::new();
        let scoreboard = &self.acks.scoreboard;
        let mut budget = SEARCHED;
        for mut start in scoreboard.holes().take(SEARCHED) {
            let end = scoreboard.run_from(start).0;
            while let Some(original) = self.originals.at(start).filter(|_| start < end && budget > 0) {
                let span = start..end.min(original.end()).min(start + Position::from(original.mss));
                let noted = self.unresolved.at(start).is_some_and(|(_, range)| range.copies[0].discarded);
                (start, budget) = (span.end, budget - 1);
                if !noted && original.observed == Observed::Captured && is_too_old(original.stamp, echo) {
                    found.push((span, now - original.time - self.rtt.to_receiver.latest));
                }
            }
        }
        found
    }

    /// An ACK that reports nothing answers a discard: that of the segment which is about as late as late ones are.
    pub(super) fn on_bare_ack(&mut self, echo: Option<u32>, now: Nanos) {
        let Some(usual) = self.acks.lateness else { return };
        let most = self.acks.most_lateness.max(3 * usual);
        let candidates = self.refusable(echo, now).into_iter().filter(|&(_, overdue)| overdue <= most);
        if let Some((span, _)) = candidates.min_by_key(|(_, overdue)| (overdue - usual).abs()) {
            self.mark_unresolved(span.clone(), now);
            self.unresolved.within(span).for_each(|(_, range)| range.copies[0].discarded = true);
            self.acks.signs.refusals.seen += 1;
        }
    }

    /// The echo has moved on while segments are missing. Those that may still come would be refused.
    pub(super) fn on_newer_echo(&mut self, echo: Option<u32>, now: Nanos) {
        let Some(most) = self.acks.lateness.map(|usual| self.acks.most_lateness.min(2 * usual)) else { return };
        for (span, _) in self.refusable(echo, now).into_iter().filter(|&(_, overdue)| overdue < most) {
            self.mark_unresolved(span.clone(), now);
            self.unresolved.within(span).for_each(|(_, range)| range.refusable = true);
        }
    }

    /// A segment that was overtaken has been acknowledged, `elapsed` after it was sent.
    pub(super) fn on_late_delivery(&mut self, elapsed: Nanos) {
        let overdue = (elapsed - self.rtt.to_receiver.latest).clamp(0, self.rtt.smoothed().saturating_mul(8));
        self.acks.most_lateness = self.acks.most_lateness.max(overdue);
        self.acks.lateness = Some(self.acks.lateness.map_or(overdue, |usual| usual + (overdue - usual) / 8));
    }
}
