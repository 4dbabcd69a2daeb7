//! 802.11 frames (IEEE 802.11-2020, 9.2 and 9.3.2).

use super::tags::is_snap;
use super::{Bytes, Outcome, Skip, Walk, be16};
use crate::traffic::Traffic;

const VERSION: u8 = 0x03;
const TYPE: u8 = 0x0c;
const MANAGEMENT: u8 = 0x00;
const DATA: u8 = 0x08;
const NO_DATA: u8 = 0x40;
const QOS: u8 = 0x80;

const DISTRIBUTION: u8 = 0x03;
const RETRY: u8 = 0x08;
const PROTECTED: u8 = 0x40;
const HT_CONTROL: u8 = 0x80;

/// Two addresses and a length, before each packet of an aggregate.
const SUBFRAME_HEADER_BYTES: usize = 14;

/// The frame control field, from which the rest of the header's layout follows.
#[derive(Clone, Copy)]
pub(super) struct Header {
    kind: u8,
    flags: u8,
}

/// Where a data frame's content begins.
#[derive(Clone, Copy)]
pub(super) enum Body {
    Packet(usize),
    /// An A-MSDU.
    Aggregate(usize),
}

impl Header {
    pub fn of(frame: Bytes<'_>) -> Result<Self, Skip> {
        let &[kind, flags] = frame.peek()?;
        if kind & VERSION == 0 { Ok(Self { kind, flags }) } else { Err(Skip::Malformed) }
    }

    /// Cisco's controllers send the field's two bytes in the other order, and nothing says so. A frame to or from an
    /// access point is possible in one order only; for the others, the content decides.
    pub fn in_either_order(frame: Bytes<'_>) -> Result<Self, Skip> {
        let &[first, second] = frame.peek()?;
        let orders = [Self { kind: first, flags: second }, Self { kind: second, flags: first }];
        let likelihood = |header: &Self| (header.body(frame).is_some(), header.is_borne_out(frame), header.has_data());
        let possible = orders.into_iter().rev().filter(|header| header.kind & VERSION == 0);
        possible.max_by_key(likelihood).ok_or(Skip::Malformed)
    }

    fn has_data(self) -> bool {
        self.kind & (TYPE | NO_DATA) == DATA
    }

    fn qos_at(self) -> usize {
        if self.flags & DISTRIBUTION == DISTRIBUTION { 30 } else { 24 }
    }

    /// Of a data frame's header. Without QoS, the bit for HT control means something else.
    fn len(self) -> usize {
        match (self.kind & QOS != 0, self.flags & HT_CONTROL != 0) {
            (false, _) => self.qos_at(),
            (true, false) => self.qos_at() + 2,
            (true, true) => self.qos_at() + 6,
        }
    }

    /// Finds the content by its SNAP header, because the flags cannot be trusted. Drivers pad the header to four bytes
    /// without saying so. Those that decrypt leave the protected bit or clear it, and the cipher's header (4 bytes for
    /// WEP, else 8) or not. Those that take an aggregate apart leave its bit set.
    pub fn body(self, frame: Bytes<'_>) -> Option<Body> {
        const AGGREGATE: u8 = 0x80;
        if !self.has_data() {
            return None;
        }
        let (len, qos) = (self.len(), self.kind & QOS != 0);
        let is_aggregate = qos && frame.at(self.qos_at()).first()? & AGGREGATE != 0;
        let mut starts = [0, 8, 4].into_iter().flat_map(|cipher| [len + cipher, len.next_multiple_of(4) + cipher]);
        let mut subframes = starts.clone().filter(|_| is_aggregate);
        let aggregate = subframes.find(|at| snap_after_mesh(frame.at(at + SUBFRAME_HEADER_BYTES)).is_some());
        let packet = move || starts.find_map(|at| Some(at + snap_after_mesh(frame.at(at))?)).map(Body::Packet);
        aggregate.map(Body::Aggregate).or_else(packet)
    }

    /// Whether a frame with no content to show has other marks of being what this header says.
    pub fn is_borne_out(self, frame: Bytes<'_>) -> bool {
        /// Shorter than any Ethernet frame with a payload worth the name.
        const SHORT_BYTES: usize = 40;
        let address = |number: usize| frame.at(4 + 6 * number).first_chunk::<6>();
        if self.has_data() {
            // CCMP's and GCMP's header has a reserved byte, then the bit for an extended IV (12.5.3.2).
            self.flags & PROTECTED != 0 && matches!(frame.at(self.len()), [_, _, 0, key, ..] if key & 0x3f == 0x20)
        } else if self.kind & TYPE == MANAGEMENT {
            let names_network = |network| [address(0), address(1)].contains(&Some(network)) && *network != [0; 6];
            self.flags & DISTRIBUTION == 0 && address(2).is_some_and(names_network)
        } else {
            frame.wire_len <= SHORT_BYTES
        }
    }
}

