//! Random transfers over a naive model of a path and a receiver, which knows what it dropped.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use lossprint_capture::{Few, Flags, SackBlock, Segment, Timestamps};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::invariants;
use crate::script::*;

const MSS: u32 = 1000;
const ONE_WAY: i64 = 20 * MS;
const TICK: i64 = 2 * MS;

/// What the sender does in one tick. It follows no congestion control, and repeats whatever it likes.
#[derive(Clone, Copy, Debug)]
struct Step {
    /// Repeat one of the segments that it has had no ACK for in most of a round trip, and send no new one.
    repeat: Option<usize>,
    dropped: bool,
    ack_dropped: bool,
}

fn steps() -> impl Strategy<Value = Vec<Step>> {
    let step = (prop::option::weighted(0.3, 0..6usize), prop::bool::weighted(0.15), prop::bool::weighted(0.2));
    prop::collection::vec(step.prop_map(|(repeat, dropped, ack_dropped)| Step { repeat, dropped, ack_dropped }), 1..300)
}

#[derive(Default)]
struct Transfer {
    at_sender: Vec<Segment>,
    at_receiver: Vec<Segment>,
    /// The time and sequence number of every drop.
    dropped: Vec<(i64, u32)>,
    /// Those that came before any copy of their bytes arrived. The rest were needless.
    needed: Vec<(i64, u32)>,
}

fn seq_of(segment: u32) -> u32 {
    FIRST_SEQ.wrapping_add(segment * MSS)
}

/// A receiver as RFC 2018, 2883 and 7323 describe it, with a set of segment numbers for its memory.
#[derive(Default)]
struct Receiver {
    held: BTreeSet<u32>,
    echo: u32,
}

impl Receiver {
    fn answer(&mut self, segment: u32, timestamp: u32, ack: &mut Segment) {
        let first_missing = |held: &BTreeSet<u32>, from| (from..).find(|n| !held.contains(n)).unwrap();
        if segment == first_missing(&self.held, 0) {
            self.echo = timestamp;
        }
        let again = !self.held.insert(segment);
        let cumulative = first_missing(&self.held, 0);
        let run_start = (0..=segment).rev().take_while(|n| self.held.contains(n)).last().unwrap();
        let block = |start, end| SackBlock { start: seq_of(start), end: seq_of(end) };
        let dsack = again.then(|| block(segment, segment + 1));
        let sack = (segment > cumulative).then(|| block(run_start, first_missing(&self.held, segment)));
        ack.ack = seq_of(cumulative);
        ack.options.sack = Few::from_slice(&dsack.into_iter().chain(sack).collect::<Vec<_>>());
        ack.options.timestamps = Some(Timestamps { value: 1, echo: self.echo });
    }
}

/// Plays the steps, and then goes on without loss until every hole is repaired.
fn transfer(steps: &[Step], loses_acks: bool) -> Transfer {
    let [data, ack] = packets(NO_HANDSHAKE, "0 > 0:1000 \n 0 < ack=0")[..] else { unreachable!() };
    let mut transfer =
        Transfer { at_sender: packets(AT_SENDER, ""), at_receiver: packets(AT_RECEIVER, ""), ..Transfer::default() };
    let (mut receiver, mut acks) = (Receiver::default(), VecDeque::<(Segment, u32)>::new());
    let (mut unacked, mut next, mut ack_id) = (BTreeMap::new(), 0, 0);
    let clean = Step { repeat: None, dropped: false, ack_dropped: false };
    for tick in 0..steps.len() + 200 {
        let now = EPOCH + tick as i64 * TICK;
        while let Some((ack, segment)) = acks.pop_front_if(|(ack, _)| ack.time_ns <= now) {
            transfer.at_sender.push(ack);
            unacked.remove(&segment);
        }
        let step = steps.get(tick).copied().unwrap_or(clean);
        let hole = (0..next).find(|n| !receiver.held.contains(n)).filter(|_| tick > steps.len() + 40);
        let mut overdue =
            unacked.iter().filter(|&(_, sent)| now - sent >= 3 * ONE_WAY / 2).map(|(&segment, _)| segment);
        let segment = hole.or(step.repeat.and_then(|nth| overdue.nth(nth))).unwrap_or(next);
        next = next.max(segment + 1);
        unacked.insert(segment, now);

        let timestamp = 1000 + 2 * tick as u32;
        let mut packet = Segment { time_ns: now, seq: seq_of(segment), ip_id: Some(1 + tick as u16), ..data };
        packet.options.timestamps = Some(Timestamps { value: timestamp, echo: 0 });
        transfer.at_sender.push(packet);
        if step.dropped {
            transfer.dropped.push((now, packet.seq));
            transfer.needed.extend((!receiver.held.contains(&segment)).then_some((now, packet.seq)));
            continue;
        }
        ack_id += 1;
        let mut ack = Segment { time_ns: now + ONE_WAY, ip_id: Some(ack_id), ..ack };
        receiver.answer(segment, timestamp, &mut ack);
        transfer.at_receiver.extend([Segment { time_ns: now + ONE_WAY, ..packet }, ack]);
        if !(loses_acks && step.ack_dropped) {
            acks.push_back((Segment { time_ns: now + 2 * ONE_WAY, ..ack }, segment));
        }
    }
    transfer
}

fn found(seen: &Outcome) -> Vec<(i64, u32)> {
    seen.losses.iter().map(|loss| (loss.time, loss.seq)).collect()
}

