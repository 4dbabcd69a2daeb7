//! Things to do later. Those due at the same moment come out in the order in which they went in.

use std::collections::BTreeMap;

use crate::Nanos;

pub struct Schedule<T> {
    due: BTreeMap<(Nanos, u64), T>,
    added: u64,
}

impl<T> Default for Schedule<T> {
    fn default() -> Self {
        Self { due: BTreeMap::new(), added: 0 }
    }
}

impl<T> Schedule<T> {
    pub fn add(&mut self, time: Nanos, item: T) {
        self.added += 1;
        self.due.insert((time, self.added), item);
    }

    /// `Nanos::MAX` when there is nothing.
    pub fn next_time(&self) -> Nanos {
        self.due.first_key_value().map_or(Nanos::MAX, |((time, _), _)| *time)
    }

    pub fn pop(&mut self) -> Option<T> {
        self.due.pop_first().map(|(_, item)| item)
    }
}
