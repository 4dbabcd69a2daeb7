//! How long the machine stays in a state.

use rand::RngExt;
use rand_distr::{Exp1, Gamma, StandardNormal};
use serde::Deserialize;

use super::{Clock, pick};
use crate::Random;

/// The draws that stand for a law when only the starting point of play is at stake.
const POOL: usize = 1024;

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(tag = "law", rename_all = "lowercase", deny_unknown_fields)]
pub enum Sojourn {
    Fixed { length: f64 },
    Exponential { mean: f64 },
    Normal { mean: f64, sd: f64, minimum: f64 },
    Lognormal { median: f64, sigma: f64 },
    Gamma { mean: f64, sd: f64 },
}

impl Sojourn {
    /// Seconds, or a whole number of packets.
    pub(super) fn draw(self, clock: Clock, random: &mut Random) -> f64 {
        let length = match (self, clock) {
            (Self::Fixed { length }, _) => length,
            (Self::Exponential { mean }, Clock::Time) => mean * random.sample::<f64, _>(Exp1),
            (Self::Exponential { mean }, Clock::Packets) => {
                (random.sample::<f64, _>(Exp1) / -(-1.0 / mean.max(1.0)).ln_1p()).ceil()
            }
            (Self::Normal { mean, sd, minimum }, _) => mean + sd * normal_above((minimum - mean) / sd, random),
            (Self::Lognormal { median, sigma }, _) => median * (sigma * random.sample::<f64, _>(StandardNormal)).exp(),
            (Self::Gamma { mean, sd }, _) => {
                Gamma::new((mean / sd).powi(2), sd * sd / mean).map_or(mean, |law| random.sample(law))
            }
        };
        // The cap keeps sums of sojourns finite, and is longer than any run.
        match clock {
            Clock::Time => length.clamp(0.0, 1e18),
            Clock::Packets => length.round().clamp(1.0, 1e18),
        }
    }
}

/// A standard normal draw that is at least `cut`.
fn normal_above(cut: f64, random: &mut Random) -> f64 {
    if cut > 1e6 {
        return cut;
    }
    // Far into the tail plain rejection would never end. There, propose from a shifted exponential (Robert, 1995).
    let rate = (cut + (cut * cut + 4.0).sqrt()) / 2.0;
    loop {
        if cut < 0.5 {
            let draw = random.sample(StandardNormal);
            if draw >= cut {
                return draw;
            }
        } else {
            let draw = cut + random.sample::<f64, _>(Exp1) / rate;
            if random.sample::<f64, _>(Exp1) > (draw - rate).powi(2) / 2.0 {
                return draw;
            }
        }
    }
}

/// A law as someone who arrives at a random moment meets it: a long sojourn is likelier to be the one under way.
pub(super) enum Underway {
    Memoryless(f64),
    Pool(Vec<f64>),
}

impl Underway {
    pub fn new(sojourn: Sojourn, clock: Clock, random: &mut Random) -> Self {
        match sojourn {
            Sojourn::Exponential { mean } => Self::Memoryless(if clock == Clock::Time { mean } else { mean.max(1.0) }),
            Sojourn::Fixed { .. } => Self::Pool(vec![sojourn.draw(clock, random)]),
            _ => Self::Pool((0..POOL).map(|_| sojourn.draw(clock, random)).collect()),
        }
    }

    pub fn mean(&self) -> f64 {
        match self {
            Self::Memoryless(mean) => *mean,
            Self::Pool(lengths) => lengths.iter().sum::<f64>() / lengths.len() as f64,
        }
    }

    /// What is left of the sojourn. On the packet clock a packet has just gone by, so this may be 0.
    pub fn draw_rest(&self, clock: Clock, random: &mut Random) -> f64 {
        match (self, clock) {
            (&Self::Memoryless(mean), Clock::Time) => Sojourn::Exponential { mean }.draw(clock, random),
            (&Self::Memoryless(mean), Clock::Packets) => Sojourn::Exponential { mean }.draw(clock, random) - 1.0,
            (Self::Pool(lengths), _) => {
                let rest = lengths[pick(lengths, random)] * random.random::<f64>();
                if clock == Clock::Time { rest } else { rest.floor() }
            }
        }
    }
}
