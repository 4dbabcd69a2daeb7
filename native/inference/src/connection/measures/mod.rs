//! What a flow measures beside its losses. Each file follows one quantity from packet to packet.

pub mod acks;
pub mod echoes;
pub mod ecn;
pub mod ip_ids;
pub mod largest_arrival;
pub mod round_trip;
pub mod segment_size;
pub mod window;
