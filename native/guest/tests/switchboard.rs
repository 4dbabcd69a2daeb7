mod support;

use lossprint_guest::switchboard::{FIRST_STAGE, Frame, Switchboard, Witness};
use lossprint_link::Nanos;
use lossprint_link::packet::{Header, Node};
use lossprint_link::record::{Counters, Dropped};
use serde_json::{Value, json};
use support::{ACK, MSS, segment};

const US: Nanos = 1000;
const MS: Nanos = 1000 * US;

#[derive(Default)]
struct Seen {
    /// The host, the time and the bytes of payload.
    frames: Vec<(Node, Nanos, usize)>,
    /// The place, the time, the sequence number and the cause.
    drops: Vec<(String, Nanos, u32, &'static str)>,
    /// The time, and the packets that had reached the first link.
    readings: Vec<(Nanos, u64)>,
}

impl Witness for Seen {
    fn frame(&mut self, host: Node, now: Nanos, frame: &[u8]) {
        self.frames.push((host, now, header(frame).payload_bytes));
    }

    fn dropped(&mut self, place: &str, drop: &Dropped) {
        self.drops.push((place.into(), drop.time, drop.header.seq, drop.cause));
    }

    fn reading(&mut self, now: Nanos, links: &[&Counters]) {
        self.readings.push((now, links[0].arrived_packets));
    }
}

type Board = Switchboard<Seen>;

fn header(frame: &[u8]) -> Header {
    Header::parse(frame).unwrap()
}

fn merged(mut base: Value, more: Value) -> Value {
    base.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    base
}

/// Hosts "0" and "1", 10 ms apart, for a second. `link` adds to the way from "0" to "1".
fn board(offloads: bool, link: Value, plan: Value) -> Board {
    let host = |n: u8| {
        let (address, mac) = (format!("10.0.0.{n}"), [2, 0, 0, 0, 0, n + 1]);
        json!({"name": n.to_string(), "address": address, "mac": mac, "offloads": offloads})
    };
    let way = |from, to| json!({"source": from, "destination": to, "delay_s": 0.01, "queue_packets": 100});
    let links = [merged(way("0", "1"), link), way("1", "0")];
    let network = json!({"hosts": [host(0), host(1)], "links": links, "mtu": 1500, "seed": 1});
    let usual = json!({"network": network, "stages": [], "readings_s": [1.0], "jitter_s": 0.0});
    Switchboard::new(serde_json::from_value(merged(usual, plan)).unwrap(), Seen::default()).unwrap()
}

fn with_stages(names: &[&str]) -> Board {
    let stage = |name| json!({"name": name, "hosts": ["0"], "cause": format!("full {name}")});
    board(false, json!({}), json!({"stages": names.iter().map(stage).collect::<Vec<_>>()}))
}

/// Host "0" sends one full segment.
fn send(board: &mut Board, now: Nanos, seq: u32) {
    board.transmit(now, 1, &segment(false, [0, 1], seq, MSS, ACK), 0);
}

/// Wake only at each deadline from `now` to `until`, as the kernel does.
fn run(board: &mut Board, mut now: Nanos, until: Nanos) -> Vec<(Nanos, Frame)> {
    let mut frames = Vec::new();
    while board.deadline() <= until {
        now = now.max(board.deadline());
        frames.extend(std::iter::from_fn(|| board.receive(now)).map(|frame| (now, frame)));
        assert!(board.deadline() > now, "the clock would stand still");
    }
    frames
}

fn timeline(frames: &[(Nanos, Frame)]) -> Vec<(Nanos, u32)> {
    frames.iter().map(|(time, frame)| (*time, header(&frame.bytes).seq)).collect()
}

#[test]
fn a_frame_reaches_its_hosts_port_after_the_time_to_send_it_and_the_delay() {
    let mut board = board(false, json!({"rate_bps": 12e6}), json!({}));
    (0..3).for_each(|seq| send(&mut board, 5 * MS, seq));
    assert!(board.receive(16 * MS - 1).is_none());
    let frames = run(&mut board, 16 * MS - 1, 100 * MS);
    assert_eq!(timeline(&frames), [(16 * MS, 0), (17 * MS, 1), (18 * MS, 2)]);
    let Frame { bytes, segment_bytes, port, outbound } = &frames[0].1;
    assert_eq!((*segment_bytes, *port, *outbound), (0, 2, false));
    assert_eq!(bytes[..12], [2, 0, 0, 0, 0, 2, 2, 0, 0, 0, 0, 1]);
}

#[test]
fn deliveries_are_at_least_a_tick_apart() {
    let mut board = board(false, json!({"rate_bps": 600e6}), json!({}));
    (0..4).for_each(|seq| send(&mut board, 0, seq));
    let times: Vec<_> = run(&mut board, 0, 100 * MS).iter().map(|(time, _)| (time - 10 * MS) / US).collect();
    assert_eq!(times, [20, 70, 70, 120]);
}

#[test]
fn jitter_delays_frames_by_no_more_than_it_may_and_keeps_their_order() {
    let mut board = board(false, json!({}), json!({"jitter_s": 0.002}));
    (0..50).for_each(|seq| send(&mut board, Nanos::from(seq) * MS, seq));
    let found = timeline(&run(&mut board, 0, 100 * MS));
    assert!(found.iter().map(|(_, seq)| *seq).eq(0..50));
    let late: Vec<_> = found.iter().map(|(time, seq)| time - (10 + Nanos::from(*seq)) * MS).collect();
    assert!((MS..=2 * MS + 50 * US).contains(late.iter().max().unwrap()), "{late:?}");
}

#[test]
fn a_links_drop_is_logged_with_its_name_and_time() {
    let mut board = board(false, json!({"rate_bps": 12e6, "queue_packets": 1}), json!({}));
    (0..3).for_each(|seq| send(&mut board, 5 * MS, seq));
    assert_eq!(run(&mut board, 5 * MS, 100 * MS).len(), 2);
    assert_eq!(board.close().drops, [("0>1".into(), 5 * MS, 2, "queue")]);
}

#[test]
fn counters_are_read_on_time_and_nothing_moves_after_the_last_reading() {
    let mut board = board(false, json!({}), json!({"readings_s": [0.004, 0.012]}));
    send(&mut board, MS, 0);
    assert!(run(&mut board, MS, 5 * MS).is_empty());
    send(&mut board, 5 * MS, 1);
    assert_eq!(timeline(&run(&mut board, 5 * MS, 100 * MS)), [(11 * MS, 0)]);
    send(&mut board, 100 * MS, 2);
    assert_eq!(board.deadline(), Nanos::MAX);
    let seen = board.close();
    assert_eq!(seen.readings, [(4 * MS, 1), (12 * MS, 2)]);
    assert_eq!(seen.frames, [(0, MS, MSS), (0, 5 * MS, MSS), (1, 11 * MS, MSS)]);
}

#[test]
fn the_kernels_own_chatter_is_neither_carried_nor_captured() {
    let mut board = board(false, json!({}), json!({}));
    let mut multicast = segment(true, [0, 1], 0, 10, ACK);
    multicast[38] = 0xff;
    board.transmit(0, 1, &multicast, 0);
    board.transmit(0, 1, &[0; 60], 0);
    assert!(run(&mut board, 0, 100 * MS).is_empty());
    let seen = board.close();
    assert!(seen.frames.is_empty() && seen.drops.is_empty());
}

/// What is delivered and what is captured when host "0" sends four segments as one, and the queue takes three.
fn super_segment(offloads: bool) -> (Vec<(usize, u16)>, Seen) {
    let mut board = board(offloads, json!({"rate_bps": 600e6, "queue_packets": 2}), json!({}));
    board.transmit(0, 1, &segment(false, [0, 1], 0, 4 * MSS, ACK), MSS);
    let frames = run(&mut board, 0, 100 * MS);
    let delivered = frames.iter().map(|(_, frame)| (header(&frame.bytes).payload_bytes, frame.segment_bytes));
    (delivered.collect(), board.close())
}

#[test]
fn without_offloads_both_hosts_capture_wire_segments() {
    let (delivered, seen) = super_segment(false);
    assert_eq!(delivered, [(MSS, 0); 3]);
    let captured: Vec<_> = seen.frames.iter().map(|&(host, _, bytes)| (host, bytes)).collect();
    assert_eq!(captured, [[(0, MSS); 4].as_slice(), &[(1, MSS); 3]].concat());
}

#[test]
fn with_offloads_hosts_capture_super_segments_and_the_link_drops_wire_segments() {
    let (delivered, seen) = super_segment(true);
    assert_eq!(delivered, [(MSS, 0), (2 * MSS, MSS as u16)]);
    assert_eq!(seen.frames, [(0, 0, 4 * MSS), (1, 10_020 * US, MSS), (1, 10_220 * US, 2 * MSS)]);
    assert_eq!(seen.drops, [("0>1".into(), 0, 3 * MSS as u32, "queue")]);
}

#[test]
fn a_frame_passes_its_stages_in_order_and_then_the_link() {
    let mut board = with_stages(&["first", "second"]);
    send(&mut board, 0, 7);
    for (port, now) in [(FIRST_STAGE, MS), (FIRST_STAGE + 1, 3 * MS)] {
        assert_eq!(board.deadline(), 0);
        let frame = board.receive(now - MS).unwrap();
        assert_eq!((frame.port, frame.outbound), (port, true));
        board.transmit(now, port, &frame.bytes, 0);
    }
    let frames = run(&mut board, 3 * MS, 100 * MS);
    assert_eq!(timeline(&frames), [(13 * MS, 7)]);
    assert_eq!(frames[0].1.bytes[12..], segment(false, [0, 1], 7, MSS, ACK)[12..]);
    let seen = board.close();
    assert_eq!((seen.frames, seen.drops), (vec![(0, 0, MSS), (1, 13 * MS, MSS)], vec![]));
}

#[test]
fn another_hosts_frames_go_past_a_stage() {
    let mut board = with_stages(&["shaper"]);
    board.transmit(0, 2, &segment(false, [1, 0], 0, 0, ACK), 0);
    let frames = run(&mut board, 0, 100 * MS);
    assert!(matches!(frames[..], [(time, Frame { port: 1, outbound: false, .. })] if time == 10 * MS));
}

#[test]
fn what_never_leaves_a_stage_was_dropped_there_but_not_what_leaves_after_the_end() {
    let mut board = with_stages(&["shaper"]);
    let mut hand_in = |now| {
        send(&mut board, now, 5); // copies of one segment must be told apart
        board.receive(now).unwrap()
    };
    let [soon, _never, late] = [MS, 2 * MS, 3 * MS].map(&mut hand_in);
    board.transmit(4 * MS, FIRST_STAGE, &soon.bytes, 0);
    assert_eq!(timeline(&run(&mut board, 4 * MS, 2000 * MS)), [(14 * MS, 5)]);
    board.transmit(2000 * MS, FIRST_STAGE, &late.bytes, 0);
    assert_eq!(board.deadline(), Nanos::MAX);
    assert_eq!(board.close().drops, [("shaper".into(), 2 * MS, 5, "full shaper")]);
}
