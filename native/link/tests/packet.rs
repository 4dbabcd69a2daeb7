//! Reading headers.

mod support;

use lossprint_link::Random;
use lossprint_link::packet::{Header, Protocol};
use rand::{RngExt, SeedableRng};
use support::tcp;

/// UDP from port 7 to port 9 with 100 bytes, behind hop-by-hop options and a fragment header.
fn udp6(fragment_offset: u8) -> Vec<u8> {
    let mut frame = vec![0; 14 + 40 + 8 + 8 + 8 + 100];
    frame[12..15].copy_from_slice(&[0x86, 0xdd, 0x60]);
    (frame[54], frame[62], frame[65]) = (44, 17, fragment_offset);
    frame[70..74].copy_from_slice(&[0, 7, 0, 9]);
    frame
}

#[test]
fn finds_udp_behind_extension_headers() {
    let Header { flow, payload_bytes, .. } = Header::parse(&udp6(0)).unwrap();
    assert_eq!((flow.protocol, flow.src_port, flow.dst_port, payload_bytes), (Protocol::Udp, 7, 9, 100));
}

#[test]
fn a_later_fragment_is_data_without_ports() {
    let Header { flow, payload_bytes, .. } = Header::parse(&udp6(8)).unwrap();
    assert_eq!((flow.src_port, payload_bytes), (0, 108));
}

#[test]
fn no_frame_that_a_host_can_send_stops_the_link() {
    let mut random = Random::seed_from_u64(0);
    for mut frame in [tcp(0, 1, 1, 0, 20), udp6(0)].into_iter().cycle().take(100_000) {
        for _ in 0..3 {
            frame[random.random_range(14..74)] = random.random();
        }
        frame.truncate(random.random_range(0..200));
        assert!(Header::parse(&frame).is_none_or(|header| header.payload_bytes < frame.len()));
    }
}
