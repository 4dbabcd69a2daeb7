//! Timestamp echoes as a check on the capture's order: a sender cannot echo an ACK that is still to come.

use crate::base::sequence::ticks_after;
use crate::base::time::{MILLISECOND, Nanos};

/// The queues of one interface misplace a packet by less.
const TOLERATED: Nanos = 5 * MILLISECOND;
/// A capture that misses an ACK can give the same sign once, but not so often in a row.
const PROOF: u8 = 3;

#[derive(Default)]
pub struct Echoes {
    latest_ack: Option<u32>,
    /// An echo of a timestamp that no ACK has shown yet, and when it passed.
    foretold: Option<(u32, Nanos)>,
    late_in_a_row: u8,
}

impl Echoes {
    #[inline(always)]
    pub fn on_data(&mut self, echo: u32, now: Nanos) {
        if self.latest_ack.is_some_and(|latest| ticks_after(echo, latest) > 0) {
            self.foretold.get_or_insert((echo, now));
        }
    }

    #[inline(always)]
    pub fn on_ack(&mut self, timestamp: u32, now: Nanos) {
        self.latest_ack = Some(timestamp);
        if let Some((echo, passed)) = self.foretold.take_if(|(echo, _)| ticks_after(timestamp, *echo) >= 0)
            && !self.show_late_acks()
        {
            let is_late = timestamp == echo && now - passed > TOLERATED;
            self.late_in_a_row = if is_late { self.late_in_a_row + 1 } else { 0 };
        }
    }

    pub fn show_late_acks(&self) -> bool {
        self.late_in_a_row >= PROOF
    }
}
