//! The lab's link in virtual time. The guest's kernel loads this library, and its devices call the functions below
//! (`collectors/lab/virtual_time/linux/link.c`). The guest's program is in `bin/guest`.
//!
//! The kernel is an ordinary process, so files here are those of the machine, in the folder where it was started.
//! Times that cross are nanoseconds of the guest's monotonic clock.

mod pcap;
mod record;
pub mod segments;
pub mod switchboard;

use std::error::Error;
use std::sync::Mutex;
use std::{fs, slice};

use lossprint_link::Nanos;
use serde::Deserialize;

use crate::record::Record;
use crate::switchboard::{Frame, Switchboard};

struct Running {
    origin: Nanos,
    switchboard: Switchboard<Record>,
    /// Kept until the kernel has copied it.
    handed_over: Option<Frame>,
}

static RUNNING: Mutex<Option<Running>> = Mutex::new(None);

fn with<T>(work: impl FnOnce(&mut Option<Running>) -> T) -> T {
    work(&mut RUNNING.lock().expect("a panic ends the process"))
}

fn running<T>(work: impl FnOnce(&mut Running) -> T) -> T {
    with(|running| work(running.as_mut().expect("the link is open")))
}

fn succeeded(work: impl FnOnce() -> Result<(), Box<dyn Error>>) -> bool {
    work().inspect_err(|error| println!("error: {error}")).is_ok()
}

/// `struct delivery`.
#[repr(C)]
pub struct Delivery {
    frame: *const u8,
    length: usize,
    segment_bytes: u16,
    port: u16,
    outbound: bool,
}

/// Read `plan.json`, and count time from `origin`.
#[unsafe(no_mangle)]
pub extern "C" fn link_open(origin: Nanos) -> bool {
    succeeded(|| {
        let text: serde_json::Value = serde_json::from_slice(&fs::read("plan.json")?)?;
        let plan = switchboard::Plan::deserialize(&text)?;
        let record = Record::create(Deserialize::deserialize(&text)?, &plan.network.hosts)?;
        let switchboard = Switchboard::new(plan, record)?;
        with(|running| *running = Some(Running { origin, switchboard, handed_over: None }));
        Ok(())
    })
}

/// A device sent a frame. `segment_bytes` is 0 unless it stands for several.
///
/// # Safety
/// `frame` must point to `length` bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn link_transmit(now: Nanos, port: u16, frame: *const u8, length: usize, segment_bytes: u16) {
    // SAFETY: the caller's promise.
    let frame = unsafe { slice::from_raw_parts(frame, length) };
    running(|link| link.switchboard.transmit(now.saturating_sub(link.origin), port, frame, segment_bytes.into()));
}

/// The next frame that is due, which stays valid until the next call.
#[unsafe(no_mangle)]
pub extern "C" fn link_receive(now: Nanos, delivery: &mut Delivery) -> bool {
    running(|link| {
        link.handed_over = link.switchboard.receive(now.saturating_sub(link.origin));
        let Some(&Frame { ref bytes, segment_bytes, port, outbound }) = link.handed_over.as_ref() else { return false };
        *delivery = Delivery { frame: bytes.as_ptr(), length: bytes.len(), segment_bytes, port, outbound };
        true
    })
}

/// When `link_receive` must next be called.
#[unsafe(no_mangle)]
pub extern "C" fn link_deadline() -> Nanos {
    running(|link| link.switchboard.deadline().saturating_add(link.origin))
}

/// Finish the files.
#[unsafe(no_mangle)]
pub extern "C" fn link_close() -> bool {
    succeeded(|| Ok(with(Option::take).ok_or("the link is not open")?.switchboard.close().finish()?))
}
