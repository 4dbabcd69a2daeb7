//! Puts rows in order while they stream, in bounded memory.

/// Rows that wait until no earlier one can come.
pub struct Ordered<T> {
    waiting: Vec<T>,
}

impl<T> Default for Ordered<T> {
    fn default() -> Self {
        Self { waiting: Vec::new() }
    }
}

impl<T> Ordered<T> {
    pub fn push(&mut self, row: T) {
        // A short flow has one loss or two, and a `Vec` would start with room for four.
        self.waiting.reserve_exact(usize::from(self.waiting.capacity() == 0));
        self.waiting.push(row);
    }

    pub fn len(&self) -> usize {
        self.waiting.len()
    }

    /// Takes, in order, the rows with a key below `bound`. If over `limit` would still wait, half of those go too.
    pub fn release<K: Ord>(&mut self, key: impl Fn(&T) -> K, bound: K, limit: usize) -> std::vec::Drain<'_, T> {
        // Rows come nearly in order, which this sort takes in linear time.
        self.waiting.sort_by_key(&key);
        let ready = self.waiting.partition_point(|row| key(row) < bound);
        let too_many = self.waiting.len() - ready > limit;
        self.waiting.drain(..if too_many { self.waiting.len() - limit / 2 } else { ready })
    }
}
