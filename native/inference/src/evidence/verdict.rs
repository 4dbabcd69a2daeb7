//! Decides which copies of a range's bytes arrived. docs/methods/inference.md gives the reasoning.

use crate::base::sequence::{Position, ticks_after};
use crate::base::time::{MILLISECOND, Nanos};
use crate::evidence::transmission::Observed;
use crate::evidence::unresolved::{FirstAck, UnresolvedRange};
use crate::output::rows::Evidence;

/// An ACK, as it bears on one range that it is the first to cover.
pub struct CoveringAck {
    pub time: Nanos,
    /// No ACK comes sooner than this after the segment that drew it.
    pub soonest: Nanos,
    /// Its timestamp echo, if the range was the receiver's first missing byte: only then is it the range's (RFC 7323, 4.3).
    pub echo: Option<u32>,
    /// The ACK looks drawn by these bytes, and does not merely pass over them.
    pub prompted: bool,
    /// The round trip of the moment, if ACKs have been coming without a pause in which the queue could drain.
    pub steady_rtt: Option<Nanos>,
}

/// Which copy the receiver got first.
pub fn first_arrival(start: Position, range: &UnresolvedRange, ack: &CoveringAck) -> FirstAck {
    let first_ack = |copy, echoed, certain| FirstAck { time: ack.time, copy, echoed, certain, after_outage: false };
    let echo_age = |copy: usize| {
        let sent = &range.copies[copy].sent;
        ack.echo.zip(sent.stamp.timestamp).filter(|_| sent.observed.is_captured()).map(|(a, b)| ticks_after(a, b))
    };
    // A copy that never passed the capture point gives way to any that did.
    let usable = |&copy: &usize| {
        let attempt = &range.copies[copy];
        let in_time = copy == 0 || attempt.sent.time + ack.soonest <= ack.time;
        in_time
            && !attempt.discarded
            && attempt.sent.observed != Observed::Presumed
            && echo_age(copy).is_none_or(|age| age >= 0)
    };
    let candidates = (0..range.copies.len()).filter(usable);
    let mut fresh = candidates.clone().filter(|&copy| range.copies[copy].sent.index_at(start) >= range.missing_at);
    let mut echoed = candidates.clone().filter(|&copy| echo_age(copy) == Some(0));

    if let Some(last) = echoed.next_back() {
        // On a path faster than the timestamp clock, several copies carry the same value.
        return first_ack(last, true, echoed.next().is_none());
    }
    let steady = |&copy: &usize| ack.time - range.copies[copy].sent.time >= ack.steady_rtt.unwrap_or(0) / 3 * 2;
    let likeliest = fresh.clone().rfind(steady);
    match (fresh.next(), fresh.next_back()) {
        (Some(only), None) => first_ack(only, false, true),
        (Some(earliest), Some(latest)) => {
            let unseen = !range.copies[earliest].sent.observed.is_captured();
            let seen = likeliest.filter(|_| ack.prompted).unwrap_or(earliest);
            first_ack(if unseen { latest } else { seen }, false, false)
        }
        _ => first_ack(candidates.clone().next_back().unwrap_or(0), false, false),
    }
}

/// What is known of the whole flow when a range is decided.
pub struct FlowFacts {
    pub soonest: Nanos,
    /// The receiver's ACKs are in the capture.
    pub acks_seen: bool,
    /// Its SACK blocks are.
    pub sack_seen: bool,
    /// The capture was made at the sender, so a copy that is not in it was sent all the same.
    pub at_sender: bool,
    /// Late segments are much more common than lost ones.
    pub reordering_prevails: bool,
    /// A copy that was captured late is on its way to the receiver, and not one that only a second tap saw.
    pub late_copies_arrive: bool,
    /// The path has delivered twice something that was sent once.
    pub path_duplicates: bool,
    /// The receiver reports each needless copy, and no ACK has gone missing since this moment.
    pub dsacks_complete_since: Option<Nanos>,
    /// The latest transmission known to have arrived.
    pub last_delivered: u64,
}

/// The fate of each copy, as bits by the copy's place in its range.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Verdict {
    pub lost: u64,
    /// Those that surely or probably arrived. The rest of those not lost are unknown.
    pub arrived: u64,
    /// Arrivals beyond the number of copies.
    pub duplicates: u64,
}

