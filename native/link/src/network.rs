//! The whole graph, as a discrete-event simulation whose packets and clock come from outside.

use std::collections::{HashMap, VecDeque};
use std::net::IpAddr;

use rand::SeedableRng;

use crate::expiry::{Responder, lives_on};
use crate::link::Link;
use crate::packet::{ETHERNET_BYTES, Header, Node, Packet};
use crate::record::{Cause, Counters, Dropped, NO_ROUTE, OUTAGE};
use crate::schedule::Schedule;
use crate::spec::Spec;
use crate::{Nanos, Random};

/// A packet that has reached its host.
#[derive(Debug)]
pub struct Delivery {
    pub due: Nanos,
    pub packet: Packet,
}

/// Work within a link, which no host sees until the link's delay has passed.
enum Chore {
    Send(usize),
    Fill(usize),
}

struct Edge {
    link: Link,
    far_end: Node,
    send_scheduled: bool,
}

pub struct Network {
    edges: Vec<Edge>,
    /// The link to take, by node and then destination.
    routes: Vec<Vec<Option<usize>>>,
    hosts: HashMap<IpAddr, Node>,
    responders: Vec<Responder>,
    random: Random,
    up: Vec<bool>,
    mtu: usize,
    now: Nanos,
    /// Packets in flight, each with the link that it is on.
    arrivals: Schedule<(usize, Packet)>,
    chores: Schedule<Chore>,
    /// How long chores can be put off unseen, which saves waking for each one.
    notice: Nanos,
    least_delay: Nanos,
    /// For the caller to take away.
    pub deliveries: Vec<Delivery>,
    /// For the caller to take away.
    pub drops: Vec<Dropped>,
}

impl Network {
    pub fn new(spec: Spec) -> Result<Self, String> {
        let names = spec.hosts.iter().map(|host| &host.name).chain(&spec.routers);
        let nodes: HashMap<&String, Node> = names.zip(0..).collect();
        let node = |name: &String| nodes.get(name).copied().ok_or_else(|| format!("no node is called {name}"));
        let mut seeds = Random::seed_from_u64(spec.seed);
        let mut onward = vec![Vec::new(); nodes.len()];
        let mut edges = Vec::new();
        for link in spec.links {
            let far_end = node(&link.destination)?;
            onward[node(&link.source)?].push((edges.len(), far_end));
            edges.push(Edge { link: Link::new(link, spec.mtu, &mut seeds)?, far_end, send_scheduled: false });
        }
        let addresses = |node: Node| [Some(spec.hosts[node].address), spec.hosts[node].address6].into_iter().flatten();
        let mut network = Self {
            routes: (0..nodes.len()).map(|node| first_hops(node, &onward)).collect(),
            hosts: (0..spec.hosts.len()).flat_map(|node| addresses(node).map(move |address| (address, node))).collect(),
            responders: spec.responders.into_iter().map(Responder::new).collect(),
            random: seeds,
            up: vec![true; nodes.len()],
            mtu: spec.mtu,
            now: 0,
            arrivals: Schedule::default(),
            chores: Schedule::default(),
            notice: edges.iter().filter_map(|edge| edge.link.notice()).min().unwrap_or(0),
            least_delay: edges.iter().map(|edge| edge.link.delay()).min().unwrap_or(0),
            edges,
            deliveries: Vec::new(),
            drops: Vec::new(),
        };
        for link in 0..network.edges.len() {
            network.schedule_filler(link);
        }
        Ok(network)
    }

    /// A host sent this frame at `time`. Frames that are not unicast IP are the kernel's own chatter, and are ignored.
    pub fn inject(&mut self, source: Node, frame: &[u8], time: Nanos) {
        let Some(header) = Header::parse(frame).filter(|header| !header.flow.dst.is_multicast()) else { return };
        self.advance(time);
        let Some(&destination) = self.hosts.get(&header.flow.dst) else {
            return self.log(None, Some(header), NO_ROUTE);
        };
        let ip_bytes = frame.len() - ETHERNET_BYTES;
        self.forward(source, Packet { header: Some(header), frame: frame.to_vec(), ip_bytes, source, destination });
    }

