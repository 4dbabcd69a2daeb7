//! The core's rule for loss events, applied to a table's rows. `analysis/transfer/timeline.py` packs them.

use std::collections::HashMap;

use lossprint_inference::LossEvents;
use pyo3::buffer::PyBuffer;
use pyo3::prelude::*;

/// A byte for each row of `flow`, `time`, `rtt_before_s` and `rtt_s`: 1 if that loss begins an event.
#[pyfunction]
pub fn opens_loss_event(py: Python<'_>, losses: PyBuffer<f64>) -> PyResult<Vec<u8>> {
    let mut flows = HashMap::<u64, LossEvents>::new();
    let known = |value: f64| (!value.is_nan()).then_some(value);
    let opens = |&[flow, time, rtt_before, rtt]: &[f64; 4]| {
        u8::from(flows.entry(flow as u64).or_default().opens(time, known(rtt_before), known(rtt)))
    };
    Ok(losses.to_vec(py)?.as_chunks().0.iter().map(opens).collect())
}
