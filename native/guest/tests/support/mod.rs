//! Frames as a host's device sends them.

pub const MSS: usize = 1460;
pub const ACK: u8 = 0x10;

/// A TCP segment between two numbered hosts. Each byte of its payload tells where it lies in the stream.
pub fn segment(ipv6: bool, [from, to]: [u8; 2], seq: u32, payload_bytes: usize, flags: u8) -> Vec<u8> {
    let mut frame = vec![0; 12];
    if ipv6 {
        frame.extend([0x86, 0xdd, 0x60, 0, 0, 0]);
        frame.extend((20 + payload_bytes as u16).to_be_bytes());
        frame.extend([6, 64]);
        [from, to].iter().for_each(|&host| frame.extend((0x2001 << 112 | u128::from(host)).to_be_bytes()));
    } else {
        frame.extend([8, 0, 0x45, 0]);
        frame.extend((40 + payload_bytes as u16).to_be_bytes());
        frame.extend([0xff, 0xff, 0x40, 0, 64, 6, 0, 0, 10, 0, 0, from, 10, 0, 0, to]);
    }
    frame.extend([0, 1, 0, 2]);
    frame.extend(seq.to_be_bytes());
    frame.extend([0, 0, 0, 0, 0x50, flags, 0, 0, 0, 0, 0, 0]);
    frame.extend((0..payload_bytes).map(|offset| seq.wrapping_add(offset as u32) as u8));
    frame
}
