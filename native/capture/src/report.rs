//! What was read, and what was left out.

use std::fmt;

use crate::{Census, MAX_NESTING};

pub(crate) const CAPTURE_IT_BARE: &str =
    "Capture where the traffic is not encrypted or wrapped, such as on an end host or a tunnel's own interface.";

/// Totals over all the files read so far.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    /// Captured packets of every protocol.
    pub packets: u64,
    /// TCP segments handed out. One that came in IP fragments counts once.
    pub segments: u64,
    /// Packets that the capture program says it missed. Only pcapng records this, so 0 proves nothing.
    pub dropped_by_capture: u64,
    /// Packets whose snap length ended before the TCP window field. Some may not have been TCP.
    pub headers_cut: u64,
    /// Packets whose headers contradict themselves.
    pub malformed: u64,
    /// Packets wrapped more than [`MAX_NESTING`] times.
    pub too_deep: u64,
    /// Packets that could hold TCP, but are encrypted, or of a link type or protocol that is not decoded.
    pub unread: u64,
    /// Fragmented packets that could have held TCP, and of which a fragment never came.
    pub incomplete: u64,
    /// Packets stored without a time. They take that of the packet before.
    pub untimed: u64,
}

/// Trouble that leaves some results. Displays as a sentence for the user.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Warning {
    Cut { name: String, packets: u64 },
    Damaged { name: String, packets: u64, reason: String },
    EmptyMember { name: String },
    Overlap { first: String, second: String },
    DroppedByCapture(u64),
    HeadersCut(u64),
    Malformed(u64),
    TooDeep(u64),
    ForeignLinks(Census),
    Unread(Census),
    Incomplete(u64),
    Untimed(u64),
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cut { name, packets } => {
                write!(f, "{name} is cut short. The results cover the {packets} whole packet(s) before the cut.")
            }
            Self::Damaged { name, packets, reason } => {
                write!(f, "{name} is damaged: {reason}. The results cover the {packets} packet(s) before the damage.")
            }
            Self::EmptyMember { name } => write!(f, "{name} is empty and was left out."),
            Self::Overlap { first, second } => write!(
                f,
                "{first} and {second} overlap in time and were merged as one capture. If they come from the two ends \
                 of a path, give the receiver's with --receiver."
            ),
            Self::DroppedByCapture(n) => write!(
                f,
                "The capture program reports that it missed {n} packet(s). A larger buffer (-B) or a shorter snap \
                 length (-s 128) helps."
            ),
            Self::HeadersCut(n) => write!(
                f,
                "{n} packet(s) were left out because the snap length cut their headers. Capture with a larger -s."
            ),
            Self::Malformed(n) => write!(f, "{n} packet(s) with impossible headers were left out."),
            Self::TooDeep(n) => write!(f, "{n} packet(s) wrapped in more than {MAX_NESTING} headers were left out."),
            Self::ForeignLinks(census) => write!(
                f,
                "{census} were left out, because that link type is not decoded. To read them through tshark, save \
                 their interface to a file of its own."
            ),
            Self::Unread(census) => write!(
                f,
                "{} packet(s) that could hold TCP cannot be read and were left out: {census}. {CAPTURE_IT_BARE}",
                census.packets()
            ),
            Self::Incomplete(n) => write!(f, "{n} fragmented packet(s) lacked a fragment and were left out."),
            Self::Untimed(n) => write!(
                f,
                "{n} packet(s) were stored without a time, so loss times and round-trip times cannot be trusted."
            ),
        }
    }
}
