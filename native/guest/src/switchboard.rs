//! Carries frames between the guest's devices, through any stages and then the lab's `Network`. It does no I/O.
//!
//! A stage is a device that exists for the queue disciplines and filters that the kernel puts on it. A packet that
//! goes into one and never comes out was dropped there.

use std::collections::{BTreeMap, VecDeque};
use std::mem;

use lossprint_link::coalesce::{Joined, segment_bytes};
use lossprint_link::network::Network;
use lossprint_link::packet::{Header, Node};
use lossprint_link::record::{Counters, Dropped};
use lossprint_link::schedule::Schedule;
use lossprint_link::spec::{Host, Spec};
use lossprint_link::{Nanos, Random, nanos};
use rand::{RngExt, SeedableRng};
use serde::Deserialize;

use crate::segments;

/// Hosts have the ports from 1, and stages those from here.
pub const FIRST_STAGE: u16 = 256;

/// The least time between deliveries, as a network card holds back its interrupts.
const TICK: Nanos = 50_000;
/// With offloads it holds them back for longer, and joins what it has gathered.
const TICK_WITH_OFFLOADS: Nanos = 200_000;

#[derive(Deserialize)]
pub struct Plan {
    pub network: Spec,
    pub stages: Vec<Stage>,
    /// When to read the links' counters. The last is the end, after which hosts are neither heard nor answered.
    pub readings_s: VecDeque<f64>,
    /// The most by which a host's frame is late. Exact timing would lock flows into phase at a full queue.
    pub jitter_s: f64,
}

#[derive(Deserialize)]
pub struct Stage {
    pub name: String,
    /// The hosts whose frames pass through it.
    pub hosts: Vec<String>,
    /// What the log calls its drops.
    pub cause: String,
}

/// Whoever keeps the record.
pub trait Witness {
    /// A frame, as a capture on this host would show it.
    fn frame(&mut self, host: Node, now: Nanos, frame: &[u8]);
    fn dropped(&mut self, place: &str, drop: &Dropped);
    fn reading(&mut self, now: Nanos, links: &[&Counters]);
}

#[derive(Debug)]
pub struct Frame {
    pub bytes: Vec<u8>,
    /// Of each segment, if several were joined, and otherwise 0.
    pub segment_bytes: u16,
    pub port: u16,
    /// For a stage to send, and not for a host to receive.
    pub outbound: bool,
}

pub struct Switchboard<W> {
    network: Network,
    hosts: Vec<Host>,
    stages: Vec<Stage>,
    link_names: Vec<String>,
    readings_s: VecDeque<f64>,
    witness: W,
    random: Random,
    jitter: Nanos,
    tick: Nanos,
    /// Frames between their hosts and the network, and when each host's latest gets there.
    leaving: Schedule<(Node, Vec<u8>)>,
    last_leaves: Vec<Nanos>,
    /// What has gone into a stage, by the serial number that it carries in place of its MAC addresses.
    in_stages: BTreeMap<u64, (usize, Nanos, Header)>,
    serial: u64,
    ready: VecDeque<Frame>,
    delivered_at: Nanos,
}

impl<W: Witness> Switchboard<W> {
    pub fn new(plan: Plan, witness: W) -> Result<Self, String> {
        let (hosts, random) = (plan.network.hosts.clone(), Random::seed_from_u64(!plan.network.seed));
        let network = Network::new(plan.network)?;
        Ok(Self {
            link_names: network.counters().map(|counters| counters.link.clone()).collect(),
            tick: if hosts.iter().any(|host| host.offloads) { TICK_WITH_OFFLOADS } else { TICK },
            last_leaves: vec![0; hosts.len()],
            network,
            hosts,
            stages: plan.stages,
            readings_s: plan.readings_s,
            witness,
            random,
            jitter: nanos(plan.jitter_s),
            leaving: Schedule::default(),
            in_stages: BTreeMap::new(),
            serial: 0,
            ready: VecDeque::new(),
            delivered_at: 0,
        })
    }

    /// A device sent this frame.
    pub fn transmit(&mut self, now: Nanos, port: u16, frame: &[u8], segment_bytes: usize) {
        let Some(header) = Header::parse(frame).filter(|header| !header.flow.dst.is_multicast()) else { return };
        if let Some(stage) = port.checked_sub(FIRST_STAGE) {
            self.in_stages.remove(&u64::from_be_bytes(frame[4..12].try_into().expect("eight bytes")));
            return self.pass_on(now, frame[3].into(), frame.to_vec(), usize::from(stage) + 1);
        }
        if self.has_ended() {
            return;
        }
        let host = usize::from(port) - 1;
        let seen_whole = self.hosts[host].offloads || header.payload_bytes <= segment_bytes;
        if seen_whole {
            self.witness.frame(host, now, frame);
        }
        segments::cut(frame, segment_bytes, |segment| {
            if !seen_whole {
                self.witness.frame(host, now, &segment);
            }
            self.pass_on(now, host, segment, 0);
        });
    }

