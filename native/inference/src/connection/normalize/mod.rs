//! Undoes what the capture did to a connection's packets, so that its flows get each packet once and in its turn.

pub mod early_acks;
pub mod padding;
pub mod pairing;
pub mod renumbering;
pub mod views;
