//! What became of each datagram of a stream, and the rows that say so.

use std::ops::Range;

use foldhash::HashMap;
use lossprint_capture::MAX_TIME_NS;

use super::gather::{Seen, Sightings};
use super::matching::watched;
use super::runs::{Run, Slot};
use crate::base::time::{Nanos, seconds};
use crate::inference::Ending;
use crate::output::rows::{Counts, DatagramRow, Ends, Evidence, FlowSummary, Loss, Numbering, Side};

/// One datagram that was sent.
#[derive(Clone, Copy)]
pub struct Fate {
    pub time: Nanos,
    pub number: Option<u32>,
    pub len: u32,
    pub frame: u32,
    pub lost: Option<Evidence>,
}

impl Fate {
    pub fn of(seen: &Seen, lost: Option<Evidence>) -> Self {
        Self { time: seen.time, number: None, len: seen.len, frame: seen.frame, lost }
    }
}

/// The datagrams whose fates are known, in the order of their sending, and what was met in finding them.
#[derive(Default)]
pub struct Verdicts {
    pub fates: Vec<Fate>,
    pub counts: Counts,
    /// The least by which the receiver's capture has a datagram later than the sender's.
    pub delay: Nanos,
    /// Sent when the receiver's capture may not have been running.
    pub unwatched: u64,
    /// Lost, among others that are just like them.
    pub misplaced: u64,
    pub has_offloads: bool,
    pub is_restart: bool,
}

impl Verdicts {
    pub fn within(mut fates: Vec<Fate>, window: Range<usize>, counts: Counts, delays: &[(usize, Nanos)]) -> Self {
        let unwatched = (fates.len() - window.len()) as u64;
        fates.truncate(window.end);
        fates.drain(..window.start);
        let delay = delays.iter().map(|&(_, delay)| delay).min().unwrap_or(0);
        Self { fates, counts, delay, unwatched, ..Self::default() }
    }

    /// From one capture: each number that it lacks was lost before it.
    pub fn of_gaps(run: &Run) -> Self {
        let fate = |(at, slot): (usize, &Slot)| Fate {
            time: slot.time,
            number: Some(run.number(at)),
            len: slot.len,
            frame: slot.frame,
            lost: (!slot.is_seen).then_some(Evidence::Gap),
        };
        let fates = run.slots.iter().enumerate().map(fate).collect();
        Self {
            fates,
            counts: run.counts,
            has_offloads: run.has_offloads,
            is_restart: run.is_restart,
            ..Self::default()
        }
    }

    /// From both: each number that the receiver's lacks was lost. `None` if that has none of them.
    pub fn of_numbers(sent: &Run, arrived: &[Run], span: (Nanos, Nanos)) -> Option<Self> {
        let Self { mut fates, mut has_offloads, .. } = Self::of_gaps(sent);
        fates.iter_mut().for_each(|fate| fate.lost = fate.lost.or(Some(Evidence::Receiver)));
        let mut counts = Counts { reordered: 0, duplicates: 0, ecn_marks: 0, ..sent.counts };
        counts.capture_duplicates += sent.counts.duplicates;
        let mut delays = Vec::new();
        for (run, shift) in arrived.iter().filter_map(|run| Some((run, sent.shift_from(run)?))) {
            counts.reordered += run.counts.reordered;
            counts.duplicates += run.counts.duplicates;
            counts.ecn_marks += run.counts.ecn_marks;
            has_offloads |= run.has_offloads;
            for (place, slot) in (shift..).zip(&run.slots).filter(|(place, slot)| *place >= 0 && slot.is_seen) {
                let Some(fate) = fates.get_mut(place as usize) else { break };
                counts.capture_missed += u64::from(fate.lost.take() == Some(Evidence::Gap));
                delays.push((place as usize, slot.time - fate.time));
            }
        }
        delays.sort_unstable();
        let window = watched(fates.len(), |at| fates[at].time, &delays, span);
        (!window.is_empty()).then(|| Self {
            has_offloads,
            is_restart: sent.is_restart,
            ..Self::within(fates, window, counts, &delays)
        })
    }

    /// For a stream that went from the second capture to the first, whose clock and frames the tables have.
    pub fn move_to_receiver(&mut self) {
        for fate in &mut self.fates {
            (fate.time, fate.frame) = ((fate.time + self.delay).clamp(0, MAX_TIME_NS), 0);
        }
    }

