//! The first transmission of every recent byte, in sequence order.

use std::collections::VecDeque;

use crate::sequence::Position;
use crate::time::Nanos;
use crate::transmission::Transmission;

/// Enough for a window of 100,000 packets that stands still for four round trips.
const MAX_PACKETS: usize = 400_000;

#[derive(Default)]
pub struct Originals {
    sent: VecDeque<Transmission>,
    /// Where the last search ended. The next ACK is nearly always for one of the packets that follow.
    cursor: usize,
}

impl Originals {
    #[inline]
    pub fn push(&mut self, original: Transmission) {
        if self.sent.len() == self.sent.capacity() {
            self.make_room();
        }
        self.sent.push_back(original);
    }

    #[cold]
    fn make_room(&mut self) {
        if self.sent.len() >= MAX_PACKETS {
            self.sent.drain(..MAX_PACKETS / 64);
        } else {
            self.sent.reserve_exact(self.sent.len().clamp(1, MAX_PACKETS - self.sent.len()));
        }
    }

    /// The first packet that ends after `byte`. It holds `byte`, unless that has been forgotten.
    #[inline]
    pub fn seek(&mut self, byte: Position) -> Option<&Transmission> {
        let holds = |at: usize| self.sent.get(at).is_some_and(|sent| sent.start <= byte && byte < sent.end());
        self.cursor = [self.cursor + 1, self.cursor + 2, self.cursor]
            .into_iter()
            .find(|&at| holds(at))
            .unwrap_or_else(|| self.sent.partition_point(|sent| sent.end() <= byte));
        self.sent.get(self.cursor)
    }

    /// The packet that holds `byte`.
    #[inline]
    pub fn at(&mut self, byte: Position) -> Option<&Transmission> {
        self.seek(byte).filter(|sent| sent.start <= byte)
    }

    /// Forgets the packets that end by `position` and were sent before `time`.
    pub fn forget(&mut self, position: Position, time: Nanos) {
        let old = self.sent.partition_point(|sent| sent.end() <= position && sent.time < time);
        self.sent.drain(..old);
        self.cursor = self.cursor.saturating_sub(old);
    }

    pub fn release_memory(&mut self) {
        self.sent.shrink_to_fit();
    }
}
