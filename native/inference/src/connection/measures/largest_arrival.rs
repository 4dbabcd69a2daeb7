//! The largest wire segment that is known to have arrived. An MTU black hole keeps it below the size that is lost.

use crate::base::sequence::{Position, Span};
use crate::evidence::transmission::Transmission;

#[derive(Default)]
pub struct LargestArrival {
    bytes: u32,
    /// A packet that stands for several segments has been sent again.
    offloads: bool,
    /// The size to which the sender has fallen back (RFC 4821, 7.7).
    reduced: Option<u32>,
}

impl LargestArrival {
    #[inline(always)]
    pub fn bytes(&self) -> u32 {
        self.bytes
    }

    pub fn on_repeat(&mut self, original: &Transmission, repeat: &Transmission) {
        self.offloads |= original.len > original.mss.into();
        let is_part = repeat.len < original.mss.into() && repeat.end() < original.end();
        if is_part && repeat.observed.is_captured() {
            self.reduced = self.reduced.or(Some(repeat.len));
        }
    }

    /// The bytes of `sent` that lie in `span` have arrived, and with them the segment that holds the first.
    pub fn on_arrival(&mut self, sent: &Transmission, span: &Span) {
        if sent.observed.is_captured() {
            let before = sent.segment_at(span.start.max(sent.start)) as Position * Position::from(sent.mss);
            let size = (sent.len - before as u32).min(sent.mss.into());
            // An offload cuts packets at the sender's present size, which the capture does not show.
            self.bytes = self.bytes.max(self.reduced.filter(|_| self.offloads).map_or(size, |most| size.min(most)));
        }
    }
}
