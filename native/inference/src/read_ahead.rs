//! Reads and decodes a capture on a thread of its own, which takes a third of the work off the inference.

use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender, SyncSender};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use lossprint_capture::{Datagram, Error, Filled, Reader, Segment, Warning};

/// Enough to make waking a thread cheap, and few enough to stay in the processor's cache.
const BATCH: usize = 2048;
const BATCHES_AHEAD: usize = 4;
/// How long a silent pipe keeps the caller waiting.
const PATIENCE: Duration = Duration::from_millis(50);

#[derive(Default)]
pub struct Batch {
    pub segments: Vec<Segment>,
    pub datagrams: Vec<Datagram>,
    /// Of the files as they are stored, up to the last of these segments.
    pub bytes_read: u64,
    /// They are from a pipe, which had no more.
    pub ran_dry: bool,
}

impl Batch {
    fn clear(&mut self) {
        self.segments.clear();
        self.datagrams.clear();
    }
}

/// What is known of a capture once it has been read.
pub struct Read {
    pub warnings: Vec<Warning>,
    pub lack_of_tcp: Option<Error>,
    /// Packets that the capture program says it missed.
    pub dropped: u64,
}

/// When it is dropped, its thread ends at the next batch. Nothing waits for that, since a pipe may stay silent.
pub struct ReadAhead {
    current: Batch,
    filled: Receiver<Batch>,
    spent: Sender<Batch>,
    thread: JoinHandle<Result<Read, Error>>,
}

impl ReadAhead {
    pub fn of(reader: Reader) -> Self {
        let ((fill, filled), (spent, empty)) = (mpsc::sync_channel(BATCHES_AHEAD), mpsc::channel());
        Self { current: Batch::default(), filled, spent, thread: thread::spawn(move || read(reader, &empty, &fill)) }
    }

    /// `None` once the capture has ended or failed, and `finish` then says which. While a pipe is silent, batches are
    /// empty.
    pub fn next_batch(&mut self) -> Option<&mut Batch> {
        match self.filled.recv_timeout(PATIENCE) {
            // The thread may have read its last batch already.
            Ok(batch) => drop(self.spent.send(std::mem::replace(&mut self.current, batch))),
            Err(RecvTimeoutError::Timeout) => self.current.clear(),
            Err(RecvTimeoutError::Disconnected) => return None,
        }
        Some(&mut self.current)
    }

    pub fn finish(self) -> Result<Read, Error> {
        self.thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}

fn read(mut reader: Reader, empty: &Receiver<Batch>, filled: &SyncSender<Batch>) -> Result<Read, Error> {
    loop {
        let mut batch = empty.try_recv().unwrap_or_default();
        batch.clear();
        let how_far = reader.read_into(&mut batch.segments, &mut batch.datagrams, BATCH);
        (batch.bytes_read, batch.ran_dry) = (reader.bytes_read(), matches!(how_far, Ok(Filled::UntilDry)));
        if filled.send(batch).is_err() || how_far? == Filled::ToTheEnd {
            let dropped = reader.counts().dropped_by_capture;
            return Ok(Read { warnings: reader.warnings(), lack_of_tcp: reader.lack_of_tcp(), dropped });
        }
    }
}
