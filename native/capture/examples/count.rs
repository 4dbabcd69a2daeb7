//! Reads captures and prints totals, to time and profile reading apart from inference.
//!
//!     cargo run --release --example count -- big.pcap

use lossprint_capture::{Error, Reader};

fn main() -> Result<(), Error> {
    let mut reader = Reader::open(&std::env::args_os().skip(1).collect::<Vec<_>>())?;
    let (mut data_packets, mut payload_bytes) = (0, 0);
    while let Some(segment) = reader.next_segment()? {
        data_packets += u64::from(segment.payload_len > 0);
        payload_bytes += u64::from(segment.payload_len);
    }
    println!("{data_packets} data packets, {payload_bytes} payload bytes");
    reader.warnings().iter().for_each(|warning| eprintln!("{warning}"));
    Ok(())
}
