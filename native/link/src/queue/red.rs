//! Random early detection (Floyd and Jacobson), counting packets, with ns-2's `wait` and `gentle` variants.

use rand::RngExt;
use serde::Deserialize;

use super::drop_tail::DropTail;
use super::{Arrival, Built, Options, Queue, read, require};
use crate::packet::Packet;
use crate::record::Cause;

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Settings {
    /// The two thresholds, as fractions of the buffer.
    min_fraction: f64,
    max_fraction: f64,
    max_probability: f64,
    /// Of each new length in the moving average.
    weight: f64,
    /// Space drops from 1/p to 2/p packets apart, instead of from 1 to 1/p.
    wait: bool,
    /// Above the upper threshold, climb to certain loss at twice that threshold, instead of at once.
    gentle: bool,
}

impl Default for Settings {
    /// Those of Altman, Barman, Tuffin and Vojnović.
    fn default() -> Self {
        Self { min_fraction: 0.6, max_fraction: 0.8, max_probability: 0.1, weight: 0.001, wait: true, gentle: true }
    }
}

pub fn build(options: Options) -> Built {
    let settings: Settings = read(options)?;
    let Settings { min_fraction, max_fraction, max_probability, weight, .. } = settings;
    require(
        0.0 <= min_fraction && min_fraction < max_fraction && max_fraction <= 1.0,
        "`min_fraction` must be below `max_fraction`, and both from 0 to 1",
    )?;
    require(0.0 < max_probability && max_probability <= 1.0, "`max_probability` must be above 0 and at most 1")?;
    require(0.0 < weight && weight <= 1.0, "`weight` must be above 0 and at most 1")?;
    Ok(Box::new(Red { settings, queue: DropTail::default(), average: 0.0, since_drop: 0.0 }))
}

struct Red {
    settings: Settings,
    queue: DropTail,
    average: f64,
    since_drop: f64,
}

impl Red {
    /// The chance of a drop before it is adjusted to space drops evenly.
    fn base_probability(&self, limit_packets: usize) -> f64 {
        let Settings { min_fraction, max_fraction, max_probability, gentle, .. } = self.settings;
        match self.average / limit_packets as f64 {
            fill if fill < min_fraction => 0.0,
            fill if fill < max_fraction => max_probability * (fill - min_fraction) / (max_fraction - min_fraction),
            fill if gentle => max_probability + (1.0 - max_probability) * (fill / max_fraction - 1.0),
            _ => 1.0,
        }
    }
}

impl Queue for Red {
    fn push(&mut self, packet: Packet, arrival: Arrival) -> Option<(Packet, Cause)> {
        let weight = self.settings.weight;
        self.average *= (1.0 - weight).powf(1.0 + arrival.idle_packets);
        self.average += weight * self.queue.waiting() as f64;
        let base = self.base_probability(arrival.limit_packets);
        self.since_drop = if base > 0.0 { self.since_drop + 1.0 } else { 0.0 };
        let progress = self.since_drop * base - f64::from(self.settings.wait);
        let early = base > 0.0 && progress >= 0.0 && arrival.random.random::<f64>() * (1.0 - progress) < base;
        let dropped = if early || base >= 1.0 { Some((packet, "red")) } else { self.queue.push(packet, arrival) };
        if dropped.is_some() {
            self.since_drop = 0.0;
        }
        dropped
    }

    fn pop(&mut self) -> Option<Packet> {
        self.queue.pop()
    }

    fn waiting(&self) -> usize {
        self.queue.waiting()
    }
}
