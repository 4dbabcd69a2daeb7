//! Which bytes the receiver has said that it holds.

use std::collections::BTreeMap;

use crate::base::sequence::{Position, Span};

/// The cumulative ACK, and the SACK blocks above it (RFC 6675, 3).
#[derive(Default)]
pub struct Scoreboard {
    cumulative: Position,
    /// Each block's end by its start. Blocks neither overlap nor touch.
    blocks: BTreeMap<Position, Position>,
    highest: Position,
}

impl Scoreboard {
    pub fn new(cumulative: Position) -> Self {
        Self { cumulative, blocks: BTreeMap::new(), highest: cumulative }
    }

    pub fn cumulative(&self) -> Position {
        self.cumulative
    }

    /// The end of the highest byte held.
    pub fn highest(&self) -> Position {
        self.highest
    }

    /// The end of the run of bytes from `byte` on that are all held, or all not; and which of the two.
    pub fn run_from(&self, byte: Position) -> (Position, bool) {
        if byte < self.cumulative {
            return (self.cumulative, true);
        }
        match self.blocks.range(..=byte).next_back() {
            Some((_, &end)) if end > byte => (end, true),
            _ => (self.blocks.range(byte..).next().map_or(Position::MAX, |(&start, _)| start), false),
        }
    }

    /// The starts of the holes below the highest block, ascending.
    pub fn holes(&self) -> impl Iterator<Item = Position> {
        std::iter::once(self.cumulative).chain(self.blocks.values().copied()).take(self.blocks.len())
    }

    /// Moves the cumulative ACK up to `ack`, and calls `news` with the bytes not held before.
    #[inline(always)]
    pub fn advance(&mut self, ack: Position, mut newly_acked: impl FnMut(Span)) {
        if ack <= self.cumulative {
            return;
        }
        let mut from = self.cumulative;
        while self.highest > from
            && let Some(block) = self.blocks.first_entry().filter(|block| *block.key() < ack)
        {
            let (start, end) = block.remove_entry();
            if from < start {
                newly_acked(from..start);
            }
            from = end;
            if end > ack {
                self.blocks.insert(ack, end);
            }
        }
        if from < ack {
            newly_acked(from..ack);
        }
        self.cumulative = ack;
        self.highest = self.highest.max(ack);
    }

    /// Adds a SACK block, and calls `news` with the bytes not held before.
    pub fn add(&mut self, block: Span, mut newly_acked: impl FnMut(Span)) {
        let Span { mut start, mut end } = block.start.max(self.cumulative)..block.end;
        if start >= end {
            return;
        }
        self.highest = self.highest.max(end);
        // Nearly every block repeats the top one, or makes it longer.
        if let Some(mut top) = self.blocks.last_entry().filter(|top| (*top.key()..=*top.get()).contains(&start)) {
            if *top.get() < end {
                newly_acked(top.insert(end)..end);
            }
            return;
        }
        let mut from = start;
        if let Some((&lower, &lower_end)) = self.blocks.range(..=start).next_back().filter(|(_, e)| **e >= start) {
            if lower_end >= end {
                return;
            }
            self.blocks.remove(&lower);
            (start, from) = (lower, lower_end);
        }
        let last = end;
        while let Some((&upper, &upper_end)) = self.blocks.range(from..=last.max(from)).next() {
            self.blocks.remove(&upper);
            if from < upper {
                newly_acked(from..upper);
            }
            from = upper_end;
            end = end.max(upper_end);
        }
        if from < end {
            newly_acked(from..end);
        }
        self.blocks.insert(start, end);
    }

    /// Forgets the lowest blocks, while there are more than `limit`.
    pub fn trim(&mut self, limit: usize) {
        while self.blocks.len() > limit {
            self.blocks.pop_first();
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn agrees_with_one_flag_for_each_byte(acks in prop::collection::vec((0..8u8, 0..60i64, 0..12i64), 0..40)) {
            let (mut scoreboard, mut held) = (Scoreboard::new(0), [false; 80]);
            for (kind, start, len) in acks {
                let mut newly_acked = Vec::new();
                let span = if kind == 0 { 0..start } else { start..start + len };
                if kind == 0 { scoreboard.advance(start, |span| newly_acked.push(span)) } else { scoreboard.add(span.clone(), |span| newly_acked.push(span)) }
                let expected: Vec<_> = span.filter(|&byte| !std::mem::replace(&mut held[byte as usize], true)).collect();
                prop_assert_eq!(newly_acked.into_iter().flatten().collect::<Vec<_>>(), expected);
                for byte in 0..80 {
                    let (end, is_held) = scoreboard.run_from(byte);
                    prop_assert!(end > byte && (byte..end.min(80)).all(|b| held[b as usize] == is_held));
                }
            }
        }
    }
}
