//! Finds which flows of two captures are the same, by what they carry, since NAT changes their ends.

use foldhash::{HashMap, HashSet};

use super::gather::{LEAST_DATAGRAMS, Sightings};
use super::matching::{Likeness, common_head};
use crate::output::rows::Ends;

/// Of each flow of the second capture, this many datagrams are looked for in the first.
const SAMPLES: usize = 4096;
const LEAST_VOTES: usize = 3;
/// A payload that more flows carry says nothing of which is which.
const MAX_CARRIERS: usize = 64;

fn shared(a: Ends, b: Ends) -> usize {
    // The destination weighs more: a server that sends the same to many has the same source for them all.
    let same = [(a.src == b.src, 1), (a.src_port == b.src_port, 1), (a.dst == b.dst, 2), (a.dst_port == b.dst_port, 2)];
    same.into_iter().filter(|(is_same, _)| *is_same).map(|(_, weight)| weight).sum()
}

/// For each flow of the first capture, its flows in the second. There are several if NAT changed its port midway.
pub fn pair(first: &[Sightings], second: &[Sightings]) -> Vec<Vec<usize>> {
    let streams = || first.iter().enumerate().filter(|(_, flow)| flow.seen.len() >= LEAST_DATAGRAMS);
    let others = second.iter().filter(|flow| flow.seen.len() >= LEAST_DATAGRAMS);
    let head = common_head(streams().map(|(_, flow)| flow).chain(others).flat_map(|flow| &flow.seen));
    let likenesses = [false, true].map(|ip_id| Likeness { head, ip_id, len: false, digest: false });

    let mut carriers: HashMap<u64, Vec<usize>> = HashMap::default();
    for (place, flow) in second.iter().enumerate().filter(|(_, flow)| flow.seen.len() >= LEAST_VOTES) {
        for seen in flow.seen.iter().step_by(flow.seen.len().div_ceil(SAMPLES)) {
            for likeness in likenesses {
                let flows = carriers.entry(likeness.key(seen)).or_default();
                if flows.last() != Some(&place) && flows.len() <= MAX_CARRIERS {
                    flows.push(place);
                }
            }
        }
    }
    let mut votes: Vec<HashMap<usize, usize>> = vec![HashMap::default(); second.len()];
    for (place, flow) in streams() {
        let keys = flow.seen.iter().flat_map(|seen| likenesses.map(|likeness| likeness.key(seen)));
        let found: HashSet<u64> = keys.filter(|key| carriers.contains_key(key)).collect();
        for &other in found.iter().map(|key| &carriers[key]).filter(|flows| flows.len() <= MAX_CARRIERS).flatten() {
            *votes[other].entry(place).or_default() += 1;
        }
    }

    let by_ends: HashMap<Ends, usize> = streams().map(|(place, flow)| (flow.ends, place)).collect();
    let mut pairs = vec![Vec::new(); first.len()];
    for (other, votes) in votes.iter().enumerate() {
        let (ends, most) = (second[other].ends, votes.values().copied().max().unwrap_or(0));
        let likely = votes.iter().filter(|&(_, &count)| count >= LEAST_VOTES && 3 * count >= most);
        let best = likely.max_by_key(|&(&place, &count)| (shared(first[place].ends, ends), count, place));
        if let Some(&place) = best.map(|(place, _)| place).or(by_ends.get(&ends)) {
            pairs[place].push(other);
        }
    }
    // The same payloads to another host, or from one at the same time, are another flow.
    for (flow, others) in first.iter().zip(&mut pairs) {
        if let Some(&same) = others.iter().find(|&&other| second[other].ends == flow.ends) {
            let times = |other: usize| second[other].seen.iter().map(|seen| seen.time);
            let (from, to) = (times(same).min(), times(same).max());
            others.retain(|&other| other == same || times(other).min() >= to || times(other).max() <= from);
        }
    }
    pairs
}
