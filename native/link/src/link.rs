//! One direction of one link: what it drops, queues and delays.

use rand::{RngExt, SeedableRng};
use rand_distr::Exp1;

use crate::loss::Player;
use crate::packet::{Packet, Protocol};
use crate::queue::{self, Arrival, Queue};
use crate::record::{ACK_LOSS, Cause, Counters, OUTAGE, POLICER, SYSTEMIC};
use crate::{Nanos, Random, nanos, seconds, spec};

pub struct Link {
    spec: spec::Link,
    mtu: usize,
    queue: Box<dyn Queue>,
    loss: Option<Player>,
    random: Random,
    busy_until: Nanos,
    /// The policer's bucket, and when it held that much.
    tokens: (f64, Nanos),
    burst_ends: Nanos,
    pub counters: Counters,
}

impl Link {
    pub fn new(mut spec: spec::Link, mtu: usize, seeds: &mut Random) -> Result<Self, String> {
        let loss_random = Random::from_rng(seeds);
        Ok(Self {
            mtu,
            queue: queue::build(spec.queue.clone())?,
            loss: spec.loss.take().map(|process| Player::new(process, loss_random)),
            random: Random::from_rng(seeds),
            busy_until: 0,
            tokens: (spec.policer.map_or(0.0, |policer| policer.bucket_bytes), 0),
            burst_ends: 0,
            counters: Counters { link: format!("{}>{}", spec.source, spec.destination), ..Counters::default() },
            spec,
        })
    }

    pub fn delay(&self) -> Nanos {
        nanos(self.spec.delay_s)
    }

    /// The least time between this link's picking a waiting packet and the far end's seeing it, if packets can wait.
    pub fn notice(&self) -> Option<Nanos> {
        self.spec.rate_bps.map(|_| self.delay())
    }

    /// When the next packet can be sent, if one is waiting.
    pub fn next_send(&self) -> Option<Nanos> {
        (self.queue.waiting() > 0).then_some(self.busy_until)
    }

    /// Take a packet in. Returns the one that this costs, which need not be the same.
    pub fn offer(&mut self, packet: Packet, now: Nanos) -> Option<(Packet, Cause)> {
        if let Some(cause) = self.screen(&packet, now) {
            return Some((packet, cause));
        }
        let arrival = Arrival {
            now,
            limit_packets: self.spec.queue_packets,
            idle_packets: now.saturating_sub(self.busy_until) as f64 / self.sending_time(self.mtu).max(1) as f64,
            random: &mut self.random,
        };
        let dropped = self.queue.push(packet, arrival);
        if self.busy_until > now {
            self.counters.peak_queue_packets = self.counters.peak_queue_packets.max(self.queue.waiting());
        }
        dropped
    }

    /// What stands before the queue. Generated cross traffic is there only to fill the queue, so it skips all this.
    fn screen(&mut self, packet: &Packet, now: Nanos) -> Option<Cause> {
        let header = packet.header?;
        self.counters.arrived_packets += 1;
        let is_data = header.payload_bytes > 0 || header.flow.protocol == Protocol::Other;
        self.counters.data_packets += u64::from(is_data);
        if self.spec.outages.is_some_and(|outages| outages.until(now).is_some()) {
            Some(OUTAGE)
        } else if header.pure_ack && self.chance(self.spec.ack_loss) {
            Some(ACK_LOSS)
        } else if !self.conforms(packet.ip_bytes, now) {
            Some(POLICER)
        } else {
            (is_data && self.loss.as_mut()?.drops(&header.flow, now)).then_some(SYSTEMIC)
        }
    }

    fn conforms(&mut self, bytes: usize, now: Nanos) -> bool {
        let Some(policer) = self.spec.policer else { return true };
        let (held, since) = self.tokens;
        let held = policer.bucket_bytes.min(held + seconds(now - since) * policer.rate_bps / 8.0);
        let conforms = held >= bytes as f64;
        self.tokens = (if conforms { held - bytes as f64 } else { held }, now);
        conforms
    }

    /// Send the next waiting packet, and tell `arrive` when it and any copy reach the far end.
    pub fn send(&mut self, now: Nanos, mut arrive: impl FnMut(Nanos, Packet)) {
        let Some(packet) = self.queue.pop() else { return };
        let sending = self.sending_time(packet.ip_bytes);
        self.busy_until = now + sending;
        self.counters.busy_s += seconds(sending);
        if packet.header.is_none() {
            self.counters.burst_packets += 1;
            return;
        }
        self.counters.sent_packets += 1;
        self.counters.sent_bytes += packet.ip_bytes as u64;
        let mut due = self.busy_until + self.delay();
        if let Some(reordering) = self.spec.reordering
            && self.chance(reordering.probability)
        {
            self.counters.reordered_packets += 1;
            due += nanos(reordering.delay_s);
        }
        due = self.spec.stalls.and_then(|stalls| stalls.until(due)).unwrap_or(due);
        if self.chance(self.spec.duplication) {
            self.counters.duplicated_packets += 1;
            arrive(due, packet.clone());
        }
        arrive(due, packet);
    }

    /// When the generated cross traffic next has a packet, after one at `now`.
    pub fn next_filler(&mut self, now: Nanos) -> Option<Nanos> {
        let bursts = self.spec.bursts?;
        let mut next = now + nanos(8.0 * self.mtu as f64 / bursts.rate_bps);
        // Only time that is on counts towards the next packet, so the mean rate holds even for very short bursts.
        while next > self.burst_ends {
            let [on, off] = [bursts.on_s, bursts.off_s].map(|mean| nanos(mean * self.random.sample::<f64, _>(Exp1)));
            next += off;
            self.burst_ends += off + on;
        }
        Some(next)
    }

    fn sending_time(&self, bytes: usize) -> Nanos {
        self.spec.rate_bps.map_or(0, |rate| nanos(8.0 * bytes as f64 / rate))
    }

    fn chance(&mut self, probability: f64) -> bool {
        probability > 0.0 && self.random.random::<f64>() < probability
    }
}
