//! What the two SYNs agree on, and how long each took to be answered.

use lossprint_capture::{Flags, Options, Segment};

use crate::base::sequence::distance;
use crate::base::time::{MILLISECOND, Nanos};
use crate::evidence::transmission::Stamp;

/// No stack repeats a SYN this soon, so it was captured twice.
const SOONEST_REPEAT: Nanos = 100 * MILLISECOND;

#[derive(Clone, Copy)]
struct Syn {
    seq: u32,
    /// The number of a second SYN-ACK to the same SYN. The client takes only one of the two.
    rival: Option<u32>,
    flags: Flags,
    stamp: Stamp,
    mss: Option<u16>,
    window_scale: Option<u8>,
    sack_permitted: bool,
    cut: bool,
    time: Nanos,
    /// It was sent twice, so its answer times nothing (Karn's rule).
    repeated: bool,
    /// The capture has it after its answer, which then times nothing either.
    out_of_turn: bool,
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
    /// When each direction first acknowledged a SYN that the capture had not shown yet.
    early_answers: [Option<Nanos>; 2],
}

impl Handshake {
    pub fn syn_seq(&self, direction: usize) -> Option<u32> {
        self.syns[direction].map(|syn| syn.seq)
    }

    pub fn is_repeated(&self, direction: usize) -> bool {
        self.syns[direction].is_some_and(|syn| syn.repeated)
    }

    /// Whether this is a SYN-ACK to the SYN that is known.
    pub fn is_answer(&self, direction: usize, packet: &Segment) -> bool {
        let acknowledges = |syn: Syn| (1..=i64::from(u16::MAX)).contains(&distance(packet.ack, syn.seq));
        packet.flags.has(Flags::ACK) && self.syns[1 - direction].is_some_and(acknowledges)
    }

    /// Of two SYN-ACKs in `direction`, keeps the one that the data at `seq` follows.
    pub fn settle(&mut self, direction: usize, seq: u32) {
        if let Some(syn) = &mut self.syns[direction] {
            syn.seq =
                syn.rival.into_iter().chain([syn.seq]).min_by_key(|&own| seq.wrapping_sub(own)).unwrap_or(syn.seq);
        }
    }

    /// The packets in `direction` will be taken from another place, so what they have shown so far times nothing.
    pub fn forget(&mut self, direction: usize) {
        (self.syns[direction], self.early_answers) = (None, [None; 2]);
        self.syns[1 - direction].iter_mut().for_each(|syn| syn.answered_after = None);
    }

    pub fn on_syn(&mut self, direction: usize, packet: &Segment, now: Nanos) {
        let is_answer = self.is_answer(direction, packet);
        match &mut self.syns[direction] {
            Some(syn) if syn.seq == packet.seq => {
                // A copy has the same stamp, and in a simultaneous open the SYN-ACK has the number of the SYN.
                let is_copy = now - syn.time < SOONEST_REPEAT || syn.stamp.names(Stamp::of(packet));
                syn.repeated |= !is_copy && syn.flags.has(Flags::ACK) == packet.flags.has(Flags::ACK);
                // A firewall between two sightings may have lowered it.
                syn.mss = syn.mss.into_iter().chain(packet.options.mss).min();
            }
            Some(syn) if is_answer => {
                syn.rival = Some(packet.seq);
                syn.repeated |= syn.answered_after.is_none();
            }
            slot => {
                let Options { mss, window_scale, sack_permitted, cut, .. } = packet.options;
                *slot = Some(Syn {
                    seq: packet.seq,
                    rival: None,
                    flags: packet.flags,
                    stamp: Stamp::of(packet),
                    mss,
                    window_scale,
                    sack_permitted,
                    cut,
                    time: now,
                    repeated: false,
                    out_of_turn: false,
                    answered_after: None,
                });
                // Its answer was filed before it, so the other direction's clock is behind by at least that much.
                if let (Some(answered), Some(other)) =
                    (self.early_answers[1 - direction], &mut self.syns[1 - direction])
                {
                    if packet.flags.has(Flags::ACK) {
                        other.answered_after = Some(answered - other.time);
                    } else {
                        other.time = now;
                    }
                    self.syns[direction]
                        .iter_mut()
                        .for_each(|syn| (syn.answered_after, syn.out_of_turn) = (Some(0), true));
                }
            }
        }
    }

    /// Takes an ACK sent in `direction`. The first answers the other's SYN.
    #[inline]
    pub fn on_ack(&mut self, direction: usize, now: Nanos) {
        let Some(syn) = &mut self.syns[1 - direction] else {
            self.early_answers[direction].get_or_insert(now);
            return;
        };
        if syn.answered_after.is_none() {
            let waited = *syn.answered_after.insert(now - syn.time);
            // Both ends cannot be here. So the SYN was misdated and not its answer, and a later ACK must time it.
            if let Some(own) = self.syns[direction].as_mut().filter(|own| own.out_of_turn && waited < MILLISECOND) {
                (own.answered_after, own.out_of_turn) = (None, false);
            }
        }
    }

    pub fn is_whole(&self) -> bool {
        self.syns.iter().all(Option::is_some)
    }

    pub fn is_answered(&self) -> bool {
        self.syns.iter().flatten().all(|syn| syn.answered_after.is_some())
    }

    /// What was negotiated for the flow that is sent in `direction`.
    pub fn negotiated(&self, direction: usize) -> Negotiated {
        let (sender, receiver) = (self.syns[direction], self.syns[1 - direction]);
        let timed = |syn: Option<Syn>| syn.filter(|syn| !syn.repeated && !syn.out_of_turn)?.answered_after;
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
