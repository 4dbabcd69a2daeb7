//! The columns that point into the capture, and those that describe the ACKs and the sender's pauses.

use lossprint_inference::SeriesRow;

use crate::script::*;

/// Each bin in which `column` is not zero, by its start in milliseconds.
fn bins(seen: &Outcome, column: impl Fn(&SeriesRow) -> u32) -> Vec<(i64, u32)> {
    seen.series.iter().map(|bin| ((bin.time - EPOCH) / MS, column(bin))).filter(|&(_, value)| value > 0).collect()
}

const ONE_LOSS: &str = "
    1 > 0:2000/1000 # frames 4 and 5
    7 > 2000:3000
    41 < ack=1000
    47 < ack=1000 sack=2000:3000 win=500
    52 > 1000:2000
    92 < ack=3000";

#[test]
fn losses_and_bins_name_their_frames() {
    let seen = play(AT_SENDER, ONE_LOSS);
    assert_eq!(seen.losses[0].frame, 5);
    assert_eq!(bins(&seen, |bin| bin.frame), [(0, 4), (50, 9)]);
    assert_eq!(bins(&seen, |bin| bin.ack_frame), [(40, 8), (90, 10)]);
}

#[test]
fn a_loss_before_the_capture_point_has_no_frame() {
    let seen = play(AT_RECEIVER, "0 > 0:1000 \n 2 > 2000:3000 \n 45 > 1000:2000 \n 45 < ack=3000");
    assert_eq!(seen.losses.iter().map(|loss| loss.frame).collect::<Vec<_>>(), [0]);
}

#[test]
fn a_bin_keeps_its_sending_times_its_acks_and_what_is_unacknowledged() {
    let seen = play(AT_SENDER, ONE_LOSS);
    assert_eq!((seen.series[0].sending, seen.series[1].sending), (Some((MS, 7 * MS)), None));
    assert_eq!(bins(&seen, |bin| bin.acks), [(40, 2), (90, 1)]);
    assert_eq!(bins(&seen, |bin| bin.window_field), [(40, 500), (90, 60000)]);
    let unacked: Vec<_> = seen.series.iter().filter_map(|bin| bin.unacked_bytes).collect();
    assert_eq!(unacked, [(3000, 3000), (2000, 2000), (2000, 2000), (0, 0)]);
    assert_eq!(seen.flow().acks, 3);
}

#[test]
fn requests_short_writes_and_pauses_are_counted() {
    let seen = play(
        AT_SENDER,
        "
        0 > 0:1500/1000
        40 < ack=1500 0:100
        40.2 > 1500:2500
        41 > 2500:3500
        81 < ack=3500
        105 > 3500:4500
        ",
    );
    let seen = Outcome { series: seen.series.into_iter().filter(|bin| bin.flow == 0).collect(), ..seen };
    assert_eq!(bins(&seen, |bin| bin.requests), [(40, 1)]);
    assert_eq!(bins(&seen, |bin| bin.short_writes), [(0, 1)]);
    assert_eq!(bins(&seen, |bin| bin.resumptions), [(40, 1), (100, 1)]);
    assert_eq!(bins(&seen, |bin| bin.prompted), [(40, 1)]);
}

#[test]
fn late_segments_and_needless_copies_are_dated_by_their_sending() {
    let seen = play(
        AT_SENDER,
        "
        1 > 0:4000/1000
        41 < ack=0 sack=1000:4000
        42 > 0:1000
        55 < ack=4000
        82 < ack=4000 sack=0:1000
        ",
    );
    assert_eq!((bins(&seen, |bin| bin.reordered), bins(&seen, |bin| bin.needless)), (vec![(0, 1)], vec![(40, 1)]));
    assert_eq!(bins(&seen, |bin| bin.reordered_frame), [(0, 4)]);
}

#[test]
fn a_window_of_zero_needs_no_scale() {
    let seen = play(NO_HANDSHAKE, "0 > 0:2000/1000 \n 40 < ack=1000 win=10 \n 50 < ack=2000 win=0");
    assert_eq!(seen.series.iter().map(|bin| bin.window_bytes).collect::<Vec<_>>(), [None, None, Some(0)]);
}

