//! A connection that is captured in several places, which may be far apart and have clocks of their own.
//!
//! A mixture of them would show a lost segment both as missing and as present, and time round trips on two clocks. So
//! each flow is followed in one *view*: the tap of its data that is nearest the sender, and that place's tap of its ACKs.

use crate::base::time::{MILLISECOND, Nanos, SECOND};
use crate::evidence::transmission::Tap;

const MAX_TAPS: usize = 8;
/// Taps that are closer than this, with no router between them, are one place: each fills in what the other misses.
pub const ONE_PLACE: Nanos = MILLISECOND;
/// A network copies a packet now and then. Only a capture repeats this many in a row.
const PROOF: u8 = 3;

/// The tap that a flow takes its data from, or its ACKs.
#[derive(Clone, Copy)]
struct Followed {
    tap: Tap,
    /// When another tap first showed something that this one has not followed up.
    behind_since: Option<Nanos>,
}

impl Followed {
    fn new(tap: Tap) -> Self {
        Self { tap, behind_since: None }
    }

    /// Takes a packet at `tap`. Returns whether the followed tap has stopped while others go on.
    fn has_stopped(&mut self, tap: Tap, is_news: bool, now: Nanos, lag: Nanos) -> bool {
        if tap == self.tap {
            self.behind_since = None;
            return false;
        }
        is_news && now - *self.behind_since.get_or_insert(now) > lag + lag / 4 + SECOND
    }
}

#[derive(Default)]
pub struct Views {
    /// Each direction's, with the packets in a row that it has repeated from another.
    taps: [Vec<(Tap, u8)>; 2],
    /// For each flow. `None` takes packets from any tap.
    data: [Option<Followed>; 2],
    acks: [Option<Followed>; 2],
    /// The longest time known between two sightings of a packet.
    lag: Nanos,
    /// For each flow, the least time by which the followed tap has shown its data before another did.
    leads: [Option<Nanos>; 2],
}

impl Views {
    pub fn add_tap(&mut self, direction: usize, tap: Tap) {
        let taps = &mut self.taps[direction];
        if taps.len() < MAX_TAPS && taps.iter().all(|&(known, _)| known != tap) {
            taps.push((tap, 0));
        }
    }

    /// Whether `tap` is neither followed nor known to repeat another.
    pub fn is_in_question(&self, direction: usize, tap: Tap) -> bool {
        self.data[direction].is_none_or(|followed| followed.tap != tap)
            && self.taps[direction].iter().any(|&(known, repeats)| known == tap && repeats < PROOF)
    }

    pub fn follows(&self, direction: usize, tap: Tap) -> bool {
        self.data[direction].is_some_and(|followed| followed.tap == tap)
    }

    /// Whether the flow's ACKs are taken from one of several taps.
    pub fn has_chosen_acks(&self, flow: usize) -> bool {
        self.acks[flow].is_some() && self.taps[1 - flow].len() > 1
    }

    pub fn on_new_packet(&mut self, direction: usize, tap: Tap) {
        self.taps[direction].iter_mut().filter(|(known, _)| *known == tap).for_each(|(_, repeats)| *repeats = 0);
    }

    /// `tap` has shown a packet `lag` after `earlier` did. Returns whether its flow must start again from `tap`, which
    /// is possible only `at_start`.
    pub fn on_repeat(&mut self, direction: usize, [earlier, tap]: [Tap; 2], lag: Nanos, at_start: bool) -> bool {
        if self.taps[direction].iter().all(|&(known, _)| known != earlier) {
            return false;
        }
        let Some((_, repeats)) = self.taps[direction].iter_mut().find(|(known, _)| *known == tap) else { return false };
        *repeats += 1;
        let is_proven = *repeats == PROOF;
        self.lag = self.lag.max(lag);
        let followed = self.data[direction].map_or(earlier, |followed| followed.tap);
        let is_better = at_start && tap.ttl() > followed.ttl();
        self.on_lead(direction, if is_better { 0 } else { lag });
        if is_better || is_proven {
            self.data[direction] = Some(Followed::new(if is_better { tap } else { followed }));
        }
        is_better
    }

