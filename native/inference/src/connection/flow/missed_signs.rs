//! Late segments that look lost, because the one ACK that showed them to arrive was lost or showed something else.
//!
//! No packet tells such a segment from a lost one, but their number can be told: for every sign that is seen, a known
//! number is missed. While that accounts for what looks lost, none of it is called a loss.

use super::Flow;
use crate::base::sequence::Position;
use crate::evidence::transmission::Observed;
use crate::evidence::unresolved::UnresolvedRange;
use crate::evidence::verdict::Verdict;

/// The share of refusals whose ACK reports nothing else, on a path that loses no ACK.
const BARE_REFUSALS: f64 = 2.0 / 3.0;
/// A segment in doubt is more likely late than lost once reordering is this many times as common as loss.
const REORDERING_ODDS: u64 = 5;

/// One sign that an overtaken segment arrived after all.
#[derive(Default)]
pub struct Sign {
    pub seen: u64,
    /// Segments that would have shown it if they were late, and did not.
    lacking: u64,
}

impl Sign {
    /// Takes more segments that lack it. Returns whether chance explains all so far, if only this share is `noticed`.
    ///
    /// It must explain the flow's `lost` segments too: a path that has lost many has probably lost these.
    fn may_be_missed(&mut self, segments: u64, lost: u64, noticed: f64) -> bool {
        self.lacking += segments;
        let suspects = self.lacking.max(lost + segments) as f64;
        let missed = self.seen as f64 * (1.0 - noticed) / noticed;
        // Either most of them are late, or there are too few to show that any is not.
        missed > 0.0 && suspects <= (2.0 * missed).max(missed + 2.0 * missed.sqrt() + 1.0)
    }
}

#[derive(Default)]
pub struct Signs {
    pub dsacks: Sign,
    pub refusals: Sign,
    /// Retransmissions that were surely needless, and those of them that a DSACK reported.
    needless: u64,
    reported: u64,
}

/// Whether a DSACK that comes now is for an overtaken original, as the last copy is known to have come first.
pub(super) fn proves_late(start: Position, range: &UnresolvedRange) -> bool {
    let original = &range.copies[0].sent;
    range.first_ack.is_some_and(|first| first.copy > 0 && first.copy + 1 == range.copies.len())
        && original.observed == Observed::Captured
        && original.index_at(start) < range.missing_at
        && original.timeouts == range.latest().timeouts
}

impl Flow {
    /// Segments that were only presumed to be refused count as lost here, or the presumption would prove itself.
    pub(super) fn reordering_prevails(&self) -> bool {
        self.counts.reordered > REORDERING_ODDS * (self.counts.lost_segments.max(self.acks.signs.refusals.lacking) + 1)
    }

    /// The share of the ACKs that reach the capture point: by their IP ids, or else by the DSACKs that were due.
    fn acks_arriving(&self) -> f64 {
        let (count, signs) = (&self.acks.count, &self.acks.signs);
        let by_dsacks = (signs.reported + 1, signs.needless + 1);
        let (came, sent) = count.lost().map_or(by_dsacks, |lost| (count.seen(), count.seen() + lost));
        came as f64 / sent as f64
    }

    /// Takes back the losses in `verdict` that are more likely late.
    pub(super) fn allow_for_missed_signs(
        &mut self,
        start: Position,
        range: &UnresolvedRange,
        verdict: Verdict,
    ) -> Verdict {
        let (original, segments) = (&range.copies[0].sent, range.latest().segments_starting_in(&(start..range.end)));
        let Some(first_ack) = range.first_ack.filter(|_| self.acks.sack_seen) else { return verdict };
        if original.observed != Observed::Captured || original.timeouts != range.latest().timeouts {
            return verdict;
        }
        if range.copies.len() == 2 && first_ack.copy == 0 && first_ack.certain && self.acks.dsack_seen {
            self.acks.signs.needless += 1;
            self.acks.signs.reported += u64::from(!range.dsacks.is_empty());
        }
        let overtaken = verdict.lost & ((1 << first_ack.copy) - 1);
        if overtaken == 0 {
            return verdict;
        }
        let (arriving, prevails) = (self.acks_arriving(), self.reordering_prevails());
        let lost = self.counts.lost_segments;
        let Signs { refusals, dsacks, .. } = &mut self.acks.signs;
        // A refusal's ACK must come, and so must the one before it, or it has other news to report.
        let noticed = BARE_REFUSALS * arriving * arriving;
        let is_late = (range.refusable && (refusals.may_be_missed(segments, lost, noticed) || prevails))
            || dsacks.may_be_missed(segments, lost, arriving);
        let late = if is_late { overtaken } else { 0 };
        Verdict { lost: verdict.lost & !late, arrived: verdict.arrived | late, ..verdict }
    }
}
