//! A second capture, made at the receiver, reduced to what arrived out of turn.
//!
//! Packets are matched by their sequence numbers and stamps and never by time, so the two clocks need not agree.

use std::rc::Rc;

use foldhash::HashMap;
use lossprint_capture::{Flags, Segment};

use crate::base::sequence::{MAX_WINDOW, Position, Span, ids_after, segments_in, ticks_after, unwrap};
use crate::evidence::transmission::Stamp;
use crate::evidence::unresolved::UnresolvedRange;
use crate::evidence::verdict::Verdict;
use crate::output::rows::Ends;

/// Without a handshake, a flow behind NAT is looked for among this many of the longest.
const MAX_SEARCHED: usize = 256;
/// Copies that are closer than this, and have no IP ids, are told apart by the ACKs.
const RUN_TICKS: i32 = 16;

/// A packet that did not simply continue the stream.
#[derive(Clone, Copy)]
struct OutOfOrder {
    start: Position,
    len: u32,
    stamp: Stamp,
}

/// Packets that came in their turn, with nothing missing between them as far as their stamps show.
#[derive(Clone, Copy)]
struct Run {
    start: Position,
    first: Stamp,
    last: Stamp,
    last_len: u32,
}

impl Run {
    /// Between two copies of the same bytes, one of them lost, an id is skipped or a round trip passes. So a run that
    /// ends at either holds only one.
    fn goes_on_with(&self, stamp: Stamp) -> bool {
        match (self.first.ip_id.zip(self.last.ip_id).zip(stamp.ip_id), self.first.timestamp.zip(stamp.timestamp)) {
            (Some(((first, last), id)), _) => ids_after(id, last) == 1 && ids_after(id, first) > 0,
            (None, Some((first, timestamp))) => (0..RUN_TICKS).contains(&ticks_after(timestamp, first)),
            (None, None) => stamp == self.first,
        }
    }

    fn may_hold(&self, stamp: Stamp, mss: u16) -> bool {
        let last = self.last.skip(segments_in(self.last_len.into(), mss) - 1);
        let ids = stamp.ip_id.zip(self.first.ip_id.zip(last.ip_id));
        let ticks = stamp.timestamp.zip(self.first.timestamp.zip(last.timestamp));
        ids.is_none_or(|(id, (first, last))| id.wrapping_sub(first) <= last.wrapping_sub(first))
            && ticks.is_none_or(|(own, (first, last))| own.wrapping_sub(first) <= last.wrapping_sub(first))
    }
}

/// What one flow delivered. Every byte of `span` outside `gaps` came in one of the `runs`; the rest are `out_of_order`.
#[derive(Default)]
pub struct ReceivedFlow {
    ends: Ends,
    syn: Option<(u32, Stamp)>,
    span: Span,
    runs: Vec<Run>,
    gaps: Vec<Span>,
    out_of_order: Vec<OutOfOrder>,
    longest_out_of_order: u32,
    latest: Option<(u32, Stamp)>,
    first_timestamp: Option<u32>,
}

impl ReceivedFlow {
    fn add(&mut self, packet: &Segment, seq: u32, stamp: Stamp) {
        let start = unwrap(seq, self.span.end);
        let end = start + Position::from(packet.payload_len);
        // A copy of the packet before it was made by the network or by the capture.
        if self.latest.replace((seq, stamp)) == Some((seq, stamp)) && stamp != Stamp::default() && end <= self.span.end
        {
            return;
        }
        self.first_timestamp = self.first_timestamp.or(stamp.timestamp);
        if start > self.span.end {
            self.gaps.push(self.span.end..start);
        } else if start < self.span.end {
            let len = (end.min(self.span.end) - start) as u32;
            self.out_of_order.push(OutOfOrder { start, len, stamp });
            self.longest_out_of_order = self.longest_out_of_order.max(len);
        }
        if end > self.span.end {
            let last_len = packet.payload_len;
            match self.runs.last_mut().filter(|run| run.goes_on_with(stamp)) {
                Some(run) => (run.last, run.last_len) = (stamp, last_len),
                None => self.runs.push(Run { start: start.max(self.span.end), first: stamp, last: stamp, last_len }),
            }
            self.span.end = end;
        }
    }

    fn resembles(&self, ends: Ends, seq: u32, stamp: Stamp) -> bool {
        let margin = MAX_WINDOW / 64;
        let near = (self.span.start - margin..self.span.end + margin).contains(&unwrap(seq, self.span.start));
        // Timestamps start at random, and an hour is 3.6 million of the usual ticks.
        let ticks = stamp.timestamp.zip(self.first_timestamp).map(|(a, b)| ticks_after(a, b).unsigned_abs());
        near && ticks
            .map_or(ends.src_port == self.ends.src_port || ends.dst_port == self.ends.dst_port, |t| t < 1 << 22)
    }
}

