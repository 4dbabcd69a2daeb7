//! The receiver's packets: which bytes arrived, which copy of them, and which arrived twice.

use std::hash::BuildHasher;

use lossprint_capture::{Flags, Segment};

use super::{Books, Flow};
use crate::base::sequence::{MAX_WINDOW, Position, Span, segments_in, unwrap};
use crate::base::time::{MILLISECOND, Nanos};
use crate::evidence::docket::{Cover, MAX_COPIES};
use crate::evidence::scoreboard::Scoreboard;
use crate::evidence::transmission::{Sight, Stamp, Transmission};
use crate::evidence::verdict::{Covering, first_arrival};

const RECENT_ACKS: usize = 32;
const MAX_DOUBTFUL: usize = 4096;

/// One ACK, in the flow's positions.
struct Ack {
    time: Nanos,
    /// The time since the ACK before it.
    silence: Nanos,
    /// The cumulative ACK before this one.
    previous: Position,
    echo: Option<u32>,
}

/// The latest transmission that an ACK is known to answer.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Answered {
    index: u64,
    /// When it was sent, if the ACK times it.
    sent: Option<Nanos>,
}

impl Answered {
    fn by(sent: &Transmission, byte: Position) -> Self {
        Self { index: sent.index_at(byte), sent: (sent.sight == Sight::Captured).then_some(sent.time) }
    }
}

impl Flow {
    #[inline(always)]
    pub fn on_ack(&mut self, packet: &Segment, now: Nanos, books: &mut Books) {
        let mut cumulative = unwrap(packet.ack, self.sent.next);
        if (cumulative - self.sent.next).abs() >= MAX_WINDOW || (self.captured_twice() && self.is_repeat(packet, now)) {
            return;
        }
        if cumulative > self.sent.next + 1 {
            self.open_gap(cumulative, Stamp::default(), now, books);
        }
        cumulative = cumulative.min(self.sent.next);
        let silence = now - self.heard.last_ack.unwrap_or(self.started);
        if self.heard.last_ack.replace(now).is_none() && !self.sent.from_start && cumulative < self.sent.first {
            self.heard.board = Scoreboard::new(cumulative);
        }
        if self.heard.ids.skipped_before(Stamp::of(packet).ip_id, 1) > 0 {
            self.heard.last_id_gap = now;
        }
        self.heard.options_cut |= packet.options.cut;
        if let Some(timestamps) = packet.options.timestamps {
            self.rtt.on_ack(timestamps.value, now);
        }

        let echo = packet.options.timestamps.map(|timestamps| timestamps.echo);
        let ack = Ack { time: now, silence, previous: self.heard.board.cumulative(), echo };
        let plain = packet.options.sack.is_empty() && self.heard.board.highest() == ack.previous;
        if plain && cumulative > ack.previous && !self.docket.reaches(ack.previous) {
            self.heard.board.advance(cumulative, |_| {});
            let span = ack.previous..cumulative;
            let answered = self.last_original(&span);
            let timed = answered.is_some_and(|answered| self.deliver_originals(&span, answered, &ack));
            self.note_delivery(span.end - span.start, answered, timed, now, books);
        } else {
            self.on_eventful_ack(packet, cumulative, &ack, books);
        }

        if cumulative > ack.previous {
            self.heard.last_advance = now;
            self.heard.stalled = false;
            if self.heard.held_beyond > 0 {
                let passed = segments_in(cumulative - ack.previous, self.size.full()) as Position;
                let all = cumulative == self.sent.next;
                self.heard.held_beyond = if all { 0 } else { (self.heard.held_beyond - (passed - 1)).max(0) };
            }
        }
        // An ACK that was overtaken on its way holds old news.
        if cumulative >= ack.previous {
            self.heard.echo = echo;
            // A SYN's window is not scaled, and its ECN flags negotiate.
            if !packet.flags.has(Flags::SYN) {
                self.marks.on_ack(packet.flags);
                if !self.window.is(packet.window) {
                    self.window.advertise(packet.window, self.size.full());
                }
            }
            self.update_window(now, books);
            if let Some(series) = &mut books.series {
                series.bin(self.id, now).window_bytes = self.window.bytes();
            }
        }
    }

