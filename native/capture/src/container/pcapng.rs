//! The pcapng format (draft-ietf-opsawg-pcapng).

use super::{MAX_RECORD_BYTES, Order, Packet, too_long};
use crate::error::Stop;
use crate::input::Input;
use crate::{Counts, Direction, MAX_TIME_NS};

pub(super) const MAGIC: [u8; 4] = SECTION.to_le_bytes();

const SECTION: u32 = 0x0a0d_0d0a;
const INTERFACE: u32 = 1;
const OBSOLETE_PACKET: u32 = 2;
const SIMPLE_PACKET: u32 = 3;
const STATISTICS: u32 = 5;
const ENHANCED_PACKET: u32 = 6;
/// Journal entries, Sysdig events and custom blocks, which Wireshark lists among the packets.
const OTHER_FRAMES: [u32; 6] = [9, 0x204, 0x216, 0x221, 0xbad, 0x4000_0bad];

/// A block's type and length before its body, and its length again after.
const FRAME_BYTES: usize = 12;
const MAX_INTERFACES: usize = 1 << 16;

#[derive(Default)]
pub(super) struct Pcapng {
    order: Order,
    interfaces: Vec<Interface>,
    latest_ns: i64,
    pub other_frames: u64,
}

struct Interface {
    link_type: u16,
    snap_len: usize,
    tick: Tick,
    offset_s: i64,
    /// Drops are recorded beside packets and again in running totals. Whichever says more is believed.
    drops_beside_packets: u64,
    drops_counted: u64,
}

#[derive(Clone, Copy)]
enum Tick {
    Nanoseconds(u64),
    PerSecond(u128),
}

impl Pcapng {
    #[inline(never)]
    pub fn next_packet<'a>(&mut self, input: &'a mut Input, counts: &mut Counts) -> Result<Option<Packet<'a>>, Stop> {
        while !input.at_end()? {
            let (kind, len) = self.block_header(input)?;
            match kind {
                ENHANCED_PACKET | OBSOLETE_PACKET => {
                    return self.timed_packet(kind, self.body(input, len)?, counts).map(Some);
                }
                SIMPLE_PACKET => return self.simple_packet(self.body(input, len)?, counts).map(Some),
                SECTION => self.begin_section(self.body(input, len)?)?,
                INTERFACE => self.add_interface(self.body(input, len)?)?,
                STATISTICS => self.statistics(self.body(input, len)?, counts)?,
                _ => {
                    self.other_frames += u64::from(OTHER_FRAMES.contains(&kind));
                    input.skip(len);
                }
            }
        }
        Ok(None)
    }

    #[inline(always)]
    fn block_header(&mut self, input: &mut Input) -> Result<(u32, usize), Stop> {
        let header = input.require(FRAME_BYTES)?;
        if header[..4] == MAGIC {
            self.order = match header[8..] {
                [0x4d, 0x3c, 0x2b, 0x1a] => Order::Little,
                [0x1a, 0x2b, 0x3c, 0x4d] => Order::Big,
                _ => return Err(damaged("a section has no byte-order mark")),
            };
        }
        let len = self.order.u32(header, 4) as usize;
        if len < FRAME_BYTES {
            return Err(damaged("a block has an impossible length"));
        }
        Ok((self.order.u32(header, 0), len.next_multiple_of(4)))
    }

    #[inline(always)]
    fn body<'a>(&self, input: &'a mut Input, len: usize) -> Result<&'a [u8], Stop> {
        if len > MAX_RECORD_BYTES {
            return Err(too_long(len));
        }
        input.require(len)?;
        let block = input.take(len);
        if block[4..8] != block[len - 4..] {
            return Err(damaged("a block's two lengths differ"));
        }
        Ok(&block[8..len - 4])
    }

    fn begin_section(&mut self, body: &[u8]) -> Result<(), Stop> {
        let major_version = self.order.u16(at_least(body, 16)?, 4);
        if major_version != 1 {
            return Err(Stop::Damaged(format!("a section claims version {major_version} of pcapng")));
        }
        self.interfaces.clear();
        Ok(())
    }

    fn add_interface(&mut self, body: &[u8]) -> Result<(), Stop> {
        const TIME_RESOLUTION: u16 = 9;
        const TIME_OFFSET: u16 = 14;
        if self.interfaces.len() == MAX_INTERFACES {
            return Err(Stop::Damaged(format!("a section has more than {MAX_INTERFACES} interfaces")));
        }
        let mut interface = Interface {
            link_type: self.order.u16(at_least(body, 8)?, 0),
            snap_len: self.order.u32(body, 4) as usize,
            tick: Tick::Nanoseconds(1000),
            offset_s: 0,
            drops_beside_packets: 0,
            drops_counted: 0,
        };
        for (code, value) in options(self.order, &body[8..]) {
            match (code, value.len()) {
                (TIME_RESOLUTION, 1) => interface.tick = Tick::from_resolution(value[0]),
                (TIME_OFFSET, 8) => interface.offset_s = self.order.u64(value, 0) as i64,
                _ => {}
            }
        }
        self.interfaces.push(interface);
        Ok(())
    }

    fn statistics(&mut self, body: &[u8], counts: &mut Counts) -> Result<(), Stop> {
        const DROPPED_BY_INTERFACE: u16 = 5;
        const DROPPED_BY_SYSTEM: u16 = 7;
        let order = self.order;
        let id = order.u32(at_least(body, 12)?, 0);
        let dropped = options(order, &body[12..])
            .filter(|(code, value)| matches!(*code, DROPPED_BY_INTERFACE | DROPPED_BY_SYSTEM) && value.len() == 8)
            .map(|(_, value)| order.u64(value, 0))
            // Writers that do not know put all ones.
            .filter(|&dropped| dropped != u64::MAX)
            .fold(0, u64::saturating_add);
        if let Some(interface) = self.interfaces.get_mut(id as usize) {
            interface.dropped_in_all(dropped, counts);
        }
        Ok(())
    }

    #[inline(always)]
    fn timed_packet<'a>(&mut self, kind: u32, body: &'a [u8], counts: &mut Counts) -> Result<Packet<'a>, Stop> {
        const FLAGS: u16 = 2;
        const DROPPED_SINCE_LAST: u16 = 4;
        let order = self.order;
        let (header, rest) = at_least(body, 20)?.split_at(20);
        let id = if kind == ENHANCED_PACKET { order.u32(header, 0) } else { order.u16(header, 0).into() };
        let [high, low, captured_len, wire_len] = order.record(&header[4..]);
        let captured = rest.get(..captured_len as usize).ok_or_else(|| damaged("a packet is longer than its block"))?;
        let interface = self.interface(id)?;

        let mut direction = Direction::Unknown;
        for (code, value) in options(order, &rest[captured.len().next_multiple_of(4)..]) {
            match (code, value.len()) {
                (FLAGS, 4) if order.u32(value, 0) & 3 == 1 => direction = Direction::Incoming,
                (FLAGS, 4) if order.u32(value, 0) & 3 == 2 => direction = Direction::Outgoing,
                (DROPPED_SINCE_LAST, 8) => {
                    interface.drops_beside_packets = interface.drops_beside_packets.saturating_add(order.u64(value, 0));
                    interface.dropped_in_all(interface.drops_beside_packets, counts);
                }
                _ => {}
            }
        }
        let (time_ns, link_type) = (interface.time_ns(u64::from(high) << 32 | u64::from(low)), interface.link_type);
        self.latest_ns = time_ns;
        Ok(Packet { time_ns, link_type, interface: id, direction, captured, wire_len: wire_len as usize })
    }

    fn simple_packet<'a>(&mut self, body: &'a [u8], counts: &mut Counts) -> Result<Packet<'a>, Stop> {
        let wire_len = self.order.u32(at_least(body, 4)?, 0) as usize;
        let &mut Interface { link_type, snap_len, .. } = self.interface(0)?;
        let kept = if snap_len == 0 { wire_len } else { wire_len.min(snap_len) };
        let captured = &body[4..][..kept.min(body.len() - 4)];
        counts.untimed += 1;
        Ok(Packet {
            time_ns: self.latest_ns,
            link_type,
            interface: 0,
            direction: Direction::Unknown,
            captured,
            wire_len,
        })
    }

    #[inline(always)]
    fn interface(&mut self, id: u32) -> Result<&mut Interface, Stop> {
        self.interfaces.get_mut(id as usize).ok_or_else(|| damaged("a packet names an interface that is not described"))
    }
}

