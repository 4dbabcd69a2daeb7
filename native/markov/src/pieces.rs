//! The forward algorithm for a chain in continuous time that each packet meets at the moment when it is sent.
//!
//! Packets come in pieces: so many, evenly spaced, all delivered or all lost. A piece costs the logarithm of its count.
//! Outages lie on top of the chain. Each takes one whole run of losses, so its length may follow any law: the caller
//! works out how well it would explain each run.

use std::collections::HashMap;

use crate::matrix::{Scaled, apply, product, short_exponential};

/// Spacings lie on a grid with this many steps to a doubling.
pub const STEPS_PER_DOUBLING: i32 = 4;

/// No state's share falls below this, so that what is impossible has a finite cost and an optimiser can leave it.
const LEAST: f64 = 1e-100;
const SHORT: f64 = 0.02;

/// Matrices are stored row after row.
pub struct Hidden<'a> {
    pub start: &'a [f64],
    /// Each state's chance of losing a packet.
    pub loss: &'a [f64],
    /// Rates for the spacing at step 0 of the grid.
    pub generator: &'a [f64],
    /// Where a tick moves each state.
    pub tick: &'a [f64],
    /// Each spacing's step on the grid.
    pub spacings: &'a [f64],
    /// For each spacing and state, the chance that no outage begins in it and lasts until its packet.
    pub spared: &'a [f64],
    /// For each shape of run and each state, the chance of an outage that takes just those packets.
    pub outages: &'a [f64],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Delivered,
    Lost,
    /// One spacing without a packet, and then a tick.
    Tick,
}

#[derive(Clone, Copy, Debug)]
pub struct Piece {
    pub kind: Kind,
    pub spacing: usize,
    pub count: u64,
    /// The term to which it adds.
    pub episode: usize,
    /// Whether nothing is known of the state before it.
    pub restarts: bool,
    /// If a run of losses ends with it, that run's shape.
    pub ends_run: Option<usize>,
}

/// The matrices that have been needed so far.
struct Tables<'a> {
    hidden: &'a Hidden<'a>,
    fastest: f64,
    moves: HashMap<i32, Vec<f64>>,
    /// By spacing and kind, the matrices of 1, 2, 4, ... steps.
    powers: Vec<[Vec<Scaled>; 3]>,
}

impl Tables<'_> {
    fn moves(&mut self, step: i32) -> &[f64] {
        if !self.moves.contains_key(&step) {
            let length = (f64::from(step) / f64::from(STEPS_PER_DOUBLING)).exp2();
            let moves = if length * self.fastest > SHORT {
                let half = self.moves(step - STEPS_PER_DOUBLING);
                let (mut whole, size) = (product(half, half), half.len().isqrt());
                // Rounding would otherwise double with each squaring.
                for row in whole.chunks_exact_mut(size) {
                    normalise(row);
                }
                whole
            } else {
                short_exponential(self.hidden.generator, length)
            };
            self.moves.insert(step, moves);
        }
        &self.moves[&step]
    }

    fn power(&mut self, piece: &Piece, doublings: usize) -> &Scaled {
        let (hidden, kind) = (self.hidden, piece.kind as usize);
        while self.powers[piece.spacing][kind].len() <= doublings {
            let next = if let Some(last) = self.powers[piece.spacing][kind].last() {
                last.squared()
            } else {
                let size = hidden.start.len();
                let mut cells = self.moves(hidden.spacings[piece.spacing] as i32).to_vec();
                for (row, spared) in cells.chunks_exact_mut(size).zip(&hidden.spared[piece.spacing * size..]) {
                    row.iter_mut().zip(hidden.loss).for_each(|(cell, loss)| {
                        *cell *= spared * [1.0 - loss, *loss, 1.0][kind];
                    });
                }
                Scaled::new(if piece.kind == Kind::Tick { product(&cells, hidden.tick) } else { cells }, 0.0)
            };
            self.powers[piece.spacing][kind].push(next);
        }
        &self.powers[piece.spacing][kind][doublings]
    }
}

