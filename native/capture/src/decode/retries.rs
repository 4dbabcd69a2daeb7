//! Remembers recent 802.11 frames, because one that a radio sends again is not one that TCP sent again.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};

use crate::Segment;

/// With block acknowledgements a retry may follow a thousand other frames, from each of several stations.
const REMEMBERED: usize = 16_384;

/// Holds between `REMEMBERED` and twice as many frames.
#[derive(Default)]
pub(super) struct Retries {
    newer: HashSet<u64>,
    older: HashSet<u64>,
}

impl Retries {
    /// Returns whether this segment has been seen in this frame before. A receiver goes by the two addresses and the
    /// sequence control (IEEE 802.11-2020, 10.3.2.14). That number wraps within a second, so the segment counts too.
    pub fn note(&mut self, header: &[u8; 24], segment: &Segment) -> bool {
        let Segment { interface, src_port, dst_port, seq, ack, ip_id, payload_len, checksum, .. } = segment;
        let mut hasher = DefaultHasher::new();
        (&header[4..16], &header[22..], interface, src_port, dst_port, seq, ack, ip_id, payload_len, checksum)
            .hash(&mut hasher);
        let key = hasher.finish();
        if self.newer.len() == REMEMBERED {
            std::mem::swap(&mut self.newer, &mut self.older);
            self.newer.clear();
        }
        !self.newer.insert(key) || self.older.contains(&key)
    }
}
