//! Numbers that wrap, time, and bounded queues. Nothing here knows of flows or losses.

pub mod fifo;
pub mod ordered;
pub mod sequence;
pub mod time;
