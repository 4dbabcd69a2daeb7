//! One copy of a process's state machine. It moves only when a packet asks, by catching up with the present.

use std::collections::VecDeque;

use rand::RngExt;
use rand_distr::Exp1;

use super::sojourn::Underway;
use super::{Clock, Process, pick};
use crate::{Nanos, Random, seconds};

/// The most transitions, and the most strikes, that one packet can cost. Catching up must not stall the link, and
/// after so many steps a fresh start at a random point is as good.
const MAX_STEPS: usize = 20_000;

/// A process, and what starting it at a random point needs.
pub struct Rules {
    pub process: Process,
    underway: Vec<Underway>,
    /// In proportion to the time spent in each state.
    shares: Vec<f64>,
}

impl Rules {
    pub fn new(process: Process, random: &mut Random) -> Self {
        let states = process.states.iter();
        let underway: Vec<_> = states.map(|state| Underway::new(state.sojourn, process.law_clock(), random)).collect();
        let shares = visits(&process).iter().zip(&underway).map(|(visits, law)| visits * law.mean()).collect();
        Self { process, underway, shares }
    }
}

/// In proportion to how often each state is entered in the long run.
///
/// This squares the transition matrix again and again, which copes with rare transitions and with states that are
/// never returned to. Averaging it with the identity first keeps a cycle of states from oscillating for ever.
fn visits(process: &Process) -> Vec<f64> {
    let count = process.states.len();
    let lazy = |from: usize, to: usize| process.states[from].next[to] + f64::from(from == to);
    let mut power: Vec<Vec<f64>> = (0..count).map(|from| (0..count).map(|to| lazy(from, to)).collect()).collect();
    for _ in 0..60 {
        for row in &mut power {
            let sum: f64 = row.iter().sum();
            row.iter_mut().for_each(|chance| *chance /= sum);
        }
        let twice = |row: &[f64], to: usize| row.iter().zip(&power).map(|(chance, via)| chance * via[to]).sum();
        power = power.iter().map(|row| (0..count).map(|to| twice(row, to)).collect()).collect();
    }
    (0..count).map(|to| power.iter().map(|row| row[to]).sum()).collect()
}

pub struct Machine {
    state: usize,
    /// The clock's reading, in seconds or packets, up to which the machine has run.
    reached: f64,
    /// The reading at which it leaves `state`.
    leaves: f64,
    /// The reading of the next tick, which is infinite without a period.
    tick: f64,
    /// The stays that have ended.
    stays: usize,
    /// When each strike that no packet has taken was made, oldest first.
    strikes: VecDeque<f64>,
}

impl Machine {
    /// It starts early enough for the first packet to meet the strikes, and the last tick's work, that any other would.
    pub fn start(rules: &Rules, now: Nanos, random: &mut Random) -> Self {
        let process = &rules.process;
        let (first, lead) = match process.clock {
            Clock::Time => (seconds(now), process.strike_expiry_s + process.period.unwrap_or(0.0)),
            Clock::Packets => (0.0, process.period.unwrap_or(0.0)),
        };
        let early = Self::at(rules, if process.script.is_empty() { first - lead } else { first }, random);
        if process.clock == Clock::Packets { Self { reached: first, ..early } } else { early }
    }

    fn at(rules: &Rules, reached: f64, random: &mut Random) -> Self {
        let process = &rules.process;
        let (state, rest) = match process.script.first() {
            Some(length) => (0, *length),
            None => {
                let state = pick(&rules.shares, random);
                (state, rules.underway[state].draw_rest(process.law_clock(), random))
            }
        };
        let tick = process.period.map_or(f64::INFINITY, |period| reached + period * random.random::<f64>());
        let mut machine = Self { state, reached, leaves: reached + rest, tick, stays: 0, strikes: VecDeque::new() };
        machine.heed_tick(process);
        machine
    }

    pub fn drops(&mut self, rules: &Rules, now: Nanos, random: &mut Random) -> bool {
        let process = &rules.process;
        match process.clock {
            Clock::Packets => {
                for _ in 0..MAX_STEPS {
                    if self.reached < self.leaves {
                        break;
                    }
                    self.step(process, random);
                }
                self.reached += 1.0;
            }
            Clock::Time => {
                if !self.catch_up(process, seconds(now), random) {
                    *self = Self::start(rules, now, random);
                    if !self.catch_up(process, seconds(now), random) {
                        *self = Self::at(rules, seconds(now), random);
                    }
                }
            }
        }
        let probability = process.states[self.state].loss_probability;
        self.strikes.pop_front().is_some() || (probability > 0.0 && random.random::<f64>() < probability)
    }

    fn step(&mut self, process: &Process, random: &mut Random) {
        let left = &process.states[self.state];
        let ticked = self.leaves == self.tick && !left.on_tick.is_empty();
        self.state = pick(if ticked { &left.on_tick } else { &left.next }, random);
        if let Some(period) = process.period
            && self.tick <= self.leaves
        {
            self.tick += period * (((self.leaves - self.tick) / period).floor() + 1.0);
        }
        let state = &process.states[self.state];
        if state.strike_on_entry {
            self.strikes.push_back(self.leaves);
        }
        self.stays += 1;
        self.leaves += match process.script.len() {
            0 => state.sojourn.draw(process.law_clock(), random),
            lengths => process.script[self.stays % lengths],
        };
        self.heed_tick(process);
    }

    fn heed_tick(&mut self, process: &Process) {
        if !process.states[self.state].on_tick.is_empty() {
            self.leaves = self.leaves.min(self.tick);
        }
    }

    /// False if that takes too many steps.
    fn catch_up(&mut self, process: &Process, now_s: f64, random: &mut Random) -> bool {
        let oldest_s = now_s - process.strike_expiry_s;
        for _ in 0..MAX_STEPS {
            let until_s = self.leaves.min(now_s);
            // The stream is memoryless, so the part whose strikes have all lapsed need not be drawn.
            let (mut time_s, rate) = (self.reached.max(oldest_s), process.states[self.state].strike_rate_per_s);
            while self.strikes.front().is_some_and(|made_s| *made_s < oldest_s) {
                self.strikes.pop_front();
            }
            while rate > 0.0 && self.strikes.len() < MAX_STEPS {
                time_s += random.sample::<f64, _>(Exp1) / rate;
                if time_s >= until_s {
                    break;
                }
                self.strikes.push_back(time_s);
            }
            self.reached = until_s;
            if self.leaves > now_s {
                return true;
            }
            self.step(process, random);
        }
        false
    }
}
