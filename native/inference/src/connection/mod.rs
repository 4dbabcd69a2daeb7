//! Follows packets through a connection: its handshake, its two flows, and its end.
//!
//! State that a header updates belongs here. What shows whether a segment arrived is kept in `evidence`.

pub mod flow;
mod handshake;
mod iperf;
pub mod lookup;
mod measures;

use foldhash::HashMap;
use lossprint_capture::{Address, Encapsulation, Flags, Segment};

use crate::base::sequence::MAX_WINDOW;
use crate::base::time::Nanos;
use crate::connection::flow::{Flow, Output, PathCount};
use crate::connection::handshake::Handshake;
use crate::connection::iperf::{Opening, is_control};
use crate::evidence::receiver::ReceiverCapture;
use crate::evidence::transmission::Stamp;
use crate::output::rows::{Ends, FlowSummary};

const MAX_IDLE_PATHS: usize = 1 << 15;

/// What a new flow needs from the capture as a whole.
#[derive(Default)]
pub struct CaptureState {
    pub receiver: Option<ReceiverCapture>,
    flows: u64,
    paths: HashMap<(Address, Address), PathCount>,
}

impl CaptureState {
    fn path(&mut self, ends: Ends) -> PathCount {
        if self.paths.len() >= MAX_IDLE_PATHS && self.paths.len() == self.paths.capacity() {
            self.paths.retain(|_, count| PathCount::strong_count(count) > 1);
        }
        self.paths.entry((ends.src, ends.dst)).or_default().clone()
    }
}

/// Direction 0 is that of the first packet seen.
pub struct Connection {
    pub ends: Ends,
    /// Each direction's, once it has been seen.
    pub encapsulations: [Option<Encapsulation>; 2],
    pub last_seen: Nanos,
    /// Its flows were resolved after the last packet.
    pub is_resolved: bool,
    /// Packets with the ACK flag.
    pub acks: u64,
    /// The handshake needs no more attention, and the end has not begun.
    is_established: bool,
    handshake: Handshake,
    flows: [Option<Box<Flow>>; 2],
    finished: [bool; 2],
    /// Unlike a FIN, a reset may be followed by new data that was already on its way.
    was_reset: bool,
    /// Packets in a row whose sequence numbers are far from the flow's.
    strays: u8,
}

impl Connection {
    pub fn new(packet: &Segment, now: Nanos) -> Self {
        Self {
            ends: Ends::of(packet),
            encapsulations: [Some(packet.encapsulation), None],
            last_seen: now,
            is_resolved: false,
            acks: 0,
            is_established: false,
            handshake: Handshake::default(),
            flows: [None, None],
            finished: [false; 2],
            was_reset: false,
            strays: 0,
        }
    }

    pub fn is_closed(&self) -> bool {
        self.finished == [true; 2] || (self.finished[0] && self.encapsulations[1].is_none())
    }

    pub fn has_data(&self) -> bool {
        self.flows.iter().any(Option::is_some)
    }

    pub fn flows_mut(&mut self) -> impl Iterator<Item = &mut Flow> {
        self.flows.iter_mut().flatten().map(|flow| &mut **flow)
    }

    /// Takes the commonest packets, data or a pure ACK in the middle of a transfer, as `on_packet` would.
    /// Returns false for any other.
    #[inline(always)]
    pub fn on_routine_packet(&mut self, direction: usize, packet: &Segment, now: Nanos, out: &mut Output) -> bool {
        let control = Flags::SYN | Flags::FIN | Flags::RST | Flags::ACK;
        if packet.flags.0 & control.0 != Flags::ACK.0 || !self.is_established {
            return false;
        }
        let [first, second] = &mut self.flows;
        let (own, other) = if direction == 0 { (first, second) } else { (second, first) };
        match (own, other) {
            (None, Some(other)) if packet.payload_len == 0 => other.on_ack(packet, now, out),
            (Some(own), None) if packet.payload_len > 0 && own.distance_to(packet.seq).abs() < MAX_WINDOW => {
                own.on_data(packet, now, out);
            }
            _ => return false,
        }
        (self.last_seen, self.is_resolved) = (now, false);
        true
    }