    pub(super) fn sack_in_use(&self) -> bool {
        self.heard.sack_seen || self.sack_permitted
    }

    #[cold]
    fn is_repeat(&mut self, packet: &Segment, now: Nanos) -> bool {
        let stamp = Stamp::of(packet);
        let sack = packet.options.sack.first().map(|block| (block.start, block.end));
        let fields = (packet.seq, packet.ack, packet.window, stamp.timestamp, stamp.ip_id, sack);
        let fingerprint = foldhash::fast::FixedState::default().hash_one(fields);
        // Without IP ids, true duplicate ACKs are alike too, and only time tells them apart.
        let patience = if stamp.ip_id.is_some() { 1000 * MILLISECOND } else { MILLISECOND / 2 };
        let recent = &mut self.heard.recent;
        if recent.iter().rev().any(|&(other, time)| other == fingerprint && now - time <= patience) {
            return true;
        }
        if recent.len() == 2 * RECENT_ACKS {
            recent.drain(..RECENT_ACKS);
        }
        recent.push((fingerprint, now));
        false
    }

    /// Adds the SACK blocks to the scoreboard, and returns the DSACK block if there is one (RFC 2883, 4).
    fn read_sack(
        &mut self,
        packet: &Segment,
        cumulative: Position,
        news: &mut Vec<Span>,
        books: &mut Books,
    ) -> Option<Span> {
        let next = self.sent.next;
        let mut blocks = packet.options.sack.iter().map(|block| unwrap(block.start, next)..unwrap(block.end, next));
        let (first, second) = (blocks.next()?, blocks.clone().next());
        let is_dsack =
            first.end <= cumulative || second.is_some_and(|outer| outer.start <= first.start && first.end <= outer.end);
        // A firewall that renumbers a connection may forget the blocks, which then mean nothing.
        let reach = (next - self.heard.board.cumulative()).max(1 << 20);
        let sensible =
            |block: &Span| block.start < block.end && block.start > cumulative - reach && block.end < next + reach;
        for block in (!is_dsack).then(|| first.clone()).into_iter().chain(blocks).filter(sensible) {
            if block.end > self.sent.next + 1 {
                self.open_gap(block.end, Stamp::default(), self.heard.last_ack.unwrap_or(0), books);
            }
            self.heard.board.add(block.start..block.end.min(self.sent.next), |span| news.push(span));
            (self.heard.sack_seen, self.heard.held_beyond) = (true, 0);
        }
        (is_dsack && sensible(&first)).then_some(first)
    }

    /// Takes an ACK that does more, or less, than to acknowledge the next bytes, which were sent once.
    #[inline(never)]
    fn on_eventful_ack(&mut self, packet: &Segment, cumulative: Position, ack: &Ack, books: &mut Books) {
        let mut news = std::mem::take(&mut books.news);
        self.heard.board.advance(cumulative, |span| news.push(span));
        let dsack = self.read_sack(packet, cumulative, &mut news, books);
        let bare = packet.payload_len == 0 && !packet.flags.has(Flags::FIN);
        if !news.is_empty() {
            self.deliver(&news, ack, dsack.as_ref(), books);
        }
        if let Some(dsack) = dsack {
            self.on_dsack(dsack, ack.time);
        } else if bare && news.is_empty() && cumulative == ack.previous && cumulative < self.sent.next {
            self.on_duplicate_ack(packet, ack);
        }
        if cumulative > ack.previous && self.heard.board.highest() > cumulative {
            self.on_newer_echo(ack.echo, ack.time);
        }
        news.clear();
        books.news = news;
    }

