//! Where one connection between two ports ends and the next begins.

use lossprint_capture::{Flags, Segment};

use crate::base::sequence::{MAX_WINDOW, NEAR, distance};
use crate::base::time::{Nanos, SECOND};
use crate::connection::Connection;
use crate::connection::flow::Flow;
use crate::evidence::transmission::Stamp;

/// A SYN that nothing has taken up for this long was a stray.
const PATIENCE: Nanos = 10 * SECOND;

/// Which connection a packet belongs to.
pub enum Membership {
    This,
    /// It is a SYN, and the packets after it will tell.
    Undecided,
    /// The next one, which began with this SYN if it was held back.
    Next(Option<Box<(Segment, Nanos)>>),
}

impl Connection {
    pub fn membership(&mut self, direction: usize, packet: &Segment, now: Nanos) -> Membership {
        let (is_syn, is_ack) = (packet.flags.has(Flags::SYN), packet.flags.has(Flags::ACK));
        self.successor.take_if(|successor| now - successor.2 > PATIENCE);
        if let Some(&(from, syn, time)) = self.successor.as_deref() {
            let first = syn.seq.wrapping_add(1);
            let takes_it_up = if from == direction { packet.seq == first } else { is_ack && packet.ack == first };
            if takes_it_up {
                return Membership::Next(Some(Box::new((syn, time))));
            }
        }
        let is_another =
            if is_syn { self.is_another_syn(direction, packet) } else { self.is_another_stream(direction, packet) };
        if !is_another {
            Membership::This
        } else if is_syn && packet.payload_len == 0 && self.has_data() && self.finished == [false; 2] {
            // An open connection answers a stray SYN with an ACK, and goes on (RFC 5961, 4).
            (self.successor, self.is_routine) = (Some(Box::new((direction, *packet, now))), false);
            Membership::Undecided
        } else {
            Membership::Next(None)
        }
    }

    fn is_another_syn(&self, direction: usize, packet: &Segment) -> bool {
        let handshake = &self.handshakes[direction];
        let (is_ack, has_ended) = (packet.flags.has(Flags::ACK), self.finished == [true; 2] && self.has_data());
        match (handshake.syn_seq(direction), self.flows[direction].as_deref()) {
            // Small stacks start every connection at the same number.
            (Some(seq), _) if seq == packet.seq => {
                let is_copy = self.firsts[direction].is_some_and(|first| first.stamp.names(Stamp::of(packet)));
                has_ended && !is_ack && !is_copy
            }
            // A server that has forgotten a SYN answers its repeat with another number, which the client ignores.
            _ if handshake.is_answer(direction, packet) && handshake.syn_seq(direction).is_some() => false,
            (Some(_), _) => self.has_data() || !is_ack,
            // One that the capture put after its answer is just before the data.
            (None, Some(flow)) => flow.first() as u32 != packet.seq.wrapping_add(1) && !self.restarts[direction],
            (None, None) if is_ack && self.is_late_answer(direction, packet) => false,
            (None, None) => self.is_closed() || (self.has_data() && handshake.syn_seq(1 - direction).is_none()),
        }
    }

    /// Whether this SYN-ACK has the numbers of the connection, whose handshake the capture missed.
    fn is_late_answer(&self, direction: usize, packet: &Segment) -> bool {
        let is_own = self.firsts[direction].is_some_and(|first| first.seq.wrapping_sub(packet.seq) <= 1);
        let precedes = |flow: &Flow| (0..NEAR).contains(&distance(flow.first() as u32, packet.ack));
        is_own && !self.is_closed() && self.flows[1 - direction].as_deref().is_some_and(precedes)
    }

    fn is_another_stream(&mut self, direction: usize, packet: &Segment) -> bool {
        let flow = self.flows[direction].as_deref().filter(|_| packet.payload_len > 0 && !self.restarts[direction]);
        let Some(flow) = flow else { return false };
        let is_stray = flow.distance_to(packet.seq).abs() >= MAX_WINDOW;
        self.strays = if is_stray { self.strays + 1 } else { 0 };
        self.strays > 1 || (self.finished == [true; 2] && !self.was_reset && !flow.has_sent(packet.seq))
    }
}
