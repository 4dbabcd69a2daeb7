//! What the link tells of itself: drops, counters and lateness.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::Serialize;

use crate::packet::{Flow, Header, Protocol};
use crate::{Nanos, seconds};

/// Why a packet was dropped, in the log's own word. A queue discipline may add its own.
pub type Cause = &'static str;

pub const SYSTEMIC: Cause = "systemic";
pub const QUEUE: Cause = "queue";
pub const POLICER: Cause = "policer";
pub const OUTAGE: Cause = "outage";
pub const ACK_LOSS: Cause = "ack_loss";
pub const NO_ROUTE: Cause = "no_route";

#[derive(Clone, Debug, PartialEq)]
pub struct Dropped {
    pub time: Nanos,
    /// None if there was no link to take.
    pub link: Option<usize>,
    pub header: Header,
    pub cause: Cause,
}

pub const DROP_COLUMNS: &str = "time,link,src,src_port,dst,dst_port,seq,length,cause,protocol\n";

impl Dropped {
    /// A line under `DROP_COLUMNS`. `epoch` is when the lab started.
    pub fn row(&self, epoch: Duration, link: &str) -> String {
        let time = (epoch + Duration::from_nanos(self.time)).as_secs_f64();
        let Flow { protocol, src, src_port, dst, dst_port } = self.header.flow;
        let (seq, length, cause) = (self.header.seq, self.header.payload_bytes, self.cause);
        let protocol = match protocol {
            Protocol::Tcp => "tcp",
            Protocol::Udp => "udp",
            Protocol::Other => "other",
        };
        format!("{time:.6},{link},{src},{src_port},{dst},{dst_port},{seq},{length},{cause},{protocol}\n")
    }
}

/// `collectors/lab/real_time/report.py` says what each includes.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Counters {
    pub link: String,
    pub arrived_packets: u64,
    pub data_packets: u64,
    pub sent_packets: u64,
    pub sent_bytes: u64,
    pub drops: BTreeMap<Cause, u64>,
    pub reordered_packets: u64,
    pub duplicated_packets: u64,
    pub burst_packets: u64,
    pub peak_queue_packets: usize,
    pub busy_s: f64,
}

#[derive(Clone, Debug, Serialize)]
pub struct Lateness {
    packets: u64,
    mean_s: f64,
    max_s: f64,
    late_packets: u64,
    limit_s: f64,
    pub missed_packets: u64,
}

impl Default for Lateness {
    fn default() -> Self {
        // A real host's own scheduling adds jitter of this order, so less does not change how TCP behaves.
        Self { packets: 0, mean_s: 0.0, max_s: 0.0, late_packets: 0, limit_s: 0.002, missed_packets: 0 }
    }
}

impl Lateness {
    pub fn add(&mut self, late: Nanos) {
        let late_s = seconds(late);
        self.packets += 1;
        self.mean_s += (late_s - self.mean_s) / self.packets as f64;
        self.max_s = self.max_s.max(late_s);
        self.late_packets += u64::from(late_s > self.limit_s);
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Report {
    pub elapsed_s: f64,
    pub links: Vec<Counters>,
    pub lateness: Lateness,
}
