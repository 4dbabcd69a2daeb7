//! Recognizes a connection's packets when the capture holds them more than once, and says which sighting counts.

use lossprint_capture::{Encapsulation, Flags, Segment};

use crate::base::sequence::{NEAR, distance};
use crate::base::time::Nanos;
use crate::connection::Connection;
use crate::connection::flow::{Flow, Output};
use crate::connection::normalize::pairing::{Pairing, is_foreign};
use crate::connection::normalize::renumbering::Renumbering;
use crate::connection::normalize::views::{ONE_PLACE, Views};
use crate::connection::sighting::{FORWARDING, Sighting};
use crate::evidence::transmission::Tap;
use crate::output::rows::Ends;

pub const MAX_ALIASES: usize = 7;
/// Aliases and numberings are told apart as if they were interfaces, by bits that no real interface's number has.
const ALIAS_SHIFT: u32 = 18;
const RENUMBERED: u32 = 1 << 21;

/// What a packet is used for.
#[derive(Clone, Copy)]
pub struct Roles {
    /// For the flow in its own direction.
    pub data: bool,
    /// For the flow in the other.
    pub ack: bool,
}

impl Roles {
    pub const BOTH: Self = Self { data: true, ack: true };
}

/// Kept only for a connection that has been seen at several taps, or under several names or numberings.
#[derive(Default)]
pub struct Mirror {
    /// Its other names, as direction 0 has them.
    aliases: Vec<(Ends, Encapsulation)>,
    renumbering: Renumbering,
    /// Kept from the first packet with other numbers, until the renumbering is known.
    pairing: Option<Pairing>,
    has_tried_pairing: bool,
    views: Views,
}

fn alias_mark(nth: usize) -> u32 {
    (nth as u32 + 1) << ALIAS_SHIFT
}

fn views_from(firsts: &[Option<Sighting>; 2]) -> Views {
    let mut views = Views::default();
    for (direction, first) in firsts.iter().enumerate() {
        first.iter().for_each(|first| views.add_tap(direction, first.tap));
    }
    views
}

impl Connection {
    fn mirror(&mut self) -> &mut Mirror {
        self.is_routine = false;
        self.mirror.get_or_insert_with(|| Box::new(Mirror { views: views_from(&self.firsts), ..Mirror::default() }))
    }

    /// `ends` are as direction 0 has them.
    pub fn add_alias(&mut self, ends: Ends, tags: Encapsulation) {
        let mark = alias_mark(self.aliases().len());
        // One direction may have come under this name all along.
        for direction in 0..2 {
            let is_own = ends == self.ends && self.encapsulations[direction] == Some(tags);
            if let Some(first) = self.firsts[direction].as_mut().filter(|_| is_own) {
                first.tap = first.tap.marked(mark);
                self.mirror.iter_mut().for_each(|mirror| mirror.views = views_from(&self.firsts));
            }
        }
        self.mirror().aliases.push((ends, tags));
    }

    pub(super) fn latest_shift(&self, direction: usize) -> u32 {
        self.mirror.as_ref().map_or(0, |mirror| mirror.renumbering.latest_shift(direction))
    }

    pub(super) fn has_one_tap_of_acks(&self, flow: usize) -> bool {
        self.mirror.as_ref().is_some_and(|mirror| mirror.views.has_chosen_acks(flow))
    }

    pub fn aliases(&self) -> &[(Ends, Encapsulation)] {
        self.mirror.as_ref().map_or(&[], |mirror| &mirror.aliases)
    }

    /// Whether the packet is neither a SYN nor among the first, and is at the only tap with the only numbers known.
    #[inline(always)]
    pub fn is_seen_once(&self, direction: usize, packet: &Segment) -> bool {
        let is_near = |flow: &Flow| flow.distance_to(packet.seq).abs() < NEAR;
        (self.is_past_opening() && self.mirror.is_none() && !packet.flags.has(Flags::SYN))
            && (self.firsts[direction].is_some() && Tap::of(packet) == self.taps[direction])
            && self.flows[direction].as_deref().is_none_or(is_near)
    }

    /// The packet as its flows should see it, unless that is as it was captured.
    pub fn restore(&mut self, direction: usize, packet: &Segment, now: Nanos) -> Option<Segment> {
        self.learn_numbering(direction, packet, now);
        let mirror = self.mirror.as_mut()?;
        let ends = if direction == 0 { Ends::of(packet) } else { Ends::of(packet).reversed() };
        let alias = mirror.aliases.iter().position(|&alias| alias == (ends, packet.encapsulation));
        let mut restored = *packet;
        restored.interface ^= alias.map_or(0, alias_mark);
        if mirror.renumbering.restore(direction, &mut restored) {
            restored.interface ^= RENUMBERED;
        }
        Some(restored)
    }

