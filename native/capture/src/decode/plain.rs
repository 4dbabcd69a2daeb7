//! A short cut for the commonest packet: TCP in IPv4 without IP options, straight in Ethernet.
//!
//! With every field at a fixed place, one length check replaces a dozen. A test holds it equal to the long way.

use super::{be16, field, tcp};
use crate::{Address, Ecn, Segment};

const IP: usize = 14;
const TCP: usize = IP + 20;

/// Returns false, having changed nothing, if the frame is of any other kind or anything about it is odd.
#[inline(always)]
pub(super) fn decode(frame: &[u8], segment: &mut Segment) -> bool {
    let Some((fixed, rest)) = frame.split_first_chunk::<{ TCP + tcp::FIXED_BYTES }>() else { return false };
    let (ip, header) = (&fixed[IP..TCP], &fixed[TCP..]);
    let is_whole_tcp = be16(fixed, 12) == 0x0800 && ip[0] == 0x45 && be16(ip, 6) & 0x3fff == 0 && ip[9] == 6;
    let header_len = tcp::header_len(header);
    let Some(payload_len) = usize::from(be16(ip, 2)).checked_sub(TCP - IP + header_len) else { return false };
    if !is_whole_tcp || header_len < tcp::FIXED_BYTES {
        return false;
    }
    segment.ecn = Ecn::from_traffic_class(ip[1]);
    segment.ip_id = Some(be16(ip, 4));
    segment.ttl = ip[8];
    segment.src = Address::v4(field(ip, 12));
    segment.dst = Address::v4(field(ip, 16));
    segment.checksum = be16(header, 16);
    tcp::fill(segment, header, rest, payload_len);
    true
}
