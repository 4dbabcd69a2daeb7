//! Reads captures from end to end, and delivers their tables.

use std::ops::ControlFlow;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use lossprint_capture::Reader;

use crate::evidence::receiver::ReceiverCaptureBuilder;
use crate::inference::{Ending, Inference, Rows, Settings};
use crate::read_ahead::ReadAhead;

const REPORT_EVERY: Duration = Duration::from_millis(50);
/// Inference looks for final rows as packets come. A pipe that brings too few for that in this time is a quiet one.
const QUIET_FOR: Duration = Duration::from_millis(250);
const QUIET_PACKETS: usize = 1000;

pub struct Job {
    /// One file, or a rotated set. `-` is standard input.
    pub capture: Vec<PathBuf>,
    /// Empty if there is no capture from the receiver.
    pub receiver: Vec<PathBuf>,
    pub series: bool,
    /// `capture` is a copy that lacks some of the user's frames, so its frame numbers would mislead.
    pub renumbered: bool,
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
        let capture = Reader::open(&self.capture).map_err(Failure::Capture)?;
        let mut reported = Instant::now();
        let mut report_if_due = |rows: &mut Rows, bytes_read| {
            if reported.elapsed() < REPORT_EVERY {
                return Ok(());
            }
            reported = Instant::now();
            report(rows, bytes_read).continue_value().ok_or(Failure::Stopped)
        };
        let (mut settings, mut warnings, mut read_before) =
            (Settings { series: self.series, receiver: None }, vec![], 0);
        if !self.receiver.is_empty() {
            let mut reader = ReadAhead::of(Reader::open(&self.receiver).map_err(Failure::Receiver)?);
            let mut receiver = ReceiverCaptureBuilder::default();
            while let Some(batch) = reader.next_batch() {
                batch.segments.iter().for_each(|packet| receiver.push(packet));
                read_before = batch.bytes_read;
                report_if_due(&mut Rows::default(), read_before)?;
            }
            let theirs = reader.finish().map_err(Failure::Receiver)?;
            warnings.extend(theirs.iter().map(|warning| format!("At the receiver: {warning}")));
            settings.receiver = Some(receiver.finish());
        }
        let (mut capture, mut inference) = (ReadAhead::of(capture), Inference::new(settings));
        let (mut since, mut packets) = (Instant::now(), 0);
        while let Some(batch) = capture.next_batch() {
            if self.renumbered {
                batch.segments.iter_mut().for_each(|packet| packet.frame = 0);
            }
            for packet in &batch.segments {
                inference.push(packet);
            }
            packets += batch.segments.len();
            let is_quiet = batch.ran_dry && packets < QUIET_PACKETS && since.elapsed() >= QUIET_FOR;
            if is_quiet {
                inference.catch_up();
            }
            if is_quiet || packets >= QUIET_PACKETS {
                (since, packets) = (Instant::now(), 0);
            }
            report_if_due(&mut inference.rows, read_before + batch.bytes_read)?;
        }
        let ours = capture.finish().map_err(Failure::Capture)?;
        let mut ending = inference.finish();
        ending.warnings.splice(..0, ours.iter().map(ToString::to_string).chain(warnings));
        Ok(ending)
    }
}