/// Takes the receiver's capture, packet by packet.
#[derive(Default)]
pub struct ReceiverCaptureBuilder {
    flows: Vec<ReceivedFlow>,
    current: HashMap<Ends, usize>,
}

impl ReceiverCaptureBuilder {
    pub fn push(&mut self, packet: &Segment) {
        let syn = packet.flags.has(Flags::SYN);
        if !syn && packet.payload_len == 0 {
            return;
        }
        let (ends, stamp, seq) = (Ends::of(packet), Stamp::of(packet), packet.seq.wrapping_add(syn.into()));
        let known = self.current.get(&ends).copied().filter(|&at| {
            let flow = &self.flows[at];
            let near = (unwrap(seq, flow.span.end) - flow.span.end).abs() < MAX_WINDOW;
            if syn { flow.syn.is_some_and(|(first, _)| first == seq) } else { near }
        });
        let at = known.unwrap_or_else(|| {
            let span = seq.into()..seq.into();
            self.flows.push(ReceivedFlow { ends, syn: syn.then_some((seq, stamp)), span, ..ReceivedFlow::default() });
            self.current.insert(ends, self.flows.len() - 1);
            self.flows.len() - 1
        });
        if packet.payload_len > 0 {
            self.flows[at].add(packet, seq, stamp);
        }
    }

    pub fn finish(self) -> ReceiverCapture {
        let mut capture = ReceiverCapture::default();
        for mut flow in self.flows.into_iter().filter(|flow| !flow.span.is_empty()) {
            flow.out_of_order.sort_by_key(|packet| packet.start);
            let flow = Rc::new(flow);
            capture.by_ends.entry(flow.ends).or_default().push(flow.clone());
            if let Some((first, stamp)) = flow.syn {
                capture.by_first_seq.entry(first).or_default().push(flow.clone());
                if let Some(timestamp) = stamp.timestamp {
                    capture.by_syn_timestamp.entry(timestamp).or_default().push(flow.clone());
                }
            }
            capture.longest.push(flow);
        }
        capture.longest.sort_by_key(|flow| flow.span.start - flow.span.end);
        capture.longest.truncate(MAX_SEARCHED);
        capture
    }
}

/// The receiver's capture, indexed by flow.
#[derive(Default)]
pub struct ReceiverCapture {
    by_ends: HashMap<Ends, Vec<Rc<ReceivedFlow>>>,
    by_first_seq: HashMap<u32, Vec<Rc<ReceivedFlow>>>,
    by_syn_timestamp: HashMap<u32, Vec<Rc<ReceivedFlow>>>,
    longest: Vec<Rc<ReceivedFlow>>,
}

impl ReceiverCapture {
    pub fn of(packets: &[Segment]) -> Self {
        let mut builder = ReceiverCaptureBuilder::default();
        packets.iter().for_each(|packet| builder.push(packet));
        builder.finish()
    }

    /// Finds the flow whose data starts at `start`, although NAT may have changed its ends and a firewall its numbers.
    pub(crate) fn find(&self, ends: Ends, start: Position, syn: Option<Stamp>, stamp: Stamp) -> Option<ReceiverView> {
        fn listed(flows: Option<&Vec<Rc<ReceivedFlow>>>) -> &[Rc<ReceivedFlow>] {
            flows.map_or(&[], |flows| &flows[..flows.len().min(MAX_SEARCHED)])
        }
        fn only<T>(mut items: impl Iterator<Item = T>) -> Option<T> {
            items.next().filter(|_| items.next().is_none())
        }
        let (seq, same_ends) = (start as u32, listed(self.by_ends.get(&ends)));
        let same_first = listed(self.by_first_seq.get(&seq));
        let as_numbered = (same_first.iter().find(|flow| flow.ends == ends))
            .or_else(|| same_first.iter().find(|flow| flow.resembles(ends, seq, stamp)))
            .or_else(|| {
                let unsure = |flow: &&Rc<ReceivedFlow>| syn.is_none() || flow.syn.is_none();
                same_ends.iter().chain(&self.longest).filter(unsure).find(|flow| flow.resembles(ends, seq, stamp))
            });
        if let Some(flow) = as_numbered {
            return Some(ReceiverView { shift: unwrap(seq, flow.span.start) - start, flow: flow.clone() });
        }
        let syn = syn?;
        let same_syn = |flow: &&Rc<ReceivedFlow>| flow.syn.is_some_and(|(_, other)| !other.differs_from(syn));
        let same_timestamp = listed(syn.timestamp.and_then(|timestamp| self.by_syn_timestamp.get(&timestamp)));
        let flow = only(same_ends.iter().filter(same_syn)).or_else(|| only(same_timestamp.iter().filter(same_syn)))?;
        Some(ReceiverView { shift: flow.span.start - start, flow: flow.clone() })
    }
}

