//! Likelihoods of losses that a hidden Markov chain drives. Each step needs the one before, so this is not NumPy.

mod gaps;
mod matrix;
pub mod pieces;

pub use gaps::{Chain, Gap, Matrix, Mode};
