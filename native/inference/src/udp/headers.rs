//! Recognises iperf and RTP. Neither has a magic number or a fixed port, so one datagram proves nothing: a stream must
//! show a counter that counts and a clock that runs.

use std::collections::BTreeMap;

use super::gather::{LEAST_DATAGRAMS, Seen};
use crate::base::time::{MICROSECOND, SECOND};
use crate::output::rows::Numbering;

/// Of neighbours in a stream, this share must look like neighbours. Restarts and outages are the rest.
const NEIGHBOURLY_SHARE: f64 = 0.7;
/// How far apart the numbers of neighbours may be. A random pair of RTP's is that close one time in 33.
pub const NEIGHBOURLY_STEP: i64 = 1000;
/// Three minutes of video's 90 kHz clock.
const NEIGHBOURLY_TICKS: i64 = 1 << 24;

#[derive(Clone, Copy)]
enum Layout {
    /// Seconds, microseconds and a count of 32 bits.
    Iperf3,
    /// The same with `--udp-counters-64bit`.
    Iperf3Long,
    /// A count, seconds and microseconds.
    Iperf2,
    /// RFC 3550, 5.1.
    Rtp,
}

const LAYOUTS: [Layout; 4] = [Layout::Iperf3, Layout::Iperf3Long, Layout::Iperf2, Layout::Rtp];

/// What a datagram says of its place in a stream.
#[derive(Clone, Copy)]
pub struct Header {
    /// Of a 64-bit count, the low half.
    pub number: u32,
    /// Microseconds, or RTP's ticks.
    pub stamp: i64,
    /// The datagram's place among its flow's.
    pub at: usize,
}

/// The datagrams of one counter, in the order of their capture.
pub struct Counted {
    pub numbering: Numbering,
    pub headers: Vec<Header>,
}

impl Numbering {
    pub(super) fn is_rtp(self) -> bool {
        matches!(self, Self::Rtp(_))
    }

    /// After how many datagrams the numbers repeat.
    pub(super) fn cycle(self) -> i64 {
        if self.is_rtp() { 1 << 16 } else { 1 << 32 }
    }

    /// How far the number and the stamp move from one header to the other, the short way round.
    pub(super) fn steps(self, from: &Header, to: &Header) -> (i64, i64) {
        let (step, ticks) = (to.number.wrapping_sub(from.number), to.stamp - from.stamp);
        if self.is_rtp() { ((step as i16).into(), (ticks as i32).into()) } else { ((step as i32).into(), ticks) }
    }
}

impl Layout {
    /// The SSRC or 0, the number and the stamp.
    fn read(self, seen: &Seen) -> Option<(u32, u32, i64)> {
        let word = |at: usize| {
            let bytes = seen.head[..usize::from(seen.captured).min(seen.head.len())].get(4 * at..)?;
            bytes.first_chunk().copied().map(u32::from_be_bytes)
        };
        let clock = |at| Some(i64::from(word(at)?) * 1_000_000 + i64::from(word(at + 1).filter(|&us| us < 1_000_000)?));
        match self {
            Self::Iperf3 => Some((0, word(2)?, clock(0)?)),
            Self::Iperf3Long => Some((0, word(3).filter(|_| word(2) < Some(1 << 8))?, clock(0)?)),
            // The datagrams that end a test have their count negated.
            Self::Iperf2 => Some((0, (word(0)? as i32).unsigned_abs(), clock(1)?)),
            // RFC 7983 keeps STUN, DTLS and QUIC out by the first byte, and RFC 5761, 4 RTCP by the second.
            Self::Rtp => {
                let (version, sources, kind) = (seen.head[0] >> 6, seen.head[0] & 0xf, seen.head[1] & 0x7f);
                let is_rtp = version == 2 && !(64..96).contains(&kind) && seen.len >= 12 + 4 * u32::from(sources);
                is_rtp.then_some((word(2)?, word(0)? & 0xffff, word(1)?.into()))
            }
        }
    }

