//! Segments that are written into a capture come back field for field, and no damage to the file can cause a panic.
//!
//! Link types, tunnels and pcapng are tested in Python, where dpkt and tshark check the crafted packets too.

use std::io::{Cursor, Read};

use lossprint_capture::{
    Address, Ecn, Error, ErrorKind, Few, Flags, Options, Reader, SHORT_PAYLOAD_BYTES, SackBlock, Segment, Timestamps,
    Warning,
};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

const ETHERNET: u32 = 1;
/// Not a link type: Ethernet with a priority tag, which names no VLAN.
const TAGGED: u32 = 1 << 16 | ETHERNET;
const RAW_IP: u32 = 101;
const ECN: [Ecn; 4] = [Ecn::NotCapable, Ecn::Ect1, Ecn::Ect0, Ecn::CongestionExperienced];

fn option_bytes(options: &Options) -> Vec<u8> {
    let mut bytes = Vec::new();
    if let Some(Timestamps { value, echo }) = options.timestamps {
        bytes.extend([[1, 1, 8, 10], value.to_be_bytes(), echo.to_be_bytes()].concat());
    }
    if !options.sack.is_empty() {
        bytes.extend([1, 1, 5, 2 + 8 * options.sack.len() as u8]);
        bytes.extend(options.sack.iter().flat_map(|block| [block.start, block.end]).flat_map(u32::to_be_bytes));
    }
    bytes.extend(options.mss.iter().flat_map(|mss| [[2, 4], mss.to_be_bytes()].concat()));
    bytes.extend(options.window_scale.iter().flat_map(|&shift| [1, 3, 3, shift]));
    bytes.extend(options.sack_permitted.then_some([4, 2, 0, 0]).iter().flatten());
    bytes
}

fn ip_packet(segment: &Segment) -> Vec<u8> {
    let options = option_bytes(&segment.options);
    let offset_and_flags = (5 + options.len() as u16 / 4) << 12 | segment.flags.0;
    let mut tcp = [segment.src_port, segment.dst_port].map(u16::to_be_bytes).concat();
    tcp.extend([segment.seq, segment.ack].map(u32::to_be_bytes).concat());
    tcp.extend([offset_and_flags, segment.window, segment.checksum, 0].map(u16::to_be_bytes).concat());
    tcp.extend(options);
    tcp.extend((0..segment.payload_len).map(|at| at as u8));

    let (len, ecn) = (tcp.len() as u16, ECN.iter().position(|&ecn| ecn == segment.ecn).unwrap() as u16);
    let (ttl, src, dst) = (u16::from(segment.ttl), segment.src.0, segment.dst.0);
    match segment.ip_id {
        Some(id) => {
            let header = [0x4500 | ecn, 20 + len, id, 0x4000, ttl << 8 | 6, 0].map(u16::to_be_bytes).concat();
            [&header, &src[12..], &dst[12..], &tcp].concat()
        }
        None => {
            [&[0x6000 | ecn << 4, 0, len, 6 << 8 | ttl].map(u16::to_be_bytes).concat(), &src[..], &dst, &tcp].concat()
        }
    }
}

fn pcap(segments: &[Segment], link_type: u32, snap_len: usize) -> Vec<u8> {
    let mut file = [0xa1b2_3c4d, 0x0004_0002, 0, 0, snap_len as u32, link_type].map(u32::to_le_bytes).concat();
    for segment in segments {
        let ether_type = if segment.ip_id.is_some() { [0x08, 0x00] } else { [0x86, 0xdd] };
        let link = match link_type {
            ETHERNET => [&[2; 12][..], &ether_type].concat(),
            TAGGED => [&[2; 12][..], &[0x81, 0, 0x20, 0], &ether_type].concat(),
            _ => vec![],
        };
        let frame = [link, ip_packet(segment)].concat();
        let kept = &frame[..frame.len().min(snap_len)];
        let (seconds, ns) = (segment.time_ns / 1_000_000_000, segment.time_ns % 1_000_000_000);
        file.extend([seconds as u32, ns as u32, kept.len() as u32, frame.len() as u32].map(u32::to_le_bytes).concat());
        file.extend(kept);
    }
    file
}