/// Packets of a few connections, with fields that collide often and make no sense together.
fn nonsense() -> impl Strategy<Value = Vec<Segment>> {
    let place = || prop_oneof![8 => (0..12u32).prop_map(|n| n * 500), 1 => 0..9000u32, 1 => any::<u32>()];
    let len = prop_oneof![Just(0u32), Just(1), Just(500), Just(1000), 0..70_000u32];
    let time = prop_oneof![8 => 0..30 * MS, 1 => -900 * MS..900 * MS, 1 => 0..200_000 * MS];
    let flags = prop_oneof![12 => Just(Flags::ACK.0), 1 => 0..512u16];
    let sack = prop::collection::vec((place(), place()), 0..3);
    let stamps = (prop::option::of(0..40u16), prop::option::of((0..40u32, 0..40u32)), prop::option::of(any::<u16>()));
    let packet = (any::<bool>(), time, place(), place(), len, flags, sack, stamps, 0..3u16);
    prop::collection::vec(packet, 0..200).prop_map(|fields| {
        let (ends, mut now) = (packets(NO_HANDSHAKE, "0 > ack=0 \n 0 < ack=0"), EPOCH);
        let build =
            |(back, step, seq, ack, payload_len, flags, sack, stamps, window): (_, i64, _, _, _, _, Vec<_>, _, _)| {
                let (ip_id, timestamps, mss): (_, Option<_>, _) = stamps;
                now += step;
                let base = ends[usize::from(back)];
                let mut packet =
                    Segment { time_ns: now, seq, ack, payload_len, flags: Flags(flags), ip_id, window, ..base };
                sack.into_iter().for_each(|(start, end)| packet.options.sack.push(SackBlock { start, end }));
                packet.options.timestamps = timestamps.map(|(value, echo)| Timestamps { value, echo });
                packet.options.mss = mss;
                packet
            };
        fields.into_iter().map(build).collect()
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 128, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn the_sender_finds_every_drop_that_mattered_and_nothing_that_arrived(steps in steps()) {
        let transfer = transfer(&steps, false);
        let found = found(&infer(&transfer.at_sender, None));
        prop_assert!(transfer.needed.iter().all(|drop| found.contains(drop)), "{found:?} lacks some of {:?}", transfer.needed);
        prop_assert!(found.iter().all(|loss| transfer.dropped.contains(loss)), "{found:?} is not in {:?}", transfer.dropped);
    }

    #[test]
    fn both_ends_find_exactly_the_drops_although_acks_are_lost(steps in steps()) {
        let transfer = transfer(&steps, true);
        prop_assert_eq!(found(&infer(&transfer.at_sender, Some(&transfer.at_receiver))), transfer.dropped);
    }

    #[test]
    fn seeing_every_packet_twice_changes_no_loss(steps in steps()) {
        let once = transfer(&steps, true).at_sender;
        let twice: Vec<_> = once.iter().flat_map(|&packet| [packet, Segment { interface: 1, ..packet }]).collect();
        prop_assert_eq!(infer(&twice, None).losses, infer(&once, None).losses);
    }

    #[test]
    fn a_merge_of_both_ends_is_as_good_as_the_senders_capture(steps in steps(), skew in -300 * MS..3000 * MS) {
        let Transfer { at_sender, at_receiver, dropped, needed } = transfer(&steps, false);
        let hops = |packet: &Segment, at_sender| if (packet.dst_port == 5201) == at_sender { 64 } else { 60 };
        let mut merged: Vec<_> = at_sender.iter().map(|packet| Segment { ttl: hops(packet, true), ..*packet }).collect();
        merged.extend(at_receiver.iter().map(|packet| Segment { time_ns: packet.time_ns + skew, ttl: hops(packet, false), ..*packet }));
        merged.sort_by_key(|packet| packet.time_ns);
        let found = found(&infer(&merged, None));
        prop_assert!(needed.iter().all(|drop| found.contains(drop)), "{found:?} lacks some of {needed:?}");
        prop_assert!(found.iter().all(|loss| dropped.contains(loss)), "{found:?} is not in {dropped:?}");
    }

    #[test]
    fn no_loss_lies_outside_the_bytes_that_were_sent(capture in nonsense()) {
        invariants::losses_lie_in_the_bytes_sent(&capture);
    }

    #[test]
    fn a_flow_with_no_gap_and_no_repeat_lost_nothing(capture in nonsense()) {
        invariants::an_unbroken_flow_loses_nothing(&capture);
    }

    #[test]
    fn mirroring_any_packets_changes_no_loss(capture in nonsense()) {
        invariants::a_mirror_changes_no_loss(&capture);
    }

    #[test]
    fn the_counters_add_up_whatever_the_packets(capture in nonsense(), receiver in prop::option::of(nonsense())) {
        let seen = infer(&capture, receiver.as_deref());
        let total = |count: fn(&lossprint_inference::Counts) -> u64| seen.flows.iter().map(|flow| count(&flow.counts)).sum::<u64>();
        let (counted, captured) = (total(|counts| counts.payload_bytes), capture.iter().map(|packet| u64::from(packet.payload_len)).sum::<u64>());
        prop_assert!(counted == captured || (counted < captured && seen.warns_of("padding")));
        prop_assert_eq!(total(|counts| counts.lost_segments), seen.losses.len() as u64);
        prop_assert_eq!(total(|counts| counts.segments), seen.series.iter().map(|bin| bin.sent_segments).sum::<u64>());
    }
}
