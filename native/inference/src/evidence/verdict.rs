//! Decides which copies of a case's bytes arrived. docs/methods/inference.md gives the reasoning.

use crate::base::sequence::{Position, ticks_after};
use crate::base::time::{MILLISECOND, Nanos};
use crate::evidence::docket::{Case, Cover};
use crate::evidence::transmission::Sight;
use crate::output::rows::Evidence;

/// An ACK, as it bears on one case that it is the first to cover.
pub struct Covering {
    pub time: Nanos,
    /// No ACK comes sooner than this after the segment that drew it.
    pub soonest: Nanos,
    /// Its timestamp echo, if the case was the receiver's first missing byte: only then is it the case's (RFC 7323, 4.3).
    pub echo: Option<u32>,
    /// The ACK looks drawn by these bytes, and does not merely pass over them.
    pub prompted: bool,
    /// The round trip of the moment, if ACKs have been coming without a pause in which the queue could drain.
    pub steady_rtt: Option<Nanos>,
}

/// Which copy the receiver got first.
pub fn first_arrival(start: Position, case: &Case, ack: &Covering) -> Cover {
    let cover = |first, echoed, certain| Cover { time: ack.time, first, echoed, certain, blackout: false };
    let echo_age = |copy: usize| {
        let sent = &case.copies[copy].sent;
        ack.echo.zip(sent.stamp.timestamp).filter(|_| sent.sight.is_captured()).map(|(a, b)| ticks_after(a, b))
    };
    // A copy that never passed the capture point gives way to any that did.
    let usable = |&copy: &usize| {
        let attempt = &case.copies[copy];
        let in_time = copy == 0 || attempt.sent.time + ack.soonest <= ack.time;
        in_time
            && !attempt.discarded
            && attempt.sent.sight != Sight::Presumed
            && echo_age(copy).is_none_or(|age| age >= 0)
    };
    let candidates = (0..case.copies.len()).filter(usable);
    let mut fresh = candidates.clone().filter(|&copy| case.copies[copy].sent.index_at(start) >= case.missing_at);
    let mut echoed = candidates.clone().filter(|&copy| echo_age(copy) == Some(0));

    if let Some(last) = echoed.next_back() {
        // On a path faster than the timestamp clock, several copies carry the same value.
        return cover(last, true, echoed.next().is_none());
    }
    let steady = |&copy: &usize| ack.time - case.copies[copy].sent.time >= ack.steady_rtt.unwrap_or(0) / 3 * 2;
    let likeliest = fresh.clone().rfind(steady);
    match (fresh.next(), fresh.next_back()) {
        (Some(only), None) => cover(only, false, true),
        (Some(earliest), Some(latest)) => {
            let unseen = !case.copies[earliest].sent.sight.is_captured();
            cover(
                if unseen {
                    latest
                } else if ack.prompted {
                    likeliest.unwrap_or(earliest)
                } else {
                    earliest
                },
                false,
                false,
            )
        }
        _ => cover(candidates.clone().next_back().unwrap_or(0), false, false),
    }
}

/// What is known of the whole flow when a case is decided.
pub struct Circumstances {
    pub soonest: Nanos,
    /// The receiver's ACKs are in the capture.
    pub acks_seen: bool,
    /// Its SACK blocks are.
    pub sack_seen: bool,
    /// The capture was made at the sender, so a copy that is not in it was sent all the same.
    pub at_sender: bool,
    /// Late segments are much more common than lost ones.
    pub reordering_prevails: bool,
    /// The path has delivered twice something that was sent once.
    pub path_duplicates: bool,
    /// The receiver reports each needless copy, and no ACK has gone missing since this moment.
    pub dsacks_complete_since: Option<Nanos>,
    /// The latest transmission known to have arrived.
    pub horizon: u64,
}

/// The fate of each copy, as bits by the copy's place in its case.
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

pub fn judge(start: Position, case: &Case, flow: &Circumstances) -> Verdict {
    let mut verdict = Verdict::default();
    let mut late = 0;
    for (copy, attempt) in case.copies.iter().enumerate() {
        verdict.arrived |= u64::from(attempt.discarded) << copy;
        late |= u64::from(attempt.sent.sight == Sight::Late) << copy;
    }
    late |= u64::from(case.refusable && flow.reordering_prevails);
    let overtaken = |copy: usize| case.copies[copy].sent.index_at(start) < case.missing_at;
    let last = case.copies.len() - 1;

    let Some(cover) = case.cover else {
        // The capture ended first. A copy was lost if the sender gave up on it, or if later data has arrived.
        for copy in (0..=last).filter(|&copy| copy < last || overtaken(copy)) {
            verdict.lost |= 1 << copy;
        }
        verdict.arrived |= late;
        verdict.lost &= !verdict.arrived;
        return verdict;
    };

    verdict.arrived |= 1 << cover.first;
    for &reported in &case.dsacks {
        let could_be = |&copy: &usize| {
            let sent = &case.copies[copy].sent;
            !verdict.has_arrived(copy) && (sent.sight.is_captured() || flow.at_sender)
        };
        let in_time = |&copy: &usize| case.copies[copy].sent.time + flow.soonest <= reported;
        let twin = flow.path_duplicates && (1..=BACK_TO_BACK).contains(&(reported - cover.time));
        let later = (cover.first + 1..=last).filter(could_be).rfind(in_time);
        match later.or_else(|| (0..cover.first).rev().find(could_be).filter(|_| !twin)) {
            Some(copy) => verdict.arrived |= 1 << copy,
            None => verdict.duplicates += 1,
        }
    }

    // That a late copy was overtaken says nothing against it.
    verdict.arrived |= late;
    let arrived = verdict.arrived;
    for (copy, attempt) in case.copies.iter().enumerate().filter(|&(copy, _)| arrived >> copy & 1 == 0) {
        let lost = if copy < cover.first
            || attempt.sent.sight == Sight::Presumed
            || (cover.blackout && attempt.sent.time < cover.time)
        {
            true
        } else {
            let answered = attempt.sent.index_at(start) < flow.horizon;
            answered && flow.dsacks_complete_since.is_some_and(|since| since < attempt.sent.time)
        };
        verdict.lost |= u64::from(lost) << copy;
    }
    verdict
}

/// The strongest reason for calling this copy lost.
pub fn evidence(start: Position, case: &Case, copy: usize, flow: &Circumstances) -> Evidence {
    let sent = &case.copies[copy].sent;
    match case.cover {
        _ if sent.sight == Sight::Gap => Evidence::Gap,
        _ if sent.sight == Sight::Presumed => Evidence::SendingOrder,
        Some(cover) if copy > cover.first => Evidence::NoDsack,
        _ if flow.acks_seen && sent.index_at(start) < case.missing_at => {
            if flow.sack_seen {
                Evidence::Sack
            } else {
                Evidence::StalledAck
            }
        }
        Some(cover) if cover.echoed => Evidence::Timestamp,
        Some(_) => Evidence::AckTiming,
        None => Evidence::Retransmission,
    }
}
