//! Closes the cases on which no more evidence can come, and forgets what is no longer needed.

use super::{Books, Flow};
use crate::base::sequence::{Position, Span, segments_in};
use crate::base::time::{MILLISECOND, Nanos, SECOND};
use crate::evidence::docket::Case;
use crate::evidence::transmission::Sight;
use crate::evidence::verdict::{Circumstances, Verdict, evidence, judge};
use crate::output::rows::{Evidence, Loss, Side};

/// How long an acknowledged packet is remembered beyond two round trips, to know needless copies and second sightings.
const MEMORY: Nanos = 100 * MILLISECOND;
/// How long a case stays open beyond two round trips, for a late copy and its DSACK.
const LATENESS: Nanos = 300 * MILLISECOND;
/// Without ACKs, bytes are taken to have arrived once the sender has gone on for this long.
const UNANSWERED: Nanos = 5 * SECOND;
/// A case whose last copy nothing has followed is closed after this, which outlasts any stall of the path.
const STALL: Nanos = 30 * SECOND;
const MAX_CASES: usize = 150_000;
/// Fewer later segments than this are no sign of loss (RFC 5681, 3.2).
const DUPLICATE_THRESHOLD: u64 = 3;
/// A longer gap that is never repaired is the capture's doing, or a damaged header's.
const MAX_UNREPAIRED_SEGMENTS: u64 = 4096;

impl Flow {
    /// Closes what is ripe. Returns a moment before which no more losses will be found.
    pub fn tidy(&mut self, now: Nanos, books: &mut Books) -> Nanos {
        self.locate();
        while self.docket.len() > MAX_CASES
            || self.docket.first().is_some_and(|(start, case)| self.is_ripe(start, case, now))
        {
            self.close_first_case();
        }
        self.heard.board.trim(MAX_CASES);
        let first_open = self.docket.first().map(|(start, case)| (start, case.copies[0].sent.time));
        self.holes.forget_below(first_open.map_or(self.sent.next, |(start, _)| start));

        let unacked = if self.acks_seen() {
            self.originals.forget(self.heard.board.cumulative(), now - 2 * self.rtt.smoothed() - MEMORY);
            self.heard.board.cumulative()
        } else {
            self.originals.forget(self.sent.next, self.sent.last_new_data - UNANSWERED);
            Position::MIN
        };
        // A gap that is found later is dated from the last packet on.
        let mut settled = self.sent.last_data.max(now - STALL);
        settled = self.originals.first_after(unacked).map_or(settled, |oldest| settled.min(oldest.time));
        settled = first_open.map_or(settled, |(_, time)| settled.min(time));
        self.ledger.release(settled, &mut self.counts, |loss| books.losses.push(loss));
        settled
    }

    fn locate(&mut self) {
        self.side = self.rtt.side();
        if self.side == Side::Receiver {
            // The second capture is then the sender's, and holds the lost copies too.
            self.witness = None;
        }
    }

    fn is_ripe(&self, start: Position, case: &Case, now: Nanos) -> bool {
        let Some(cover) = case.cover else {
            return !self.acks_seen() && self.sent.last_new_data - case.latest().time > UNANSWERED;
        };
        let waited = now - cover.time.max(case.latest().time);
        let followed = case.latest().index_at(start) < self.heard.horizon;
        case.end <= self.heard.board.cumulative()
            && waited > 2 * self.rtt.smoothed() + if followed { LATENESS } else { STALL }
    }

    /// Closes every case, because the flow has ended or fallen silent.
    pub fn settle_all(&mut self, books: &mut Books) {
        self.locate();
        self.open_unrepaired();
        while self.docket.len() > 0 {
            self.close_first_case();
        }
        self.ledger.release(Nanos::MAX, &mut self.counts, |loss| books.losses.push(loss));
        self.holes.forget_below(Position::MAX);
        self.originals.forget(Position::MAX, Nanos::MAX);
        self.originals.release_memory();
        self.ledger.release_memory();
        self.rtt.release_memory();
    }

    /// Opens cases for the holes that the sender had no time left to repair.
    fn open_unrepaired(&mut self) {
        let board = &self.heard.board;
        let mut holes: Vec<Span> = board.holes().map(|start| start..board.run_from(start).0).collect();
        // After a timeout, the ACK of a retransmission shows that nothing beyond the highest block has come.
        holes.extend(
            self.originals.end_before(self.heard.horizon).filter(|_| self.sees_holes()).map(|end| board.highest()..end),
        );
        holes.extend(self.witness.iter().flat_map(|witness| witness.gaps_from(board.cumulative())));
        let Some(remembered) = self.originals.first_after(Position::MIN).map(|oldest| oldest.start) else { return };
        for hole in holes {
            self.open_cases(hole.start.max(remembered)..hole.end.min(self.sent.next), self.sent.last_data);
        }
    }

    /// Whether bytes that no ACK has reported are known to be missing.
    fn sees_holes(&self) -> bool {
        self.sack_in_use() && !self.sack_hidden()
    }

