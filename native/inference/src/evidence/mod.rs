//! What is known of each transmission, and the rules that decide from it which copies of some bytes arrived.
//!
//! A flow fills these structures. None of them knows the flow.

pub mod holes;
pub mod originals;
pub mod receiver;
pub mod scoreboard;
pub mod transmission;
pub mod unresolved;
pub mod verdict;
