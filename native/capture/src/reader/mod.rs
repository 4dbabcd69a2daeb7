//! One capture, or a set of files, as a single stream of segments and datagrams.

mod source;

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use self::source::{Source, Step, Tally};
use crate::container::Origin;
use crate::input::Stream;
use crate::traffic::Traffic;
use crate::{Census, Counts, Datagram, Error, ErrorKind, Segment, Warning};

const STANDARD_INPUT: &str = "-";

/// Neighbours in a rotated set interleave by the few packets that were stored out of order. Files that take turns more
/// often than this were captured side by side.
const MAX_INTERRUPTIONS: u32 = 20;

/// Hands out a capture's TCP segments in the order in which they are stored, and a set's files in order of time.
///
/// ```no_run
/// # fn main() -> Result<(), lossprint_capture::Error> {
/// let mut reader = lossprint_capture::Reader::open(&["sender.pcap.zst"])?;
/// while let Some(segment) = reader.next_segment()? {
///     println!("{} bytes from {}", segment.payload_len, segment.src);
/// }
/// reader.warnings().iter().for_each(|warning| eprintln!("{warning}"));
/// # Ok(()) }
/// ```
pub struct Reader {
    name: String,
    current: Option<Box<Source>>,
    /// The other files, the earliest last.
    waiting: Vec<Waiting>,
    /// When the earliest waiting file's turn comes.
    switch_ns: i64,
    has_pipe: bool,
    tally: Tally,
    bytes_read: Arc<AtomicU64>,
}

/// Why [`Reader::read`] stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Filled {
    ToTheLimit,
    UntilDry,
    ToTheEnd,
}

struct Waiting {
    next_ns: i64,
    file: Member,
}

enum Member {
    /// Closed until its turn, since a set may have more files than a process may hold open.
    Closed(PathBuf),
    /// Holds a segment that has not been handed out.
    Open(Box<Source>),
}

impl Reader {
    /// Opens a capture, or the files of a set in any order. `-` is standard input.
    pub fn open(paths: &[impl AsRef<Path>]) -> Result<Self, Error> {
        Self::open_with(paths, false)
    }

    /// With a `spare_core`, a single compressed file is decompressed on a thread of its own.
    pub fn open_with(paths: &[impl AsRef<Path>], spare_core: bool) -> Result<Self, Error> {
        let mut seen = HashSet::new();
        let mut paths: Vec<&Path> = paths.iter().map(AsRef::as_ref).collect();
        paths.retain(|path| seen.insert(path.canonicalize().unwrap_or_else(|_| path.to_path_buf())));
        if let [path] = paths[..] {
            return Self::of_stream(&name_of(path), open_stream(path)?, origin(path, spare_core));
        }
        let mut reader = Self::named(format!("The set of {} files", paths.len()));
        for path in paths {
            match reader.enlist(path) {
                Err(Error { name, kind: ErrorKind::Empty }) => {
                    reader.tally.warnings.push(Warning::EmptyMember { name })
                }
                Err(Error { name, kind: ErrorKind::Cut }) => {
                    reader.tally.warnings.push(Warning::Cut { name, packets: 0 });
                }
                other => other?,
            }
        }
        Ok(reader)
    }

    /// Reads a capture from any stream. `name` is what messages call it.
    pub fn new(name: &str, stream: impl Read + Send + 'static) -> Result<Self, Error> {
        Self::of_stream(name, stream, Origin::Pipe)
    }

    fn of_stream(name: &str, stream: impl Read + Send + 'static, origin: Origin) -> Result<Self, Error> {
        let mut reader = Self::named(name.to_owned());
        reader.has_pipe = origin == Origin::Pipe;
        reader.current = Some(Source::new(name.to_owned(), reader.metered(stream), origin)?);
        Ok(reader)
    }

    /// Gives each datagram a digest, which takes longer than all its decoding.
    pub fn with_digests(mut self) -> Self {
        self.tally.decoder.makes_digests = true;
        self
    }

    /// Leaves every frame number 0, for a copy of a capture whose numbers would mislead.
    pub fn without_frames(mut self) -> Self {
        self.tally.hides_frames = true;
        self
    }

    /// Whether a read may wait for another program.
    pub fn has_pipe(&self) -> bool {
        self.has_pipe
    }

    /// Whether it keeps a core busy beside the caller's.
    pub fn has_thread(&self) -> bool {
        self.current.as_ref().is_some_and(|source| source.container.is_ahead)
    }

