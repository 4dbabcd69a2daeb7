//! What the captures could not show of UDP, in words.

use super::gather::{MAX_DATAGRAMS, MAX_FLOWS, Sightings};
use super::stream::Stream;
use crate::output::rows::Side;
use crate::output::warnings::counted;

const BOTH_ENDS: &str = "give the sender's capture first and the receiver's with --receiver";
/// The longest header that is read.
const NUMBERED_BYTES: u16 = 16;

pub fn about(streams: &[Stream], two_ended: bool, dropped: u64, left_out: u64) -> Vec<String> {
    let sum = |of: &dyn Fn(&Stream) -> u64| streams.iter().map(of).sum::<u64>();
    let flows = |is: &dyn Fn(&Stream) -> bool| sum(&|stream| is(stream).into());
    let mut warnings = Vec::new();
    let mut warn = |count: u64, noun: &str, text: &dyn Fn(String) -> String| {
        if count > 0 {
            warnings.push(text(counted(count, noun)));
        }
    };
    warn(flows(&|it| it.side == Side::Sender), "UDP flow", &|some| {
        format!(
            "The capture was made at the sender of {some}, where no loss can show. Capture at the receiver, or \
             {BOTH_ENDS}."
        )
    });
    warn(flows(&|it| it.side == Side::Unknown && it.loss_unknown), "UDP flow", &|some| {
        format!(
            "No sequence number is missing from {some}, but the capture may have been made at the sender, where no \
             loss can show. If it was made at the receiver, nothing was lost. To be sure, {BOTH_ENDS}."
        )
    });
    warn(sum(&|it| if it.side == Side::Sender { it.verdicts.counts.capture_missed } else { 0 }), "datagram", &|some| {
        format!(
            "The sequence numbers skip {some} at the sender. Either the capture missed them or they never left that \
             host, so they are not counted as losses."
        )
    });
    warn(flows(&|it| it.side != Side::Both && !it.loss_unknown), "UDP flow", &|some| {
        format!(
            "The losses of {some} are gaps in the sequence numbers. They cover the path as far as the capture point, \
             include any packet that the capture itself missed, and have estimated times."
        )
    });
    let lost = sum(&|it| it.verdicts.lost());
    warn(dropped.min(lost), "lost datagram", &|some| {
        format!("Up to {some} of {lost} may have arrived, since the capture program says that it missed packets.")
    });
    warn(flows(&|it| it.verdicts.is_restart), "time", &|some| {
        format!(
            "The sequence numbers of UDP start again {some}, or jump by more than could have been sent. What follows \
             is a flow of its own, and the jump is not counted as loss."
        )
    });
    let is_doubled = |it: &Stream| {
        let counts = &it.verdicts.counts;
        it.side != Side::Both && 4 * (counts.duplicates + counts.capture_duplicates) > counts.data_packets
    };
    warn(flows(&is_doubled), "UDP flow", &|some| {
        format!(
            "The capture holds much of {some} twice. A datagram that it holds at all counts as arrived, so if it \
             joins two places, the losses between them do not show. Then {BOTH_ENDS}."
        )
    });
    warn(flows(&|it| two_ended && it.side != Side::Both), "UDP flow", &|some| {
        format!(
            "The receiver's capture has no match for {some}, so only the first capture was used there. Check that \
             both are of the same traffic."
        )
    });
    warn(
        flows(&|it| it.side == Side::Both && it.loss_unknown && it.verdicts.counts.capture_missed == 0),
        "UDP flow",
        &|some| {
            format!(
                "The datagrams of {some} cannot be matched, so the losses there are unknown: they are all alike, or not \
             the same in both captures. Capture both ends at the same time, with more of each packet (-s 0)."
            )
        },
    );
    warn(sum(&|it| it.verdicts.unwatched), "UDP packet", &|some| {
        format!(
            "The results leave out {some} sent at the start or the end, when the receiver's capture may not have \
             been running."
        )
    });
    warn(sum(&|it| if it.side == Side::Both { it.verdicts.counts.capture_missed } else { 0 }), "datagram", &|some| {
        format!(
            "The sender's capture lacks {some} that the receiver's has. Either it missed them, or the two captures \
             were given the wrong way round and these are the losses."
        )
    });
    warn(sum(&|it| it.verdicts.misplaced), "lost datagram", &|some| {
        format!("The times of {some} are estimates, since others that were sent are just like them.")
    });
    warn(flows(&|it| it.verdicts.has_offloads), "UDP flow", &|some| {
        format!(
            "Offloads joined the datagrams of {some}, so they were counted by their bytes. For exact results, \
             capture after `ethtool -K INTERFACE tx-udp-segmentation off gro off`."
        )
    });
    warn(flows(&|it| it.lacks_fragments), "UDP flow", &|some| {
        format!(
            "The capture has only the first fragment of the large datagrams of {some}, as with a filter on ports. \
             Those count as arrived, so losses of other fragments do not show. Filter by host instead."
        )
    });
    warn(left_out, "UDP packet", &|some| {
        format!(
            "The results leave out {some} beyond the limit of {MAX_DATAGRAMS} datagrams and {MAX_FLOWS} flows in a \
             capture. Cut it with editcap, or filter it to the hosts of interest."
        )
    });
    warnings
}

/// Why these flows gave no rows.
pub fn unused(flows: &[&Sightings], two_ended: bool) -> String {
    let some = counted(flows.len() as u64, "UDP flow");
    if two_ended {
        format!(
            "The receiver's capture has no match for {some}: either nothing arrived, or the two are not of the same \
             traffic."
        )
    } else if flows.iter().all(|flow| flow.most_captured < NUMBERED_BYTES && flow.bytes > flow.packets as u64 * 16) {
        format!("The snap length cut off any sequence numbers of {some}. Capture again with `tcpdump -s 128` or more.")
    } else {
        format!("No sequence numbers of iperf or RTP are in {some}. To find the losses of such UDP, {BOTH_ENDS}.")
    }
}