    /// Hand a host's frame to the first of its stages from `stage` on, or else to the network.
    fn pass_on(&mut self, now: Nanos, host: Node, mut bytes: Vec<u8>, stage: usize) {
        let name = &self.hosts[host].name;
        if let Some(stage) = (stage..self.stages.len()).find(|&stage| self.stages[stage].hosts.contains(name)) {
            self.serial += 1;
            self.in_stages.extend(Header::parse(&bytes).map(|header| (self.serial, (stage, now, header))));
            bytes[3] = host as u8;
            bytes[4..12].copy_from_slice(&self.serial.to_be_bytes());
            self.ready.push_back(Frame { bytes, segment_bytes: 0, port: FIRST_STAGE + stage as u16, outbound: true });
        } else if !self.has_ended() {
            self.last_leaves[host] = self.last_leaves[host].max(now + self.random.random_range(0..=self.jitter));
            self.leaving.add(self.last_leaves[host], (host, bytes));
        }
    }

    /// The next frame for a device, until none is due.
    pub fn receive(&mut self, now: Nanos) -> Option<Frame> {
        if self.ready.is_empty() && self.deadline() <= now {
            while let Some(time_s) = self.readings_s.front().copied().filter(|&time_s| nanos(time_s) <= now) {
                self.advance(nanos(time_s));
                self.witness.reading(now, &self.network.counters().collect::<Vec<_>>());
                self.readings_s.pop_front();
            }
            if !self.has_ended() {
                self.advance(now);
                self.gather(now);
            }
        }
        self.ready.pop_front()
    }

    /// When `receive` must next be called. `Nanos::MAX` means never.
    pub fn deadline(&self) -> Nanos {
        if !self.ready.is_empty() {
            return 0;
        }
        let Some(&reading_s) = self.readings_s.front() else { return Nanos::MAX };
        let unseen_until = self.leaving.next_time().saturating_add(self.network.least_delay());
        let arrived = self.network.deliveries.first().map_or(Nanos::MAX, |delivery| delivery.due);
        self.network.deadline().min(unseen_until).min(arrived).max(self.delivered_at + self.tick).min(nanos(reading_s))
    }

    /// Log what the stages dropped. They must have had the time to empty.
    pub fn close(mut self) -> W {
        let causes: Vec<&'static str> = self.stages.iter().map(|stage| &*stage.cause.clone().leak()).collect();
        for (stage, time, header) in self.in_stages.into_values() {
            self.witness.dropped(&self.stages[stage].name, &Dropped { time, link: None, header, cause: causes[stage] });
        }
        self.witness
    }

    fn has_ended(&self) -> bool {
        self.readings_s.is_empty()
    }

    fn advance(&mut self, now: Nanos) {
        while let time = self.leaving.next_time()
            && time <= now
            && let Some((host, frame)) = self.leaving.pop()
        {
            self.network.inject(host, &frame, time);
        }
        self.network.advance(now);
        for drop in self.network.drops.drain(..) {
            self.witness.dropped(drop.link.map_or("", |link| &self.link_names[link]), &drop);
        }
    }

    fn gather(&mut self, now: Nanos) {
        let mut due = mem::take(&mut self.network.deliveries);
        if !due.is_empty() {
            self.delivered_at = now;
        }
        due.sort_by_key(|delivery| delivery.packet.destination);
        let mut due = due.into_iter().map(|delivery| delivery.packet).peekable();
        while let Some(first) = due.next() {
            let (from, to) = (first.source, first.destination);
            let mut joined = Joined::new(first);
            while due.next_if(|next| self.hosts[to].offloads && joined.take(next)).is_some() {}
            let (division, mut bytes) = joined.finish();
            bytes[..6].copy_from_slice(&self.hosts[to].mac);
            bytes[6..12].copy_from_slice(&self.hosts[from].mac);
            self.witness.frame(to, now, &bytes);
            let port = to as u16 + 1;
            self.ready.push_back(Frame { bytes, segment_bytes: segment_bytes(&division), port, outbound: false });
        }
    }
}
