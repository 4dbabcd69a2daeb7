//! Groups a flow's losses into loss events, by the rule in docs/formats/tables.md.

/// An epoch time in seconds is rounded by up to an eighth of a microsecond, which must not decide a tie.
const ROUNDING_S: f64 = 0.5e-6;

/// One flow's latest loss event. It takes seconds as a data frame holds them, so a stored table gives the same events.
#[derive(Default)]
pub struct LossEvents {
    /// The time of its first loss, and that loss's round trip.
    latest: Option<(f64, f64)>,
}

impl LossEvents {
    /// Whether the flow's next loss in order of time begins an event.
    pub fn opens(&mut self, time_s: f64, rtt_before_s: Option<f64>, rtt_s: Option<f64>) -> bool {
        let opens = self.latest.is_none_or(|(start, length)| time_s - start > length + ROUNDING_S);
        if opens {
            // `rtt_s` was measured a round trip earlier, so it is too short while a queue fills.
            self.latest = Some((time_s, rtt_before_s.or(rtt_s).unwrap_or(0.0)));
        }
        opens
    }
}
