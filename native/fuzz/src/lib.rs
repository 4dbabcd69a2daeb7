//! What both fuzz targets do with their segments.

use lossprint_capture::Segment;
use lossprint_inference::{Inference, ReceiverCapture, Settings};

/// Runs inference, with a receiver's capture if one is given, and checks what must hold for any input.
pub fn infer(segments: &[Segment], at_receiver: Option<&[Segment]>, series: bool) {
    let receiver = at_receiver.map(ReceiverCapture::of);
    let mut inference = Inference::new(Settings { series, receiver });
    segments.iter().for_each(|segment| inference.push(segment));
    let ending = inference.finish();
    let (flows, losses) = (ending.rows.flows, ending.rows.losses);

    let captured: u64 = segments.iter().map(|segment| u64::from(segment.payload_len)).sum();
    assert_eq!(flows.iter().map(|flow| flow.counts.payload_bytes).sum::<u64>(), captured, "every byte is in a flow");
    assert_eq!(flows.iter().map(|flow| flow.counts.lost_segments).sum::<u64>(), losses.len() as u64, "tables agree");
    assert!(losses.iter().all(|loss| loss.length > 0 && loss.attempt > 0), "a loss is a transmission of data");
    assert!(flows.iter().all(|flow| flow.counts.loss_events <= flow.counts.lost_segments), "an event has a loss");
    if let Some(series) = ending.series {
        series.into_rows().for_each(drop);
    }
}