    pub fn lost(&self) -> u64 {
        self.fates.iter().filter(|fate| fate.lost.is_some()).count() as u64
    }
}

/// One row of `flows`.
pub struct Stream {
    pub ends: Ends,
    pub vlan: u16,
    pub numbering: Numbering,
    pub side: Side,
    /// If so, its fates say only what was sent.
    pub loss_unknown: bool,
    pub lacks_fragments: bool,
    pub verdicts: Verdicts,
}

impl Stream {
    pub fn new(flow: &Sightings, numbering: Numbering, side: Side, verdicts: Verdicts) -> Self {
        let &Sightings { ends, vlan, lacks_fragments, .. } = flow;
        Self { ends, vlan, numbering, side, loss_unknown: false, lacks_fragments, verdicts }
    }

    fn summary(&self, flow: u64) -> FlowSummary {
        let fates = &self.verdicts.fates;
        let times = || fates.iter().map(|fate| fate.time);
        let (start, end) = (times().min().unwrap_or(0), times().max().unwrap_or(0));
        let arrived = || fates.iter().filter(|fate| fate.lost.is_none() && !self.loss_unknown).map(|fate| fate.len);
        // Each datagram stands for the time until the next, and so does the last.
        let sending_s = seconds(end - start) * fates.len() as f64 / (fates.len().max(2) - 1) as f64;
        let bits = 8.0 * arrived().map(f64::from).sum::<f64>();
        FlowSummary {
            flow,
            ends: self.ends,
            vlan: self.vlan,
            start,
            end,
            side: self.side,
            counts: Counts {
                segments: fates.len() as u64,
                lost_segments: self.verdicts.lost(),
                ..self.verdicts.counts
            },
            mss_bytes: fates.iter().map(|fate| fate.len.min(u16::MAX.into()) as u16).max().unwrap_or(0),
            header_bytes: if self.ends.src.is_v4() { 28 } else { 48 },
            largest_arrived_bytes: arrived().max(),
            goodput_bps: (end > start && !self.loss_unknown).then(|| (bits / sending_s).round() as u64),
            numbering: self.numbering,
            loss_unknown: self.loss_unknown,
            ..FlowSummary::default()
        }
    }
}

/// Adds the streams' rows after TCP's, whose numbers and order therefore do not depend on them.
pub fn tabulate(mut streams: Vec<Stream>, with_datagrams: bool, ending: &mut Ending) {
    streams.sort_by_key(|stream| stream.verdicts.fates.first().map(|fate| fate.time));
    // For each pair of hosts, when each datagram was sent, its flow, and its place in that.
    let mut paths: HashMap<_, Vec<(Nanos, u32, u32)>> = HashMap::default();
    let mut losses = Vec::new();
    for (nth, stream) in streams.iter().enumerate() {
        let flow = ending.tcp.flows + nth as u64;
        ending.rows.flows.push(stream.summary(flow));
        if stream.loss_unknown {
            continue;
        }
        let (path, mut byte_index) = (paths.entry((stream.ends.src, stream.ends.dst)).or_default(), 0);
        for (at, fate) in stream.verdicts.fates.iter().enumerate() {
            path.push((fate.time, nth as u32, at as u32));
            if with_datagrams {
                ending.datagrams.push(DatagramRow { flow, time: fate.time, lost: fate.lost.is_some() });
            }
            losses.extend(fate.lost.map(|evidence| Loss {
                time: fate.time,
                ends: stream.ends,
                seq: fate.number.unwrap_or(at as u32),
                length: fate.len,
                flow,
                attempt: 1,
                evidence,
                segment_index: at as u64,
                byte_index,
                frame: fate.frame,
                is_udp: true,
                ..Loss::default()
            }));
            byte_index += u64::from(fate.len);
        }
    }
    paths.values_mut().for_each(|path| path.sort());
    for loss in &mut losses {
        let own = (loss.time, (loss.flow - ending.tcp.flows) as u32, loss.segment_index as u32);
        loss.path_segment_index = paths[&(loss.ends.src, loss.ends.dst)].partition_point(|other| *other < own) as u64;
    }
    losses.sort_by_key(|loss| (loss.time, loss.path_segment_index));
    ending.rows.losses.append(&mut losses);
}
