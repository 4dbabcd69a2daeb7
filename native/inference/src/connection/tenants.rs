//! Whether a packet with a connection's addresses and ports, but in other wrapping, is its own or another tenant's.

use lossprint_capture::{Flags, Segment};

use crate::base::sequence::{NEAR, Position, distance};
use crate::base::time::Nanos;
use crate::connection::Connection;
use crate::connection::normalize::pairing::REACH;
use crate::connection::sighting::Sighting;

impl Connection {
    /// How far `number` is from where the bytes of `direction` are, if anything has shown that.
    fn offset_of(&self, direction: usize, number: u32) -> Option<Position> {
        let by_flow = self.flows[direction].as_deref().map(|flow| flow.distance_to(number));
        let first = self.firsts[direction].map(|first| first.seq).or_else(|| self.firsts[1 - direction]?.ack);
        by_flow.or(first.map(|first| distance(number, first))).map(Position::abs)
    }

    /// How far a packet's numbers are from the connection's, unless they are too far to be its own.
    pub(super) fn remoteness(&self, direction: usize, packet: &Sighting) -> Option<Position> {
        let offsets =
            [self.offset_of(direction, packet.seq), packet.ack.and_then(|ack| self.offset_of(1 - direction, ack))];
        let reach = if packet.is_syn { NEAR } else { REACH };
        offsets.into_iter().flatten().max().filter(|&offset| offset < reach)
    }

    /// Whether the packet has passed a router and has the sender's clock, just as the capture begins. A firewall may
    /// have changed its numbers.
    pub(super) fn is_forwarded_as(&self, direction: usize, packet: &Sighting) -> bool {
        self.firsts[direction].is_some_and(|first| {
            (!self.is_past_opening() && !first.is_syn && !packet.is_syn)
                && first.tap.ttl() != packet.tap.ttl()
                && first.stamp.timestamp.and(packet.stamp.timestamp).is_some()
                && first.stamp.is_near(packet.stamp)
        })
    }

    /// Whether the packet takes up just where the connection is. Replayed traffic that is behind or ahead does not.
    pub(super) fn goes_on_with(&self, direction: usize, packet: &Segment, now: Nanos) -> bool {
        let (own, other) = (self.flows[direction].as_deref(), self.flows[1 - direction].as_deref());
        let follows = match packet.payload_len {
            0 => other.is_some_and(|flow| flow.is_answered_by(packet.ack, now)),
            _ => own.is_some_and(|flow| flow.is_continued_by(packet, now)),
        };
        // Simulators start every connection at 0.
        let is_random = distance(packet.seq, 0).abs().min(distance(packet.ack, 0).abs()) >= NEAR;
        (follows && is_random && packet.flags.has(Flags::ACK) && !packet.flags.has(Flags::SYN))
            && self.remoteness(direction, &Sighting::of(packet, now)).is_some()
    }
}