    /// Whether this packet belongs to a later connection between the same ports.
    pub fn is_replaced_by(&mut self, direction: usize, packet: &Segment) -> bool {
        let flow = self.flows[direction].as_deref();
        if packet.flags.has(Flags::SYN) {
            // A repeated SYN has the same number. One that the capture put after its answer is just before the data.
            return match (self.handshake.syn_seq(direction), flow) {
                (Some(seq), _) => seq != packet.seq && (self.has_data() || !packet.flags.has(Flags::ACK)),
                (None, Some(flow)) => flow.first() as u32 != packet.seq.wrapping_add(1),
                (None, None) => {
                    self.is_closed() || (self.has_data() && self.handshake.syn_seq(1 - direction).is_none())
                }
            };
        }
        let Some(flow) = flow.filter(|_| packet.payload_len > 0) else { return false };
        let is_stray = flow.distance_to(packet.seq).abs() >= MAX_WINDOW;
        self.strays = if is_stray { self.strays + 1 } else { 0 };
        self.strays > 1 || (self.finished == [true; 2] && !self.was_reset && !flow.has_sent(packet.seq))
    }

    pub fn on_packet(
        &mut self,
        direction: usize,
        packet: &Segment,
        now: Nanos,
        capture: &mut CaptureState,
        out: &mut Output,
    ) {
        (self.last_seen, self.is_resolved) = (now, false);
        let flags = packet.flags;
        if flags.has(Flags::SYN) {
            self.handshake.on_syn(direction, packet, now);
        }
        self.finished[direction] |= flags.has(Flags::FIN);
        if flags.has(Flags::RST) {
            (self.finished, self.was_reset) = ([true; 2], true);
        } else if flags.has(Flags::ACK) {
            self.acks += 1;
            self.handshake.on_ack(direction, now);
            if let Some(flow) = &mut self.flows[1 - direction] {
                flow.on_ack(packet, now, out);
            }
        }

        self.is_established = self.handshake.is_answered() && self.finished == [false; 2] && self.strays == 0;

        if packet.payload_len > 0 && self.flows[direction].is_none() {
            self.flows[direction] = Some(self.start_flow(direction, packet, now, capture));
        }
        let Some(flow) = &mut self.flows[direction] else { return };
        // A reset's payload is a diagnostic text, and no part of the stream (RFC 9293, 3.5.3).
        if flags.has(Flags::RST) || flow.distance_to(packet.seq).abs() >= MAX_WINDOW {
            flow.count_only(packet);
        } else if packet.payload_len > 0 {
            flow.on_data(packet, now, out);
        } else if !flags.has(Flags::SYN) {
            flow.on_empty(packet, now, out);
        }
    }

    #[cold]
    fn start_flow(&self, direction: usize, packet: &Segment, now: Nanos, capture: &mut CaptureState) -> Box<Flow> {
        let (ends, negotiated) = (Ends::of(packet), self.handshake.negotiated(direction));
        let seq = packet.seq.wrapping_add(packet.flags.has(Flags::SYN).into());
        let mut flow = Box::new(Flow::new(capture.flows, ends, capture.path(ends), &negotiated, seq, now));
        capture.flows += 1;
        flow.opening = Opening::of(packet);
        if let Some(receiver) = &capture.receiver {
            flow.receiver = receiver.find(ends, flow.first(), negotiated.syn, Stamp::of(packet));
        }
        flow
    }

    /// Each flow with its summary. Call after they are resolved.
    pub fn summaries(&self) -> impl Iterator<Item = (&Flow, FlowSummary)> {
        (0..2).filter_map(|direction| {
            let flow = self.flows[direction].as_deref()?;
            let other = self.flows[1 - direction].as_ref().map_or(Opening::Silent, |other| other.opening);
            let summary = flow.summary();
            let control =
                is_control(flow.opening, other, flow.stream_bytes(), [self.ends.src_port, self.ends.dst_port]);
            let vlan = self.encapsulations[direction].map_or(0, |encapsulation| encapsulation.vlans as u16 & 0xfff);
            Some((flow, FlowSummary { control, vlan, ..summary }))
        })
    }
}
