//! Segmentation offload: cuts a super-segment into those that a network card would send.

use lossprint_link::coalesce::set_ip_checksum;
use lossprint_link::packet::{ETHERNET_BYTES as IP, Header};

const FIN_PSH: u8 = 0x09;
const CWR: u8 = 0x80;

/// Hand each wire frame to `take`. TCP's checksum is left as it is, since no host here checks it.
pub fn cut(frame: &[u8], segment_bytes: usize, mut take: impl FnMut(Vec<u8>)) {
    let whole = Header::parse(frame).filter(|header| 0 < segment_bytes && segment_bytes < header.payload_bytes);
    let Some(header) = whole else { return take(frame.to_vec()) };
    let (headers, payload) = frame.split_at(frame.len() - header.payload_bytes);
    let ipv4 = header.flow.src.is_ipv4();
    let tcp = IP + if ipv4 { usize::from(frame[IP] & 0x0f) * 4 } else { 40 };
    let id = u16::from_be_bytes([frame[IP + 4], frame[IP + 5]]);
    for (number, part) in payload.chunks(segment_bytes).enumerate() {
        let (mut segment, offset) = ([headers, part].concat(), number * segment_bytes);
        let ip_bytes = (segment.len() - IP) as u16;
        if ipv4 {
            segment[IP + 2..IP + 4].copy_from_slice(&ip_bytes.to_be_bytes());
            segment[IP + 4..IP + 6].copy_from_slice(&id.wrapping_add(number as u16).to_be_bytes());
            set_ip_checksum(&mut segment[IP..tcp]);
        } else {
            segment[IP + 4..IP + 6].copy_from_slice(&(ip_bytes - 40).to_be_bytes());
        }
        segment[tcp + 4..tcp + 8].copy_from_slice(&header.seq.wrapping_add(offset as u32).to_be_bytes());
        if number > 0 {
            segment[tcp + 13] &= !CWR;
        }
        if offset + part.len() < payload.len() {
            segment[tcp + 13] &= !FIN_PSH;
        }
        take(segment);
    }
}
