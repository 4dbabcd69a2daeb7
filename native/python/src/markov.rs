//! The hidden chains' likelihoods, on flat arrays of doubles.
//!
//! `models/loss/families/common/hidden_chain.py` and `spells.py` pack them.

use lossprint_markov::pieces::{Hidden, Kind, Piece};
use lossprint_markov::{Chain, Gap, Matrix, Mode};
use pyo3::buffer::PyBuffer;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyBytes;

const GAP_COLUMNS: usize = 6;
const PIECE_COLUMNS: usize = 6;

/// The log-likelihood of each gap, as native doubles.
#[pyfunction]
pub fn chain_log_likelihoods<'py>(
    py: Python<'py>,
    states: usize,
    chain: PyBuffer<f64>,
    gaps: PyBuffer<f64>,
) -> PyResult<Bound<'py, PyBytes>> {
    let chain = chain.to_vec(py)?;
    let cells = gaps.to_vec(py)?;
    let gaps = cells.chunks_exact(GAP_COLUMNS).map(|row| Gap {
        before: row[0],
        silent: row[1],
        after: row[2],
        follows: row[3] != 0.0,
        from_loss: row[4] != 0.0,
        to_loss: row[5] != 0.0,
    });
    PyBytes::new_with(py, cells.len() / GAP_COLUMNS * size_of::<f64>(), |out| match states {
        2 => write::<2>(&chain, gaps, out),
        3 => write::<3>(&chain, gaps, out),
        4 => write::<4>(&chain, gaps, out),
        5 => write::<5>(&chain, gaps, out),
        6 => write::<6>(&chain, gaps, out),
        _ => Err(PyValueError::new_err("a chain has 2 to 6 states")),
    })
}

fn write<const K: usize>(numbers: &[f64], gaps: impl Iterator<Item = Gap>, out: &mut [u8]) -> PyResult<()> {
    let chain = unpack::<K>(numbers).ok_or_else(|| PyValueError::new_err("the chain is cut short"))?;
    for (bytes, term) in out.chunks_exact_mut(size_of::<f64>()).zip(chain.log_likelihoods(gaps)) {
        bytes.copy_from_slice(&term.to_ne_bytes());
    }
    Ok(())
}

/// Reads the two start vectors, the matrix at a loss, `K` lossless modes, and the unwatched modes if there are any.
fn unpack<const K: usize>(numbers: &[f64]) -> Option<Chain<K>> {
    let matrix = |flat: &[f64]| -> Matrix<K> { std::array::from_fn(|i| std::array::from_fn(|j| flat[i * K + j])) };
    let (at_random, rest) = numbers.split_first_chunk::<K>()?;
    let (after_loss, rest) = rest.split_first_chunk::<K>()?;
    let (at_loss, rest) = rest.split_at_checked(K * K)?;
    let mut modes = rest.chunks_exact(2 + 2 * K * K).map(|flat| Mode {
        growth: flat[0],
        turn: flat[1],
        even: matrix(&flat[2..]),
        odd: matrix(&flat[2 + K * K..]),
    });
    Some(Chain {
        at_random: *at_random,
        after_loss: *after_loss,
        at_loss: matrix(at_loss),
        lossless: modes.by_ref().take(K).collect(),
        unwatched: modes.collect(),
    })
}

/// The log-likelihood of each episode, as native doubles. `hidden` has the fields of `Hidden` in their order.
#[pyfunction]
pub fn episode_log_likelihoods<'py>(
    py: Python<'py>,
    hidden: [PyBuffer<f64>; 7],
    pieces: PyBuffer<f64>,
    episodes: usize,
) -> PyResult<Bound<'py, PyBytes>> {
    let parts = hidden.iter().map(|part| part.to_vec(py)).collect::<PyResult<Vec<_>>>()?;
    let [start, loss, generator, tick, spacings, spared, outages] = std::array::from_fn(|n| parts[n].as_slice());
    let cells = pieces.to_vec(py)?;
    let pieces = cells.chunks_exact(PIECE_COLUMNS).map(|row| Piece {
        kind: [Kind::Delivered, Kind::Lost, Kind::Tick][row[0] as usize],
        spacing: row[1] as usize,
        count: row[2] as u64,
        episode: row[3] as usize,
        restarts: row[4] != 0.0,
        ends_run: (row[5] >= 0.0).then_some(row[5] as usize),
    });
    let mut terms = vec![0.0; episodes];
    let hidden = Hidden { start, loss, generator, tick, spacings, spared, outages };
    py.detach(|| hidden.add_log_likelihoods(pieces, &mut terms));
    Ok(PyBytes::new(py, &terms.iter().flat_map(|term| term.to_ne_bytes()).collect::<Vec<_>>()))
}
