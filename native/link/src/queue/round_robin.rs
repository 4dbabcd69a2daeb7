//! Kung and Wang's round robins: over sources, over pairs of hosts, and over each source's destinations in turn.
//!
//! Turns are measured in bytes (deficit round robin), because ACKs and data share a ring. The classes share one
//! buffer, and when it is full the longest class loses its newest packet, so no class can crowd out another.

use std::collections::VecDeque;

use super::{Arrival, Built, Options, Queue, no_options};
use crate::packet::{Node, Packet};
use crate::record::{Cause, QUEUE};

const QUANTUM_BYTES: isize = 1500;

type Key = (Node, Node);
/// How each level, from the top, sorts packets into classes.
type Levels = &'static [fn(&Packet) -> Key];

fn source(packet: &Packet) -> Key {
    (packet.source, 0)
}

fn pair(packet: &Packet) -> Key {
    (packet.source, packet.destination)
}

pub fn per_source(options: Options) -> Built {
    build(&options, &[source])
}

pub fn per_pair(options: Options) -> Built {
    build(&options, &[pair])
}

pub fn two_level(options: Options) -> Built {
    build(&options, &[source, pair])
}

fn build(options: &Options, levels: Levels) -> Built {
    no_options(options)?;
    Ok(Box::new(RoundRobin { levels, root: Class::default() }))
}

/// At the lowest level a class holds packets, and above it holds classes. An empty class is removed.
#[derive(Default)]
struct Class {
    key: Key,
    credit_bytes: isize,
    waiting: usize,
    packets: VecDeque<Packet>,
    /// The first has the turn.
    classes: VecDeque<Class>,
}

impl Class {
    fn push(&mut self, packet: Packet, levels: Levels) {
        self.waiting += 1;
        let Some((classify, below)) = levels.split_first() else { return self.packets.push_back(packet) };
        let key = classify(&packet);
        let place = self.classes.iter().position(|class| class.key == key).unwrap_or_else(|| {
            self.classes.push_back(Self { key, credit_bytes: QUANTUM_BYTES, ..Self::default() });
            self.classes.len() - 1
        });
        self.classes[place].push(packet, below);
    }

    fn pop(&mut self) -> Option<Packet> {
        while let Some(class) = self.classes.front_mut().filter(|class| class.credit_bytes <= 0) {
            class.credit_bytes += QUANTUM_BYTES;
            self.classes.rotate_left(1);
        }
        let packet = match self.classes.front_mut() {
            Some(class) => class.pop().inspect(|packet| class.credit_bytes -= packet.ip_bytes as isize),
            None => self.packets.pop_front(),
        };
        self.taken(packet)
    }

    fn evict(&mut self) -> Option<Packet> {
        let packet = match self.classes.iter_mut().max_by_key(|class| class.waiting) {
            Some(longest) => longest.evict(),
            None => self.packets.pop_back(),
        };
        self.taken(packet)
    }

    fn taken(&mut self, packet: Option<Packet>) -> Option<Packet> {
        self.waiting -= usize::from(packet.is_some());
        self.classes.retain(|class| class.waiting > 0);
        packet
    }
}

struct RoundRobin {
    levels: Levels,
    root: Class,
}

impl Queue for RoundRobin {
    fn push(&mut self, packet: Packet, arrival: Arrival) -> Option<(Packet, Cause)> {
        self.root.push(packet, self.levels);
        if self.root.waiting > arrival.limit_packets { Some((self.root.evict()?, QUEUE)) } else { None }
    }

    fn pop(&mut self) -> Option<Packet> {
        self.root.pop()
    }

    fn waiting(&self) -> usize {
        self.root.waiting
    }
}