    /// The next segment, or `None` after the last. A capture that ends without any is an error that says why.
    #[inline]
    pub fn next_segment(&mut self) -> Result<Option<&Segment>, Error> {
        loop {
            self.tally.decoder.datagrams.clear();
            while !self.step()? {}
            match &mut self.current {
                Some(source) if !source.datagrams.is_empty() => source.datagrams.clear(),
                Some(_) => return Ok(self.current.as_ref().map(|source| &source.segment)),
                None => return self.lack_of_tcp().map_or(Ok(None), Err),
            }
        }
    }

    /// Reads `limit` segments and datagrams, or fewer if a pipe has no more at hand: what has come never waits for what
    /// has not. Each segment is lent to `take` where it was decoded. At the end, see [`Self::lack_of_tcp`].
    #[inline(always)]
    pub fn read(
        &mut self,
        limit: usize,
        datagrams: &mut Vec<Datagram>,
        mut take: impl FnMut(&Segment),
    ) -> Result<Filled, Error> {
        let (mut filled, mut left) = (Filled::ToTheLimit, limit);
        while left > 0 {
            if let Some(source) = &mut self.current {
                // One is left for the step, so that it need not ask.
                left -= source.take_plain(left - 1, self.switch_ns, &mut self.tally, &mut take);
            }
            left -= 1;
            if !self.step()? {
                filled = Filled::UntilDry;
                break;
            }
            match &mut self.current {
                Some(source) if source.datagrams.is_empty() => take(&source.segment),
                Some(source) => datagrams.append(&mut source.datagrams),
                None => {
                    filled = Filled::ToTheEnd;
                    break;
                }
            }
        }
        // Those that shared a Wi-Fi aggregate with TCP.
        datagrams.append(&mut self.tally.decoder.datagrams);
        Ok(filled)
    }

    /// Why a capture that has been read to its end gave no segment. `None` if it gave one.
    pub fn lack_of_tcp(&self) -> Option<Error> {
        (self.tally.counts.segments == 0).then(|| self.why_no_segments())
    }

    /// Moves on to the next segment or the end. Returns false instead, once, if that may mean waiting for a pipe.
    #[inline(always)]
    fn step(&mut self) -> Result<bool, Error> {
        if let Some(source) = &mut self.current {
            match source.step(&mut self.tally)? {
                Step::Segment if source.segment.time_ns <= self.switch_ns => return Ok(true),
                Step::Segment => {}
                Step::Dry => return Ok(false),
                Step::End => self.current = None,
            }
        }
        self.switch().map(|()| true)
    }

    pub fn counts(&self) -> Counts {
        self.tally.decoder.complete(self.tally.counts)
    }

    /// Bytes taken from the files as they are stored, so that progress can be shown against their sizes.
    pub fn bytes_read(&self) -> u64 {
        self.bytes_read.load(Ordering::Relaxed)
    }

    /// Complete once `next_segment` has returned `None`.
    pub fn warnings(&self) -> Vec<Warning> {
        let counts = self.counts();
        let unread = self.tally.decoder.others().filter(|(traffic, _)| traffic.may_hold_tcp());
        let (links, unread): (Vec<_>, Vec<_>) =
            unread.partition(|(traffic, _)| matches!(traffic, Traffic::LinkType(_)));
        let (links, unread) = (Census::of(links), Census::of(unread));
        let counted = [
            (counts.dropped_by_capture, Warning::DroppedByCapture(counts.dropped_by_capture)),
            (counts.headers_cut, Warning::HeadersCut(counts.headers_cut)),
            (counts.malformed, Warning::Malformed(counts.malformed)),
            (counts.too_deep, Warning::TooDeep(counts.too_deep)),
            (links.packets(), Warning::ForeignLinks(links)),
            (unread.packets(), Warning::Unread(unread)),
            (counts.incomplete, Warning::Incomplete(counts.incomplete)),
            (counts.untimed, Warning::Untimed(counts.untimed)),
        ];
        let counted = counted.into_iter().filter(|(count, _)| *count > 0).map(|(_, warning)| warning);
        self.tally.warnings.iter().cloned().chain(counted).collect()
    }

    fn named(name: String) -> Self {
        let (tally, bytes_read) = Default::default();
        Self { name, current: None, waiting: Vec::new(), switch_ns: i64::MAX, has_pipe: false, tally, bytes_read }
    }

    fn metered(&self, stream: impl Read + Send + 'static) -> Stream {
        Box::new(Metered { stream, total: Arc::clone(&self.bytes_read) })
    }

    /// Finds when a file of a set begins. Names cannot tell: `x10` sorts before `x2`, and a ring reuses its names.
    fn enlist(&mut self, path: &Path) -> Result<(), Error> {
        if !is_pipe(path) {
            let mut source = Source::new(name_of(path), open_stream(path)?, origin(path, false))?;
            let next_ns = if source.advance(&mut Tally::default())? { source.segment.time_ns } else { 0 };
            self.wait(next_ns, Member::Closed(path.to_owned()));
        } else if let Some(pipe) = self.start(path)? {
            self.has_pipe = true;
            self.wait(pipe.segment.time_ns, Member::Open(pipe));
        }
        Ok(())
    }