impl Verdict {
    pub fn is_lost(&self, copy: usize) -> bool {
        self.lost >> copy & 1 == 1
    }

    pub fn has_arrived(&self, copy: usize) -> bool {
        self.arrived >> copy & 1 == 1
    }
}

/// The two packets of a network duplicate arrive back to back, and so do their ACKs.
const BACK_TO_BACK: Nanos = 3 * MILLISECOND;

pub fn decide(start: Position, range: &UnresolvedRange, flow: &FlowFacts) -> Verdict {
    let mut verdict = Verdict::default();
    let mut late = 0;
    for (copy, attempt) in range.copies.iter().enumerate() {
        verdict.arrived |= u64::from(attempt.discarded) << copy;
        late |= u64::from(attempt.sent.observed == Observed::Late && flow.late_copies_arrive) << copy;
    }
    let overtaken = |copy: usize| range.copies[copy].sent.index_at(start) < range.missing_at;
    let last = range.copies.len() - 1;

    let Some(first_ack) = range.first_ack else {
        // The capture ended first. A copy was lost if the sender gave up on it, or if later data has arrived.
        // Where most such copies prove to be late, it takes a timeout.
        let timed_out = range.copies[0].sent.timeouts != range.latest().timeouts;
        let may_be_late = flow.reordering_prevails && !timed_out;
        for copy in (0..=last).filter(|&copy| range.unanswered || (!may_be_late && (copy < last || overtaken(copy)))) {
            verdict.lost |= 1 << copy;
        }
        verdict.arrived |= late;
        verdict.lost &= !verdict.arrived;
        return verdict;
    };

    verdict.arrived |= 1 << first_ack.copy;
    for &reported in &range.dsacks {
        let could_be = |&copy: &usize| {
            let sent = &range.copies[copy].sent;
            !verdict.has_arrived(copy) && (sent.observed.is_captured() || flow.at_sender)
        };
        let in_time = |&copy: &usize| range.copies[copy].sent.time + flow.soonest <= reported;
        let duplicated = flow.path_duplicates && (1..=BACK_TO_BACK).contains(&(reported - first_ack.time));
        let later = (first_ack.copy + 1..=last).filter(could_be).rfind(in_time);
        match later.or_else(|| (0..first_ack.copy).rev().find(could_be).filter(|_| !duplicated)) {
            Some(copy) => verdict.arrived |= 1 << copy,
            None => verdict.duplicates += 1,
        }
    }

    // That a late copy was overtaken says nothing against it.
    verdict.arrived |= late;
    let arrived = verdict.arrived;
    for (copy, attempt) in range.copies.iter().enumerate().filter(|&(copy, _)| arrived >> copy & 1 == 0) {
        let lost = if copy < first_ack.copy
            || attempt.sent.observed == Observed::Presumed
            || (first_ack.after_outage && attempt.sent.time < first_ack.time)
        {
            true
        } else {
            let answered = attempt.sent.index_at(start) < flow.last_delivered;
            answered && flow.dsacks_complete_since.is_some_and(|since| since < attempt.sent.time)
        };
        verdict.lost |= u64::from(lost) << copy;
    }
    verdict
}

/// The strongest reason for calling this copy lost.
pub fn evidence(start: Position, range: &UnresolvedRange, copy: usize, flow: &FlowFacts) -> Evidence {
    let sent = &range.copies[copy].sent;
    let overtaken = flow.acks_seen && sent.index_at(start) < range.missing_at;
    match range.first_ack {
        _ if sent.observed == Observed::Gap => Evidence::Gap,
        _ if sent.observed == Observed::Presumed => Evidence::SendingOrder,
        Some(first_ack) if copy > first_ack.copy => Evidence::NoDsack,
        _ if overtaken && flow.sack_seen => Evidence::Sack,
        _ if overtaken => Evidence::StalledAck,
        Some(first_ack) if first_ack.echoed => Evidence::Timestamp,
        Some(_) => Evidence::AckTiming,
        None if range.unanswered && copy + 1 == range.copies.len() => Evidence::Unanswered,
        None => Evidence::Retransmission,
    }
}
