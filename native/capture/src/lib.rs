//! Reads packet captures as a stream of TCP segments.

mod segment;

pub use segment::*;
