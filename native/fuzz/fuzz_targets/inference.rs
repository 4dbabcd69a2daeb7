//! Any bytes as a script of packets. Numbers are steps from where each connection stands, so that most scripts look
//! enough like TCP to reach the reasoning about SACKs and retransmissions, which random headers would not.

#![no_main]

#[path = "../../inference/tests/scripts/invariants.rs"]
mod invariants;

use lossprint_capture::{Address, Ecn, Flags, MAX_PAYLOAD_BYTES, MAX_TIME_NS, SackBlock, Segment, Timestamps};

const MSS: u32 = 1000;
const STEP_BYTES: usize = 12;

/// One direction of one connection.
#[derive(Clone, Copy, Default)]
struct End {
    next_seq: u32,
    ip_id: u16,
    clock: u32,
}

struct Script {
    now_ns: i64,
    ends: [End; 8],
    timestamps: bool,
    ipv4: bool,
    largest_payload: u32,
}

/// Mostly a few segments either way, sometimes a few bytes, and sometimes a large part of the sequence space.
fn distance(code: u8) -> u32 {
    let signed = i32::from((code << 2) as i8 >> 2);
    (match code >> 6 {
        0 | 1 => signed * MSS as i32,
        2 => signed,
        _ => signed.signum() << signed.unsigned_abs().min(31),
    }) as u32
}

impl Script {
    fn segment(&mut self, step: &[u8; STEP_BYTES]) -> Segment {
        let &[who, wait, flags, seq, len, ack, echo, extra, sacks @ ..] = step;
        let wait_ns = if wait & 0x80 == 0 { 100_000 * i64::from(wait) } else { 1 << (wait & 0x3f).min(61) };
        let wait_ns = if wait >= 0xc0 { -wait_ns } else { wait_ns };
        self.now_ns = (self.now_ns + wait_ns).clamp(0, MAX_TIME_NS);

        let (this, peer) = (usize::from(who & 7), usize::from(who & 7 ^ 1));
        let other = self.ends[peer];
        let end = &mut self.ends[this];
        let mut segment = Segment {
            time_ns: self.now_ns,
            src: Address::v4([10, 0, 0, this as u8 & 1]),
            dst: Address::v4([10, 0, 0, peer as u8 & 1]),
            src_port: 1000 + this as u16,
            dst_port: 1000 + peer as u16,
            interface: u32::from(who >> 3 & 1),
            ttl: 64 - (who >> 4 & 1),
            ecn: if extra & 0x80 == 0 { Ecn::NotCapable } else { Ecn::CongestionExperienced },
            seq: end.next_seq.wrapping_add(distance(seq)),
            ack: other.next_seq.wrapping_add(distance(ack)),
            flags: Flags(u16::from(flags) ^ Flags::ACK.0),
            window: u16::MAX >> (extra & 0x1f).min(15) & !1,
            payload_len: distance(len).min(distance(len).wrapping_neg()).min(self.largest_payload),
            ..Segment::default()
        };
        end.ip_id = end.ip_id.wrapping_add([1, 0, 2, u16::MAX][usize::from(who >> 5 & 3)]);
        end.clock = (self.now_ns / 1_000_000) as u32;
        if seq & 0x20 == 0 {
            end.next_seq = segment.seq.wrapping_add(segment.payload_len + u32::from(segment.flags.has(Flags::SYN)));
        }
        segment.ip_id = self.ipv4.then_some(end.ip_id);

        let options = &mut segment.options;
        options.cut = extra & 0x40 != 0;
        if self.timestamps {
            let echo = other.clock.wrapping_sub(distance(echo ^ 0x80));
            (options.timestamps, options.len) = (Some(Timestamps { value: end.clock, echo }), 12);
        }
        if segment.flags.has(Flags::SYN) {
            options.mss = Some((MSS + 12).wrapping_add(distance(sacks[0])) as u16);
            (options.window_scale, options.sack_permitted) = (Some(sacks[1]), sacks[2] & 1 == 0);
        } else {
            for block in sacks.chunks(2).filter(|block| block[1] != 0) {
                let start = segment.ack.wrapping_add(distance(block[0]));
                options.sack.push(SackBlock { start, end: start.wrapping_add(distance(block[1])) });
            }
        }
        segment
    }
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some((&mode, steps)) = bytes.split_first() else { return };
    let near_wrap = End { next_seq: 0u32.wrapping_sub(20 * MSS), ..End::default() };
    // A packet of thousands of segments is slow to follow, so few scripts may have any.
    let largest_payload = if mode >= 0xf8 { MAX_PAYLOAD_BYTES } else { 8 * MSS };
    let mut script = Script {
        now_ns: 1 << 60,
        ends: [near_wrap; 8],
        timestamps: mode & 1 == 0,
        ipv4: mode & 2 == 0,
        largest_payload,
    };
    let (mut sent, mut arrived) = (Vec::new(), Vec::new());
    for step in steps.as_chunks().0 {
        let segment = script.segment(step);
        // Either capture may lack a packet.
        if step[7] & 0x20 == 0 {
            sent.push(segment);
        }
        if step[0] & 0x80 == 0 {
            arrived.push(segment);
        }
    }
    lossprint_fuzz::infer(&sent, (mode & 4 != 0).then_some(&arrived[..]), mode & 8 == 0);
    // One at a time, to keep the runs short.
    match mode >> 4 & 3 {
        0 => invariants::losses_lie_in_the_bytes_sent(&sent),
        1 => invariants::an_unbroken_flow_loses_nothing(&sent),
        2 => invariants::a_mirror_changes_no_loss(&sent),
        _ => {}
    }
});
