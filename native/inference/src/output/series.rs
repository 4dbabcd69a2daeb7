//! Each flow's course over time, in bins that widen when there are too many.

use crate::base::time::{Clock, MILLISECOND, Nanos, SECOND};
use crate::output::rows::SeriesRow;

const FIRST_WIDTH: Nanos = 10 * MILLISECOND;
const MAX_BINS: usize = 2_000_000;
/// A window that stayed full for longer than this many bins is credited to the last of them.
const MAX_SPREAD: Nanos = 1000;

#[derive(Clone, Copy, Default)]
pub struct Bin {
    start: Nanos,
    pub sent_segments: u64,
    pub sent_bytes: u64,
    pub delivered_bytes: u64,
    pub flight_bytes: Option<u32>,
    pub window_bytes: Option<u32>,
    /// The least and the greatest.
    rtt: Option<(Nanos, Nanos)>,
    window_limited: Nanos,
}

impl Bin {
    pub fn add_rtt(&mut self, rtt: Nanos) {
        self.rtt = Some(self.rtt.map_or((rtt, rtt), |(min, max)| (min.min(rtt), max.max(rtt))));
    }

    fn absorb(&mut self, later: &Self) {
        self.sent_segments += later.sent_segments;
        self.sent_bytes += later.sent_bytes;
        self.delivered_bytes += later.delivered_bytes;
        self.flight_bytes = self.flight_bytes.max(later.flight_bytes);
        self.window_bytes = later.window_bytes.or(self.window_bytes);
        self.window_limited += later.window_limited;
        if let Some((min, max)) = later.rtt {
            self.add_rtt(min);
            self.add_rtt(max);
        }
    }
}

pub struct Series {
    width: Nanos,
    /// By flow id, in order of time.
    flows: Vec<Vec<Bin>>,
    bins: usize,
}

impl Default for Series {
    fn default() -> Self {
        Self { width: FIRST_WIDTH, flows: Vec::new(), bins: 0 }
    }
}

/// Moves each bin to the start that `place` gives it, and merges those that meet.
fn rebin(bins: &mut Vec<Bin>, place: impl Fn(Nanos) -> Nanos) {
    bins.iter_mut().for_each(|bin| bin.start = place(bin.start));
    bins.sort_by_key(|bin| bin.start);
    bins.dedup_by(|later, kept| {
        let same = later.start == kept.start;
        if same {
            kept.absorb(later);
        }
        same
    });
}

impl Series {
    pub fn width_s(&self) -> f64 {
        self.width as f64 / SECOND as f64
    }

    pub(crate) fn bin(&mut self, flow: u64, time: Nanos) -> &mut Bin {
        let flow = flow as usize;
        if self.flows.len() <= flow {
            self.flows.resize_with(flow + 1, || Vec::with_capacity(1));
        }
        // Widening cannot bring a flow under one bin.
        if self.bins > MAX_BINS + 2 * self.flows.len() {
            self.widen();
        }
        let (bins, width) = (&mut self.flows[flow], self.width);
        let at = match bins.last() {
            Some(last) if last.start + width <= time => bins.len(),
            Some(last) if last.start <= time => bins.len() - 1,
            _ => bins.partition_point(|bin| bin.start + width <= time),
        };
        if bins.get(at).is_none_or(|bin| bin.start > time) {
            bins.insert(at, Bin { start: time - time.rem_euclid(width), ..Bin::default() });
            self.bins += 1;
        }
        &mut bins[at]
    }

    pub(crate) fn forget(&mut self, flow: u64) {
        self.bins -= self.flows.get_mut(flow as usize).map_or(0, |bins| std::mem::take(bins).len());
    }

    pub(crate) fn add_window_limited(&mut self, flow: u64, mut from: Nanos, to: Nanos) {
        if (to - from) / self.width > MAX_SPREAD {
            self.bin(flow, to).window_limited += to - from;
            return;
        }
        while from < to {
            let until = (from - from.rem_euclid(self.width) + self.width).min(to);
            self.bin(flow, from).window_limited += until - from;
            from = until;
        }
    }

    #[cold]
    fn widen(&mut self) {
        self.width *= 2;
        for bins in &mut self.flows {
            rebin(bins, |start| start - start.rem_euclid(self.width));
            bins.shrink_to_fit();
        }
        self.bins = self.flows.iter().map(Vec::len).sum();
    }

    /// Puts the bins on the capture's own clock.
    pub(crate) fn finish(&mut self, clock: &Clock) {
        if clock.steps_back > 0 {
            let place = |start| clock.as_captured(start) / self.width * self.width;
            self.flows.iter_mut().for_each(|bins| rebin(bins, place));
        }
    }

    /// In order of flow and time.
    pub fn into_rows(self) -> impl Iterator<Item = SeriesRow> {
        self.flows.into_iter().zip(0..).flat_map(|(bins, flow)| {
            bins.into_iter().map(move |bin| SeriesRow {
                flow,
                time: bin.start,
                sent_segments: bin.sent_segments,
                sent_bytes: bin.sent_bytes,
                delivered_bytes: bin.delivered_bytes,
                flight_bytes: bin.flight_bytes,
                rtt_min: bin.rtt.map(|(min, _)| min),
                rtt_max: bin.rtt.map(|(_, max)| max),
                window_bytes: bin.window_bytes,
                window_limited: bin.window_limited,
            })
        })
    }
}
