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
mod arrivals;
mod caveats;
mod connection;
mod connections;
mod docket;
mod ecn;
mod fifo;
mod flow;
mod handshake;
mod inference;
mod ip_ids;
mod iperf;
mod job;
mod ledger;
mod ordered;
mod originals;
mod round_trip;
mod rows;
mod scoreboard;
mod segment_size;
mod sequence;
mod series;
pub mod table;
mod time;
mod transmission;
mod upstream;
mod verdict;
mod window;

pub use arrivals::{Arrivals, ArrivalsBuilder};
pub use inference::{Ending, Inference, MAX_CONNECTIONS, Rows, Settings};
pub use job::{Failure, Job};
pub use rows::{Counts, Ends, Evidence, FlowSummary, Loss, SeriesRow, Side};
pub use series::Series;
