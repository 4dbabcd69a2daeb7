//! Finds the lost segments in a stream of TCP packets, in one pass and in bounded memory.
//!
//! ```
//! use lossprint_inference::{Inference, Settings};
//!
//! let mut inference = Inference::new(Settings::default());
//! # let packets: [lossprint_capture::Segment; 0] = [];
//! for packet in &packets {
//!     inference.push(packet);
//!     inference.rows.losses.drain(..).for_each(|loss| println!("{loss:?}"));
//! }
//! inference.finish().rows.losses.iter().for_each(|loss| println!("{loss:?}"));
//! ```
//!
//! `connections` finds a packet's `connection`, which hands it to one `flow` as data and to the other as an ACK. A flow
//! keeps its `originals` and the receiver's `scoreboard`. Bytes that are sent again, or skipped, become a case on its
//! `docket`. When the evidence is in, `verdict` says which copies arrived, `arrivals` corrects that from a second
//! capture if there is one, and the `ledger` turns the lost copies into `rows`.

mod ahead;
mod base;
mod connection;
mod evidence;
mod inference;
mod job;
mod output;

pub use evidence::arrivals::{Arrivals, ArrivalsBuilder};
pub use inference::{Ending, Inference, MAX_CONNECTIONS, Rows, Settings};
pub use job::{Failure, Job};
pub use output::rows::{Counts, Ends, Evidence, FlowSummary, Loss, SeriesRow, Side};
pub use output::series::Series;
pub use output::table;
