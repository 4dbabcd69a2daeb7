mod support;

use lossprint_guest::segments::cut;
use support::{ACK, MSS, segment};

const FIN_PSH: u8 = 0x09;
const CWR: u8 = 0x80;

fn pieces(frame: &[u8], segment_bytes: usize) -> Vec<Vec<u8>> {
    let mut pieces = Vec::new();
    cut(frame, segment_bytes, |piece| pieces.push(piece));
    pieces
}

/// Across the end of the sequence space. CWR belongs to the first segment, and FIN and PSH to the last.
fn whole_and_parts(ipv6: bool) -> (Vec<u8>, [Vec<u8>; 3]) {
    let at = |offset: usize, bytes, flags| {
        segment(ipv6, [0, 1], (u32::MAX - 2000).wrapping_add(offset as u32), bytes, ACK | flags)
    };
    (at(0, 2 * MSS + 7, CWR | FIN_PSH), [at(0, MSS, CWR), at(MSS, MSS, 0), at(2 * MSS, 7, FIN_PSH)])
}

#[test]
fn ipv6_segments_are_those_that_a_host_would_have_sent_one_by_one() {
    let (whole, parts) = whole_and_parts(true);
    assert_eq!(pieces(&whole, MSS), parts);
}

#[test]
fn ipv4_segments_also_get_the_next_id_and_a_right_checksum() {
    let (whole, parts) = whole_and_parts(false);
    let pieces = pieces(&whole, MSS);
    assert_eq!(pieces.len(), 3);
    for ((piece, mut part), id) in pieces.into_iter().zip(parts).zip([u16::MAX, 0, 1]) {
        let sum: u32 = piece[14..34].chunks(2).map(|word| u32::from(word[0]) << 8 | u32::from(word[1])).sum();
        assert_eq!(sum % 0xffff, 0);
        part[18..20].copy_from_slice(&id.to_be_bytes());
        part[24..26].copy_from_slice(&piece[24..26]);
        assert_eq!(piece, part);
    }
}

#[test]
fn what_needs_no_cutting_is_left_as_it_is() {
    let full = segment(false, [0, 1], 0, MSS, ACK);
    for (frame, segment_bytes) in [(&full[..], MSS), (&full, 0), (&full[..20], 1)] {
        assert_eq!(pieces(frame, segment_bytes), [frame]);
    }
}