fn drain(mut reader: Reader) -> Result<(Vec<Segment>, Vec<Warning>), Error> {
    let mut segments = Vec::new();
    while let Some(segment) = reader.next_segment()? {
        segments.push(*segment);
    }
    Ok((segments, reader.warnings()))
}

fn read(file: &[u8]) -> Result<(Vec<Segment>, Vec<Warning>), Error> {
    drain(Reader::new("test", Cursor::new(file.to_vec()))?)
}

/// A pipe that gives a few bytes at a time.
struct Trickle(Cursor<Vec<u8>>, usize);

impl Read for Trickle {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        let len = buffer.len().min(self.1);
        self.0.read(&mut buffer[..len])
    }
}

prop_compose! {
    fn options()(
        timestamps in any::<Option<(u32, u32)>>(),
        blocks in prop::collection::vec(any::<(u32, u32)>(), 0..=3),
        handshake in any::<(Option<u16>, Option<u8>, bool)>(),
    ) -> Options {
        let timestamps = timestamps.map(|(value, echo)| Timestamps { value, echo });
        let mut options = Options { timestamps, ..Options::default() };
        blocks.iter().for_each(|&(start, end)| options.sack.push(SackBlock { start, end }));
        if blocks.len() < 2 {
            (options.mss, options.window_scale, options.sack_permitted) = handshake;
        }
        Options { len: option_bytes(&options).len() as u8, ..options }
    }
}

prop_compose! {
    fn segment()(
        time_ns in 1..4_000_000_000_000_000_000i64,
        (ip_id, src, dst, ttl) in any::<(Option<u16>, [u8; 16], [u8; 16], u8)>(),
        (src_port, dst_port, seq, ack, window, checksum) in any::<(u16, u16, u32, u32, u16, u16)>(),
        (ecn, flags, payload_len, options) in (0..4usize, 0..512u16, prop_oneof![0..50u32, 0..2000u32], options()),
    ) -> Segment {
        let address = |octets: [u8; 16]| ip_id.map_or(Address(octets), |_| Address::v4(*octets.first_chunk().unwrap()));
        let head: Vec<u8> = (0..payload_len).filter(|_| payload_len <= SHORT_PAYLOAD_BYTES).map(|at| at as u8).collect();
        Segment {
            time_ns, src: address(src), dst: address(dst), src_port, dst_port, ip_id, ttl, ecn: ECN[ecn], seq, ack,
            flags: Flags(flags), window, checksum, payload_len, options, payload_head: Few::from_slice(&head),
            ..Segment::default()
        }
    }
}

