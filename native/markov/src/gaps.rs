//! The forward algorithm for losses that a hidden Markov chain drives, at one step a loss.
//!
//! The packets or the time between two losses are crossed in one step, by a matrix power that the caller supplies
//! as an eigen-decomposition.

/// Probabilities are kept above this, so that an impossible gap has a finite cost and an optimiser can leave it.
const LEAST: f64 = 1e-300;

pub type Vector<const K: usize> = [f64; K];
pub type Matrix<const K: usize> = [[f64; K]; K];

/// One eigenvalue's part of a matrix power: `exp(growth·t) · (cos(turn·t)·even + sin(turn·t)·odd)`.
#[derive(Clone, Debug)]
pub struct Mode<const K: usize> {
    pub growth: f64,
    pub turn: f64,
    pub even: Matrix<K>,
    pub odd: Matrix<K>,
}

/// A chain of `K` states.
#[derive(Clone, Debug)]
pub struct Chain<const K: usize> {
    /// The law of the state at a random point.
    pub at_random: Vector<K>,
    /// The law of the state just after a loss.
    pub after_loss: Vector<K>,
    /// How the state moves while nothing is lost.
    pub lossless: Vec<Mode<K>>,
    /// How it moves while nobody watches.
    pub unwatched: Vec<Mode<K>>,
    /// How it moves at a loss, weighted by the rate or chance of that loss.
    pub at_loss: Matrix<K>,
}

/// A stretch without a seen loss: watched for `before`, then unwatched for `silent`, then watched for `after`.
#[derive(Clone, Copy, Debug)]
pub struct Gap {
    pub before: f64,
    pub silent: f64,
    pub after: f64,
    /// Whether it follows on from the gap before, rather than opening a run.
    pub follows: bool,
    pub from_loss: bool,
    pub to_loss: bool,
}

impl<const K: usize> Chain<K> {
    /// The log-likelihood of each gap, given those before it in its run.
    pub fn log_likelihoods(&self, gaps: impl Iterator<Item = Gap>) -> impl Iterator<Item = f64> {
        gaps.scan(self.at_random, |state, gap| {
            if !gap.follows {
                *state = if gap.from_loss { self.after_loss } else { self.at_random };
            }
            let mut log_scale = advance(state, &self.lossless, gap.before);
            if gap.silent > 0.0 {
                log_scale += advance(state, &self.unwatched, gap.silent);
                log_scale += advance(state, &self.lossless, gap.after);
            }
            if gap.to_loss {
                *state = times(state, &self.at_loss);
            }
            Some(log_scale + normalise(state).ln())
        })
    }
}

/// Multiplies `state` by a matrix power, less a factor that would underflow, and returns that factor's logarithm.
fn advance<const K: usize>(state: &mut Vector<K>, modes: &[Mode<K>], length: f64) -> f64 {
    let slowest = modes.iter().map(|mode| mode.growth).fold(f64::NEG_INFINITY, f64::max);
    let mut sum = [0.0; K];
    let mut add = |matrix: &Matrix<K>, weight: f64| {
        for (total, part) in sum.iter_mut().zip(times(state, matrix)) {
            *total += weight * part;
        }
    };
    for mode in modes {
        let weight = if mode.growth == slowest { 1.0 } else { ((mode.growth - slowest) * length).exp() };
        if mode.turn == 0.0 {
            add(&mode.even, weight);
        } else {
            let (sin, cos) = (mode.turn * length).sin_cos();
            add(&mode.even, weight * cos);
            add(&mode.odd, weight * sin);
        }
    }
    *state = sum;
    slowest * length
}

fn times<const K: usize>(state: &Vector<K>, matrix: &Matrix<K>) -> Vector<K> {
    std::array::from_fn(|to| (0..K).map(|from| state[from] * matrix[from][to]).sum())
}

/// Scales `state` to sum to 1, and returns what it summed to. Rounding can leave a share just below zero.
fn normalise<const K: usize>(state: &mut Vector<K>) -> f64 {
    *state = state.map(|share| share.max(LEAST));
    let total: f64 = state.iter().sum();
    *state = state.map(|share| share / total);
    total
}

#[cfg(test)]
mod tests {
    use super::*;

    fn poisson(rate: f64) -> Chain<1> {
        let mode = |growth| vec![Mode { growth, turn: 0.0, even: [[1.0]], odd: [[0.0]] }];
        Chain { at_random: [1.0], after_loss: [1.0], lossless: mode(-rate), unwatched: mode(0.0), at_loss: [[rate]] }
    }

    #[test]
    fn a_silence_costs_nothing_and_a_long_gap_does_not_underflow() {
        let gap = Gap { before: 1.0, silent: 50.0, after: 2.0, follows: false, from_loss: false, to_loss: true };
        let tail = Gap { before: 1e6, silent: 0.0, after: 0.0, follows: true, from_loss: true, to_loss: false };
        let terms: Vec<f64> = poisson(2.0).log_likelihoods([gap, tail].into_iter()).collect();
        assert!((terms[0] - (2f64.ln() - 6.0)).abs() < 1e-12);
        assert_eq!(terms[1], -2e6);
    }
}
