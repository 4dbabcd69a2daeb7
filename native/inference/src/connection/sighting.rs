//! What one packet has in common with itself when it is captured again, somewhere else.

use lossprint_capture::{Encapsulation, Flags, Segment};

use crate::base::sequence::{NEAR, distance};
use crate::base::time::{MILLISECOND, Nanos};
use crate::evidence::transmission::{Stamp, Tap};
use crate::output::rows::Ends;

/// A switch or a firewall passes a packet on within this, and no stack sends one again so soon.
pub const FORWARDING: Nanos = 5 * MILLISECOND;

/// The first packet of one direction of a connection, by which other sightings of the connection are known.
#[derive(Clone, Copy)]
pub struct Sighting {
    pub time: Nanos,
    pub tap: Tap,
    pub seq: u32,
    pub ack: Option<u32>,
    pub stamp: Stamp,
    pub is_syn: bool,
    len: u32,
    is_tagged: bool,
}

impl Sighting {
    pub fn of(packet: &Segment, time: Nanos) -> Self {
        Self {
            time,
            tap: Tap::of(packet),
            seq: packet.seq,
            ack: packet.flags.has(Flags::ACK).then_some(packet.ack),
            stamp: Stamp::of(packet),
            is_syn: packet.flags.has(Flags::SYN),
            len: packet.payload_len,
            is_tagged: packet.encapsulation != Encapsulation::default(),
        }
    }

    /// The packet that would answer this one.
    pub fn reversed(&self, ack: u32) -> Self {
        Self { seq: ack, ack: Some(self.seq), stamp: Stamp::default(), ..*self }
    }

    pub fn is_just_before(&self, later: &Self) -> bool {
        later.time - self.time <= FORWARDING
    }

    /// Whether `later` is this packet again.
    pub fn is_repeated_by(&self, later: &Self) -> bool {
        (self.seq, self.ack) == (later.seq, later.ack) && self.has_shape_of(later) && self.stamp.may_be(later.stamp)
    }

    /// Whether `later` is this packet again, as far as all but its sequence numbers show.
    pub fn is_stamped_like(&self, later: &Self) -> bool {
        self.has_shape_of(later) && self.stamp.names(later.stamp)
    }

    pub fn has_shape_of(&self, other: &Self) -> bool {
        (self.is_syn, self.ack.is_some(), self.len) == (other.is_syn, other.ack.is_some(), other.len)
    }

    /// Whether `later` is of the same connection, although it has another VLAN or tunnel, or NAT changed its `ends`.
    ///
    /// Replayed and simulated traffic repeats its numbers in connections that are not the same. So there must also be
    /// a sign that the packet was passed on: a router's mark, another interface, or a moment in between.
    pub fn continues_as(&self, later: &Self, ends: [Ends; 2]) -> bool {
        let routed = self.tap.ttl() != later.tap.ttl();
        let renumbered = routed && self.is_stamped_like(later) && self.is_just_before(later);
        let near = |a: u32, b: u32| distance(a, b).abs() < NEAR;
        // Simulators start every connection at 0.
        let random = !near(self.seq, 0);
        // A capture may begin between the two sightings of a packet, so that the first two packets are neighbours.
        let are_neighbours = near(self.seq, later.seq)
            && self.ack.zip(later.ack).is_some_and(|(a, b)| near(a, b))
            && self.stamp.is_near(later.stamp);
        let is_same = self.is_repeated_by(later) && (routed || self.stamp == later.stamp);
        let alike = is_same || (are_neighbours && random);
        let [old, new] = ends;
        if old == new {
            // Wrapping a packet may take no time that a capture can show, but moving it between two networks does.
            let at_once = self.time == later.time && self.is_tagged && later.is_tagged;
            return renumbered || (alike && (self.tap != later.tap || (self.is_just_before(later) && !at_once)));
        }
        let translated =
            (old.src, old.dst) != (new.src, new.dst) && (old.src_port == new.src_port || old.dst_port == new.dst_port);
        // A host's timestamp is common to its connections, so only an IP id names a packet among them.
        translated && random && ((alike && self.tap != later.tap) || (renumbered && self.stamp.ip_id.is_some()))
    }
}
