//! Where on a UDP flow's path a capture was made. Nothing is acknowledged, so at the sender no loss can show.

use std::cmp::Ordering;

use foldhash::{HashMap, HashSet};
use lossprint_capture::Address;

use super::gather::Sightings;
use super::runs::Run;
use crate::base::time::{MILLISECOND, Nanos};
use crate::output::rows::{FlowSummary, Numbering, Side};

pub type Hosts = (Address, Address);

const YEAR_2001_US: i64 = 1_000_000_000_000_000;
const MAX_CONTROLS: usize = 10_000;

/// What a capture's TCP says that bears on its UDP.
#[derive(Default)]
pub struct BesideTcp {
    /// The first number that no flow has.
    pub flows: u64,
    /// Without iperf3's own messages.
    pub payload_bytes: u64,
    /// Where iperf3's control connections were captured.
    sides: HashMap<Hosts, Side>,
}

impl BesideTcp {
    pub fn add(&mut self, flow: &FlowSummary) {
        self.flows = self.flows.max(flow.flow + 1);
        if !flow.control {
            self.payload_bytes += flow.counts.payload_bytes;
        } else if !matches!(flow.side, Side::Unknown | Side::Both) && self.sides.len() < MAX_CONTROLS {
            self.sides.insert((flow.ends.src, flow.ends.dst), flow.side);
        }
    }

    fn side(&self, flow: &Sightings) -> Option<Side> {
        self.sides.get(&hosts(flow)).copied()
    }
}

pub fn hosts(flow: &Sightings) -> Hosts {
    (flow.ends.src, flow.ends.dst)
}

/// Whether its TTL is none that a sender starts with. Multicast may start with any.
fn is_routed(flow: &Sightings) -> bool {
    !matches!(flow.ttl, 1 | 32 | 64 | 128 | 255) && !flow.ends.dst.ip().is_multicast()
}

/// The signs in one capture.
pub struct Vantage<'a> {
    tcp: &'a BesideTcp,
    routed: HashSet<Hosts>,
    /// Senders of which a stream shows that it has been through something.
    distant: HashSet<Address>,
}

impl<'a> Vantage<'a> {
    pub fn new(flows: &[Sightings], tcp: &'a BesideTcp) -> Self {
        Self {
            tcp,
            routed: flows.iter().filter(|flow| is_routed(flow)).map(hosts).collect(),
            distant: HashSet::default(),
        }
    }

    pub fn add(&mut self, flow: &Sightings, run: &Run) {
        // iperf 2 stamps with the time of day, which at the sender is the capture's clock too.
        let is_dated = run.slots.iter().find_map(|slot| slot.stamp).is_some_and(|us| us > YEAR_2001_US);
        let is_late = run.numbering == Numbering::Iperf2
            && is_dated
            && run.least_transit().is_some_and(|transit| transit.abs() > MILLISECOND);
        if is_late || run.counts.reordered > 0 || run.slots.iter().any(|slot| !slot.is_seen) {
            self.distant.insert(flow.ends.src);
        }
    }

    /// The side, and whether the capture is known to lie beyond any part of the path.
    pub fn of(&self, flow: &Sightings) -> (Side, bool) {
        let answers_are_routed = self.routed.contains(&(flow.ends.dst, flow.ends.src));
        match self.tcp.side(flow) {
            _ if flow.came_in => (if flow.went_out { Side::Middle } else { Side::Receiver }, true),
            Some(side @ (Side::Receiver | Side::Middle)) => (side, true),
            _ if is_routed(flow) => (Side::Unknown, true),
            Some(_) => (Side::Sender, false),
            None if flow.went_out || answers_are_routed => (Side::Sender, false),
            None => (Side::Unknown, self.distant.contains(&flow.ends.src)),
        }
    }
}

/// Whether a flow that both captures hold passed the second one first, if a sign in the flow itself says.
pub fn runs_backwards(first: &Sightings, second: &Sightings, tcp: &BesideTcp) -> Option<bool> {
    let leaves = |flow: &Sightings| i8::from(flow.went_out) - i8::from(flow.came_in);
    match second.ttl.cmp(&first.ttl).then(leaves(second).cmp(&leaves(first))) {
        Ordering::Equal => match tcp.side(first) {
            Some(Side::Receiver) => Some(true),
            _ => {
                tcp.sides.get(&(first.ends.dst, first.ends.src)).filter(|&&back| back == Side::Receiver).map(|_| false)
            }
        },
        order => Some(order.is_gt()),
    }
}

/// The same, from the delays of the flow and of one in the other direction. Each is the offset of the clocks, plus the
/// way's length for the flow that runs forwards and less it for the other.
pub fn is_sooner(own: &[(Nanos, Nanos)], opposite: &[(Nanos, Nanos)]) -> Option<bool> {
    // Only neighbours in time are compared, since the clocks drift.
    let nearest = |time: Nanos| {
        let at = opposite.partition_point(|&(other, _)| other < time);
        opposite[at.saturating_sub(1)..opposite.len().min(at + 1)].iter().min_by_key(|(other, _)| other.abs_diff(time))
    };
    let mut votes: Vec<_> = own
        .iter()
        .filter_map(|&(time, delay)| nearest(time).map(|other| (other.0.abs_diff(time), delay < other.1)))
        .collect();
    votes.sort_by_key(|&(apart, _)| apart);
    votes.truncate(99);
    (!votes.is_empty()).then(|| 2 * votes.iter().filter(|(_, is_sooner)| *is_sooner).count() > votes.len())
}
