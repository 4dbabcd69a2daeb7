//! Follows a stream's sequence numbers through wraps and restarts, and finds which of them one capture holds.

use lossprint_capture::{MAX_TIME_NS, Part};

use super::gather::{LEAST_DATAGRAMS, MAX_DATAGRAMS, Seen};
use super::headers::{Counted, Header, NEIGHBOURLY_STEP};
use super::offloads::{ETHERNET_PAYLOAD_BYTES, commonest};
use crate::base::time::{MICROSECOND, Nanos, SECOND, seconds};
use crate::output::rows::{Counts, Numbering};

/// A jump of up to this many numbers needs no explaining.
const SMALL_STEP: i64 = 16;
/// RTP that is later than this starts its numbers again.
const LATEST_S: f64 = 3.0;
/// A counter that restarts more often is not one that losses can be read from.
const MAX_RUNS: usize = 1000;

/// Bounds the memory that missing numbers take, of which a few packets can claim any amount.
#[derive(Default)]
pub struct Room {
    missing: usize,
    /// The packets of the runs that did not fit.
    pub left_out: u64,
}

/// One sequence number.
#[derive(Clone, Copy, Default)]
pub struct Slot {
    /// When it passed the capture point, or would have.
    pub time: Nanos,
    /// `None` if no header with this number was captured.
    pub stamp: Option<i64>,
    pub len: u32,
    pub frame: u32,
    pub is_seen: bool,
}

/// A stream from one start of its numbers to the next.
pub struct Run {
    pub numbering: Numbering,
    /// The number of the first slot.
    pub first: i64,
    pub slots: Vec<Slot>,
    pub counts: Counts,
    pub has_offloads: bool,
    pub is_restart: bool,
}

/// A stream's usual numbers and ticks a second.
struct Pace {
    rate: f64,
    clock: f64,
}

/// Headers that continue one another, with their numbers unwrapped.
struct Open {
    members: Vec<(i64, Header)>,
    highest: (i64, Header),
    has_ended: bool,
}

impl Pace {
    fn of(counted: &Counted, flow: &[Seen]) -> Self {
        let moves = || {
            counted.headers.windows(2).filter_map(|pair| {
                let (step, ticks) = counted.numbering.steps(&pair[0], &pair[1]);
                let elapsed = flow[pair[1].at].time - flow[pair[0].at].time;
                (step.abs() <= NEIGHBOURLY_STEP).then_some([step as f64, ticks as f64, seconds(elapsed)])
            })
        };
        // The median of several stretches, since a restart or a pause spoils the one that it is in.
        let stretch = counted.headers.len().div_ceil(9).max(LEAST_DATAGRAMS);
        let mut sums = vec![[0.0; 3]; counted.headers.len().div_ceil(stretch)];
        for (nth, moved) in moves().enumerate() {
            sums[nth / stretch].iter_mut().zip(moved).for_each(|(sum, more)| *sum += more);
        }
        let median = |of: usize| {
            let mut paces: Vec<_> = sums.iter().filter(|sum| sum[2] > 0.0).map(|sum| sum[of] / sum[2]).collect();
            paces.sort_by(f64::total_cmp);
            paces.get(paces.len() / 2).map_or(1.0, |pace| pace.max(1e-3))
        };
        Self { rate: median(0), clock: if counted.numbering.is_rtp() { median(1) } else { 1e6 } }
    }

    /// The unwrapped number of a header, if it belongs to this run.
    fn place(&self, numbering: Numbering, run: &Open, header: &Header, flow: &[Seen]) -> Option<i64> {
        let (highest, latest) = &run.highest;
        let (mut step, ticks) = numbering.steps(latest, header);
        let (elapsed_s, stamped_s) = (seconds(flow[header.at].time - flow[latest.at].time), ticks as f64 / self.clock);
        if (1..=SMALL_STEP).contains(&step) {
            return Some(highest + step);
        }
        let keeps_time = (stamped_s - elapsed_s).abs() <= 2.0 + elapsed_s / 2.0;
        // An outage may outlast the numbers' cycle.
        let (due, cycle) = (self.rate * elapsed_s, numbering.cycle() as f64);
        let wrapped = step as f64 + cycle * ((due - step as f64) / cycle).round();
        if keeps_time && (wrapped - due).abs() < 0.1 * due && due < u32::MAX.into() {
            step = wrapped as i64;
        }
        let fits = match (step > 0, numbering.is_rtp()) {
            // A second's worth may be sent at once, as a key frame is.
            (true, true) => keeps_time && step as f64 <= SMALL_STEP as f64 + self.rate * (3.0 * elapsed_s + 1.0),
            (true, false) => {
                ticks >= 0 && step as f64 <= NEIGHBOURLY_STEP as f64 + 10.0 * self.rate * (stamped_s + 1.0)
            }
            // Video's stamps go back and forth by a few frames.
            (false, true) => {
                let is_earlier = stamped_s <= 0.0 || (stamped_s < 0.5 && -step as f64 <= self.rate / 2.0);
                is_earlier && elapsed_s - stamped_s < LATEST_S && -step as f64 <= 100.0 + self.rate * LATEST_S
            }
            (false, false) => {
                step == 0 || (ticks <= 0 && -step as f64 <= 1000.0 + 10.0 * self.rate * (1.0 - stamped_s))
            }
        };
        fits.then_some(highest + step)
    }
}