    fn counters(self, flow: &[Seen]) -> impl Iterator<Item = Counted> {
        let mut sources: BTreeMap<u32, Vec<Header>> = BTreeMap::new();
        for (at, seen) in flow.iter().enumerate() {
            if let Some((source, number, stamp)) = self.read(seen) {
                sources.entry(source).or_default().push(Header { number, stamp, at });
            }
        }
        sources.into_iter().map(move |(source, headers)| {
            let numbering = match self {
                Self::Iperf3 | Self::Iperf3Long => Numbering::Iperf3,
                Self::Iperf2 => Numbering::Iperf2,
                Self::Rtp => Numbering::Rtp(source),
            };
            Counted { numbering, headers }
        })
    }
}

/// How neighbouring datagrams of a supposed stream differ. Copies are not counted.
#[derive(Default)]
struct Behaviour {
    pairs: usize,
    neighbourly: usize,
    consecutive: usize,
    /// The supposed clock moved just as the counter did, as ESP's counter does beside its IV.
    in_lockstep: usize,
    ticks: i64,
    elapsed: i64,
}

impl Behaviour {
    fn of(counted: &Counted, flow: &[Seen]) -> Self {
        let mut all = Self::default();
        for (from, to) in counted.headers.iter().zip(&counted.headers[1..]) {
            let (step, ticks) = counted.numbering.steps(from, to);
            let elapsed = flow[to.at].time - flow[from.at].time;
            let keeps_time = if counted.numbering.is_rtp() {
                ticks.abs() < NEIGHBOURLY_TICKS
            } else {
                ticks.signum() != -step.signum() && (ticks - elapsed / MICROSECOND).abs() < SECOND / MICROSECOND
            };
            all.pairs += usize::from((step, ticks) != (0, 0));
            if keeps_time && (1..=NEIGHBOURLY_STEP).contains(&step.abs()) {
                all.neighbourly += 1;
                all.consecutive += usize::from(step == 1);
                all.in_lockstep += usize::from(ticks == step);
                all.ticks = all.ticks.saturating_add(ticks);
                all.elapsed = all.elapsed.saturating_add(elapsed);
            }
        }
        all
    }

    fn counts(&self) -> bool {
        self.neighbourly + 1 >= LEAST_DATAGRAMS && self.neighbourly as f64 >= NEIGHBOURLY_SHARE * self.pairs as f64
    }

    /// A queue stretches the time between arrivals, but not two hundredfold as a clock in milliseconds would seem to.
    fn clock_runs(&self, numbering: Numbering) -> bool {
        let in_microseconds = self.ticks >= self.elapsed / MICROSECOND / 200 && self.in_lockstep < self.neighbourly;
        self.ticks > 0 && (numbering.is_rtp() || in_microseconds)
    }
}

pub fn may_be_numbered(seen: &Seen) -> bool {
    LAYOUTS.iter().any(|layout| layout.read(seen).is_some())
}

/// Whether the start of a flow has a counter. Its clock may not have moved yet: a frame of video can be longer.
pub fn seems_numbered(flow: &[Seen]) -> bool {
    LAYOUTS.iter().flat_map(|layout| layout.counters(flow)).any(|counted| Behaviour::of(&counted, flow).counts())
}

/// A flow's streams, in the layout that explains most of it.
pub fn recognise(flow: &[Seen]) -> Vec<Counted> {
    let read_as = |layout: Layout| {
        let (mut streams, mut score) = (Vec::new(), 0);
        for counted in layout.counters(flow) {
            let behaviour = Behaviour::of(&counted, flow);
            // iperf sends nothing else on its ports, whereas chance gives any layout some datagrams.
            let is_alone = counted.numbering.is_rtp() || 2 * counted.headers.len() > flow.len();
            if is_alone && behaviour.counts() && behaviour.clock_runs(counted.numbering) {
                score += behaviour.neighbourly + behaviour.consecutive;
                streams.push(counted);
            }
        }
        (score, streams)
    };
    LAYOUTS.into_iter().map(read_as).max_by_key(|(score, _)| *score).map(|(_, streams)| streams).unwrap_or_default()
}
