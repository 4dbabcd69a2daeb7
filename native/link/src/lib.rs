//! The lab's link: it carries packets between hosts over a graph of emulated links, and logs every drop.
//!
//! [`network::Network`] and everything below it does no I/O and is handed the time, so tests drive it with scripts of
//! packets. Only `wire` and `runner` touch the kernel.

pub mod coalesce;
mod expiry;
pub mod link;
pub mod loss;
pub mod network;
pub mod packet;
pub mod queue;
pub mod record;
#[cfg(target_os = "linux")]
pub mod runner;
pub mod schedule;
pub mod spec;
#[cfg(target_os = "linux")]
mod wire;

/// A length of time, or a moment counted from the start of the lab.
pub type Nanos = u64;

/// Small and fast, and the same on every platform for a given seed.
pub type Random = rand::rngs::Xoshiro256PlusPlus;

/// Saturates, so that an absurdly long time means never.
pub fn nanos(seconds: f64) -> Nanos {
    (seconds * 1e9).round() as Nanos
}

pub fn seconds(time: Nanos) -> f64 {
    time as f64 / 1e9
}
