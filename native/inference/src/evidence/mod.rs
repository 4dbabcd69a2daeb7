//! What is known of each transmission, and the rules that decide from it which copies of some bytes arrived.
//!
//! A flow fills these structures. None of them knows the flow.

pub mod arrivals;
pub mod docket;
pub mod originals;
pub mod scoreboard;
pub mod transmission;
pub mod upstream;
pub mod verdict;
