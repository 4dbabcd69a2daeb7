//! Frames of any link type: link layers, their tags, and the 802.11 family. The first byte picks the link type.

#![no_main]

const LINK_TYPES: [u32; 16] = [1, 105, 119, 127, 163, 192, 113, 276, 0, 9, 51, 104, 101, 219, 239, 147];

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some((&choice, script)) = bytes.split_first() else { return };
    lossprint_fuzz::decode(LINK_TYPES[usize::from(choice) % LINK_TYPES.len()], script, |frame, _| frame.to_vec());
});