fn segments() -> impl Strategy<Value = Vec<Segment>> {
    let numbered = |(segment, frame)| Segment { frame, ..segment };
    prop::collection::vec(segment(), 1..8).prop_map(move |all| all.into_iter().zip(1..).map(numbered).collect())
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn every_field_comes_back_however_the_bytes_arrive(written in segments(), at_a_time in 1..3000usize) {
        let pipe = Trickle(Cursor::new(pcap(&written, ETHERNET, 65535)), at_a_time);
        prop_assert_eq!(drain(Reader::new("test", pipe)?)?, (written, vec![]));
    }

    /// Raw IP never takes the short cut that Ethernet does.
    #[test]
    fn the_short_cut_equals_the_long_way(
        written in segment(),
        snap_len in 36..120usize,
        changes in prop::collection::vec((1..60usize, any::<u8>()), 0..4),
    ) {
        let [short, tagged, long] = [(ETHERNET, 14), (TAGGED, 18), (RAW_IP, 0)].map(|(link_type, link_len)| {
            let mut file = pcap(&[written], link_type, link_len + snap_len);
            for &(at, byte) in &changes {
                file.get_mut(24 + 16 + link_len + at).into_iter().for_each(|old| *old = byte);
            }
            read(&file).ok()
        });
        prop_assert_eq!(&short, &long);
        prop_assert_eq!(tagged, long);
    }

    #[test]
    fn a_short_snap_length_loses_options_but_invents_none(mut written in segment(), kept in 0..40usize) {
        (written.ip_id, written.src, written.dst) = (Some(1), Address::v4([1; 4]), Address::v4([2; 4]));
        let found = read(&pcap(&[written], ETHERNET, 54 + kept))?.0[0];
        prop_assert_eq!(found.payload_len, written.payload_len);
        prop_assert_eq!(found.options.cut, kept < written.options.len.into());
        prop_assert_eq!(found.options.timestamps, written.options.timestamps.filter(|_| kept >= 12));
        let before_blocks = if written.options.timestamps.is_some() { 16 } else { 4 };
        let whole_blocks = (kept.saturating_sub(before_blocks) / 8).min(written.options.sack.len());
        prop_assert_eq!(&*found.options.sack, &written.options.sack[..whole_blocks]);
    }

    #[test]
    fn a_cut_file_gives_all_that_is_whole(written in segments(), last in segment(), cut in 1..56usize) {
        let file = pcap(&[&written[..], &[last]].concat(), RAW_IP, 65535);
        let warning = Warning::Cut { name: "test".into(), packets: written.len() as u64 };
        prop_assert_eq!(read(&file[..file.len() - cut])?, (written, vec![warning]));
    }

    #[test]
    fn damage_gives_segments_or_a_reason(
        written in segments(),
        changes in prop::collection::vec(any::<(prop::sample::Index, u8)>(), 1..20),
    ) {
        let mut file = pcap(&written, ETHERNET, 96);
        changes.iter().for_each(|(at, byte)| *at.get_mut(&mut file) = *byte);
        match read(&file) {
            Ok((segments, _)) => prop_assert!(!segments.is_empty()),
            Err(error) => prop_assert!(error.to_string().starts_with("test ")),
        }
    }

    #[test]
    fn a_set_is_merged_in_time_order(mut written in prop::collection::vec((segment(), 0..4usize), 1..20)) {
        written.sort_by_key(|(segment, _)| segment.time_ns);
        let mut frames = [0; 4];
        for (segment, file) in &mut written {
            frames[*file] += 1;
            segment.frame = frames[*file];
        }
        let folder = tempfile::tempdir()?;
        let paths = [0, 1, 2, 3].map(|file| {
            let part: Vec<_> = written.iter().filter(|(_, to)| *to == file).map(|(segment, _)| *segment).collect();
            let path = folder.path().join(file.to_string());
            std::fs::write(&path, pcap(&part, RAW_IP, 65535)).unwrap();
            path
        });
        let in_order: Vec<_> = written.iter().map(|(segment, _)| *segment).collect();
        prop_assert_eq!(drain(Reader::open(&paths)?)?, (in_order, vec![]));
    }
}

#[test]
fn files_captured_side_by_side_draw_a_warning() {
    let folder = tempfile::tempdir().unwrap();
    let paths = [1, 2].map(|first| {
        let packets: Vec<_> = (0..50).map(|n| Segment { time_ns: first + 2 * n, ..Segment::default() }).collect();
        let path = folder.path().join(first.to_string());
        std::fs::write(&path, pcap(&packets, RAW_IP, 96)).unwrap();
        path
    });
    let (segments, warnings) = drain(Reader::open(&paths).unwrap()).unwrap();
    assert_eq!(segments.len(), 100);
    assert!(matches!(warnings[..], [Warning::Overlap { .. }]));
}

#[test]
fn only_what_wireshark_may_open_is_left_to_tshark() {
    let error = |file: &[u8]| read(file).unwrap_err();
    assert!(matches!(error(b"snoop\0\0\0\0\0\0\x02").kind, ErrorKind::ForeignFormat("Sun snoop")));
    assert!(matches!(error(&pcap(&[], 10, 96)).kind, ErrorKind::ForeignLinkType(10)));
    assert!(error(b"no magic number").needs_tshark());
    assert!(!error(b"").needs_tshark());
    assert!(!error(&pcap(&[], ETHERNET, 96)).needs_tshark());
}
