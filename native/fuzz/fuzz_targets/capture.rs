//! Any bytes as a capture file, through the reader and on through inference.

#![no_main]

use std::io::{Cursor, Read};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    // Two reads, so that a record can straddle them.
    let (first, second) = bytes.split_at(bytes.len() / 2);
    let stream = Cursor::new(first.to_vec()).chain(Cursor::new(second.to_vec()));
    lossprint_fuzz::infer(&lossprint_fuzz::read(stream), None, true);
});
