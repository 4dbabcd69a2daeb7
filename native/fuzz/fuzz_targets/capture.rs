//! Any bytes as a capture file, through the reader and on through inference.

#![no_main]

use std::io::{Cursor, Read};

use lossprint_capture::{MAX_PAYLOAD_BYTES, MAX_TIME_NS, Reader};

/// A few compressed bytes can rightly hold millions of packets. Reading them all would be slow, not wrong.
const MAX_SEGMENTS: usize = 2000;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    // Two reads, so that a record can straddle them.
    let (first, second) = bytes.split_at(bytes.len() / 2);
    let stream = Cursor::new(first.to_vec()).chain(Cursor::new(second.to_vec()));
    let Ok(mut reader) = Reader::new("input", stream) else { return };
    let mut segments = Vec::new();
    while segments.len() < MAX_SEGMENTS
        && let Ok(Some(segment)) = reader.next_segment()
    {
        assert!((0..=MAX_TIME_NS).contains(&segment.time_ns));
        assert!(segment.payload_len <= MAX_PAYLOAD_BYTES);
        assert!(segment.payload_head.len() <= segment.payload_len as usize);
        segments.push(*segment);
    }
    assert_eq!(reader.counts().segments, segments.len() as u64);
    assert!(reader.warnings().iter().all(|warning| warning.to_string().ends_with('.')));
    lossprint_fuzz::infer(&segments, None, true);
});
