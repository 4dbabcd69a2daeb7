//! What must hold whatever the packets. The property tests and the fuzzer both bring them here.

use lossprint_capture::{Address, Flags, Segment};
use lossprint_inference::{Inference, Settings};

/// The numbers of a transfer are kept below this, so that it is plain which of two is the later.
const STREAM_BYTES: u32 = 1 << 19;
const CLIENT: u16 = 40000;

/// Each loss as its time, its sender's port, and its bytes.
fn losses(capture: &[Segment]) -> Vec<(i64, u16, u32, u32)> {
    let mut inference = Inference::new(Settings::default());
    capture.iter().for_each(|packet| inference.push(packet));
    let losses = inference.finish().rows.losses;
    let mut found: Vec<_> = losses.iter().map(|loss| (loss.time, loss.ends.src_port, loss.seq, loss.length)).collect();
    found.sort_unstable();
    found
}

fn direction(packet: &Segment) -> usize {
    usize::from(packet.src_port != CLIENT)
}

/// The packets as one connection in one place, after a handshake. Their other fields stay as they are.
fn as_connection(packets: &[Segment]) -> Vec<Segment> {
    let Some(first) = packets.first() else { return Vec::new() };
    let place = |packet: &Segment, back: bool| {
        let mut ends = [(Address::v4([192, 0, 2, 1]), CLIENT), (Address::v4([192, 0, 2, 2]), 5201)];
        ends.rotate_left(back.into());
        let [(src, src_port), (dst, dst_port)] = ends;
        Segment { src, src_port, dst, dst_port, interface: 0, ttl: 60, ..*packet }
    };
    let syn = Segment { time_ns: first.time_ns, flags: Flags::SYN, window: 60000, ..Segment::default() };
    let mut connection =
        vec![place(&syn, false), place(&Segment { flags: Flags::SYN | Flags::ACK, ack: 1, ..syn }, true)];
    connection.extend(packets.iter().map(|packet| Segment {
        seq: 1 + packet.seq % STREAM_BYTES,
        ack: 1 + packet.ack % STREAM_BYTES,
        payload_len: packet.payload_len % STREAM_BYTES,
        flags: Flags(packet.flags.0 & Flags::PSH.0) | Flags::ACK,
        ..place(packet, packet.src != first.src)
    }));
    connection
}

/// Only the sender's numbers and the cumulative ACK show how far it got. SACK blocks and IP ids do not.
pub fn losses_lie_in_the_bytes_sent(packets: &[Segment]) {
    let capture = as_connection(packets);
    let mut ends = [0; 2];
    for packet in &capture {
        let own = direction(packet);
        ends[own] = ends[own].max(packet.seq + packet.payload_len);
        ends[1 - own] = ends[1 - own].max(packet.ack);
    }
    for (_, port, seq, length) in losses(&capture) {
        let end = ends[usize::from(port != CLIENT)];
        assert!(seq >= 1 && u64::from(seq) + u64::from(length) <= end.into(), "{seq}+{length} is not below {end}");
    }
}

/// Whatever its times, IP ids, timestamps and windows, if each byte is sent once, in turn, and acknowledged.
pub fn an_unbroken_flow_loses_nothing(packets: &[Segment]) {
    let (mut capture, mut next) = (as_connection(packets), [1u32; 2]);
    for packet in capture.iter_mut().skip(2) {
        let own = direction(packet);
        // A window of zero would make probes of the bytes.
        (packet.seq, packet.ack, packet.window) = (next[own], next[1 - own], packet.window.max(1));
        next[own] = next[own].wrapping_add(packet.payload_len);
    }
    assert_eq!(losses(&capture), []);
}

/// Each packet is seen again on the other side of a router, in another VLAN.
pub fn a_mirror_changes_no_loss(packets: &[Segment]) {
    let once = as_connection(packets);
    let sightings = |&packet: &Segment| {
        let mut far = Segment { ttl: [59, 61][direction(&packet)], ..packet };
        far.encapsulation.vlans += 1;
        if direction(&packet) == 0 { [packet, far] } else { [far, packet] }
    };
    // Ranges are decided after so many packets, so both captures must have as many.
    let unrelated = |packet: &Segment| Segment { time_ns: packet.time_ns, ..Segment::default() };
    let alone: Vec<_> = once.iter().flat_map(|packet| [*packet, unrelated(packet)]).collect();
    assert_eq!(losses(&once.iter().flat_map(sightings).collect::<Vec<_>>()), losses(&alone));
}