    /// Notices a packet that has been seen before with other sequence numbers.
    fn learn_numbering(&mut self, direction: usize, packet: &Segment, now: Nanos) {
        let is_known = |direction| self.mirror.as_ref().is_some_and(|mirror| mirror.renumbering.is_known(direction));
        let Some(first) = self.firsts[direction].filter(|_| !is_known(direction)) else { return };
        let this = Sighting::of(packet, now);
        let is_news = !is_known(0) && !is_known(1);
        let is_far = |&(a, b): &(u32, u32)| distance(a, b).abs() > NEAR;
        let numbers_of = |[a, b]: [Sighting; 2]| (Some((a.seq, b.seq)).filter(is_far), a.ack.zip(b.ack).filter(is_far));
        let (mut seqs, mut acks) = (None, None);
        if this.is_syn {
            // A server that answers one SYN twice does so at once too, but there no firewall has shown itself.
            let at_once = first.has_shape_of(&this) && first.is_just_before(&this) && !self.is_closed();
            let is_same = if this.ack.is_none() {
                at_once || first.is_stamped_like(&this)
            } else {
                first.has_shape_of(&this) && first.stamp.may_be(this.stamp) && is_known(1 - direction)
            };
            seqs = Some((first.seq, this.seq)).filter(|(a, b)| is_same && a != b);
        } else if first.is_stamped_like(&this) && (this.stamp.ip_id.is_some() || !is_foreign(&first, &this)) {
            (seqs, acks) = numbers_of([first, this]);
        }
        if is_news
            && seqs.or(acks).is_none()
            && let Some(pairing) = self.pairing(direction, &first, &this)
        {
            (seqs, acks) = pairing.pair(direction, is_foreign(&first, &this), this).map_or((None, None), numbers_of);
        } else if let (None, Some(flow)) = (seqs, &self.flows[direction]) {
            seqs = flow.numbered_otherwise(packet).map(|seq| (seq, packet.seq));
        }
        // Each direction passes the firewall's sides in its own order, and keeps the numbers that it has shown first.
        let acks = acks.map(|(a, b)| match self.firsts[1 - direction] {
            Some(theirs) if distance(b, theirs.seq).abs() < distance(a, theirs.seq).abs() => (b, a),
            _ => (a, b),
        });
        for (direction, numbers) in [(direction, seqs), (1 - direction, acks)] {
            if let Some((first, second)) = numbers {
                self.mirror().renumbering.learn(direction, first, second);
                // A capture that begins between the two sightings of a packet has leapt from one numbering to the other.
                self.restarts[direction] |= self.flows[direction].as_ref().is_some_and(|flow| flow.has_leapt());
            }
        }
        if is_news && seqs.or(acks).is_some() {
            self.mirror().pairing = None;
            self.restore_firsts();
        }
    }

    /// The search for one packet under two numberings, which `this` may begin or end.
    fn pairing(&mut self, direction: usize, first: &Sighting, this: &Sighting) -> Option<&mut Pairing> {
        let is_mid_stream = !self.is_past_opening() && !first.is_syn && !this.is_syn;
        if is_mid_stream && is_foreign(first, this) && first.stamp.is_near(this.stamp) {
            let mirror = self.mirror();
            if !std::mem::replace(&mut mirror.has_tried_pairing, true) {
                mirror.pairing = Some(Pairing::default());
            }
        }
        let pairing = &mut self.mirror.as_mut()?.pairing;
        pairing.take_if(|pairing| this.is_syn || pairing.is_hopeless(direction, is_foreign(first, this), this.time));
        pairing.as_mut()
    }

    /// The first packets came before the firewall had shown itself, and may be from either of its sides.
    fn restore_firsts(&mut self) {
        let Some(mirror) = &mut self.mirror else { return };
        for direction in 0..2 {
            let Some(first) = &mut self.firsts[direction] else { continue };
            let flags = if first.ack.is_some() { Flags::ACK } else { Flags::SYN };
            let mut packet = Segment { seq: first.seq, ack: first.ack.unwrap_or(0), flags, ..Segment::default() };
            if mirror.renumbering.restore(direction, &mut packet) {
                first.tap = first.tap.marked(RENUMBERED);
            }
            (first.seq, first.ack) = (packet.seq, first.ack.and(Some(packet.ack)));
        }
        if self.firsts.iter().zip(self.taps).any(|(first, tap)| first.is_some_and(|first| first.tap != tap)) {
            mirror.views = views_from(&self.firsts);
        }
    }