    /// Takes the bytes that this ACK is the first to report.
    fn deliver(&mut self, news: &[Span], ack: &Ack, dsack: Option<&Span>, books: &mut Books) {
        let (mut latest, mut timed) = (None, true);
        for span in news {
            let last_case_end = self.docket.last_end_in(span);
            let passes = last_case_end.is_none_or(|end| end < span.end);
            let answered = if passes { self.last_original(span) } else { None };
            latest = latest.max(answered);
            if last_case_end.is_some() {
                let (by_case, all_certain) = self.cover_cases(span, ack, dsack, answered.map(|last| last.index));
                latest = latest.max(by_case);
                timed &= all_certain;
            } else if let Some(answered) = answered {
                timed &= self.deliver_originals(span, answered, ack);
            }
        }
        self.note_delivery(news.iter().map(|span| span.end - span.start).sum(), latest, timed, ack.time, books);
    }

    /// The original transmission of the last byte of `span`, which has just been acknowledged.
    #[inline(always)]
    fn last_original(&mut self, span: &Span) -> Option<Answered> {
        let sent = self.originals.next_at(span.end - 1)?;
        if span.end < sent.end() {
            self.size.on_cut((span.end - sent.start) as u32);
        }
        Some(Answered::by(sent, span.end - 1))
    }

    /// Moves the horizon to the `latest` transmission answered, and takes its round trip if it is `timed`.
    #[inline(always)]
    fn note_delivery(&mut self, bytes: Position, latest: Option<Answered>, timed: bool, now: Nanos, books: &mut Books) {
        if let Some(series) = &mut books.series {
            series.bin(self.id, now).delivered_bytes += bytes as u64;
        }
        let Some(Answered { index, sent }) = latest.filter(|latest| latest.index >= self.heard.horizon) else { return };
        self.heard.horizon = index;
        let Some(sent) = sent.filter(|_| timed) else { return };
        self.rtt.to_receiver.sample(now - sent);
        if let Some(rtt) = self.rtt.whole(now - sent) {
            self.ledger.add_sample(index, now, rtt);
            if let Some(series) = &mut books.series {
                series.bin(self.id, sent).add_rtt(rtt);
            }
        }
    }

    /// Takes bytes that were sent once, the last of them as `answered`. Returns whether the ACK times them.
    #[inline(always)]
    fn deliver_originals(&mut self, span: &Span, answered: Answered, ack: &Ack) -> bool {
        let index = answered.index;
        let overtaken = index < self.heard.horizon;
        let awaited = self.heard.stalled && !self.heard.sack_seen && span.start == ack.previous;
        if overtaken && self.heard.sack_seen {
            self.counts.reordered += segments_in(span.end - span.start, self.size.full());
            self.heard.reordering = self.heard.reordering.max(self.heard.horizon - index);
            answered.sent.into_iter().for_each(|sent| self.on_late_delivery(ack.time - sent));
        } else if awaited && self.docket.len() == 0 && span.end - span.start > self.size.full().into() {
            self.counts.reordered += 1;
        } else if !overtaken && span.end <= self.sent.given_up {
            self.sent.given_up = span.end; // The timeout was needless, as F-RTO would find (RFC 5682).
        }
        if !overtaken && !self.heard.doubtful.is_empty() {
            self.overturn(index);
        }
        !awaited
    }

    /// Transmission `index` has only now arrived, so no later one can have drawn an earlier ACK.
    fn overturn(&mut self, index: u64) {
        for start in self.heard.doubtful.drain(..) {
            let Some(case) = self.docket.get_mut(start) else { continue };
            let earlier = case.copies.iter().rposition(|copy| copy.sent.index_at(start) < index);
            if let (Some(cover), Some(earlier)) = (&mut case.cover, earlier) {
                cover.first = cover.first.min(earlier);
            }
        }
    }

