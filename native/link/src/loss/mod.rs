//! Plays a loss process by the rules in `src/lossprint/schema/process.py`.

mod machine;
mod sojourn;

use std::collections::HashMap;

use serde::Deserialize;

use self::machine::{Machine, Rules};
pub use self::sojourn::Sojourn;
use crate::packet::{Flow, Protocol};
use crate::{Nanos, Random};

/// Past this many flows, the half that has been silent longest is forgotten. One that returns starts afresh.
const MAX_FLOWS: usize = 1 << 15;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Clock {
    Time,
    Packets,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Scope {
    Link,
    Flow,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct State {
    sojourn: Sojourn,
    next: Vec<f64>,
    #[serde(default)]
    loss_probability: f64,
    #[serde(default)]
    strike_on_entry: bool,
    #[serde(default)]
    strike_rate_per_s: f64,
    #[serde(default)]
    on_tick: Vec<f64>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Process {
    clock: Clock,
    scope: Scope,
    states: Vec<State>,
    strike_expiry_s: f64,
    rounded: Option<bool>,
    period: Option<f64>,
    #[serde(default)]
    script: Vec<f64>,
}

impl Process {
    /// `Packets` if sojourns are whole packets. Otherwise they are drawn as on the time clock.
    fn law_clock(&self) -> Clock {
        if self.rounded == Some(false) { Clock::Time } else { self.clock }
    }
}

/// Whose packets a machine decides on.
#[derive(PartialEq, Eq, Hash)]
enum Subject {
    Link,
    Flow(Flow),
    /// They get a machine of their own wherever they would use up the losses of the transfer that they watch.
    Pings,
}

pub struct Player {
    rules: Rules,
    /// Each with the time of its latest packet.
    machines: HashMap<Subject, (Machine, Nanos)>,
    /// Whether a packet changes what the next one meets.
    counts_packets: bool,
    random: Random,
}

impl Player {
    pub fn new(process: Process, mut random: Random) -> Self {
        let strikes = process.states.iter().any(|state| state.strike_on_entry || state.strike_rate_per_s > 0.0);
        let counts_packets = strikes || process.clock == Clock::Packets;
        Self { rules: Rules::new(process, &mut random), machines: HashMap::new(), counts_packets, random }
    }

    /// The fate of a data packet. Times must not decrease.
    pub fn drops(&mut self, flow: &Flow, now: Nanos) -> bool {
        if self.machines.len() > MAX_FLOWS {
            self.forget_idle_flows();
        }
        let key = match self.rules.process.scope {
            Scope::Flow => Subject::Flow(*flow),
            Scope::Link if self.counts_packets && flow.protocol == Protocol::Other => Subject::Pings,
            Scope::Link => Subject::Link,
        };
        let start = || (Machine::start(&self.rules, now, &mut self.random), now);
        let (machine, seen) = self.machines.entry(key).or_insert_with(start);
        *seen = now;
        machine.drops(&self.rules, now, &mut self.random)
    }

    fn forget_idle_flows(&mut self) {
        let mut times: Vec<Nanos> = self.machines.values().map(|(_, seen)| *seen).collect();
        let median = *times.select_nth_unstable(MAX_FLOWS / 2).1;
        self.machines.retain(|_, (_, seen)| *seen > median);
    }
}

/// An index, with a chance in proportion to its weight.
pub(crate) fn pick(weights: &[f64], random: &mut Random) -> usize {
    let mut left = rand::RngExt::random::<f64>(random) * weights.iter().sum::<f64>();
    let chosen = weights.iter().position(|weight| {
        left -= weight;
        left < 0.0
    });
    // Rounding can leave a little over.
    chosen.or_else(|| weights.iter().rposition(|weight| *weight > 0.0)).unwrap_or(0)
}