/// One flow's arrivals, in the positions of the first capture.
pub struct ReceiverView {
    flow: Rc<ReceivedFlow>,
    shift: Position,
}

impl ReceiverView {
    /// The end of the last byte that the receiver's capture holds.
    pub fn end(&self) -> Position {
        self.flow.span.end - self.shift
    }

    /// The ranges from `byte` on that did not arrive in their turn.
    pub fn gaps_from(&self, byte: Position) -> impl Iterator<Item = Span> {
        let gaps = &self.flow.gaps[self.flow.gaps.partition_point(|gap| gap.end <= byte + self.shift)..];
        gaps.iter().map(move |gap| (gap.start - self.shift).max(byte)..gap.end - self.shift)
    }

    /// Corrects the verdict `by_acks` for the segment at `byte`. `None` if the receiver's capture cannot.
    ///
    /// `followed` is the number of copies after which data was sent that is in the receiver's capture. Any others may
    /// have arrived after it ended.
    pub fn correct(
        &self,
        byte: Position,
        range: &UnresolvedRange,
        by_acks: Verdict,
        followed: usize,
    ) -> Option<Verdict> {
        let (flow, there) = (&self.flow, byte + self.shift);
        if !flow.span.contains(&there) {
            return None;
        }
        let in_turn = self.gaps_from(byte).next().is_none_or(|gap| gap.start > byte);
        let from = flow.out_of_order.partition_point(|s| s.start + Position::from(flow.longest_out_of_order) <= there);
        let out_of_order = flow.out_of_order[from..].iter().take_while(|s| s.start <= there);

        // Among copies that the stamps cannot tell apart, the one that the ACKs favour is taken.
        let best = |copies: u64| {
            let favoured = [copies & by_acks.arrived, copies & !by_acks.lost].into_iter().find(|&set| set != 0);
            favoured.map_or_else(|| copies.checked_ilog2().map_or(0, |last| 1 << last), |set| set & set.wrapping_neg())
        };
        let copies_where = |test: &dyn Fn(Stamp) -> bool| {
            let fits = range
                .copies
                .iter()
                .map(|c| c.sent.observed.is_captured() && test(c.sent.stamp.skip(c.sent.segment_at(byte))));
            fits.zip(0..).fold(0, |set: u64, (fits, copy)| set | u64::from(fits) << copy)
        };
        let (all, captured) = ((1u64 << range.copies.len()) - 1, copies_where(&|_| true));
        let (mut arrived, mut anonymous) = (0u64, 0);
        for packet in out_of_order.filter(|s| there < s.start + Position::from(s.len)) {
            let stamp = packet.stamp.skip(((there - packet.start) / Position::from(range.latest().mss)) as u64);
            // Some middleboxes renumber IP ids.
            let mut fitting = copies_where(&|sent| !sent.differs_from(stamp));
            if fitting == 0 && stamp.timestamp.is_some() {
                fitting = copies_where(&|sent| sent.timestamp == stamp.timestamp);
            }
            match fitting {
                0 if all & !captured & !arrived != 0 => arrived |= best(all & !captured & !arrived),
                0 => anonymous += 1,
                _ if stamp == Stamp::default() => anonymous += 1,
                _ => arrived |= best(fitting & !arrived),
            }
        }
        if in_turn && let Some(run) = flow.runs[..flow.runs.partition_point(|run| run.start <= there)].last() {
            match copies_where(&|sent| run.may_hold(sent, range.latest().mss)) {
                fitting if fitting != 0 && anonymous == 0 => arrived |= best(fitting & !arrived),
                _ => anonymous += 1,
            }
        }
        for _ in 0..anonymous.min(range.copies.len()) {
            arrived |= best(all & !arrived);
        }
        if arrived == 0 && range.first_ack.is_some() {
            return None; // The bytes were acknowledged, so it is the receiver's capture that lost them.
        }
        let decided = (1u64 << followed.max(arrived.checked_ilog2().unwrap_or(0) as usize)) - 1;
        Some(Verdict { lost: all & !arrived & (decided | by_acks.lost), arrived, duplicates: by_acks.duplicates })
    }
}