    fn circumstances(&self) -> Circumstances {
        let acks_complete = self.heard.dsack_seen && self.heard.ids.count_up() && self.side != Side::Receiver;
        Circumstances {
            soonest: self.rtt.soonest_ack(),
            acks_seen: self.acks_seen(),
            sack_seen: self.heard.sack_seen,
            at_sender: self.side == Side::Sender,
            reordering_prevails: self.reordering_prevails(),
            path_duplicates: self.counts.duplicates > 0,
            dsacks_complete_since: acks_complete.then_some(self.heard.last_id_gap),
            horizon: self.heard.horizon,
        }
    }

    fn close_first_case(&mut self) {
        let Some((start, mut case)) = self.docket.take_first() else { return };
        if case.repairing {
            self.sent.repairing -= case.end - start;
        }
        if case.cover.is_none() && self.acks_seen() {
            // No ACK will tell any more. The last copy counts as lost only if more has overtaken it than ever did one that came.
            let by_repair = start >= self.heard.board.highest() && self.sees_holes();
            let margin = self.heard.reordering.max(if by_repair { 0 } else { DUPLICATE_THRESHOLD - 1 });
            let plausible = segments_in(case.end - start, case.latest().mss) <= MAX_UNREPAIRED_SEGMENTS;
            let passed = match case.latest().sight {
                _ if !plausible => 0,
                _ if self.sees_holes() => self.heard.horizon,
                Sight::Gap if self.side != Side::Sender => self.counts.segments - 1,
                _ => 0,
            };
            case.missing_at = passed.saturating_sub(margin);
        }
        let circumstances = self.circumstances();
        let belief = judge(start, &case, &circumstances);
        if self.witness.is_none() || segments_in(case.end - start, case.latest().mss) > MAX_UNREPAIRED_SEGMENTS {
            return self.book(start..case.end, &case, belief, |copy| evidence(start, &case, copy, &circumstances));
        }
        for span in case.latest().wire_segments(start..case.end) {
            let followed = case.copies.partition_point(|copy| copy.sent.index < self.sent.witnessed);
            match self.witness.as_ref().and_then(|witness| witness.correct(span.start, &case, belief, followed)) {
                Some(verdict) => self.book(span, &case, verdict, |_| Evidence::Receiver),
                None => self.book(span, &case, belief, |copy| evidence(start, &case, copy, &circumstances)),
            }
        }
    }

    /// Enters the verdict on `span`, which is part or all of a case, in the counters and the ledger.
    fn book(&mut self, span: Span, case: &Case, verdict: Verdict, evidence: impl Fn(usize) -> Evidence) {
        let repaired = case.copies.len() > 1;
        for (copy, attempt) in case.copies.iter().enumerate() {
            let sent = &attempt.sent;
            // A segment that was cut between two cases is counted where it begins.
            let segments = sent.segments_starting_in(&span);
            let needless = verdict.arrived & ((1 << copy) - 1) != 0 && span.start >= self.sent.first;
            self.counts.needless_retransmissions += if needless { segments } else { 0 };
            match sent.sight {
                Sight::Forgotten => {}
                _ if verdict.is_lost(copy) => {
                    self.rtt.saw_upstream_loss |= sent.sight == Sight::Gap && repaired;
                    self.book_losses(span.clone(), case, copy, evidence(copy));
                }
                Sight::Gap if verdict.has_arrived(copy) || !self.acks_seen() => self.counts.capture_missed += segments,
                Sight::Late => self.counts.reordered += segments,
                Sight::Captured if verdict.has_arrived(copy) && sent.index_at(span.start) < case.missing_at => {
                    self.counts.reordered += segments;
                }
                _ => {}
            }
        }
        self.counts.duplicates += verdict.duplicates * case.latest().segments_starting_in(&span);
    }

    fn book_losses(&mut self, span: Span, case: &Case, copy: usize, evidence: Evidence) {
        let sent = &case.copies[copy].sent;
        for segment in sent.wire_segments(span) {
            let (ahead, offset) = (sent.segment_at(segment.start), (segment.start - sent.start) as u32);
            let length = (segment.end - segment.start) as u32;
            let sees_flight = self.sees_flight() && self.acks_seen();
            self.ledger.add_loss(Loss {
                time: sent.time_at(segment.start),
                ends: self.ends,
                seq: segment.start as u32,
                length,
                flow: self.id,
                attempt: copy as u8 + 1,
                evidence,
                flight_bytes: sees_flight.then_some(sent.flight.saturating_add(offset + length)),
                rtt: self.handshake_rtt,
                segment_index: sent.index + ahead,
                byte_index: sent.byte_index + u64::from(offset),
                path_segment_index: sent.path_index + ahead,
                rtt_before: None,
                rtt_after: None,
                timeout: case.copies.get(copy + 1).is_some_and(|next| next.sent.timeouts != sent.timeouts),
            });
        }
    }
}
