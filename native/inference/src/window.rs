//! The receiver's window, and the time for which it held the sender back.

use crate::sequence::Position;
use crate::time::Nanos;

#[derive(Default)]
pub struct Window {
    /// Known only from the handshake (RFC 7323, 2.2).
    pub scale: Option<u8>,
    /// As last advertised.
    pub unscaled: Option<u16>,
    full_since: Option<Nanos>,
    pub limited: Nanos,
}

impl Window {
    #[inline]
    pub fn bytes(&self) -> Option<u32> {
        Some(u32::from(self.unscaled?) << self.scale?)
    }

    pub fn is_zero(&self) -> bool {
        self.unscaled == Some(0)
    }

    /// Takes the bytes outstanding after a packet. Returns since when the window had been full, if it had.
    #[inline(always)]
    pub fn update(&mut self, now: Nanos, outstanding: Position, mss: u16) -> Option<Nanos> {
        // A sender that is held back leaves a little room: it avoids small segments, and gathers large ones for TSO.
        let nearly_full = |bytes: u32| Position::from(bytes) - outstanding < (bytes / 8).max(mss.into()).into();
        let full = self.is_zero() || (outstanding > 0 && self.bytes().is_some_and(nearly_full));
        let since = std::mem::replace(&mut self.full_since, full.then_some(now))?;
        self.limited += now - since;
        Some(since)
    }
}
