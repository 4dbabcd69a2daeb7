//! Undoes compression. It is recognised by content, since names lie and pipes have none.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, Read, Write};
use std::path::Path;

use crate::error::{Error, Stop};
use crate::input::Stream;

/// A compressed capture is sometimes compressed again on its way; more than this is not an accident.
const MAX_LAYERS: usize = 3;

/// `xz -9` needs 65 MiB. zstd's own default limit is 128 MiB.
const XZ_MEMORY_BYTES: u64 = 256 << 20;

/// The content, and how many layers of compression were around it.
pub(crate) fn undo(mut stream: Stream) -> Result<(Stream, usize), Stop> {
    for layers in 0..=MAX_LAYERS {
        let mut magic = Vec::new();
        stream.by_ref().take(6).read_to_end(&mut magic)?;
        let whole = Cursor::new(magic.clone()).chain(stream);
        stream = match magic[..] {
            [0x1f, 0x8b, ..] => Box::new(flate2::read::MultiGzDecoder::new(whole)),
            // The second form is a skippable frame, with which pzstd begins.
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Box::new(zstd::Decoder::new(whole)?),
            [0xfd, b'7', b'z', b'X', b'Z', 0] => {
                let xz = liblzma::stream::Stream::new_stream_decoder(XZ_MEMORY_BYTES, liblzma::stream::CONCATENATED);
                Box::new(liblzma::read::XzDecoder::new_stream(whole, xz.map_err(io::Error::from)?))
            }
            [b'B', b'Z', b'h', b'1'..=b'9', ..] => Box::new(bzip2::read::MultiBzDecoder::new(whole)),
            // The second form is that of `lz4 -l`.
            [0x04, 0x22, 0x4d, 0x18, ..] | [0x02, 0x21, 0x4c, 0x18, ..] => {
                Box::new(Lz4Frames(lz4_flex::frame::FrameDecoder::new(BufReader::new(Box::new(whole)))))
            }
            _ => return Ok((Box::new(whole), layers)),
        };
    }
    Err(Stop::Damaged(format!("it is compressed more than {MAX_LAYERS} times over")))
}

/// The decoder reports an end after each frame, which would silently drop the rest of files joined by `cat`.
struct Lz4Frames(lz4_flex::frame::FrameDecoder<BufReader<Stream>>);

impl Read for Lz4Frames {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let read = self.0.read(buffer)?;
            if read > 0 || buffer.is_empty() || self.0.get_mut().fill_buf()?.is_empty() {
                return Ok(read);
            }
        }
    }
}

/// How much of a file [`decompress`] wrote.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Decompressed {
    /// The file is not compressed.
    Nothing,
    /// All that came before a cut or damage.
    Part,
    All,
}

/// Writes a compressed file's content, for a program that knows the capture's format but perhaps not its compression.
pub fn decompress(path: &Path, into: &mut impl Write) -> Result<Decompressed, Error> {
    let fail = |kind| Error { name: path.display().to_string(), kind };
    let file = File::open(path).map_err(|error| fail(error.into()))?;
    let (mut stream, layers) = undo(Box::new(file)).map_err(|stop| fail(stop.into()))?;
    if layers == 0 {
        return Ok(Decompressed::Nothing);
    }
    match io::copy(&mut stream, into).map_err(Stop::from) {
        Ok(_) => Ok(Decompressed::All),
        Err(Stop::Fatal(kind)) => Err(fail(kind)),
        Err(_) => Ok(Decompressed::Part),
    }
}
