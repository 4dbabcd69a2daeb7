//! A window onto a file's bytes, decompressed if need be.

use std::io::{self, Cursor, Read};

use crate::error::Stop;

pub(crate) type Stream = Box<dyn Read + Send>;

/// Small enough to stay in the processor's cache between the kernel's copy and the decoder's reads.
const BUFFER_BYTES: usize = 128 << 10;

/// A compressed capture is sometimes compressed again on its way; more than this is not an accident.
const MAX_COMPRESSION_LAYERS: usize = 3;

/// `xz -9` needs 65 MiB. zstd's own default limit is 128 MiB.
const XZ_MEMORY_BYTES: u64 = 256 << 20;

pub(crate) struct Input {
    stream: Stream,
    buffer: Vec<u8>,
    start: usize,
    end: usize,
}

impl Input {
    /// Compression is recognised by content, since names lie and pipes have none.
    pub fn new(mut stream: Stream) -> Result<Self, Stop> {
        for _ in 0..=MAX_COMPRESSION_LAYERS {
            let mut magic = Vec::new();
            stream.by_ref().take(6).read_to_end(&mut magic)?;
            let whole = Cursor::new(magic.clone()).chain(stream);
            stream = match magic[..] {
                [0x1f, 0x8b, ..] => Box::new(flate2::read::MultiGzDecoder::new(whole)),
                // The second form is a skippable frame, with which pzstd begins.
                [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
                    Box::new(zstd::Decoder::new(whole)?)
                }
                [0xfd, b'7', b'z', b'X', b'Z', 0] => {
                    let xz =
                        liblzma::stream::Stream::new_stream_decoder(XZ_MEMORY_BYTES, liblzma::stream::CONCATENATED);
                    Box::new(liblzma::read::XzDecoder::new_stream(whole, xz.map_err(io::Error::from)?))
                }
                _ => return Ok(Self { stream: Box::new(whole), buffer: vec![0; BUFFER_BYTES], start: 0, end: 0 }),
            };
        }
        Err(Stop::Damaged(format!("it is compressed more than {MAX_COMPRESSION_LAYERS} times over")))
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
    pub fn skip(&mut self, mut len: usize) -> Result<(), Stop> {
        while len > 0 {
            self.require(1)?;
            len -= self.take(len.min(self.end - self.start)).len();
        }
        Ok(())
    }

    #[cold]
    fn refill(&mut self, len: usize) -> Result<bool, Stop> {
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