/// A hundred segments. `answer` gives the IP id of each one's ACK, unless none comes.
fn lost_acks(answer: impl Fn(u32) -> Option<u32>) -> Option<u64> {
    let ack = |n| Some(format!("{} < ack={} id={}\n", 40 + n, 1000 * n, answer(n)?));
    let acks: String = (1..=100).filter_map(ack).collect();
    play(AT_SENDER, &format!("0 > 0:100000/1000 \n {acks}")).flow().lost_acks
}

#[test]
fn skipped_ids_are_lost_acks_only_if_the_next_ack_covers_their_data() {
    assert_eq!(lost_acks(Some), Some(0));
    assert_eq!(lost_acks(|n| (n % 10 != 5).then_some(n)), Some(10));
    assert_eq!(lost_acks(|n| Some(n + n / 10)), None, "the host numbers its other packets too");
    assert_eq!(lost_acks(|n| (n % 10 != 9).then_some(n + n / 10 * 8)), None, "and does so while this flow waits");
    assert_eq!(lost_acks(|n| Some(n * 7919 % 65536)), None, "the ids are random");
    assert_eq!(lost_acks(|_| Some(0)), None);
}

#[test]
fn the_ack_after_a_gap_is_named_unless_an_outage_made_the_gap() {
    let acks = "40 < ack=1000 id=1 \n 41 < ack=3000 id=3 \n 42 < ack=4000 id=4 \n 900 < ack=8000 id=8";
    let seen = play(AT_SENDER, &format!("0 > 0:8000 \n {acks}"));
    assert_eq!(bins(&seen, |bin| bin.gap_ack_frame), [(40, 6)]);
}

#[test]
fn the_headers_include_the_options_of_the_data() {
    assert_eq!(play(AT_SENDER, "0 > 0:500").flow().header_bytes, 40);
    assert_eq!(play(AT_SENDER, "0 > 0:500 cut=12").flow().header_bytes, 52);
}

#[test]
fn an_overtaken_ack_is_not_lost() {
    let order = (1..=49).chain([51, 50]).chain(52..=100);
    let acks: String = order.zip(41..).map(|(n, ms)| format!("{ms} < ack={} id={n}\n", 1000 * n)).collect();
    assert_eq!(play(AT_SENDER, &format!("0 > 0:100000/1000 \n {acks}")).flow().lost_acks, Some(0));
}

#[test]
fn a_hung_flow_shows_what_size_arrived_and_counts_its_wait() {
    let seen = play(
        AT_SENDER,
        "
        0 > 0:200
        40 < ack=200
        41 > 200:2600/1000
        81 < ack=200 sack=2200:2600
        300 > 200:1200
        1000 > 200:1200
        ",
    );
    assert_eq!((seen.flow().largest_arrived_bytes, seen.flow().goodput_bps), (Some(400), Some(1600)));
}

#[test]
fn the_largest_arrival_is_a_wire_segment_and_needs_acks() {
    assert_eq!(play(AT_SENDER, "0 > 0:3000 \n 40 < ack=3000").flow().largest_arrived_bytes, Some(1000));
    let short_last = "0 > 0:1000 \n 0 > 1000:1200 \n 40 < ack=1200";
    assert_eq!(play(AT_SENDER, short_last).flow().largest_arrived_bytes, Some(1000));
    let only_last = "0 > 0:2200 \n 40 < ack=0 sack=2000:2200";
    assert_eq!(play(AT_SENDER, only_last).flow().largest_arrived_bytes, Some(200));
    let falls_back = "0 > 0:3000 \n 300 > 0:1000 \n 900 > 0:600 \n 940 < ack=600 \n 941 > 600:3000 \n 981 < ack=3000";
    assert_eq!(play(AT_SENDER, falls_back).flow().largest_arrived_bytes, Some(600));
    assert_eq!(play(NO_HANDSHAKE, "0 > 0:1000").flow().largest_arrived_bytes, None);
}
