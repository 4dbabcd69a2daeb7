//! What the flows need of a TCP socket beyond what `socket2` offers.

use std::io::{self, IoSlice};
use std::os::fd::AsRawFd;
use std::{mem, ptr};

use libc::c_int;
use serde::Serialize;
use socket2::Socket;

use crate::machine::checked;

/// Small enough to stay in the processor's cache.
static DATA: [u8; 1 << 16] = [0; 1 << 16];
/// The most that one call moves.
pub const MOST_BYTES: usize = 1024 * DATA.len();

pub fn set(socket: &Socket, level: c_int, name: c_int, value: u64) -> io::Result<()> {
    let value = value.min(c_int::MAX as u64) as c_int;
    // SAFETY: the size is that of `value`, which outlives the call.
    checked(unsafe { libc::setsockopt(socket.as_raw_fd(), level, name, ptr::from_ref(&value).cast(), 4) })
}

/// Returns once TCP has taken all of it.
pub fn write(socket: &Socket, mut bytes: usize) -> io::Result<()> {
    while bytes > 0 {
        let starts = (0..bytes.min(MOST_BYTES)).step_by(DATA.len());
        let parts: Vec<_> = starts.map(|start| IoSlice::new(&DATA[..DATA.len().min(bytes - start)])).collect();
        bytes -= socket.send_vectored_with_flags(&parts, libc::MSG_NOSIGNAL)?;
    }
    Ok(())
}

/// Returns once all of it has come. Nothing is copied.
pub fn discard(socket: &Socket, mut bytes: usize) -> io::Result<()> {
    while bytes > 0 {
        let (most, flags) = (bytes.min(MOST_BYTES), libc::MSG_TRUNC | libc::MSG_WAITALL);
        // SAFETY: with MSG_TRUNC, TCP writes nothing to the buffer.
        match unsafe { libc::recv(socket.as_raw_fd(), ptr::null_mut(), most, flags) } {
            ..0 => return Err(io::Error::last_os_error()),
            0 => return Err(io::ErrorKind::UnexpectedEof.into()),
            count => bytes -= count as usize,
        }
    }
    Ok(())
}

/// `struct tcp_info` of `linux/tcp.h`, as far as it is read.
#[repr(C)]
struct Info {
    state: u8,
    _to_window: [u8; 79],
    window_packets: u32,
    _to_retransmissions: [u32; 4],
    retransmissions: u32,
    _to_received: [u64; 3],
    received_bytes: u64,
    _to_segments: [u32; 5],
    data_segments: u32,
    _delivery_rate: u64,
    busy_us: u64,
    receiver_limited_us: u64,
    send_buffer_limited_us: u64,
    _to_sent: [u32; 2],
    sent_bytes: u64,
}

const ESTABLISHED: u8 = 1;

fn info(socket: &Socket) -> Info {
    let mut size = size_of::<Info>() as libc::socklen_t;
    // SAFETY: `Info` is all integers, and the kernel writes at most `size` bytes of it.
    unsafe {
        let mut info: Info = mem::zeroed();
        libc::getsockopt(socket.as_raw_fd(), libc::SOL_TCP, libc::TCP_INFO, ptr::from_mut(&mut info).cast(), &mut size);
        info
    }
}

/// `FlowCounters` in `collectors/lab/virtual_time/run.py` says what each includes.
#[derive(Clone, Copy, Default, Serialize)]
pub struct Counters(u64, u32, u64, u64, u64, u64, u64, u64);

impl Counters {
    pub fn add_receiver(&mut self, socket: &Socket) {
        self.0 += info(socket).received_bytes;
    }

    pub fn add_sender(&mut self, socket: &Socket) {
        let info = info(socket);
        self.1 = if info.state == ESTABLISHED { info.window_packets } else { 0 };
        self.2 += info.sent_bytes;
        self.3 += u64::from(info.data_segments);
        self.4 += u64::from(info.retransmissions);
        self.5 += info.busy_us;
        self.6 += info.receiver_limited_us;
        self.7 += info.send_buffer_limited_us;
    }
}
