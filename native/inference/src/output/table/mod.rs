//! The results as tables. Each column is defined once, here, for CSV, JSON and data frames alike.

mod columnar;
mod text;

pub use columnar::{Columnar, Values};
use lossprint_capture::Address;
pub use text::{Format, TextTable};

use crate::base::time::Nanos;
use crate::output::rows::{DatagramRow, FlowSummary, Loss, Numbering, SeriesRow};

/// One value. `None` is a figure that the capture cannot give.
#[derive(Clone, Copy)]
pub enum Cell {
    Count(u64),
    MaybeCount(Option<u64>),
    /// Half the size of a `Count`, for a table of millions of rows.
    Small(u32),
    Seconds(Option<Nanos>),
    Flag(bool),
    Word(&'static str),
    Host(Address),
}

/// A column's name, and how to get its value from a row.
pub type Column<R> = (&'static str, fn(&R) -> Cell);

pub trait Row: Default + 'static {
    const COLUMNS: &'static [Column<Self>];
}

use Cell::{Count, Flag, Host, MaybeCount, Seconds, Small, Word};

impl Row for Loss {
    const COLUMNS: &'static [Column<Self>] = &[
        ("time", |r| Seconds(Some(r.time))),
        ("src", |r| Host(r.ends.src)),
        ("src_port", |r| Count(r.ends.src_port.into())),
        ("dst", |r| Host(r.ends.dst)),
        ("dst_port", |r| Count(r.ends.dst_port.into())),
        ("seq", |r| Count(r.seq.into())),
        ("length", |r| Count(r.length.into())),
        ("flow", |r| Count(r.flow)),
        ("attempt", |r| Count(r.attempt.into())),
        ("evidence", |r| Word(r.evidence.name())),
        ("flight_bytes", |r| MaybeCount(r.flight_bytes.map(u64::from))),
        ("rtt_s", |r| Seconds(r.rtt)),
        ("segment_index", |r| Count(r.segment_index)),
        ("byte_index", |r| Count(r.byte_index)),
        ("path_segment_index", |r| Count(r.path_segment_index)),
        ("rtt_before_s", |r| Seconds(r.rtt_before)),
        ("rtt_after_s", |r| Seconds(r.rtt_after)),
        ("timeout", |r| Flag(r.timeout)),
        ("frame", |r| MaybeCount((r.frame > 0).then_some(r.frame.into()))),
        ("protocol", |r| Word(if r.is_udp { "udp" } else { "tcp" })),
    ];
}

impl Row for FlowSummary {
    const COLUMNS: &'static [Column<Self>] = &[
        ("flow", |r| Count(r.flow)),
        ("src", |r| Host(r.ends.src)),
        ("src_port", |r| Count(r.ends.src_port.into())),
        ("dst", |r| Host(r.ends.dst)),
        ("dst_port", |r| Count(r.ends.dst_port.into())),
        ("vlan", |r| Count(r.vlan.into())),
        ("start", |r| Seconds(Some(r.start))),
        ("end", |r| Seconds(Some(r.end))),
        ("side", |r| Word(r.side.name())),
        ("control", |r| Flag(r.control)),
        ("data_packets", |r| Count(r.counts.data_packets)),
        ("payload_bytes", |r| Count(r.counts.payload_bytes)),
        ("segments", |r| Count(r.counts.segments)),
        ("acked_bytes", |r| Count(r.acked_bytes)),
        ("mss_bytes", |r| Count(r.mss_bytes.into())),
        ("lost_segments", |r| MaybeCount((!r.loss_unknown).then_some(r.counts.lost_segments))),
        ("loss_events", |r| Count(r.counts.loss_events)),
        ("retransmissions", |r| Count(r.counts.retransmissions)),
        ("needless_retransmissions", |r| Count(r.counts.needless_retransmissions)),
        ("lost_retransmissions", |r| Count(r.counts.lost_retransmissions)),
        ("reordered", |r| Count(r.counts.reordered)),
        ("duplicates", |r| Count(r.counts.duplicates)),
        ("timeouts", |r| Count(r.counts.timeouts)),
        ("ecn_marks", |r| Count(r.counts.ecn_marks)),
        ("capture_missed", |r| Count(r.counts.capture_missed)),
        ("capture_duplicates", |r| Count(r.counts.capture_duplicates)),
        ("rtt_min_s", |r| Seconds(r.rtt_min)),
        ("rtt_mean_s", |r| Seconds(r.rtt_mean)),
        ("handshake_rtt_s", |r| Seconds(r.handshake_rtt)),
        ("goodput_bps", |r| MaybeCount(r.goodput_bps)),
        ("window_limited_s", |r| Seconds(r.window_limited)),
        ("acks", |r| Count(r.acks)),
        ("lost_acks", |r| MaybeCount(r.lost_acks)),
        ("largest_arrived_bytes", |r| MaybeCount(r.largest_arrived_bytes.map(u64::from))),
        ("header_bytes", |r| Count(r.header_bytes.into())),
        ("protocol", |r| Word(if r.numbering == Numbering::Tcp { "tcp" } else { "udp" })),
        ("numbering", |r| Word(r.numbering.name())),
        ("ssrc", |r| MaybeCount(if let Numbering::Rtp(ssrc) = r.numbering { Some(ssrc.into()) } else { None })),
    ];
}

impl Row for DatagramRow {
    const COLUMNS: &'static [Column<Self>] =
        &[("flow", |r| Count(r.flow)), ("time", |r| Seconds(Some(r.time))), ("lost", |r| Flag(r.lost))];
}

impl Row for SeriesRow {
    const COLUMNS: &'static [Column<Self>] = &[
        ("flow", |r| Count(r.flow)),
        ("time", |r| Seconds(Some(r.time))),
        ("sent_segments", |r| Count(r.sent_segments)),
        ("sent_bytes", |r| Count(r.sent_bytes)),
        ("delivered_bytes", |r| Count(r.delivered_bytes)),
        ("flight_bytes", |r| MaybeCount(r.flight_bytes.map(u64::from))),
        ("rtt_min_s", |r| Seconds(r.rtt.map(|(min, _)| min))),
        ("rtt_max_s", |r| Seconds(r.rtt.map(|(_, max)| max))),
        ("window_bytes", |r| MaybeCount(r.window_bytes.map(u64::from))),
        ("window_limited_s", |r| Seconds(Some(r.window_limited))),
        ("first_sent_s", |r| Seconds(r.sending.map(|(first, _)| first))),
        ("last_sent_s", |r| Seconds(r.sending.map(|(_, last)| last))),
        ("frame", |r| Small(r.frame)),
        ("ack_frame", |r| Small(r.ack_frame)),
        ("most_unacked_bytes", |r| MaybeCount(r.unacked_bytes.map(|(most, _)| most.into()))),
        ("unacked_bytes", |r| MaybeCount(r.unacked_bytes.map(|(_, last)| last.into()))),
        ("window_field", |r| Small(r.window_field)),
        ("acks", |r| Small(r.acks)),
        ("requests", |r| Small(r.requests)),
        ("short_writes", |r| Small(r.short_writes)),
        ("resumptions", |r| Small(r.resumptions)),
        ("prompted", |r| Small(r.prompted)),
        ("reordered", |r| Small(r.reordered)),
        ("needless_retransmissions", |r| Small(r.needless)),
        ("reordered_frame", |r| Small(r.reordered_frame)),
        ("gap_ack_frame", |r| Small(r.gap_ack_frame)),
    ];
}
