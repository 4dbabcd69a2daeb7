//! The threshold dropper of Altman, Barman, Tuffin and Vojnović: one loss, for one flow, at each congestion event.
//!
//! When a packet finds the threshold reached, the policy picks a flow, whose next data packet is dropped. Nothing
//! more is dropped for `hold_s`, unless the buffer itself overflows.

use std::collections::{HashMap, VecDeque};

use serde::Deserialize;

use super::drop_tail::DropTail;
use super::{Arrival, Built, Options, Queue, read, require};
use crate::loss::pick;
use crate::packet::{Flow, Node, Packet};
use crate::record::Cause;
use crate::{Nanos, Random, nanos};

/// Smaller packets are not a transfer's, and dropping one, as of iperf's control connection, would slow nothing.
const BULK_BYTES: usize = 400;

/// A real window never reaches zero. A flow counts as beaten down at this many packets in one hold.
const BEATEN_PACKETS: f64 = 8.0;

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Policy {
    /// The flow of the packet that crosses the threshold.
    Arriving,
    /// Any flow, with fixed chances.
    RateIndependent,
    RateProportional,
    LargestRate,
    /// The fastest flow, again and again until it has all but stopped.
    Beatdown,
}

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Settings {
    threshold_packets: usize,
    hold_s: f64,
    policy: Policy,
    /// For `rate-independent`: the weight of each flow from the first host, the second, and so on. Others have 1.
    weights: Vec<f64>,
}

impl Default for Settings {
    fn default() -> Self {
        Self { threshold_packets: 3, hold_s: 0.25, policy: Policy::RateIndependent, weights: Vec::new() }
    }
}

pub fn build(options: Options) -> Built {
    let settings: Settings = read(options)?;
    require(settings.threshold_packets > 0, "`threshold_packets` must be at least 1")?;
    require(0.0 < settings.hold_s && settings.hold_s <= 60.0, "`hold_s` must be above 0 and at most 60")?;
    require(settings.weights.iter().all(|weight| *weight > 0.0), "`weights` must all be above 0")?;
    require(
        settings.weights.is_empty() || settings.policy == Policy::RateIndependent,
        "only the policy `rate-independent` has `weights`",
    )?;
    let (queue, recent) = (DropTail::default(), VecDeque::new());
    Ok(Box::new(Threshold { settings, queue, recent, doomed: None, beaten: None, holds_until: 0 }))
}

struct Threshold {
    settings: Settings,
    queue: DropTail,
    /// The bulk packets of the last hold, which give each flow's rate.
    recent: VecDeque<(Nanos, Flow, Node)>,
    doomed: Option<Flow>,
    beaten: Option<Flow>,
    holds_until: Nanos,
}

struct Candidate {
    flow: Flow,
    source: Node,
    packets: f64,
}

impl Threshold {
    /// In order of first appearance, so that a seed gives the same choices every time.
    fn candidates(&self) -> Vec<Candidate> {
        let (mut candidates, mut places) = (Vec::new(), HashMap::new());
        for &(_, flow, source) in &self.recent {
            let place = *places.entry(flow).or_insert(candidates.len());
            if place == candidates.len() {
                candidates.push(Candidate { flow, source, packets: 0.0 });
            }
            candidates[place].packets += 1.0;
        }
        candidates
    }

    fn choose(&mut self, arriving: Flow, random: &mut Random) -> Flow {
        let candidates = self.candidates();
        let fastest = candidates.iter().max_by(|a, b| a.packets.total_cmp(&b.packets)).map_or(arriving, |c| c.flow);
        let mut weighted = |weight: &dyn Fn(&Candidate) -> f64| {
            candidates[pick(&candidates.iter().map(weight).collect::<Vec<_>>(), random)].flow
        };
        match self.settings.policy {
            Policy::Arriving => arriving,
            Policy::RateIndependent => weighted(&|c| self.settings.weights.get(c.source).copied().unwrap_or(1.0)),
            Policy::RateProportional => weighted(&|c| c.packets),
            Policy::LargestRate => fastest,
            Policy::Beatdown => {
                let standing = |flow: &Flow| candidates.iter().any(|c| c.flow == *flow && c.packets > BEATEN_PACKETS);
                *self.beaten.insert(self.beaten.filter(standing).unwrap_or(fastest))
            }
        }
    }
}

impl Queue for Threshold {
    fn push(&mut self, packet: Packet, arrival: Arrival) -> Option<(Packet, Cause)> {
        let Some(flow) = packet.data().filter(|data| data.payload_bytes >= BULK_BYTES).map(|data| data.flow) else {
            return self.queue.push(packet, arrival);
        };
        let (now, hold) = (arrival.now, nanos(self.settings.hold_s));
        while self.recent.front().is_some_and(|(time, ..)| time + hold < now) {
            self.recent.pop_front();
        }
        self.recent.push_back((now, flow, packet.source));
        if now >= self.holds_until {
            // A flow that was chosen a whole hold ago and has sent nothing since is let off.
            self.doomed = None;
            if self.queue.waiting() >= self.settings.threshold_packets {
                self.doomed = Some(self.choose(flow, arrival.random));
                self.holds_until = now + hold;
            }
        }
        if self.doomed.take_if(|doomed| *doomed == flow).is_some() {
            // The sender can react only from now on.
            self.holds_until = now + hold;
            return Some((packet, "threshold"));
        }
        self.queue.push(packet, arrival)
    }

    fn pop(&mut self) -> Option<Packet> {
        self.queue.pop()
    }

    fn waiting(&self) -> usize {
        self.queue.waiting()
    }
}
