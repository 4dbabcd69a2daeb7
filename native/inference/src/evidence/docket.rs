//! The byte ranges whose fate is in question, with the evidence on each.
//!
//! Most bytes are sent once, captured and acknowledged, and never come here.

use std::collections::BTreeMap;

use crate::base::sequence::{Position, Span};
use crate::base::time::Nanos;
use crate::evidence::transmission::Transmission;

/// Linux gives up after 15 timeouts, so no real sender comes near this.
pub const MAX_COPIES: usize = 48;

/// One transmission of a case's bytes.
#[derive(Clone, Copy, Debug)]
pub struct Attempt {
    pub sent: Transmission,
    /// It reached the receiver, which threw it away as too old (RFC 7323, 5.3).
    pub discarded: bool,
}

/// What the first ACK to cover a case's bytes said.
#[derive(Clone, Copy, Debug, Default)]
pub struct Cover {
    pub time: Nanos,
    /// The copy that arrived first, by the evidence so far.
    pub first: usize,
    /// The timestamp echo named that copy.
    pub echoed: bool,
    /// No other copy could have drawn this ACK.
    pub certain: bool,
    /// The ACK ends a silence in which the path lost both this copy's ACK and the last data sent.
    pub blackout: bool,
}

/// Bytes that share one history.
#[derive(Clone, Debug, Default)]
pub struct Case {
    pub end: Position,
    /// In the order of sending.
    pub copies: Vec<Attempt>,
    /// The bytes were still missing when the transmission with this index arrived. So all earlier copies were overtaken.
    pub missing_at: u64,
    pub cover: Option<Cover>,
    /// If the original was merely late, the receiver threw it away as too old.
    pub refusable: bool,
    /// A retransmission of the bytes counts as in flight.
    pub repairing: bool,
    /// When each report came that the bytes had arrived once more.
    pub dsacks: Vec<Nanos>,
}

impl Case {
    pub fn new(end: Position, original: Transmission) -> Self {
        let mut case = Self { end, copies: Vec::with_capacity(2), ..Self::default() };
        case.add(original, false);
        case
    }

    pub fn add(&mut self, sent: Transmission, discarded: bool) {
        if self.copies.len() < MAX_COPIES {
            self.copies.push(Attempt { sent, discarded });
        }
    }

    pub fn latest(&self) -> &Transmission {
        &self.copies[self.copies.len() - 1].sent
    }
}

/// Cases by their first byte. They do not overlap.
#[derive(Default)]
pub struct Docket {
    /// Boxed, because a tree's smallest node has room for eleven, and most short flows have one.
    cases: BTreeMap<Position, Box<Case>>,
    /// No case reaches beyond this, so that the common ACK needs no search.
    end: Option<Position>,
}

impl Docket {
    pub fn len(&self) -> usize {
        self.cases.len()
    }

    pub fn open(&mut self, start: Position, case: Case) {
        self.end = self.end.max(Some(case.end));
        self.cases.insert(start, Box::new(case));
    }

    /// Whether there may be a case at or after `byte`.
    #[inline]
    pub fn reaches(&self, byte: Position) -> bool {
        self.end.is_some_and(|end| end > byte)
    }

    /// Where the last case that overlaps `span` ends.
    pub fn last_end_in(&self, span: &Span) -> Option<Position> {
        let (_, last) = self.reaches(span.start).then(|| self.cases.range(..span.end).next_back())??;
        (last.end > span.start).then_some(last.end)
    }

    /// The case that holds `byte`, with its start.
    pub fn at(&self, byte: Position) -> Option<(Position, &Case)> {
        let (&start, case) = self.cases.range(..=byte).next_back()?;
        (case.end > byte).then_some((start, &**case))
    }

    /// The start of the first case at or after `byte`.
    pub fn next_start(&self, byte: Position) -> Option<Position> {
        self.cases.range(byte..).next().map(|(&start, _)| start)
    }

    pub fn get_mut(&mut self, start: Position) -> Option<&mut Case> {
        self.cases.get_mut(&start).map(|case| &mut **case)
    }

    /// The cases in `span`. One that crosses an edge is first cut in two there.
    pub fn within(&mut self, span: Span) -> impl Iterator<Item = (Position, &mut Case)> {
        self.cut(span.start);
        self.cut(span.end);
        self.cases.range_mut(span).map(|(&start, case)| (start, &mut **case))
    }

    fn cut(&mut self, at: Position) {
        if let Some((_, lower)) = self.cases.range_mut(..at).next_back().filter(|(_, case)| case.end > at) {
            let upper = lower.clone();
            lower.end = at;
            self.cases.insert(at, upper);
        }
    }

    pub fn first(&self) -> Option<(Position, &Case)> {
        self.cases.first_key_value().map(|(&start, case)| (start, &**case))
    }

    pub fn take_first(&mut self) -> Option<(Position, Box<Case>)> {
        let first = self.cases.pop_first();
        if self.cases.is_empty() {
            *self = Self::default();
        }
        first
    }
}
