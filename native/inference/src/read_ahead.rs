//! Reads and decodes a capture on a thread of its own, which takes a third of the work off the inference.

use std::sync::mpsc::{self, Receiver, Sender, SyncSender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use lossprint_capture::{Error, Reader, Segment, Warning};

/// Enough to make waking a thread cheap, and few enough to stay in the processor's cache.
const BATCH: usize = 2048;
const BATCHES_AHEAD: usize = 4;
/// A live capture's packets are handed on after this, however few they are.
const PATIENCE: Duration = Duration::from_millis(50);
/// Packets between two looks at the time.
const STRIDE: usize = 256;

#[derive(Default)]
pub struct Batch {
    pub segments: Vec<Segment>,
    /// Of the files as they are stored, up to the last of these segments.
    pub bytes_read: u64,
}

/// When it is dropped, its thread ends at the next batch. Nothing waits for that, since a pipe may stay silent.
pub struct ReadAhead {
    current: Batch,
    filled: Receiver<Batch>,
    spent: Sender<Batch>,
    thread: JoinHandle<Result<Vec<Warning>, Error>>,
}

impl ReadAhead {
    pub fn of(reader: Reader) -> Self {
        let ((fill, filled), (spent, empty)) = (mpsc::sync_channel(BATCHES_AHEAD), mpsc::channel());
        Self { current: Batch::default(), filled, spent, thread: thread::spawn(move || read(reader, &empty, &fill)) }
    }

    /// `None` once the capture has ended or failed, and `finish` then says which.
    pub fn next_batch(&mut self) -> Option<&Batch> {
        let done = std::mem::replace(&mut self.current, self.filled.recv().ok()?);
        // The thread may have read its last batch already.
        let _ = self.spent.send(done);
        Some(&self.current)
    }

    pub fn finish(self) -> Result<Vec<Warning>, Error> {
        self.thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}

fn read(mut reader: Reader, empty: &Receiver<Batch>, filled: &SyncSender<Batch>) -> Result<Vec<Warning>, Error> {
    loop {
        let mut batch = empty.try_recv().unwrap_or_default();
        let more = fill(&mut reader, &mut batch.segments);
        batch.bytes_read = reader.bytes_read();
        if filled.send(batch).is_err() || !more? {
            return Ok(reader.warnings());
        }
    }
}

/// Returns whether there may be more.
fn fill(reader: &mut Reader, segments: &mut Vec<Segment>) -> Result<bool, Error> {
    segments.clear();
    let started = Instant::now();
    while segments.len() < BATCH && started.elapsed() < PATIENCE {
        for _ in 0..STRIDE {
            let Some(segment) = reader.next_segment()? else { return Ok(false) };
            segments.push(*segment);
        }
    }
    Ok(true)
}
