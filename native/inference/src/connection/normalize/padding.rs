//! Link padding that the IP length counts as payload, so that a bare ACK seems to carry a few bytes.
//!
//! Its value says nothing, since not every driver clears it. But the sender's numbers do not move past it, and the
//! other end never acknowledges it. So a few bytes that could be padding wait until one of the two tells.

use lossprint_capture::{Flags, Segment};

use crate::base::sequence::distance;
use crate::base::time::{MILLISECOND, Nanos};

/// Ethernet pads a bare ACK with 6 bytes. This leaves room for a checksum and a trailer.
pub const MAX_PADDING: u32 = 32;
const MAX_WAITING: usize = 8;
/// No retransmission timer is shorter.
const SOONEST_TIMEOUT: Nanos = 150 * MILLISECOND;

fn start_of(packet: &Segment) -> u32 {
    packet.seq.wrapping_add(packet.flags.has(Flags::SYN).into())
}

/// The packet's length after the fixed headers, which padding makes the same for all short packets.
fn filled(packet: &Segment) -> u32 {
    packet.payload_len + u32::from(packet.options.len)
}

/// One direction's.
#[derive(Default)]
pub struct Padding {
    /// Packets whose bytes are in doubt. They all start at the same byte.
    waiting: Vec<(Nanos, Segment)>,
    /// What short packets are `filled` to, once that has shown.
    length: Option<u32>,
    /// Those whose payload was padding, or ended in it.
    pub packets: u64,
}

impl Padding {
    pub fn is_idle(&self) -> bool {
        self.waiting.is_empty()
    }

    fn is_padding(&self, packet: &Segment) -> bool {
        self.length == Some(filled(packet))
            && (1..=MAX_PADDING).contains(&packet.payload_len)
            && !packet.flags.has(Flags::PSH)
    }

    /// Takes a sighting at a tap that is not followed. Returns whether its payload is padding, or may be.
    pub fn withholds_sighting(&mut self, packet: &Segment) -> bool {
        let is_waiting =
            |(_, waiting): &(Nanos, Segment)| (waiting.seq, waiting.payload_len) == (packet.seq, packet.payload_len);
        let in_doubt = self.waiting.iter().any(is_waiting);
        let withholds = in_doubt || self.is_padding(packet);
        self.packets += u64::from(withholds);
        withholds
    }

    /// Whether the payload is padding, or waits to be judged. It `is_next` if it starts where the flow's data ends.
    pub fn withholds(&mut self, packet: &Segment, is_next: bool, now: Nanos) -> bool {
        // A sender pushes the last bytes that it has (RFC 9293, 3.9.1.2), and a single byte is a probe.
        let is_short = (2..=MAX_PADDING).contains(&packet.payload_len) && !packet.flags.has(Flags::RST);
        let is_pushed = packet.flags.has(Flags::PSH);
        if let Some(&(time, ref last)) = self.waiting.last()
            && start_of(last) == start_of(packet)
            && !last.flags.has(Flags::PSH)
        {
            let acks_more = packet.ack != last.ack;
            let is_no_timeout = now - time < SOONEST_TIMEOUT || self.waiting.len() == MAX_WAITING;
            let is_other_data = packet.payload_len > MAX_PADDING
                || (is_pushed && (is_no_timeout || packet.payload_len != last.payload_len));
            if (acks_more && is_no_timeout) || is_other_data {
                self.length = Some(filled(last));
                self.dismiss();
            }
        }
        if self.is_padding(packet) {
            self.packets += 1;
            return true;
        }
        let waits =
            is_short && is_next && (self.length == Some(filled(packet)) || !packet.flags.has(Flags::PSH | Flags::FIN));
        if waits && self.waiting.len() == MAX_WAITING {
            self.length = Some(filled(packet));
            self.dismiss();
            self.packets += 1;
            return true;
        }
        self.waiting.extend(waits.then_some((now, *packet)));
        waits
    }

    fn dismiss(&mut self) {
        self.packets += self.waiting.drain(..).len() as u64;
    }

    /// The sender has gone on to `edge`, or was acknowledged up to it. Returns the packets that this shows to hold data.
    pub fn confirm(&mut self, edge: u32) -> Vec<(Nanos, Segment)> {
        let Some((_, last)) = self.waiting.last() else { return Vec::new() };
        let real = distance(edge, start_of(last)) - i64::from(last.flags.has(Flags::FIN));
        if real < 0 || (real == 0 && !last.flags.has(Flags::FIN)) {
            return Vec::new();
        }
        if real < i64::from(last.payload_len) && !last.flags.has(Flags::PSH) {
            self.dismiss();
        }
        let mut data = std::mem::take(&mut self.waiting);
        for (_, packet) in &mut data {
            let len = packet.payload_len.min(real.max(1) as u32);
            self.packets += u64::from(len < packet.payload_len);
            packet.payload_len = len;
        }
        data
    }

    /// Nothing more will tell. Returns the packets that are taken at their word.
    pub fn finish(&mut self) -> Vec<(Nanos, Segment)> {
        // Data that is sent again and again comes at the timer's pace, and not with each new ACK.
        if self.waiting.len() > 2 && self.waiting.windows(2).all(|pair| pair[0].1.ack != pair[1].1.ack) {
            self.dismiss();
        }
        std::mem::take(&mut self.waiting)
    }
}