    pub fn on_lead(&mut self, direction: usize, lead: Nanos) {
        self.leads[direction] = Some(self.leads[direction].map_or(lead, |least| least.min(lead)));
    }

    /// A tap in question is `lag` ahead of all that has been seen, so it has another clock.
    pub fn on_leap(&mut self, direction: usize, from: Tap, lag: Nanos) {
        if let Some(&(first, _)) = self.taps[direction].first().filter(|(first, _)| *first != from) {
            self.data[direction].get_or_insert(Followed::new(first));
            self.lag = self.lag.max(lag);
            self.on_lead(direction, 0);
        }
    }

    /// Both sightings of a SYN are proof enough, so that no data has to be taken from two places.
    pub fn on_repeated_syn(&mut self, direction: usize, taps: [Tap; 2], lag: Nanos) -> bool {
        (0..PROOF).fold(false, |restarts, _| {
            restarts | (self.is_in_question(direction, taps[1]) && self.on_repeat(direction, taps, lag, true))
        })
    }

    /// Pairs a tap of ACKs with the data of `flow`. Returns whether it is another than before.
    pub fn choose_acks(&mut self, flow: usize) -> bool {
        if self.data.iter().all(Option::is_none) {
            self.acks[flow] = None;
            return false;
        }
        let (own, theirs) = (&self.taps[flow], &self.taps[1 - flow]);
        let Some(data) = self.data[flow].map(|data| data.tap).or(own.first().map(|&(tap, _)| tap)) else {
            return false;
        };
        // Where the data has passed the fewest routers, the ACKs have passed the most.
        let at_sender = own.iter().all(|(tap, _)| tap.ttl() <= data.ttl());
        let rank = |tap: &Tap| (tap.interface() != data.interface(), if at_sender { tap.ttl() } else { !tap.ttl() });
        let Some(best) = theirs.iter().map(|&(tap, _)| tap).min_by_key(rank) else { return false };
        let before = self.acks[flow].map_or(theirs[0].0, |followed| followed.tap);
        if self.acks[flow].is_none() || best != before {
            self.acks[flow] = Some(Followed::new(best));
        }
        best != before
    }

    /// Whether the flow in `direction` takes its data from `tap`. The packet `is_news` if it goes beyond what was sent.
    pub fn takes_data(&mut self, direction: usize, tap: Tap, is_news: bool, now: Nanos) -> bool {
        let Some(followed) = &mut self.data[direction] else { return true };
        // A tap that always shows the data first would have shown this.
        let missed_it = is_news && tap != followed.tap && self.leads[direction] > Some(2 * ONE_PLACE);
        let (chosen, has_stopped) = (followed.tap, missed_it || followed.has_stopped(tap, is_news, now, self.lag));
        if has_stopped {
            self.drop_tap(direction, chosen);
        }
        has_stopped || tap == chosen
    }

    /// Whether the flow against `direction` takes its ACKs from `tap`. The packet `is_news` if it acknowledges more.
    pub fn takes_acks(&mut self, direction: usize, tap: Tap, is_news: bool, now: Nanos) -> bool {
        let Some(followed) = &mut self.acks[1 - direction] else { return true };
        let (chosen, has_stopped) = (followed.tap, followed.has_stopped(tap, is_news, now, self.lag));
        if has_stopped {
            self.drop_tap(direction, chosen);
        }
        has_stopped || tap == chosen
    }

    fn drop_tap(&mut self, direction: usize, stopped: Tap) {
        self.taps[direction].retain(|&(tap, _)| tap != stopped);
        self.taps[direction].iter_mut().for_each(|(_, repeats)| *repeats = 0);
        if self.data[direction].take_if(|followed| followed.tap == stopped).is_some() {
            self.leads[direction] = None;
        }
    }
}
