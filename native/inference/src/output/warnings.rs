//! What a capture could not show, summed over its flows and put in words.

use crate::connection::Connection;
use crate::connection::flow::Flow;
use crate::inference::MAX_CONNECTIONS;
use crate::output::rows::{FlowSummary, Side};

/// A smaller flow, such as a request or a control connection, is not worth a warning about how it was captured.
const BULK_SEGMENTS: u64 = 100;

#[derive(Default)]
pub struct Warnings {
    pub two_ended: bool,
    pub steps_back: u64,
    pub evicted: u64,
    flows: u64,
    segments: u64,
    capture_missed: u64,
    capture_duplicates: u64,
    acks_only: u64,
    without_acks: u64,
    sack_cut: u64,
    sack_distrusted: u64,
    shared_ids: u64,
    mixed_places: u64,
    changed_taps: u64,
    late_acks: u64,
    moved_acks: u64,
    padded: u64,
    downstream: u64,
    unmatched: u64,
}

pub fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

impl Warnings {
    pub fn add_connection(&mut self, connection: &Connection) {
        let one_way = connection.encapsulations[1].is_none();
        self.acks_only += u64::from(one_way && !connection.has_data() && connection.acks >= BULK_SEGMENTS / 2);
        self.moved_acks += connection.moved_acks();
        self.padded += connection.padded_packets();
    }

    pub fn add_flow(&mut self, flow: &Flow, summary: &FlowSummary) {
        let counts = &summary.counts;
        self.flows += 1;
        self.segments += counts.segments;
        self.capture_missed += counts.capture_missed;
        self.capture_duplicates += counts.capture_duplicates;
        if summary.control
            || (counts.segments < BULK_SEGMENTS && counts.lost_segments == 0)
            || summary.side == Side::Both
        {
            return;
        }
        self.without_acks += u64::from(!flow.acks_seen());
        let (cut, distrusted) = flow.unusable_sacks();
        self.sack_cut += u64::from(cut > 0);
        self.sack_distrusted += distrusted;
        self.shared_ids += u64::from(flow.shares_ids() && summary.side != Side::Sender);
        self.mixed_places += u64::from(flow.mixes_places());
        self.changed_taps += u64::from(flow.has_changed_taps());
        self.late_acks += u64::from(flow.has_late_acks());
        self.downstream += u64::from(matches!(summary.side, Side::Receiver | Side::Middle));
        self.unmatched += u64::from(self.two_ended && summary.side != Side::Receiver);
    }

    pub fn messages(&self) -> Vec<String> {
        let mut warnings = Vec::new();
        let mut warn = |count: u64, noun: &str, text: &dyn Fn(String) -> String| {
            if count > 0 {
                warnings.push(text(counted(count, noun)));
            }
        };
        let missed = 100.0 * self.capture_missed as f64 / self.segments.max(1) as f64;
        warn(self.capture_missed, "data segment", &|some| {
            format!(
                "The capture itself missed {some} ({missed:.2}%) that reached the receiver. They are not counted as \
                 losses. To miss fewer, capture only headers, with a larger buffer: tcpdump -s 128 -B 65536."
            )
        });
        warn(self.capture_duplicates, "data segment", &|some| {
            format!(
                "The capture repeats {some}, as -i any, a mirror port or a merge of captures does. Each is counted once."
            )
        });
        warn(self.mixed_places, "flow", &|some| {
            format!(
                "The capture holds {some} as seen in two distant places, which neither an interface nor a TTL tells \
                 apart. Round trips there are unreliable, and losses may be missed. Give the two captures \
                 separately, the receiver's with --receiver."
            )
        });
        warn(self.changed_taps, "flow", &|some| {
            format!(
                "The capture shows {some} near the receiver long before it does near the sender. The first losses \
                 there are as the receiver saw them, on its clock. Give the two captures separately, the \
                 receiver's with --receiver."
            )
        });
        warn(self.late_acks, "flow", &|some| {
            format!(
                "The capture has the ACKs of {some} after the data that echoes them, as when each direction has \
                 its own clock. Round trips there are too long, and losses may be misjudged. Shift one direction \
                 with editcap -t."
            )
        });
        warn(self.moved_acks, "ACK", &|some| {
            format!(
                "The capture has {some} before the data acknowledged, as when each direction has its own clock. \
                 Each was put behind its data, so round trips from the capture point to the receiver may be too short."
            )
        });
        warn(self.padded, "packet", &|some| {
            format!("The IP length of {some} includes link padding, which was not counted as data.")
        });
        warn(self.without_acks, "flow", &|some| {
            format!(
                "The capture holds no ACKs for {some}. There, every retransmission counts as a loss, needless ones \
                 too, and round trips are unknown. Capture both directions."
            )
        });
        warn(self.acks_only, "connection", &|some| {
            format!("The capture holds only the ACKs of {some}, whose losses cannot be found. Capture both directions.")
        });
        warn(self.sack_cut, "flow", &|some| {
            format!(
                "The snap length cut off the SACK blocks of {some}, so some losses there are guessed from \
                 retransmissions. Capture at least 128 bytes of each packet."
            )
        });
        warn(self.sack_distrusted, "ACK", &|some| {
            format!(
                "The SACK blocks of {some} do not fit the data, as when a firewall renumbers a connection but not \
                 its blocks. They were set aside, so some losses there are guessed from retransmissions."
            )
        });
        warn(self.shared_ids, "flow", &|some| {
            format!(
                "The IP ids of {some} skip where nothing is missing, so they count the sender's other packets too. \
                 They were not used to find losses."
            )
        });
        warn(self.downstream, "flow", &|some| {
            format!(
                "The capture was not made at the sender of {some}. The times of losses before the capture point are \
                 estimates, a lost retransmission or the lost end of a flight may be missed, and flight sizes are \
                 unknown. For exact results, give the sender's capture first and the receiver's with --receiver."
            )
        });
        warn(self.unmatched, "flow", &|some| {
            format!(
                "The receiver's capture has no match for {some}, so only the first capture was used there. Check \
                 that both are of the same transfer."
            )
        });
        warn(self.steps_back, "time", &|some| {
            format!("The capture's timestamps step back {some}. The order of its packets was trusted over them.")
        });
        warn(self.evicted, "connection", &|some| {
            format!(
                "Over {MAX_CONNECTIONS} connections were open at once, so {some} that had been idle longest had to \
                 be forgotten. Any that went on appear as two flows. Filter the capture to the hosts of interest."
            )
        });
        if self.flows == 0 && self.acks_only == 0 {
            warnings.push("The capture holds TCP, but none of it carries data.".to_owned());
        }
        warnings
    }
}
