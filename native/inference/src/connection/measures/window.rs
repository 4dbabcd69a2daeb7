//! The receiver's window, and the time for which it held the sender back.

use crate::base::sequence::Position;
use crate::base::time::Nanos;

pub struct Window {
    /// Known only from the handshake (RFC 7323, 2.2).
    pub scale: Option<u8>,
    /// As last advertised.
    unscaled: Option<u16>,
    /// The window is full when more than this many bytes are outstanding.
    usable: Position,
    full_since: Option<Nanos>,
    pub limited: Nanos,
}

impl Default for Window {
    fn default() -> Self {
        Self { scale: None, unscaled: None, usable: Position::MAX, full_since: None, limited: 0 }
    }
}

impl Window {
    pub fn bytes(&self) -> Option<u32> {
        Some(u32::from(self.unscaled?) << self.scale.or(self.is(0).then_some(0))?)
    }

    /// Whether this is what the receiver last advertised.
    #[inline(always)]
    pub fn is(&self, unscaled: u16) -> bool {
        self.unscaled == Some(unscaled)
    }

    pub fn advertise(&mut self, unscaled: u16, mss: u16) {
        self.unscaled = Some(unscaled);
        // A sender that is held back leaves a little room: it avoids small segments, and gathers large ones for TSO.
        let usable = |bytes: u32| bytes.saturating_sub((bytes / 8).max(mss.into())).into();
        self.usable = if unscaled == 0 { -1 } else { self.bytes().map_or(Position::MAX, usable) };
    }

    /// Takes the bytes outstanding after a packet. Returns since when the window had been full, if it had.
    #[inline(always)]
    pub fn update(&mut self, now: Nanos, outstanding: Position) -> Option<Nanos> {
        let full = outstanding > self.usable;
        if !full && self.full_since.is_none() {
            return None;
        }
        let since = std::mem::replace(&mut self.full_since, full.then_some(now))?;
        // A packet that was held back keeps its time.
        self.limited += (now - since).max(0);
        Some(since)
    }
}
