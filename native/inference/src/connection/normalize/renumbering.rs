//! A connection that is captured on both sides of a firewall which gives it other sequence numbers.

use lossprint_capture::{Few, Flags, SackBlock, Segment};

use crate::base::sequence::distance;

/// The two numberings of one direction's bytes.
#[derive(Clone, Copy)]
struct Shift {
    by: u32,
    /// The latest sequence number and the latest ACK, in the numbering that was seen first.
    seq: u32,
    ack: u32,
    /// The latest sequence number was in the other.
    was_shifted: bool,
}

/// `number` in the numbering of `anchor`.
fn restore(number: u32, anchor: u32, by: u32) -> u32 {
    let shifted = number.wrapping_sub(by);
    if distance(shifted, anchor).abs() < distance(number, anchor).abs() { shifted } else { number }
}

#[derive(Default)]
pub struct Renumbering {
    shifts: [Option<Shift>; 2],
}

impl Renumbering {
    pub fn is_known(&self, direction: usize) -> bool {
        self.shifts[direction].is_some()
    }

    /// What was taken off the latest sequence number in `direction`.
    pub fn latest_shift(&self, direction: usize) -> u32 {
        self.shifts[direction].filter(|shift| shift.was_shifted).map_or(0, |shift| shift.by)
    }

    /// The byte that `direction` numbers `first` has also been seen as `second`.
    pub fn learn(&mut self, direction: usize, first: u32, second: u32) {
        self.shifts[direction].get_or_insert(Shift {
            by: second.wrapping_sub(first),
            seq: first,
            ack: first,
            was_shifted: false,
        });
    }

    /// Gives the packet the numbers that were seen first. Returns whether it is from the firewall's other side.
    pub fn restore(&mut self, direction: usize, packet: &mut Segment) -> bool {
        let mut changed = [None; 2];
        if let Some(shift) = &mut self.shifts[direction] {
            shift.seq = restore(packet.seq, shift.seq, shift.by);
            shift.was_shifted = std::mem::replace(&mut packet.seq, shift.seq) != shift.seq;
            changed[direction] = Some(shift.was_shifted);
        }
        if let Some(shift) = self.shifts[1 - direction].as_mut().filter(|_| packet.flags.has(Flags::ACK)) {
            shift.ack = restore(packet.ack, shift.ack, shift.by);
            changed[1 - direction] = Some(std::mem::replace(&mut packet.ack, shift.ack) != shift.ack);
            let mut blocks = Few::default();
            for block in packet.options.sack.iter() {
                let [start, end] = [block.start, block.end].map(|edge| restore(edge, shift.ack, shift.by));
                blocks.push(SackBlock { start, end });
            }
            packet.options.sack = blocks;
        }
        changed[0].or(changed[1]).unwrap_or(false)
    }
}
