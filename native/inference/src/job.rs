//! Reads captures from end to end, and delivers their tables.

use std::ops::ControlFlow;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use lossprint_capture::{Reader, Segment};

use crate::arrivals::ArrivalsBuilder;
use crate::inference::{Ending, Inference, Rows, Settings};

const REPORT_EVERY: Duration = Duration::from_millis(50);
/// Packets between two looks at the time.
const STRIDE: u32 = 256;

pub struct Job {
    /// One file, or a rotated set. `-` is standard input.
    pub capture: Vec<PathBuf>,
    /// Empty if there is no capture from the receiver.
    pub receiver: Vec<PathBuf>,
    pub series: bool,
}

#[derive(Debug)]
pub enum Failure {
    Capture(lossprint_capture::Error),
    Receiver(lossprint_capture::Error),
    /// The caller asked to stop.
    Stopped,
}

impl Job {
    /// Calls `report` now and then with the rows that are final and the bytes read. It takes out the rows that it wants.
    pub fn run(&self, mut report: impl FnMut(&mut Rows, u64) -> ControlFlow<()>) -> Result<Ending, Failure> {
        // Opened first, so that a wrong path is reported before the long read of the other.
        let mut capture = Reader::open(&self.capture).map_err(Failure::Capture)?;
        let (mut settings, mut warnings, mut read_before) =
            (Settings { series: self.series, arrivals: None }, vec![], 0);

        if !self.receiver.is_empty() {
            let mut receiver = Reader::open(&self.receiver).map_err(Failure::Receiver)?;
            let mut arrivals = ArrivalsBuilder::default();
            while read_on(&mut receiver, |packet| arrivals.push(packet)).map_err(Failure::Receiver)? {
                report(&mut Rows::default(), receiver.bytes_read()).continue_value().ok_or(Failure::Stopped)?;
            }
            settings.arrivals = Some(arrivals.finish());
            warnings.extend(receiver.warnings().iter().map(|warning| format!("At the receiver: {warning}")));
            read_before = receiver.bytes_read();
        }

        let mut inference = Inference::new(settings);
        while read_on(&mut capture, |packet| inference.push(packet)).map_err(Failure::Capture)? {
            report(&mut inference.rows, read_before + capture.bytes_read()).continue_value().ok_or(Failure::Stopped)?;
        }
        let mut ending = inference.finish();
        ending.warnings.splice(..0, capture.warnings().iter().map(ToString::to_string).chain(warnings));
        Ok(ending)
    }
}

/// Hands packets to `take` until a report is due. Returns whether there may be more.
#[inline(always)]
fn read_on(reader: &mut Reader, mut take: impl FnMut(&Segment)) -> Result<bool, lossprint_capture::Error> {
    let started = Instant::now();
    while started.elapsed() < REPORT_EVERY {
        for _ in 0..STRIDE {
            match reader.next_segment()? {
                Some(packet) => take(packet),
                None => return Ok(false),
            }
        }
    }
    Ok(true)
}