    /// Takes a packet that has been restored.
    pub fn roles(&mut self, direction: usize, packet: &Segment, now: Nanos, out: &mut Output) -> Roles {
        let this = Sighting::of(packet, now);
        // The same packet comes with the numbers that are known.
        let pairing = self.mirror.as_ref().and_then(|mirror| mirror.pairing.as_ref());
        if pairing.is_some_and(|pairing| pairing.doubts_latest(direction)) {
            return Roles { data: false, ack: false };
        }
        let repeats_first = self.firsts[direction].is_some_and(|first| first.is_repeated_by(&this));
        let first = *self.firsts[direction].get_or_insert(this);
        self.taps[direction] = first.tap;
        self.doubled[direction] |= repeats_first && (first.is_just_before(&this) || first.stamp.names(this.stamp));
        if self.mirror.is_none() && this.tap == first.tap {
            return Roles::BOTH;
        }
        self.doubled[direction] |= this.tap != first.tap;
        self.mirror().views.add_tap(direction, this.tap);
        let is_repeat =
            (this.is_syn || packet.payload_len > 0) && self.compare_taps(direction, packet, &this, repeats_first);
        let Some(Mirror { views, .. }) = self.mirror.as_deref_mut() else { return Roles::BOTH };
        for flow in (0..2).filter(|&flow| views.choose_acks(flow)) {
            self.early_acks[flow].clear(out);
            self.flows[flow].iter_mut().for_each(|flow| flow.forget_round_trip());
            if this.is_syn && flow != direction {
                self.handshakes[flow].forget(direction);
            }
        }

        let (own, other) = (self.flows[direction].as_deref(), self.flows[1 - direction].as_deref());
        let sends_more = packet.payload_len > 0 && own.is_none_or(|flow| flow.distance_to(packet.seq) >= 0);
        let acks_more = packet.flags.has(Flags::ACK) && other.is_some_and(|flow| flow.would_advance(packet.ack));
        Roles {
            data: !is_repeat && views.takes_data(direction, this.tap, sends_more, now),
            ack: views.takes_acks(direction, this.tap, acks_more, now),
        }
    }

    /// Looks for an earlier sighting of a SYN or of data at a tap in another place. Returns whether that one counts.
    fn compare_taps(&mut self, direction: usize, packet: &Segment, this: &Sighting, repeats_first: bool) -> bool {
        let (Some(Mirror { views, .. }), Some(first)) = (self.mirror.as_deref_mut(), self.firsts[direction]) else {
            return false;
        };
        if views.follows(direction, this.tap) {
            return false;
        }
        let flow = self.flows[direction].as_deref();
        let earlier = if this.is_syn {
            let is_late = !first.is_syn && flow.is_some_and(|flow| flow.began_with(packet));
            (repeats_first || is_late).then_some((first.tap, first.time, first.stamp))
        } else {
            flow.and_then(|flow| flow.sighting_of(packet, this.time)).map(|sent| (sent.tap, sent.time, sent.stamp))
        };
        // What was sent before the firewall had shown itself lacks the mark of its side.
        let earlier = earlier.map(|(tap, time, stamp)| {
            let lacks_mark = tap.marked(RENUMBERED) == first.tap && this.time - time <= FORWARDING;
            (if lacks_mark && tap == this.tap { first.tap } else { tap }, time, stamp)
        });
        if !views.is_in_question(direction, this.tap) {
            views.on_lead(direction, earlier.map_or(Nanos::MAX, |(_, time, _)| this.time - time));
            return false;
        }
        let is_apart = |&(tap, time, stamp): &(Tap, Nanos, _)| {
            let altered = tap.ttl() != this.tap.ttl() || this.stamp.differs_from(stamp);
            tap != this.tap && (altered || this.time - time > ONE_PLACE)
        };
        let Some((tap, time, _)) = earlier.filter(is_apart) else {
            views.on_new_packet(direction, this.tap);
            if let Some(lead) = flow.filter(|_| !this.is_syn).and_then(|flow| flow.is_led_by(packet, this.time)) {
                views.on_leap(direction, this.tap, lead);
            }
            return false;
        };
        let (taps, lag) = ([tap, this.tap], this.time - time);
        let restarts = if this.is_syn {
            views.on_repeated_syn(direction, taps, lag)
        } else {
            views.on_repeat(direction, taps, lag, flow.is_some_and(|flow| flow.begins_by(packet.seq)))
        };
        if restarts {
            self.restarts[direction] = flow.is_some();
            self.handshakes[direction].forget(direction);
        }
        !restarts
    }
}
