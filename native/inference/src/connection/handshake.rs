//! What the two SYNs agree on, and how long each took to be answered.

use lossprint_capture::{Flags, Options, Segment};

use crate::base::time::{MILLISECOND, Nanos};
use crate::evidence::transmission::Stamp;

/// No stack repeats a SYN this soon, so it was captured twice.
const SOONEST_REPEAT: Nanos = 100 * MILLISECOND;

#[derive(Clone, Copy)]
struct Syn {
    seq: u32,
    flags: Flags,
    stamp: Stamp,
    mss: Option<u16>,
    window_scale: Option<u8>,
    sack_permitted: bool,
    cut: bool,
    time: Nanos,
    /// It was sent twice, so its answer times nothing (Karn's rule).
    repeated: bool,
    answered_after: Option<Nanos>,
}

/// The handshake as it bears on one flow. Whatever the capture missed is `None`.
#[derive(Default)]
pub struct Negotiated {
    pub first_seq: Option<u32>,
    pub syn: Option<Stamp>,
    pub mss: [Option<u16>; 2],
    /// For the receiver's window.
    pub window_scale: Option<u8>,
    pub sack_permitted: bool,
    pub accurate_ecn: bool,
    pub to_sender: Option<Nanos>,
    pub to_receiver: Option<Nanos>,
}

/// Each direction's SYN.
#[derive(Default)]
pub struct Handshake {
    syns: [Option<Syn>; 2],
}

impl Handshake {
    pub fn syn_seq(&self, direction: usize) -> Option<u32> {
        self.syns[direction].map(|syn| syn.seq)
    }

    pub fn on_syn(&mut self, direction: usize, packet: &Segment, now: Nanos) {
        match &mut self.syns[direction] {
            Some(syn) if syn.seq == packet.seq => syn.repeated |= now - syn.time >= SOONEST_REPEAT,
            slot => {
                let Options { mss, window_scale, sack_permitted, cut, .. } = packet.options;
                *slot = Some(Syn {
                    seq: packet.seq,
                    flags: packet.flags,
                    stamp: Stamp::of(packet),
                    mss,
                    window_scale,
                    sack_permitted,
                    cut,
                    time: now,
                    repeated: false,
                    answered_after: None,
                });
            }
        }
    }

    /// Takes an ACK sent in `direction`. The first answers the other's SYN.
    #[inline]
    pub fn on_ack(&mut self, direction: usize, now: Nanos) {
        if let Some(syn) = &mut self.syns[1 - direction] {
            syn.answered_after.get_or_insert(now - syn.time);
        }
    }

    pub fn is_answered(&self) -> bool {
        self.syns.iter().flatten().all(|syn| syn.answered_after.is_some())
    }

    /// What was negotiated for the flow that is sent in `direction`.
    pub fn negotiated(&self, direction: usize) -> Negotiated {
        let (sender, receiver) = (self.syns[direction], self.syns[1 - direction]);
        let timed = |syn: Option<Syn>| syn.filter(|syn| !syn.repeated)?.answered_after;
        let seen = || sender.iter().chain(&receiver);
        // A SYN-ACK offers only what the SYN did, so it alone tells what was agreed.
        let answer = seen().find(|syn| syn.flags.has(Flags::ACK));
        let unscaled = seen().any(|syn| syn.window_scale.is_none() && !syn.cut);
        let asks_accurate_ecn = seen().any(|syn| !syn.flags.has(Flags::ACK) && syn.flags.has(Flags::AE));
        Negotiated {
            first_seq: sender.map(|syn| syn.seq.wrapping_add(1)),
            syn: sender.map(|syn| syn.stamp),
            mss: [sender, receiver].map(|syn| syn?.mss),
            window_scale: if unscaled { Some(0) } else { answer.and(receiver).and_then(|syn| syn.window_scale) }
                .map(|shift| shift.min(14)),
            sack_permitted: answer.is_some_and(|syn| syn.sack_permitted),
            accurate_ecn: asks_accurate_ecn && answer.is_some_and(|syn| syn.flags.has(Flags::AE | Flags::CWR)),
            to_sender: timed(receiver),
            to_receiver: timed(sender),
        }
    }
}
