//! What GRE and UDP carry. A packet's first byte picks its wrapping, so no effort goes into keeping that whole.

#![no_main]

const RAW_IP: u32 = 101;
const GRE: u8 = 47;
const UDP: u8 = 17;
/// 0 stands for GRE.
const PORTS: [u16; 16] = [0, 37008, 5247, 4789, 4790, 6081, 4754, 6635, 2152, 4500, 1194, 1701, 443, 53, 51820, 5555];

/// The first byte's upper half makes the packet a fragment: one bit says that more follow, and three give its offset.
fn wrap(packet: &[u8], cut_off: usize) -> Vec<u8> {
    let Some((&choice, payload)) = packet.split_first() else { return Vec::new() };
    let (port, offset) = (PORTS[usize::from(choice & 0xf)], u16::from(choice >> 4 & 7) * 4);
    let len = (payload.len() + cut_off) as u16;
    let udp = if port == 0 || offset > 0 { vec![] } else { vec![49152, port, 8 + len, 0] };
    let (protocol, fragment) = (if port == 0 { GRE } else { UDP }, u16::from(choice >> 7) << 13 | offset);
    let ip = [0x4500, 20 + 2 * udp.len() as u16 + len, 1, fragment, 64 << 8 | u16::from(protocol), 0, 1, 1, 2, 2];
    ip.into_iter().chain(udp).flat_map(u16::to_be_bytes).chain(payload.iter().copied()).collect()
}

libfuzzer_sys::fuzz_target!(|script: &[u8]| lossprint_fuzz::decode(RAW_IP, script, wrap));
