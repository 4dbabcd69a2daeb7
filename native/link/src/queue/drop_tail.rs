//! First in, first out. A packet that finds the queue full is dropped.

use std::collections::VecDeque;

use super::{Arrival, Built, Options, Queue, no_options};
use crate::packet::Packet;
use crate::record::{Cause, QUEUE};

pub fn build(options: Options) -> Built {
    no_options(&options)?;
    Ok(Box::<DropTail>::default())
}

#[derive(Default)]
pub struct DropTail(VecDeque<Packet>);

impl Queue for DropTail {
    fn push(&mut self, packet: Packet, arrival: Arrival) -> Option<(Packet, Cause)> {
        if self.0.len() >= arrival.limit_packets {
            return Some((packet, QUEUE));
        }
        self.0.push_back(packet);
        None
    }

    fn pop(&mut self) -> Option<Packet> {
        self.0.pop_front()
    }

    fn waiting(&self) -> usize {
        self.0.len()
    }
}