/// `is_greeted` says that the capture saw the stream begin.
pub fn runs_of(counted: &Counted, flow: &[Seen], is_greeted: bool, room: &mut Room) -> Vec<Run> {
    let (numbering, pace) = (counted.numbering, Pace::of(counted, flow));
    let mut open: Vec<Open> = Vec::new();
    for header in &counted.headers {
        // The one before the latest too: a stray datagram must not end a run, nor a late one reopen it for good.
        let mut recent = open.iter().enumerate().rev().take(2);
        let Some((at, number)) = recent.find_map(|(at, run)| Some((at, pace.place(numbering, run, header, flow)?)))
        else {
            open.pop_if(|stray| stray.members.len() == 1);
            let first = (header.number.into(), *header);
            open.push(Open { members: vec![first], highest: first, has_ended: false });
            continue;
        };
        // iperf 2 repeats its last datagram until that is answered, and does not count the repeats.
        let is_last = numbering == Numbering::Iperf2 && flow[header.at].head[0] & 0x80 != 0;
        if is_last && std::mem::replace(&mut open[at].has_ended, true) {
            continue;
        }
        open[at].members.push((number, *header));
        if number > open[at].highest.0 {
            open[at].highest = (number, *header);
        }
        if at + 1 < open.len() {
            open.pop_if(|stray| stray.members.len() < LEAST_DATAGRAMS);
        }
    }
    open.retain(|run| run.members.len() >= LEAST_DATAGRAMS);
    if open.len() > MAX_RUNS {
        return Vec::new();
    }
    let from_start = |nth| nth == 0 && is_greeted && numbering == Numbering::Iperf3;
    let runs = open.into_iter().enumerate();
    runs.filter_map(|(nth, run)| {
        Some(Run { is_restart: nth > 0, ..Run::new(numbering, &run, flow, from_start(nth), room)? })
    })
    .collect()
}

impl Run {
    fn new(numbering: Numbering, run: &Open, flow: &[Seen], from_start: bool, room: &mut Room) -> Option<Self> {
        let lowest = run.members.iter().map(|(number, _)| *number).min()?;
        let first = if from_start && lowest <= NEIGHBOURLY_STEP { lowest.min(1) } else { lowest };
        let len = usize::try_from(run.highest.0 - first + 1).ok()?;
        let missing = room.missing + len.saturating_sub(run.members.len());
        if missing > MAX_DATAGRAMS {
            room.left_out += run.members.len() as u64;
            return None;
        }
        room.missing = missing;
        let (mut slots, mut counts, mut highest) = (vec![Slot::default(); len], Counts::default(), i64::MIN);
        let (mut taps, mut is_fragmented) = (vec![0; len], false);
        for &(number, header) in &run.members {
            let (seen, at) = (&flow[header.at], (number - first) as usize);
            counts.data_packets += 1;
            counts.payload_bytes += u64::from(seen.len);
            is_fragmented |= seen.part != Part::Whole;
            if slots[at].is_seen {
                counts.capture_duplicates += u64::from(taps[at] != seen.tap);
                counts.duplicates += u64::from(taps[at] == seen.tap && slots[at].stamp == Some(header.stamp));
                continue;
            }
            counts.reordered += u64::from(number < highest);
            counts.ecn_marks += u64::from(seen.is_marked);
            (highest, taps[at]) = (highest.max(number), seen.tap);
            slots[at] =
                Slot { time: seen.time, stamp: Some(header.stamp), len: seen.len, frame: seen.frame, is_seen: true };
        }
        let has_offloads = !is_fragmented && split_merged(&mut slots, numbering);
        fill_in(&mut slots);
        Some(Self { numbering, first, slots, counts, has_offloads, is_restart: false })
    }

    pub fn number(&self, at: usize) -> u32 {
        (self.first + at as i64).rem_euclid(self.numbering.cycle()) as u32
    }

