//! Joining segments for a host with offloads.

mod support;

use lossprint_link::coalesce::{Joined, segment_bytes};
use lossprint_link::packet::{Header, Packet};
use support::tcp;

fn packet(frame: Vec<u8>) -> Packet {
    Packet { header: Header::parse(&frame), ip_bytes: frame.len() - 14, frame, source: 0, destination: 1 }
}

fn segment(seq: u32, payload: usize) -> Packet {
    packet(tcp(0, 1, 1, seq, payload))
}

#[test]
fn consecutive_segments_join_up_to_a_short_one() {
    let mut joined = Joined::new(segment(u32::MAX - 99, 100));
    assert!(joined.take(&segment(0, 100)) && joined.take(&segment(100, 30)));
    assert!(!joined.take(&segment(130, 100)));
    let (division, frame) = joined.finish();
    assert_eq!((frame.len(), u16::from_be_bytes([frame[16], frame[17]])), (54 + 230, 40 + 230));
    assert_eq!(segment_bytes(&division), 100);
}

#[test]
fn nothing_that_a_receiver_should_notice_is_hidden() {
    let changed = |at: usize| {
        let mut frame = tcp(0, 1, 1, 100, 100);
        frame[at] ^= 1;
        packet(frame)
    };
    let mut joined = Joined::new(segment(0, 100));
    // A gap, a repeat, a longer segment; another ECN mark, address, port, acknowledgement, flag and window.
    let others = [segment(200, 100), segment(0, 100), segment(100, 101)];
    assert!(!others.into_iter().chain([15, 29, 35, 45, 47, 49].map(changed)).any(|other| joined.take(&other)));
    assert_eq!(joined.finish(), ([0; 10], tcp(0, 1, 1, 0, 100)));
}
