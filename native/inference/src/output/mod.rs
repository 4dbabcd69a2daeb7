//! The results: the rows, what completes and counts them, the warnings, and the formats in which they leave.

pub mod loss_events;
pub mod pending;
pub mod rows;
pub mod series;
pub mod table;
pub mod warnings;