    /// How much later than its stamp says the quickest of iperf's datagrams was captured.
    pub fn least_transit(&self) -> Option<Nanos> {
        let transits = self.slots.iter().filter_map(|slot| Some(slot.time - slot.stamp? * MICROSECOND));
        transits.min().filter(|_| !self.numbering.is_rtp())
    }

    /// Takes out of the times what a queue or a detour added, as far as the stream shows it.
    pub fn undo_delays(&mut self) {
        let transit = self.least_transit();
        let mut next = Nanos::MAX;
        for slot in self.slots.iter_mut().rev().filter(|slot| slot.is_seen) {
            let stamped = transit.zip(slot.stamp).map(|(transit, stamp)| (transit + stamp * MICROSECOND).max(0));
            slot.time = stamped.unwrap_or(slot.time).min(next);
            next = slot.time;
        }
        // The datagrams of a merged packet share its first one's stamp.
        for at in 1..self.slots.len() {
            if self.slots[at].is_seen && self.slots[at].stamp.is_none() {
                self.slots[at].time = self.slots[at - 1].time;
            }
        }
        fill_in(&mut self.slots);
    }

    /// What to add to the place of one of `other`'s slots to get that of the same datagram here.
    pub fn shift_from(&self, other: &Self) -> Option<i64> {
        let (cycle, len) = (self.numbering.cycle(), self.slots.len() as i64);
        let stamped = other.slots.iter().enumerate().filter(|(_, slot)| slot.stamp.is_some());
        stamped.take_while(|_| self.numbering == other.numbering).find_map(|(at, slot)| {
            let mut places = ((other.first + at as i64 - self.first).rem_euclid(cycle)..len).step_by(cycle as usize);
            Some(places.find(|&place| self.slots[place as usize].stamp == slot.stamp)? - at as i64)
        })
    }
}

/// With GSO or GRO a packet holds several datagrams, and shows only the first one's number. Returns whether any did.
fn split_merged(slots: &mut Vec<Slot>, numbering: Numbering) -> bool {
    let seen: Vec<usize> = (0..slots.len()).filter(|&at| slots[at].is_seen).collect();
    let steps = || seen.windows(2).map(|pair| (slots[pair[0]].len, (pair[1] - pair[0]) as u32));
    // The largest packet that the very next number follows is one datagram.
    let single = steps().filter(|&(_, step)| step == 1).map(|(len, _)| len).max();
    let shares = steps().filter(|&(len, step)| len > ETHERNET_PAYLOAD_BYTES && step > 1 && len % step == 0);
    let single =
        single.filter(|&single| numbering.is_rtp() || steps().all(|(len, _)| len <= single || len % single == 0));
    let Some(single) = single.or_else(|| commonest(shares.map(|(len, step)| len / step))).filter(|&len| len > 0) else {
        return false;
    };
    let mut has_merged = false;
    for (nth, &at) in seen.iter().enumerate() {
        let (packet, step) = (slots[at], seen.get(nth + 1).map(|next| (next - at) as u32));
        if packet.len < 2 * single && (packet.len <= ETHERNET_PAYLOAD_BYTES || packet.len <= single) {
            continue;
        }
        let full = packet.len.div_ceil(single);
        let count = match step {
            // RTP's datagrams vary in size, so these may have been smaller and more.
            Some(step) if numbering.is_rtp() && step <= 2 * full && packet.len % single != 0 => step,
            Some(step) => full.min(step),
            None => full.min(128),
        };
        has_merged |= count > 1;
        slots.resize(slots.len().max(at + count as usize), Slot::default());
        slots[at..at + count as usize].fill(Slot { stamp: None, len: packet.len / count, ..packet });
        slots[at].stamp = packet.stamp;
    }
    has_merged
}

/// Gives the slots that were not seen a time between their neighbours', and the length of the one before.
fn fill_in(slots: &mut [Slot]) {
    let seen: Vec<usize> = (0..slots.len()).filter(|&at| slots[at].is_seen).collect();
    let (Some(&first), Some(&last)) = (seen.first(), seen.last()) else { return };
    let gaps = seen.windows(2).map(|pair| (pair[0] + 1..pair[1], pair[0], pair[1]));
    for (missing, from, to) in gaps.chain([(0..first, first, last)]) {
        let spacing = (slots[to].time - slots[from].time) as f64 / (to - from).max(1) as f64;
        for at in missing {
            let time = slots[from].time.saturating_add((spacing * (at as f64 - from as f64)) as Nanos);
            (slots[at].time, slots[at].len) = (time.clamp(0, MAX_TIME_NS), slots[from].len);
        }
    }
}

const _: () = assert!(u32::MAX as i64 * SECOND + SECOND < MAX_TIME_NS, "iperf's stamps are safe to subtract");