impl Hidden<'_> {
    /// Adds each piece's log-likelihood, given those before it, to its episode's term.
    pub fn add_log_likelihoods(&self, pieces: impl Iterator<Item = Piece>, terms: &mut [f64]) {
        let size = self.start.len();
        let fastest = self.generator.iter().fold(0.0, |most, rate| rate.abs().max(most)).min(1e100);
        let powers = vec![Default::default(); self.spacings.len()];
        let mut tables = Tables { hidden: self, fastest, moves: HashMap::new(), powers };
        let (mut state, mut next, mut before_run) = (self.start.to_vec(), vec![0.0; size], vec![0.0; size]);
        let mut run: Option<f64> = None;
        for piece in pieces {
            if piece.restarts {
                state.copy_from_slice(self.start);
            }
            if piece.kind == Kind::Lost && run.is_none() {
                before_run.copy_from_slice(&state);
                run = Some(0.0);
            }
            let (mut log, mut left) = (0.0, piece.count);
            while left > 0 {
                let power = tables.power(&piece, left.trailing_zeros() as usize);
                apply(&state, &power.cells, &mut next);
                std::mem::swap(&mut state, &mut next);
                log += power.log_scale + normalise(&mut state).ln();
                left &= left - 1;
            }
            let Some(by_chain) = &mut run else {
                terms[piece.episode] += log;
                continue;
            };
            *by_chain += log;
            if let Some(shape) = piece.ends_run {
                let outages = self.outages.get(shape * size..).unwrap_or_default();
                terms[piece.episode] += either(*by_chain, &mut state, &before_run, outages);
                run = None;
            }
        }
    }
}

/// Joins the two ways to a run of losses, and returns their log-likelihood. An outage leaves the state as it was.
fn either(by_chain: f64, state: &mut [f64], before: &[f64], outages: &[f64]) -> f64 {
    let by_outage: f64 = before.iter().zip(outages).map(|(share, chance)| share * chance).sum();
    if by_outage <= 1e-290 {
        return by_chain;
    }
    let top = by_chain.max(by_outage.ln());
    let (chain_weight, outage_weight) = ((by_chain - top).exp(), (-top).exp());
    for ((share, before), chance) in state.iter_mut().zip(before).zip(outages) {
        *share = *share * chain_weight + before * chance * outage_weight;
    }
    top + normalise(state).ln()
}

/// Scales the shares to sum to 1, and returns what they summed to.
fn normalise(shares: &mut [f64]) -> f64 {
    let total = shares.iter().sum::<f64>().max(1e-300);
    shares.iter_mut().for_each(|share| *share = (*share / total).max(LEAST));
    total
}

#[cfg(test)]
mod tests {
    use super::*;

    fn piece(kind: Kind, count: u64, ends_run: Option<usize>) -> Piece {
        Piece { kind, spacing: 0, count, episode: 0, restarts: false, ends_run }
    }

    fn total(hidden: &Hidden, pieces: &[Piece]) -> f64 {
        let mut terms = [0.0];
        hidden.add_log_likelihoods(pieces.iter().copied(), &mut terms);
        terms[0]
    }

    #[test]
    fn a_link_that_is_up_or_down_gives_the_chances_of_its_two_state_chain() {
        let hidden = Hidden {
            start: &[0.75, 0.25],
            loss: &[0.0, 1.0],
            generator: &[-0.1, 0.1, 0.3, -0.3],
            tick: &[],
            spacings: &[4.0],
            spared: &[1.0, 1.0],
            outages: &[],
        };
        let forgotten = 1.0 - (-0.4f64 * 2.0).exp();
        let (fails, stays_down) = (0.25 * forgotten, 1.0 - 0.75 * forgotten);
        let expected = 0.75f64.ln() + 999_999.0 * (-fails).ln_1p() + fails.ln() + 6.0 * stays_down.ln();
        let found = total(&hidden, &[piece(Kind::Delivered, 1_000_000, None), piece(Kind::Lost, 7, Some(0))]);
        assert!((found / expected - 1.0).abs() < 1e-9);
    }

    #[test]
    fn a_run_is_the_work_of_chance_or_of_an_outage() {
        let hidden = Hidden {
            start: &[1.0],
            loss: &[0.1],
            generator: &[0.0],
            tick: &[],
            spacings: &[0.0],
            spared: &[1.0],
            outages: &[0.5, 0.002],
        };
        let found = total(&hidden, &[piece(Kind::Lost, 1, None), piece(Kind::Lost, 2, Some(1))]);
        assert!((found - 0.003f64.ln()).abs() < 1e-12);
    }
}
