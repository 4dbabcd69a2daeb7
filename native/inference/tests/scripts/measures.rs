//! What is measured beside the losses.

use crate::script::*;

#[test]
fn a_loss_carries_the_flight_and_the_round_trips_around_it() {
    let seen = play(
        AT_SENDER,
        "
        0 > 0:1000
        45 < ack=1000
        50 > 1000:5000/1000
        100 < ack=2000
        110 < ack=2000 sack=3000:4000
        111 < ack=2000 sack=3000:5000
        112 > 2000:3000
        152 < ack=5000
        ",
    );
    let loss = seen.losses[0];
    assert_eq!((loss.flight_bytes, loss.segment_index, loss.byte_index), (Some(2000), 2, 2000));
    assert_eq!([loss.rtt, loss.rtt_before, loss.rtt_after], [45, 50, 60].map(|ms| Some(ms * MS)));
}

#[test]
fn the_path_index_counts_the_segments_of_parallel_flows() {
    let seen = play(
        NO_HANDSHAKE,
        "
        0 > 0:3000/1000 port=1
        1 > 0:2000/1000 port=2
        50 > 1000:2000 port=2
        ",
    );
    assert_eq!((seen.losses[0].segment_index, seen.losses[0].path_segment_index), (1, 4));
}

#[test]
fn losses_more_than_a_round_trip_apart_are_two_events() {
    let seen = play(
        AT_SENDER,
        "
        0 > 0:4000/1000
        40 < ack=0 sack=2000:4000
        41 > 0:2000/1000
        50 > 4000:6000/1000
        90 < ack=4000 sack=5000:6000
        91 > 4000:5000
        131 < ack=6000
        ",
    );
    assert_eq!(seen.flow().counts.lost_segments, 3);
    assert_eq!(seen.flow().counts.loss_events, 2);
}

#[test]
fn the_series_dates_round_trips_by_sending_and_deliveries_by_ack() {
    let seen = play(
        AT_SENDER,
        "
        1 > 0:2000/1000
        12 > 2000:3000
        41 < ack=1000
        48 < ack=2000
        55 < ack=3000
        ",
    );
    let bins =
        seen.series.iter().map(|bin| ((bin.time - EPOCH) / MS, bin.sent_bytes, bin.delivered_bytes, bin.flight_bytes));
    assert_eq!(
        bins.collect::<Vec<_>>(),
        [(0, 2000, 0, Some(2000)), (10, 1000, 0, Some(3000)), (40, 0, 2000, None), (50, 0, 1000, None)]
    );
    assert_eq!(seen.series[0].rtt, Some((40 * MS, 47 * MS)));
    assert_eq!(seen.flow().goodput_bps, Some(444_444));
}

#[test]
fn time_with_the_scaled_window_full_is_window_limited() {
    let seen = play(
        "-50 > syn mss=1000 wscale=7 \n -10 < syn ack=0 mss=1000 wscale=2 \n -10 > ack=0",
        "
        0 > 0:1000
        40 < ack=1000 win=1000
        50 > 1000:5000/1000
        90 < ack=5000 win=1000
        ",
    );
    assert_eq!(seen.flow().window_limited, Some(40 * MS));
    assert_eq!(seen.series.iter().map(|bin| bin.window_limited).sum::<i64>(), 40 * MS);
    assert_eq!(seen.series.last().unwrap().window_bytes, Some(4000));
}

#[test]
fn marks_are_counted_where_they_are_seen_and_are_no_losses() {
    let seen = play(
        AT_RECEIVER,
        "
        0 > 0:3000 ce
        0 < ack=3000 ece
        ",
    );
    assert_eq!(seen.lost(), NOTHING);
    assert_eq!(seen.flow().counts.ecn_marks, 3);
}

#[test]
fn a_run_of_classic_echoes_is_one_mark() {
    let seen = play(
        AT_SENDER,
        "
        0 > 0:4000/1000
        40 < ack=1000 ece
        41 < ack=2000 ece
        42 < ack=3000
        43 < ack=4000 ece
        ",
    );
    assert_eq!(seen.flow().counts.ecn_marks, 2);
}

#[test]
fn accurate_ecn_reports_every_mark() {
    let seen = play(
        "-50 > syn ae cwr ece \n -10 < syn ack=0 cwr \n -10 > ack=0 cwr",
        "
        0 > 0:4000/1000
        40 < ack=1000 ae ece # 5, the first count
        43 < ack=4000 # 8
        ",
    );
    assert_eq!(seen.flow().counts.ecn_marks, 3);
}
