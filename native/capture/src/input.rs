//! A window onto a file's bytes.

use std::io::{self, Read};

use crate::error::Stop;

pub(crate) type Stream = Box<dyn Read + Send>;

/// Small enough to stay in the processor's cache between the kernel's copy and the decoder's reads.
const BUFFER_BYTES: usize = 128 << 10;

pub(crate) struct Input {
    stream: Stream,
    buffer: Vec<u8>,
    start: usize,
    end: usize,
    /// Bytes that are to be passed over and have not been read yet.
    to_skip: usize,
    /// Whether to return [`Stop::Dry`] once before each read. Callers take nothing until a record is whole, so they
    /// can simply try again.
    pub announces_reads: bool,
    announced: bool,
}

impl Input {
    pub fn new(stream: Stream) -> Self {
        let buffer = vec![0; BUFFER_BYTES];
        Self { stream, buffer, start: 0, end: 0, to_skip: 0, announces_reads: false, announced: false }
    }

    /// The bytes that are read and not yet taken.
    #[inline(always)]
    pub fn available(&self) -> &[u8] {
        &self.buffer[self.start..self.end]
    }

    /// Consumes `len` bytes, which must be available.
    #[inline(always)]
    pub fn take(&mut self, len: usize) -> &[u8] {
        let start = self.start;
        self.start += len;
        &self.buffer[start..self.start]
    }

    /// Makes `len` bytes available, or returns false if the file ends first. The caller bounds `len`.
    #[inline]
    pub fn fill(&mut self, len: usize) -> Result<bool, Stop> {
        if self.end - self.start >= len { Ok(true) } else { self.refill(len) }
    }

    /// Like `fill`, where the file may not end.
    #[inline]
    pub fn require(&mut self, len: usize) -> Result<&[u8], Stop> {
        if self.fill(len)? { Ok(&self.buffer[self.start..self.start + len]) } else { Err(Stop::Cut) }
    }

    /// Whether the file ends exactly here.
    #[inline]
    pub fn at_end(&mut self) -> Result<bool, Stop> {
        Ok(!self.fill(1)?)
    }

    /// Passes over any number of bytes without holding them.
    pub fn skip(&mut self, len: usize) {
        self.to_skip = len - self.take(len.min(self.end - self.start)).len();
    }

    #[cold]
    fn refill(&mut self, len: usize) -> Result<bool, Stop> {
        self.announced = self.announces_reads && !self.announced;
        if self.announced {
            return Err(Stop::Dry);
        }
        let to_skip = std::mem::take(&mut self.to_skip) as u64;
        if io::copy(&mut self.stream.by_ref().take(to_skip), &mut io::sink())? < to_skip {
            return Err(Stop::Cut);
        }
        self.buffer.copy_within(self.start..self.end, 0);
        (self.start, self.end) = (0, self.end - self.start);
        if self.buffer.len() < len {
            self.buffer.resize(len, 0);
        }
        while self.end < len {
            match self.stream.read(&mut self.buffer[self.end..]) {
                Ok(0) => return Ok(false),
                Ok(read) => self.end += read,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error.into()),
            }
        }
        Ok(true)
    }
}
