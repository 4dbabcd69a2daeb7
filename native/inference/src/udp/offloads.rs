//! Matches captures that cut the same bytes differently, since GSO or GRO joins datagrams at one end.
//!
//! Only the first datagram of a joined packet can be recognised. Between two that both captures show, the bytes that
//! were sent and did not arrive say how many were lost, though not always which.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use foldhash::HashSet;
use lossprint_capture::HEAD_BYTES;

use super::gather::Seen;
use super::matching::{Likeness, Link};
use super::stream::{Fate, Verdicts};
use crate::base::time::{MILLISECOND, Nanos};
use crate::output::rows::{Counts, Evidence};

/// The most that fits in a frame of the usual size.
pub const ETHERNET_PAYLOAD_BYTES: u32 = 1472;
/// Linux joins no more.
const MAX_JOINED: u32 = 128;
/// Bytes to spare make up for those that were missing this recently: they were only late.
const LATEST: Nanos = 250 * MILLISECOND;

pub fn commonest(lens: impl Iterator<Item = u32>) -> Option<u32> {
    let mut counts: BTreeMap<u32, usize> = BTreeMap::new();
    lens.for_each(|len| *counts.entry(len).or_default() += 1);
    counts.into_iter().max_by_key(|&(_, count)| count).map(|(len, _)| len)
}

/// The largest size of which about as many large packets are multiples as are of any.
fn common_divisor(sent: &[Seen], arrived: &[Seen]) -> Option<u32> {
    const SIZES: RangeInclusive<u32> = 200..=9000;
    let large =
        [sent, arrived].map(|flow| flow.iter().map(|seen| seen.len).filter(|&len| len > ETHERNET_PAYLOAD_BYTES));
    let lens: Vec<u32> = large.into_iter().flat_map(|lens| lens.take(200)).collect();
    let multiples = |size: u32| lens.iter().filter(|&len| len % size == 0).count();
    let most = SIZES.map(multiples).max()?;
    SIZES.rev().find(|&size| 10 * multiples(size) >= 9 * most)
}

/// `None` unless packets that begin alike differ in length. `anchors` are those that begin alike, in order of arrival.
pub fn balance(sent: &[Seen], arrived: &[Seen], anchors: &[Link], mut counts: Counts) -> Option<Verdicts> {
    let lens = |link: &Link| (sent[link.sent].len, arrived[link.arrived].len);
    let unequal = || anchors.iter().map(lens).filter(|(ours, theirs)| ours != theirs);
    // Short heads are alike by chance now and then.
    let is_oversized = |(ours, theirs): (u32, u32)| ours.max(theirs) > ETHERNET_PAYLOAD_BYTES;
    (unequal().any(is_oversized) || 10 * unequal().count() > anchors.len()).then_some(())?;
    let shorter = || unequal().map(|(ours, theirs)| ours.min(theirs)).filter(|&len| len >= HEAD_BYTES as u32);
    let usual = match commonest(shorter())? {
        len @ ..=ETHERNET_PAYLOAD_BYTES => len,
        // Either both ends join datagrams, or the frames are jumbo.
        len => common_divisor(sent, arrived).unwrap_or(len),
    };
    let joins = |flow: &[Seen]| flow.iter().any(|seen| seen.len >= 2 * usual);
    let sender_joins = unequal().any(|(ours, theirs)| ours > theirs) || joins(sent);
    let receiver_joins = unequal().any(|(ours, theirs)| ours < theirs) || joins(arrived);

    let mut arrivals = vec![None; sent.len()];
    anchors.iter().for_each(|link| arrivals[link.sent] = Some(arrived[link.arrived].len));
    let mut chain: Vec<Link> = Vec::new();
    for &link in anchors {
        match chain.last() {
            Some(last) if link.sent < last.sent => counts.reordered += 1,
            _ => chain.push(link),
        }
    }
    let likeness = Likeness { head: HEAD_BYTES, len: true, digest: true, ip_id: false };
    let mut known: HashSet<u64> = HashSet::default();
    let ours: HashSet<u64> = sent.iter().map(|seen| likeness.key(seen)).collect();
    let is_repeated = ours.len() < sent.len();

    // Each stretch's time, and the bytes that it lacks.
    let mut lacking: Vec<(Nanos, u64)> = Vec::new();
    let mut spare_in_all = 0;
    for pair in chain.windows(2) {
        let due: u64 = sent[pair[0].sent..pair[1].sent].iter().map(|seen| u64::from(seen.len)).sum();
        let mut came = 0;
        for seen in &arrived[pair[0].arrived..pair[1].arrived] {
            let is_new = known.insert(likeness.key(seen)) || is_repeated;
            came += if is_new { u64::from(seen.len) } else { 0 };
            counts.duplicates += u64::from(!is_new);
            counts.ecn_marks += u64::from(is_new && seen.is_marked);
        }
        let (now, mut spare) = (sent[pair[0].sent].time, came.saturating_sub(due));
        for (_, bytes) in lacking.iter_mut().rev().take_while(|(time, _)| now - time <= LATEST) {
            if spare == 0 {
                break;
            }
            let late = spare.min(*bytes);
            (*bytes, spare) = (*bytes - late, spare - late);
        }
        spare_in_all += spare;
        lacking.push((now, due.saturating_sub(came)));
    }
    counts.capture_missed = spare_in_all.div_ceil(usual.into());

    let (mut fates, mut delays, mut size) = (Vec::new(), Vec::new(), usual);
    for (pair, &(_, mut bytes)) in chain.windows(2).zip(&lacking) {
        let (start, mut suspects) = (fates.len(), Vec::new());
        delays.push((start, arrived[pair[0].arrived].time - sent[pair[0].sent].time));
        for at in pair[0].sent..pair[1].sent {
            let (packet, arrival) = (&sent[at], arrivals[at]);
            // The size follows the path's MTU as the sender discovers it.
            let is_cut = arrival.is_some_and(|len| len < packet.len);
            size = arrival.filter(|&len| is_cut && len > 0 && len < 2 * usual).unwrap_or(size);
            let is_joined = is_cut || (sender_joins && packet.len > ETHERNET_PAYLOAD_BYTES.max(size));
            let piece = if is_joined { size.max(packet.len.div_ceil(MAX_JOINED)) } else { packet.len.max(1) };
            for nth in 0..packet.len.div_ceil(piece) {
                // A packet's start is surely lost if the receiver would have shown it.
                if nth > 0 || arrival.is_none() {
                    suspects.push((nth == 0 && !receiver_joins, fates.len()));
                }
                fates.push(Fate { len: piece.min(packet.len - nth * piece), ..Fate::of(packet, None) });
            }
        }
        suspects.sort_unstable();
        for &(_, at) in suspects.iter().rev() {
            // A short datagram, such as a batch's last, goes only if the bytes that are left call for one.
            let (len, rest) = (u64::from(fates[at].len), bytes % u64::from(size));
            if 2 * bytes > len && (len >= u64::from(size) || 2 * rest > len) {
                (fates[at].lost, bytes) = (Some(Evidence::Receiver), bytes.saturating_sub(len));
            }
        }
    }
    let outside = sent.len() - (chain.last()?.sent - chain.first()?.sent);
    let window = 0..fates.len();
    (!fates.is_empty()).then(|| Verdicts {
        has_offloads: true,
        unwatched: outside as u64 - 1,
        ..Verdicts::within(fates, window, counts, &delays)
    })
}