impl Interface {
    #[inline(always)]
    fn time_ns(&self, ticks: u64) -> i64 {
        let since_offset = match self.tick {
            Tick::Nanoseconds(ns) => u128::from(ticks) * u128::from(ns),
            Tick::PerSecond(rate) => u128::from(ticks) * 1_000_000_000 / rate,
        };
        (since_offset as i128 + i128::from(self.offset_s) * 1_000_000_000).clamp(0, MAX_TIME_NS.into()) as i64
    }

    fn dropped_in_all(&mut self, dropped: u64, counts: &mut Counts) {
        let more = dropped.saturating_sub(self.drops_counted);
        self.drops_counted += more;
        counts.dropped_by_capture = counts.dropped_by_capture.saturating_add(more);
    }
}

impl Tick {
    /// A negative power of ten, or of two if the top bit is set.
    fn from_resolution(code: u8) -> Self {
        match u32::from(code) {
            power @ 0..=9 => Self::Nanoseconds(10u64.pow(9 - power)),
            power @ 10..128 => Self::PerSecond(10u128.saturating_pow(power)),
            power => Self::PerSecond(1 << (power - 128)),
        }
    }
}

/// Each option's code and value, up to the end marker or the first that does not fit.
#[inline(always)]
fn options(order: Order, mut bytes: &[u8]) -> impl Iterator<Item = (u16, &[u8])> {
    std::iter::from_fn(move || {
        let (header, rest) = bytes.split_at_checked(4)?;
        let (code, len) = (order.u16(header, 0), usize::from(order.u16(header, 2)));
        let value = rest.get(..len).filter(|_| code != 0)?;
        bytes = rest.get(len.next_multiple_of(4)..).unwrap_or_default();
        Some((code, value))
    })
}

#[inline(always)]
fn at_least(body: &[u8], len: usize) -> Result<&[u8], Stop> {
    if body.len() < len { Err(damaged("a block is too short for its type")) } else { Ok(body) }
}

#[cold]
fn damaged(reason: &str) -> Stop {
    Stop::Damaged(reason.to_owned())
}
