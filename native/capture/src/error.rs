//! Why a capture gave no segments at all. Trouble that leaves some results is a [`Warning`](crate::Warning).

use std::io;

use crate::Census;
use crate::report::CAPTURE_IT_BARE;

/// Displays as one sentence that names the file, the cause and the remedy.
#[derive(Debug, thiserror::Error)]
#[error("{name} {kind}")]
pub struct Error {
    pub name: String,
    pub kind: ErrorKind,
}

#[derive(Debug, thiserror::Error)]
pub enum ErrorKind {
    #[error("cannot be read: {0}. Check the path and its permissions.")]
    Io(#[from] io::Error),
    #[error("is a folder. Name the capture files in it.")]
    Folder,
    #[error("is empty. Check that the capture program started, and that it had room to write.")]
    Empty,
    #[error("holds no packets. Check the interface and the filter that it was captured with.")]
    NoPackets,
    #[error("is not a packet capture. Give a pcap or pcapng file, as `tcpdump -w` writes.")]
    NotACapture,
    #[error("is a {0} archive, not a packet capture. Unpack it first.")]
    Archive(&'static str),
    #[error("is in {0} format, which is read through tshark. Install tshark, or save the file as pcapng in Wireshark.")]
    ForeignFormat(&'static str),
    #[error("has link type {0}, which is read through tshark. Install tshark.")]
    ForeignLinkType(u16),
    #[error("ends before its first packet is whole. Copy or capture it again.")]
    Cut,
    #[error("is damaged before its first packet: {0}. Copy or capture it again.")]
    Damaged(String),
    #[error("keeps too little of each packet to show the TCP header. Capture again with `tcpdump -s 128` or more.")]
    HeadersCut,
    #[error("has no TCP, only {0}. Check the interface and the filter that it was captured with.")]
    NoTcp(Census),
    #[error("shows no TCP that can be read. It has {0}. {CAPTURE_IT_BARE}")]
    Unread(Census),
    /// One of the three above, in a capture with a flow of UDP, and what would make that flow of use.
    #[error("{0} {1}")]
    OnlyUdp(Box<ErrorKind>, String),
}

impl Error {
    /// Whether tshark may read what this crate could not. Some formats have no magic number, so that includes a file
    /// that does not look like a capture.
    pub fn needs_tshark(&self) -> bool {
        matches!(self.kind, ErrorKind::NotACapture | ErrorKind::ForeignFormat(_) | ErrorKind::ForeignLinkType(_))
    }

    /// The cause without the remedy, if the file is known to be a capture of a kind that only Wireshark reads.
    pub fn foreign(&self) -> Option<String> {
        match self.kind {
            ErrorKind::ForeignFormat(format) => Some(format!("{} is in {format} format", self.name)),
            ErrorKind::ForeignLinkType(link) => Some(format!("{} has link type {link}", self.name)),
            _ => None,
        }
    }
}

/// Why a file cannot be read further.
#[derive(Debug)]
pub(crate) enum Stop {
    /// It ends in the middle of something.
    Cut,
    Damaged(String),
    /// Not an end: a pipe has given all that it had, and the next read may wait.
    Dry,
    Fatal(ErrorKind),
}

impl From<io::Error> for Stop {
    fn from(error: io::Error) -> Self {
        // Whatever did not come from the operating system came from a decompressor.
        match error.kind() {
            _ if error.raw_os_error().is_some() => Self::Fatal(error.into()),
            io::ErrorKind::UnexpectedEof => Self::Cut,
            _ => Self::Damaged(format!("it cannot be decompressed ({error})")),
        }
    }
}

impl From<Stop> for ErrorKind {
    fn from(stop: Stop) -> Self {
        match stop {
            Stop::Cut | Stop::Dry => Self::Cut,
            Stop::Damaged(reason) => Self::Damaged(reason),
            Stop::Fatal(kind) => kind,
        }
    }
}