    /// Notes this ACK in the cases of `span`. If it goes on over bytes that were sent once, `passes` is their index.
    ///
    /// Returns the latest copy that it surely answers, and whether there was no doubt about any.
    fn cover_cases(
        &mut self,
        span: &Span,
        ack: &Ack,
        dsack: Option<&Span>,
        passes: Option<u64>,
    ) -> (Option<Answered>, bool) {
        let (soonest, hidden) = (self.rtt.soonest_ack(), self.sack_hidden());
        let rtt = self.rtt.to_receiver.latest;
        let steady_rtt = (ack.silence < rtt / 4).then_some(rtt);
        let tail_missing = self.heard.board.highest() < self.sent.given_up;
        let heard = &self.heard;
        let mut late = None;
        let (mut latest, mut earliest, mut all_certain) = (None::<Answered>, None, true);
        let mut doubtful = Vec::new();
        for (start, case) in self.docket.within(span.clone()).filter(|(_, case)| case.cover.is_none()) {
            let (is_head, original) = (start == ack.previous, case.copies[0].sent.index_at(start));
            // Without SACK, only the first missing segment is known to be missing.
            if is_head || heard.sack_seen {
                case.missing_at = heard.horizon.max(if is_head && heard.stalled { original + 1 } else { 0 });
            }
            let again = dsack.is_some_and(|dsack| dsack.contains(&start));
            let may_have_waited = !is_head && !heard.sack_seen && heard.last_duplicate > case.copies[0].sent.time;
            // New data in or just behind the last copy shares its ACK.
            let last = case.latest().index_at(case.end - 1);
            let passes = passes.is_some_and(|index| !(last..=last + 1).contains(&index));
            let prompted = case.missing_at > original || if may_have_waited { hidden } else { !passes };
            let covering = Covering {
                time: ack.time,
                soonest,
                echo: ack.echo.filter(|_| is_head && !again),
                prompted: prompted && !again,
                steady_rtt,
            };
            let cover = Cover { blackout: again && tail_missing, ..first_arrival(start, case, &covering) };
            case.cover = Some(cover);
            if std::mem::take(&mut case.repairing) {
                self.sent.repairing -= case.end - start;
            }

            let sent = &case.copies[cover.first].sent;
            if cover.certain && sent.sight != Sight::Forgotten {
                let answered = Answered::by(sent, case.end - 1);
                latest = latest.max(Some(answered));
                earliest = earliest.or((start == span.start).then_some(answered.index));
            } else if cover.first > 0 && !cover.echoed {
                doubtful.push(start);
            }
            if cover.first == 0
                && original < case.missing_at
                && heard.sack_seen
                && sent.sight == Sight::Captured
                && !again
            {
                late = Some(ack.time - sent.time);
            }
            // Bytes that waited behind a late segment are acknowledged late, and an ACK may have been lost before a DSACK.
            let waited = is_head && !heard.sack_seen && sent.index_at(start) < case.missing_at;
            all_certain &= (cover.certain || may_have_waited) && !waited && !again;
        }
        late.into_iter().for_each(|elapsed| self.on_late_delivery(elapsed));
        if let Some(index) = earliest.filter(|&index| index >= self.heard.horizon) {
            self.overturn(index);
        }
        if self.heard.doubtful.len() < MAX_DOUBTFUL {
            self.heard.doubtful.append(&mut doubtful);
        }
        (latest, all_certain)
    }

    fn on_dsack(&mut self, span: Span, now: Nanos) {
        self.heard.dsack_seen = true;
        let mut sent_again = false;
        for (_, case) in self.docket.within(span.clone()) {
            sent_again = true;
            if case.dsacks.len() < MAX_COPIES {
                case.dsacks.push(now);
            }
        }
        // A keep-alive's byte is reported too.
        if !sent_again && span.end - span.start > 1 && self.originals.at(span.start).is_some() {
            self.counts.duplicates += segments_in(span.end - span.start, self.size.full());
        }
    }

    /// Takes an ACK that reports nothing new while data is outstanding. So some segment arrived that was not the next.
    fn on_duplicate_ack(&mut self, packet: &Segment, ack: &Ack) {
        if self.heard.sack_seen {
            self.on_bare_ack(ack.echo, ack.time);
        } else if self.window.is(packet.window) {
            // Otherwise it may be a window update (RFC 5681, 2).
            (self.heard.stalled, self.heard.last_duplicate) = (true, ack.time);
            self.heard.held_beyond += 1;
        }
    }
}
