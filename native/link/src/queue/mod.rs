//! Queue disciplines. A new one is a file here and a line in `DISCIPLINES`: Python passes its options through.

mod drop_tail;
mod red;
mod round_robin;
mod threshold;

use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::packet::Packet;
use crate::record::Cause;
use crate::{Nanos, Random};

pub type Options = Map<String, Value>;
type Built = Result<Box<dyn Queue>, String>;
type Build = fn(Options) -> Built;

/// The first is the default.
const DISCIPLINES: &[(&str, Build)] = &[
    ("drop-tail", drop_tail::build),
    ("red", red::build),
    ("threshold", threshold::build),
    ("per-source", round_robin::per_source),
    ("per-pair", round_robin::per_pair),
    ("two-level", round_robin::two_level),
];

/// What a discipline may know when a packet arrives.
pub struct Arrival<'a> {
    pub now: Nanos,
    /// The most that may wait.
    pub limit_packets: usize,
    /// How many full-sized packets the link could have sent since it fell idle.
    pub idle_packets: f64,
    pub random: &'a mut Random,
}

pub trait Queue: Send {
    /// Take a packet. Returns the one that is dropped, which may be this or one that was waiting.
    fn push(&mut self, packet: Packet, arrival: Arrival) -> Option<(Packet, Cause)>;

    /// The packet to send next.
    fn pop(&mut self) -> Option<Packet>;

    fn waiting(&self) -> usize;
}

/// The discipline that `kind` names among the options. The error is worded for the user.
pub fn build(mut options: Options) -> Built {
    let kind = options.remove("kind").unwrap_or(DISCIPLINES[0].0.into());
    let Some((_, build)) = DISCIPLINES.iter().find(|(name, _)| kind == *name) else {
        let names: Vec<_> = DISCIPLINES.iter().map(|(name, _)| *name).collect();
        return Err(format!("{kind} is not a queue discipline. Choose from {}", names.join(", ")));
    };
    build(options).map_err(|reason| format!("in the queue {kind}, {reason}"))
}

/// Read a discipline's options, each of which must have a default.
fn read<T: DeserializeOwned>(options: Options) -> Result<T, String> {
    // One at a time first, because serde does not say which value was of the wrong type.
    for (name, value) in &options {
        let alone = Value::Object(Map::from_iter([(name.clone(), value.clone())]));
        serde_json::from_value::<T>(alone).map_err(|error| format!("`{name}`: {error}"))?;
    }
    serde_json::from_value(options.into()).map_err(|error| error.to_string())
}

fn require(holds: bool, rule: &str) -> Result<(), String> {
    if holds { Ok(()) } else { Err(rule.into()) }
}

fn no_options(options: &Options) -> Result<(), String> {
    options.keys().next().map_or(Ok(()), |name| Err(format!("there are no options. Remove `{name}`")))
}