/// Where SNAP begins: at once, or after a mesh control field with up to two addresses (9.2.4.7.3).
fn snap_after_mesh(bytes: &[u8]) -> Option<usize> {
    let at = match *bytes.first()? {
        addresses @ 0..=2 => 6 + 6 * usize::from(addresses),
        _ => 0,
    };
    is_snap(bytes.get(at..)?).then_some(at)
}

impl Walk<'_> {
    pub(super) fn wifi(&mut self, frame: Bytes<'_>) -> Outcome {
        // A radio reports a sounding, which has no frame, with its own header alone.
        if frame.wire_len == 0 {
            return Err(Traffic::WifiControl.into());
        }
        self.wifi_as(Header::of(frame)?, frame)
    }

    /// A frame that failed its check may say anything, and the receiver will most likely have it sent again.
    pub(super) fn corrupt_wifi(&mut self, frame: Bytes<'_>) -> Outcome {
        let is_control = Header::of(frame).is_ok_and(|header| !header.has_data());
        Err(if is_control { Traffic::WifiControl } else { Traffic::WifiCorrupt }.into())
    }

    pub(super) fn wifi_as(&mut self, header: Header, frame: Bytes<'_>) -> Outcome {
        self.descend()?;
        if !header.has_data() {
            return Err(Traffic::WifiControl.into());
        }
        let fixed = frame.peek::<24>()?;
        let (is_retry, is_later_fragment) = (header.flags & RETRY != 0, fixed[22] & 0xf != 0);
        match header.body(frame) {
            Some(Body::Packet(at)) => self.wifi_packet(fixed, is_retry, frame.after(at)?),
            Some(Body::Aggregate(at)) => self.aggregate(fixed, is_retry, frame.after(at)?),
            None if header.flags & PROTECTED != 0 => Err(Traffic::WifiEncrypted.into()),
            // The first fragment has the headers, and IP's gives the whole length.
            None if is_later_fragment => Err(Skip::Accounted),
            None if frame.wire_len <= header.len() + 4 => Err(Traffic::WifiControl.into()),
            None if frame.captured.len() < frame.wire_len.min(header.len() + SUBFRAME_HEADER_BYTES + 8) => {
                Err(Skip::Cut)
            }
            None => self.llc(frame.after(header.len())?),
        }
    }

    fn wifi_packet(&mut self, header: &[u8; 24], is_retry: bool, packet: Bytes<'_>) -> Outcome {
        let earlier = self.further.len();
        self.llc(packet)?;
        let is_known = self.decoder.retries.note(header, self.segment);
        // A retry whose first try the capture missed is the only sight of its packet.
        if is_retry && is_known {
            // The packet may be a tunnel with an aggregate inside, whose other segments are repeats as well.
            self.further.truncate(earlier);
            return Err(Skip::Accounted);
        }
        Ok(())
    }

    /// 9.3.2.2. Each subframe starts again at this depth, so aggregates may not nest: that keeps the work linear.
    fn aggregate(&mut self, header: &[u8; 24], is_retry: bool, mut rest: Bytes<'_>) -> Outcome {
        /// More than the cipher's and the frame's checks, which may follow the last subframe, and less than any TCP.
        const TRAILER_BYTES: usize = 32;
        if std::mem::replace(&mut self.in_aggregate, true) {
            return Err(Skip::TooDeep);
        }
        let (outer, depth, framed) = (*self.segment, self.depth, self.framed);
        while rest.wire_len > TRAILER_BYTES {
            let (subframe, after) = match rest.split::<SUBFRAME_HEADER_BYTES>() {
                Ok((subframe, after)) if usize::from(be16(subframe, 12)) <= after.wire_len => (subframe, after),
                other => {
                    self.decoder.count(other.err().unwrap_or(Skip::Malformed));
                    break;
                }
            };
            let len = usize::from(be16(subframe, 12));
            (*self.segment, self.depth, self.framed) = (outer, depth, framed);
            let packet = after.with_len(len).after(snap_after_mesh(after.captured).unwrap_or(0));
            match packet.and_then(|packet| self.wifi_packet(header, is_retry, packet)) {
                Ok(()) => self.further.push_back(*self.segment),
                Err(skip) => self.decoder.count(skip),
            }
            let Ok(next) = rest.after((SUBFRAME_HEADER_BYTES + len).next_multiple_of(4)) else { break };
            rest = next;
        }
        self.in_aggregate = false;
        *self.segment = self.further.pop_front().ok_or(Skip::Accounted)?;
        Ok(())
    }
}
