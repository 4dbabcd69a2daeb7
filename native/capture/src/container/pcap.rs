//! The pcap format (draft-ietf-opsawg-pcap).

use super::{MAX_RECORD_BYTES, Order, Packet, too_long};
use crate::Direction;
use crate::error::Stop;
use crate::input::Input;

const FILE_HEADER_BYTES: usize = 24;
const RECORD_HEADER_BYTES: usize = 16;

pub(super) struct Pcap {
    pub link_type: u16,
    order: Order,
    tick_ns: i64,
    record_header_bytes: usize,
}

impl Pcap {
    pub fn begins(bytes: &[u8]) -> bool {
        Self::from_magic(bytes).is_some()
    }

    fn from_magic(bytes: &[u8]) -> Option<Self> {
        let magic = bytes.get(..4)?;
        [Order::Little, Order::Big].into_iter().find_map(|order| {
            let (tick_ns, record_header_bytes) = match order.u32(magic, 0) {
                0xa1b2_c3d4 => (1000, RECORD_HEADER_BYTES),
                0xa1b2_3c4d => (1, RECORD_HEADER_BYTES),
                // Kuznetzov's variant, which some home routers still write.
                0xa1b2_cd34 => (1000, RECORD_HEADER_BYTES + 8),
                _ => return None,
            };
            Some(Self { link_type: 0, order, tick_ns, record_header_bytes })
        })
    }

    /// The input must be at bytes for which `begins` holds.
    #[cold]
    pub fn read_header(input: &mut Input) -> Result<Self, Stop> {
        input.require(FILE_HEADER_BYTES)?;
        let header = input.take(FILE_HEADER_BYTES);
        let pcap = Self::from_magic(header).expect("the caller saw the magic number");
        // The upper half describes the frame check sequence, which IP's own length leaves out anyway.
        Ok(Self { link_type: pcap.order.u32(header, 20) as u16, ..pcap })
    }

    #[inline(always)]
    pub fn next_packet<'a>(&mut self, input: &'a mut Input) -> Result<Option<Packet<'a>>, Stop> {
        loop {
            if input.at_end()? {
                return Ok(None);
            }
            let header = input.require(RECORD_HEADER_BYTES)?;
            let [seconds, ticks, captured_len, wire_len] = [0, 4, 8, 12].map(|at| self.order.u32(header, at));
            let captured_len = captured_len as usize;
            // Files joined by `cat` have a file header here, and its unused time zone field reads as a length of 0.
            if captured_len == 0 && Self::begins(header) {
                *self = Self::read_header(input)?;
                continue;
            }
            // A writer that crashed may leave a tail of zeros, which would otherwise read as millions of packets.
            if captured_len == 0 && wire_len == 0 && seconds == 0 {
                return Err(Stop::Cut);
            }
            if captured_len > MAX_RECORD_BYTES {
                return Err(too_long(captured_len));
            }
            let len = self.record_header_bytes + captured_len;
            input.require(len)?;
            return Ok(Some(Packet {
                time_ns: i64::from(seconds) * 1_000_000_000 + i64::from(ticks) * self.tick_ns,
                link_type: self.link_type,
                interface: 0,
                direction: Direction::Unknown,
                captured: &input.take(len)[self.record_header_bytes..],
                wire_len: wire_len as usize,
            }));
        }
    }
}
