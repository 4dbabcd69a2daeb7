//! Finds one packet under both numberings of a firewall, when the capture begins in the middle of a transfer.
//!
//! The capture may begin between the two sightings of a packet, and a burst shares one timestamp. So the first two
//! packets that look alike need not be the same. Those with one IP id are, and so are the first of a new timestamp.

use crate::base::sequence::{NEAR, Position, distance};
use crate::base::time::Nanos;
use crate::connection::sighting::{FORWARDING, Sighting};

/// Few windows are larger.
pub const REACH: Position = 64 * NEAR;
const MAX_SEARCHED: usize = 512;

/// Whether `packet` has another numbering than the `first` of its direction.
pub fn is_foreign(first: &Sighting, packet: &Sighting) -> bool {
    let is_far = |(a, b): (u32, u32)| distance(a, b).abs() > REACH;
    is_far((first.seq, packet.seq)) || first.ack.zip(packet.ack).is_some_and(is_far)
}

struct Candidate {
    direction: usize,
    is_foreign: bool,
    begins_tick: bool,
    packet: Sighting,
}

#[derive(Default)]
pub struct Pairing {
    seen: Vec<Candidate>,
    /// Since when each direction has had only foreign packets.
    foreign_since: [Option<Nanos>; 2],
}

impl Pairing {
    /// Takes a packet. Returns it and its other copy if that has been seen, the foreign one last.
    pub fn pair(&mut self, direction: usize, is_foreign: bool, packet: Sighting) -> Option<[Sighting; 2]> {
        self.foreign_since[direction] = is_foreign.then(|| self.foreign_since[direction].unwrap_or(packet.time));
        let side = |side| self.seen.iter().filter(move |seen| (seen.direction, seen.is_foreign) == (direction, side));
        let begins_tick =
            side(is_foreign).next_back().is_some_and(|last| last.packet.stamp.timestamp != packet.stamp.timestamp);
        let is_copy = |other: &&Candidate| {
            let by_id = packet.stamp.ip_id.is_some() && other.packet.stamp == packet.stamp;
            let by_tick = begins_tick && other.begins_tick && other.packet.stamp.timestamp == packet.stamp.timestamp;
            other.packet.has_shape_of(&packet) && (by_id || by_tick)
        };
        let copy = side(!is_foreign).find(is_copy).map(|copy| copy.packet);
        self.seen.push(Candidate { direction, is_foreign, begins_tick, packet });
        copy.map(|copy| if is_foreign { [copy, packet] } else { [packet, copy] })
    }

    /// Whether the latest packet in `direction` was foreign.
    pub fn doubts_latest(&self, direction: usize) -> bool {
        self.foreign_since[direction].is_some()
    }

    /// Whether the next packet shows that the foreign ones are another connection's, since no pairs form.
    pub fn is_hopeless(&self, direction: usize, is_foreign: bool, now: Nanos) -> bool {
        let is_alone = is_foreign && self.foreign_since[direction].is_some_and(|since| now - since > FORWARDING);
        is_alone || self.seen.len() >= MAX_SEARCHED
    }
}