    /// Opens a file and reads its first segment, if it has one.
    fn start(&mut self, path: &Path) -> Result<Option<Box<Source>>, Error> {
        let mut source = Source::new(name_of(path), self.metered(open_stream(path)?), origin(path, false))?;
        Ok(source.advance(&mut self.tally)?.then_some(source))
    }

    fn wait(&mut self, next_ns: i64, file: Member) {
        let at = self.waiting.partition_point(|other| other.next_ns > next_ns);
        self.waiting.insert(at, Waiting { next_ns, file });
    }

    /// Makes the file with the earliest segment the current one.
    #[cold]
    fn switch(&mut self) -> Result<(), Error> {
        let interrupted = self.current.take();
        while self.current.is_none() {
            self.current = match self.waiting.pop().map(|waiting| waiting.file) {
                Some(Member::Open(source)) => Some(source),
                Some(Member::Closed(path)) => self.start(&path)?,
                None => break,
            };
        }
        match (interrupted, self.current.is_some()) {
            (Some(mut source), true) => {
                source.interruptions = source.interruptions.saturating_add(1);
                self.note_overlap(&source);
                self.wait(source.segment.time_ns, Member::Open(source));
            }
            (Some(source), false) => self.current = Some(source),
            (None, _) => {}
        }
        self.switch_ns = self.waiting.last().map_or(i64::MAX, |waiting| waiting.next_ns);
        Ok(())
    }

    fn note_overlap(&mut self, interrupted: &Source) {
        let Some(current) = &self.current else { return };
        let warnings = &mut self.tally.warnings;
        if interrupted.interruptions == MAX_INTERRUPTIONS
            && !warnings.iter().any(|warning| matches!(warning, Warning::Overlap { .. }))
        {
            warnings.push(Warning::Overlap { first: interrupted.name.clone(), second: current.name.clone() });
        }
    }

    fn why_no_segments(&self) -> Error {
        let (counts, decoder) = (self.counts(), &self.tally.decoder);
        let foreign_link = decoder.others().find_map(|(traffic, _)| match traffic {
            Traffic::LinkType(link_type) => Some(link_type),
            _ => None,
        });
        let troubles = [
            ("headers cut by the snap length", counts.headers_cut),
            ("impossible headers", counts.malformed),
            ("too many nested headers", counts.too_deep),
            ("fragments that make no whole", counts.incomplete),
        ];
        let others = decoder.others().map(|(traffic, packets)| (traffic.to_string(), packets));
        let mut census = Census::of(others.chain(troubles.map(|(name, packets)| (name.to_owned(), packets))));
        if census.0.is_empty() {
            census = Census::of([("fragments of other protocols", counts.packets)]);
        }
        let kind = match (foreign_link, self.tally.warnings.first()) {
            (Some(link_type), _) => ErrorKind::ForeignLinkType(link_type),
            _ if counts.headers_cut > counts.unread => ErrorKind::HeadersCut,
            _ if counts.unread + counts.malformed + counts.too_deep + counts.incomplete > 0 => {
                ErrorKind::Unread(census)
            }
            _ if counts.packets > 0 => ErrorKind::NoTcp(census),
            (_, Some(Warning::Cut { .. })) => ErrorKind::Cut,
            (_, Some(Warning::Damaged { reason, .. })) => ErrorKind::Damaged(reason.clone()),
            _ => ErrorKind::NoPackets,
        };
        Error { name: self.name.clone(), kind }
    }
}

fn name_of(path: &Path) -> String {
    if path == STANDARD_INPUT { "Standard input".to_owned() } else { path.display().to_string() }
}

fn is_pipe(path: &Path) -> bool {
    path == STANDARD_INPUT || !path.is_file()
}

fn origin(path: &Path, spare_core: bool) -> Origin {
    if is_pipe(path) { Origin::Pipe } else { Origin::File { spare_core } }
}

fn open_stream(path: &Path) -> Result<Stream, Error> {
    let fail = |kind| Error { name: name_of(path), kind };
    if path == STANDARD_INPUT {
        Ok(Box::new(io::stdin()))
    } else if path.is_dir() {
        Err(fail(ErrorKind::Folder))
    } else {
        Ok(Box::new(File::open(path).map_err(|error| fail(error.into()))?))
    }
}

struct Metered<R> {
    stream: R,
    total: Arc<AtomicU64>,
}

impl<R: Read> Read for Metered<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.stream.read(buffer)?;
        self.total.fetch_add(read as u64, Ordering::Relaxed);
        Ok(read)
    }
}
