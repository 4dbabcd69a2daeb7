//! The results. docs/formats/tables.md says what each field includes and leaves out.

use lossprint_capture::{Address, Segment};

use crate::base::time::Nanos;

/// The two ends of a flow.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Ends {
    pub src: Address,
    pub dst: Address,
    pub src_port: u16,
    pub dst_port: u16,
}

impl Ends {
    #[inline]
    pub fn of(packet: &Segment) -> Self {
        Self { src: packet.src, dst: packet.dst, src_port: packet.src_port, dst_port: packet.dst_port }
    }

    pub fn reversed(self) -> Self {
        Self { src: self.dst, dst: self.src, src_port: self.dst_port, dst_port: self.src_port }
    }
}

/// Where on a flow's path it was captured.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Side {
    Sender,
    Receiver,
    Middle,
    /// Matched with a second capture, made at the receiver.
    Both,
    #[default]
    Unknown,
}

impl Side {
    pub fn name(self) -> &'static str {
        match self {
            Self::Sender => "sender",
            Self::Receiver => "receiver",
            Self::Middle => "middle",
            Self::Both => "both",
            Self::Unknown => "unknown",
        }
    }
}

/// Whose sequence numbers a flow has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Numbering {
    #[default]
    Tcp,
    Iperf3,
    Iperf2,
    /// With its SSRC.
    Rtp(u32),
    /// UDP that was matched by its content.
    None,
}

impl Numbering {
    pub fn name(self) -> &'static str {
        match self {
            Self::Tcp => "tcp",
            Self::Iperf3 => "iperf3",
            Self::Iperf2 => "iperf2",
            Self::Rtp(_) => "rtp",
            Self::None => "none",
        }
    }
}

/// Why a transmission is held to be lost.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Evidence {
    /// The receiver's capture lacks it.
    Receiver,
    /// The sequence numbers skip it, and it never came late.
    Gap,
    /// Later data was selectively acknowledged while it was not.
    Sack,
    /// The cumulative ACK stayed at it while later data arrived.
    StalledAck,
    /// The ACK that covered it echoed a later copy's timestamp.
    Timestamp,
    /// The ACK that covered it came a round trip after a later copy.
    AckTiming,
    /// It was a needless copy, which would have drawn a DSACK.
    NoDsack,
    /// The IP ids, or the order of the retransmissions, skip it.
    SendingOrder,
    /// Nothing reported it while the sender's timer ran out again and again.
    Unanswered,
    /// It was sent again, and the capture holds no ACK for either copy.
    #[default]
    Retransmission,
}

impl Evidence {
    pub fn name(self) -> &'static str {
        match self {
            Self::Receiver => "receiver",
            Self::Gap => "gap",
            Self::Sack => "sack",
            Self::StalledAck => "stalled_ack",
            Self::Timestamp => "timestamp",
            Self::AckTiming => "ack_timing",
            Self::NoDsack => "no_dsack",
            Self::SendingOrder => "sending_order",
            Self::Unanswered => "unanswered",
            Self::Retransmission => "retransmission",
        }
    }
}

/// One transmission of a wire segment that did not arrive.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Loss {
    pub time: Nanos,
    pub ends: Ends,
    pub seq: u32,
    pub length: u32,
    pub flow: u64,
    /// 1 for the original.
    pub attempt: u8,
    pub evidence: Evidence,
    pub flight_bytes: Option<u32>,
    pub rtt: Option<Nanos>,
    pub segment_index: u64,
    pub byte_index: u64,
    pub path_segment_index: u64,
    pub rtt_before: Option<Nanos>,
    pub rtt_after: Option<Nanos>,
    /// The sender's timer ran out before it sent these bytes again.
    pub timeout: bool,
    /// 0 if this copy was not captured.
    pub frame: u32,
    pub is_udp: bool,
}

/// A flow's counters. All but the first two count wire segments, or events.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    /// Packets with payload as captured: not split, and repeats included.
    pub data_packets: u64,
    pub payload_bytes: u64,
    /// Every copy that was sent, captured or not. Keep-alives and window probes are left out.
    pub segments: u64,
    pub lost_segments: u64,
    pub loss_events: u64,
    pub retransmissions: u64,
    /// Retransmissions of bytes of which an earlier copy arrived.
    pub needless_retransmissions: u64,
    pub lost_retransmissions: u64,
    /// Arrived after a segment that was sent later.
    pub reordered: u64,
    /// Copied by the network.
    pub duplicates: u64,
    pub timeouts: u64,
    pub ecn_marks: u64,
    /// Acknowledged by the receiver, but not in the capture.
    pub capture_missed: u64,
    /// Further sightings of a segment that the capture holds already.
    pub capture_duplicates: u64,
}

/// One direction of a connection, which carried data.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct FlowSummary {
    pub flow: u64,
    pub ends: Ends,
    pub start: Nanos,
    pub end: Nanos,
    pub side: Side,
    pub control: bool,
    pub counts: Counts,
    pub acked_bytes: u64,
    pub acks: u64,
    pub lost_acks: Option<u64>,
    pub largest_arrived_bytes: Option<u32>,
    pub mss_bytes: u16,
    /// Of IP and TCP, in its last data.
    pub header_bytes: u16,
    pub rtt_min: Option<Nanos>,
    pub rtt_mean: Option<Nanos>,
    pub handshake_rtt: Option<Nanos>,
    pub goodput_bps: Option<u64>,
    pub window_limited: Option<Nanos>,
    /// The innermost VLAN id, or 0.
    pub vlan: u16,
    pub numbering: Numbering,
    /// The captures cannot show what this UDP flow lost.
    pub loss_unknown: bool,
}

/// One UDP datagram that was sent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct DatagramRow {
    pub flow: u64,
    pub time: Nanos,
    pub lost: bool,
}

/// One flow in one bin of time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SeriesRow {
    pub flow: u64,
    pub time: Nanos,
    pub sent_segments: u64,
    pub sent_bytes: u64,
    pub delivered_bytes: u64,
    pub flight_bytes: Option<u32>,
    /// The least and the greatest.
    pub rtt: Option<(Nanos, Nanos)>,
    pub window_bytes: Option<u32>,
    pub window_limited: Nanos,
    /// How long after `time` the first segment was sent, and the last.
    pub sending: Option<(Nanos, Nanos)>,
    /// Of the first data and of the last ACK, or 0.
    pub frame: u32,
    pub ack_frame: u32,
    /// The most, and that after the last packet.
    pub unacked_bytes: Option<(u32, u32)>,
    pub window_field: u32,
    pub acks: u32,
    pub requests: u32,
    pub short_writes: u32,
    pub resumptions: u32,
    pub prompted: u32,
    pub reordered: u32,
    pub needless: u32,
    /// Of a reordered segment, and of an ACK before which IP ids were skipped, or 0.
    pub reordered_frame: u32,
    pub gap_ack_frame: u32,
}