    /// Do all that is due by `time`. The clock never runs backwards.
    pub fn advance(&mut self, time: Nanos) {
        loop {
            let (chore, arrival) = (self.chores.next_time(), self.arrivals.next_time());
            if chore.min(arrival) > time {
                self.now = self.now.max(time);
                return;
            }
            self.now = chore.min(arrival);
            if chore <= arrival {
                match self.chores.pop() {
                    Some(Chore::Send(link)) => {
                        self.edges[link].send_scheduled = false;
                        self.send(link);
                    }
                    Some(Chore::Fill(link)) => {
                        self.offer(link, Packet::filler(self.mtu));
                        self.schedule_filler(link);
                    }
                    None => return,
                }
            } else if let Some((link, packet)) = self.arrivals.pop() {
                self.arrive(link, packet);
            }
        }
    }

    /// The latest moment at which `advance` must be called for no delivery to be late. `Nanos::MAX` means never.
    pub fn deadline(&self) -> Nanos {
        self.arrivals.next_time().min(self.chores.next_time().saturating_add(self.notice))
    }

    /// No packet crosses any link in less.
    pub fn least_delay(&self) -> Nanos {
        self.least_delay
    }

    /// Cut a host off, or bring it back.
    pub fn set_up(&mut self, host: Node, up: bool) {
        self.up[host] = up;
    }

    pub fn counters(&self) -> impl Iterator<Item = &Counters> {
        self.edges.iter().map(|edge| &edge.link.counters)
    }

    fn arrive(&mut self, link: usize, mut packet: Packet) {
        let node = self.edges[link].far_end;
        if !self.up[node] {
            self.log(Some(link), packet.header, OUTAGE);
        } else if node == packet.destination {
            self.deliveries.push(Delivery { due: self.now, packet });
        } else if lives_on(&mut packet) {
            self.forward(node, packet);
        } else if let Some(responder) = self.responders.get_mut(node)
            && let Some(frame) = responder.reply(&packet, self.now, &mut self.random)
        {
            // Queues know only hosts as sources, so the reply counts as the destination's.
            let (header, ip_bytes) = (Header::parse(&frame), frame.len() - ETHERNET_BYTES);
            self.forward(
                node,
                Packet { header, frame, ip_bytes, source: packet.destination, destination: packet.source },
            );
        }
    }

    fn forward(&mut self, node: Node, packet: Packet) {
        match self.routes[node][packet.destination] {
            Some(link) if self.up[node] => self.offer(link, packet),
            Some(link) => self.log(Some(link), packet.header, OUTAGE),
            None => self.log(None, packet.header, NO_ROUTE),
        }
    }

    fn offer(&mut self, link: usize, packet: Packet) {
        if let Some((dropped, cause)) = self.edges[link].link.offer(packet, self.now) {
            self.log(Some(link), dropped.header, cause);
        }
        self.send(link);
    }

    /// Send what the link is free to send now, and come back for the rest.
    fn send(&mut self, link: usize) {
        let edge = &mut self.edges[link];
        while !edge.send_scheduled
            && let Some(time) = edge.link.next_send()
        {
            if time <= self.now {
                edge.link.send(self.now, |due, packet| self.arrivals.add(due, (link, packet)));
            } else {
                self.chores.add(time, Chore::Send(link));
                edge.send_scheduled = true;
            }
        }
    }

    fn schedule_filler(&mut self, link: usize) {
        if let Some(time) = self.edges[link].link.next_filler(self.now) {
            self.chores.add(time, Chore::Fill(link));
        }
    }

    fn log(&mut self, link: Option<usize>, header: Option<Header>, cause: Cause) {
        let Some(header) = header else { return };
        if let Some(link) = link {
            *self.edges[link].link.counters.drops.entry(cause).or_default() += 1;
        }
        self.drops.push(Dropped { time: self.now, link, header, cause });
    }
}

/// The first link of a shortest route from `start` to each node. Of equal routes, the one listed first wins.
fn first_hops(start: Node, onward: &[Vec<(usize, Node)>]) -> Vec<Option<usize>> {
    let mut hops = vec![None; onward.len()];
    let mut frontier = VecDeque::from([start]);
    while let Some(node) = frontier.pop_front() {
        for &(link, next) in &onward[node] {
            if next != start && hops[next].is_none() {
                hops[next] = hops[node].or(Some(link));
                frontier.push_back(next);
            }
        }
    }
    hops
}
