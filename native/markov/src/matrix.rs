//! Small square matrices of chances, with a scale that keeps their powers from underflowing.

/// Entries below this share of the largest count as zero, since subnormal numbers are slow.
const NEGLIGIBLE: f64 = 1e-140;

/// `cells`, row after row, times `exp(log_scale)`.
#[derive(Clone, Debug)]
pub struct Scaled {
    pub cells: Vec<f64>,
    pub log_scale: f64,
}

impl Scaled {
    pub fn new(mut cells: Vec<f64>, log_scale: f64) -> Self {
        let largest = cells.iter().copied().fold(f64::MIN_POSITIVE, f64::max);
        cells.iter_mut().for_each(|cell| *cell = if *cell < NEGLIGIBLE * largest { 0.0 } else { *cell / largest });
        Self { cells, log_scale: log_scale + largest.ln() }
    }

    pub fn squared(&self) -> Self {
        Self::new(product(&self.cells, &self.cells), 2.0 * self.log_scale)
    }
}

/// Sets `out` to the row vector times the matrix.
pub fn apply(vector: &[f64], matrix: &[f64], out: &mut [f64]) {
    out.fill(0.0);
    for (share, row) in vector.iter().zip(matrix.chunks_exact(out.len())).filter(|(share, _)| **share != 0.0) {
        out.iter_mut().zip(row).for_each(|(total, cell)| *total += share * cell);
    }
}

pub fn product(left: &[f64], right: &[f64]) -> Vec<f64> {
    let size = left.len().isqrt();
    let mut out = vec![0.0; left.len()];
    left.chunks_exact(size).zip(out.chunks_exact_mut(size)).for_each(|(row, out)| apply(row, right, out));
    out
}

/// `exp(generator · length)` by its series, for a length in which no state is at all likely to be left.
pub fn short_exponential(generator: &[f64], length: f64) -> Vec<f64> {
    let size = generator.len().isqrt();
    let mut sum = vec![0.0; generator.len()];
    for order in (1..=7).rev() {
        sum = product(generator, &sum);
        sum.iter_mut().for_each(|cell| *cell *= length / f64::from(order));
        sum.iter_mut().step_by(size + 1).for_each(|cell| *cell += 1.0);
    }
    sum
}
