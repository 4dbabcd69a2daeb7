//! The results: the rows, what completes and counts them, the warnings, and the formats in which they leave.

pub mod caveats;
pub mod ledger;
pub mod rows;
pub mod series;
pub mod table;
