//! Late or lost, when ACKs go missing or stop.

use crate::script::*;

/// Forty rounds, after some plain ACKs. In each, a segment is overtaken and sent again.
///
/// `reported` says in which a DSACK then shows that it was only late. Every `lossy`th plain ACK is lost.
fn overtaken(lossy: i64, reported: impl Fn(i64) -> bool) -> usize {
    let mut script = String::from("0 > 0:200000/1000\n");
    for n in (1..=200).filter(|n| n % lossy != 1) {
        script += &format!("40 < ack={} id={n}\n", 1000 * n);
    }
    let mut id = 200;
    for round in 0..40 {
        let (ms, start) = (100 + 100 * round, 200_000 + 2000 * round);
        let (next, end) = (start + 1000, start + 2000);
        script += &format!("{ms} > {start}:{end}/1000\n");
        script += &format!("{} < ack={start} sack={next}:{end} id={}\n", ms + 40, id + 1);
        script += &format!("{} > {start}:{next} \n {} < ack={end} id={}\n", ms + 41, ms + 81, id + 2);
        if reported(round) {
            script += &format!("{} < ack={end} sack={start}:{next} id={}\n", ms + 90, id + 3);
        }
        id += 2 + i64::from(reported(round) || lossy < 200);
    }
    play(AT_SENDER, &script).losses.len()
}

#[test]
fn as_many_dsacks_may_be_lost_as_other_acks() {
    assert_eq!(overtaken(5, |round| round % 8 != 7), 0);
}

#[test]
fn far_more_missing_dsacks_than_that_are_losses() {
    assert!(overtaken(5, |round| round % 8 == 7) >= 30);
    assert_eq!(overtaken(5, |_| false), 40);
}

#[test]
fn where_no_ack_is_lost_every_missing_dsack_is_a_loss() {
    assert_eq!(overtaken(1000, |round| round % 8 != 7), 5);
}

#[test]
fn a_hole_at_the_end_is_no_loss_where_holes_prove_to_be_late() {
    let late = "0 > 0:8000/1000 \n 40 < ack=0 sack=7000:8000 \n 45 < ack=8000";
    let end = "50 > 8000:20000/1000 \n 90 < ack=8000 sack=9000:20000 \n 91 > 8000:9000";
    assert_eq!(play(AT_SENDER, &format!("{late} \n {end}")).lost(), NOTHING);
}

#[test]
fn a_dsack_counts_however_far_the_cumulative_ack_has_jumped() {
    let seen = play(
        AT_SENDER,
        "
        0 > 0:3000000/1000
        40 < ack=0 sack=1000:3000000
        41 > 0:1000
        81 < ack=3000000
        90 < ack=3000000 sack=0:1000
        ",
    );
    assert_eq!(seen.lost(), NOTHING);
}

#[test]
fn a_round_trip_from_before_a_long_silence_does_not_rule_out_a_quicker_copy() {
    let seen = play(
        AT_SENDER,
        "
        0 > 0:4000/1000
        900 < ack=0 sack=3000:4000
        901 > 0:3000/1000
        3000 > 0:1000
        3040 < ack=1000 sack=3000:4000
        3041 > 1000:3000/1000
        3081 < ack=2000 sack=3000:4000
        3082 < ack=4000
        ",
    );
    assert_eq!(seen.losses.len(), 6);
}

const TIMEOUTS: &str = "300 > 1000:2000 \n 800 > 1000:2000 \n 1800 > 1000:2000";

#[test]
fn a_flight_that_draws_no_ack_through_three_timeouts_is_lost() {
    let start = "0 > 0:1000 \n 40 < ack=1000 \n 41 > 1000:3000/1000";
    let lost = play(AT_SENDER, &format!("{start} \n {TIMEOUTS}")).lost();
    assert_eq!((lost.len(), &*lost[1]), (4, "2000:3000 at 41 by unanswered"));
    assert_eq!(play(AT_SENDER, &format!("{start} \n 300 > 1000:2000")).losses.len(), 1);
}

#[test]
fn what_was_in_flight_when_the_acks_stopped_is_lost_only_if_a_later_ack_lacks_it() {
    let hung = format!("0 > 0:3000/1000 \n 40 < ack=1000 \n {TIMEOUTS}");
    let is_lost = |script: &str| play(AT_SENDER, script).lost().contains(&"2000:3000 at 0 by unanswered".into());
    assert!(!is_lost(&hung));
    assert!(is_lost(&format!("{hung} \n 2500 < ack=1000 fin")));
}
