//! One packet socket for every interface of the namespace, read through a ring that is shared with the kernel.
//!
//! The ring, unlike a socket buffer, can be large without privilege. It also stamps each frame as its host sends it,
//! so queues and losses follow the true times even when this process runs late.

use std::io::{Error, IoSlice, Result};
use std::mem::{size_of, zeroed};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;
use std::{ptr, slice};

use libc::{c_int, sockaddr_ll, socklen_t, tpacket_req, tpacket_stats, tpacket2_hdr};

use crate::coalesce::Division;

/// A tenth of a second of full-sized packets at 1 Gb/s.
const RING_BYTES: usize = 16 << 20;
const BLOCK_BYTES: usize = 1 << 16;
/// Room for what the kernel puts before the IP packet in each slot.
const SLOT_OVERHEAD_BYTES: usize = 128;

pub struct Frame<'a> {
    pub interface: c_int,
    pub since_epoch: Duration,
    pub bytes: &'a [u8],
}

pub struct Wire {
    socket: OwnedFd,
    ring: *mut u8,
    slot_bytes: usize,
    next_slot: usize,
    missed: u64,
}

// SAFETY: the mapping belongs to this value alone, and to no particular thread.
unsafe impl Send for Wire {}

fn checked(result: c_int) -> Result<c_int> {
    if result < 0 { Err(Error::last_os_error()) } else { Ok(result) }
}

fn set_option<T>(socket: RawFd, option: c_int, value: T) -> Result<()> {
    // SAFETY: the pointer and the length describe `value`.
    checked(unsafe { libc::setsockopt(socket, libc::SOL_PACKET, option, (&raw const value).cast(), length::<T>()) })?;
    Ok(())
}

fn length<T>() -> socklen_t {
    size_of::<T>() as socklen_t
}

fn address(interface: c_int, protocol: [u8; 2]) -> sockaddr_ll {
    // SAFETY: the structure is all integers.
    let blank: sockaddr_ll = unsafe { zeroed() };
    let sll_protocol = u16::from_ne_bytes(protocol);
    sockaddr_ll { sll_family: libc::AF_PACKET as u16, sll_protocol, sll_ifindex: interface, ..blank }
}

impl Wire {
    pub fn open(mtu: usize) -> Result<Self> {
        // SAFETY: there are no pointers, and nothing else owns the new descriptor.
        let socket = unsafe {
            OwnedFd::from_raw_fd(checked(libc::socket(libc::AF_PACKET, libc::SOCK_RAW | libc::SOCK_CLOEXEC, 0))?)
        };
        let fd = socket.as_raw_fd();
        let slot_bytes = (mtu + SLOT_OVERHEAD_BYTES).next_power_of_two();
        let layout = tpacket_req {
            tp_block_size: BLOCK_BYTES as u32,
            tp_block_nr: (RING_BYTES / BLOCK_BYTES) as u32,
            tp_frame_size: slot_bytes as u32,
            tp_frame_nr: (RING_BYTES / slot_bytes) as u32,
        };
        set_option(fd, libc::PACKET_VERSION, libc::tpacket_versions::TPACKET_V2 as c_int)?;
        set_option(fd, libc::PACKET_IGNORE_OUTGOING, 1 as c_int)?;
        set_option(fd, libc::PACKET_VNET_HDR, 1 as c_int)?;
        set_option(fd, libc::PACKET_RX_RING, layout)?;
        let access = libc::PROT_READ | libc::PROT_WRITE;
        // SAFETY: a new mapping, at an address of the kernel's choosing.
        let ring = unsafe { libc::mmap(ptr::null_mut(), RING_BYTES, access, libc::MAP_SHARED, fd, 0) };
        if ring == libc::MAP_FAILED {
            return Err(Error::last_os_error());
        }
        let wire = Self { socket, ring: ring.cast(), slot_bytes, next_slot: 0, missed: 0 };
        let everything = address(0, (libc::ETH_P_ALL as u16).to_be_bytes());
        // SAFETY: the pointer and the length describe `everything`.
        checked(unsafe { libc::bind(fd, (&raw const everything).cast(), length::<sockaddr_ll>()) })?;
        Ok(wire)
    }

    /// Hand the next frame to `take`. False if there is none. A frame too long for its slot is cut short.
    pub fn receive(&mut self, take: impl FnOnce(Frame)) -> bool {
        // SAFETY: slots tile the mapping, and each starts with an aligned `tpacket2_hdr`, whose first field is the
        // status. The kernel leaves a slot alone from setting TP_STATUS_USER until we clear it, and has then put an
        // address after the header, and the frame where the header says.
        unsafe {
            let slot = self.ring.add(self.next_slot * self.slot_bytes);
            let status = AtomicU32::from_ptr(slot.cast());
            if status.load(Ordering::Acquire) & libc::TP_STATUS_USER == 0 {
                return false;
            }
            let header = slot.cast::<tpacket2_hdr>().read();
            let from = slot.add(libc::TPACKET2_HDRLEN - size_of::<sockaddr_ll>()).cast::<sockaddr_ll>().read();
            take(Frame {
                interface: from.sll_ifindex,
                since_epoch: Duration::new(header.tp_sec.into(), header.tp_nsec),
                bytes: slice::from_raw_parts(slot.add(header.tp_mac.into()), header.tp_snaplen as usize),
            });
            status.store(libc::TP_STATUS_KERNEL, Ordering::Release);
        }
        self.next_slot = (self.next_slot + 1) % (RING_BYTES / self.slot_bytes);
        true
    }

    /// Send an Ethernet frame. One that the kernel refuses counts as missed.
    pub fn send(&mut self, interface: c_int, division: &Division, frame: &[u8]) {
        let mut to = address(interface, [frame[12], frame[13]]);
        let mut parts = [IoSlice::new(division), IoSlice::new(frame)];
        // SAFETY: a message of all zeros is valid, `IoSlice` is laid out as `iovec`, and each pointer comes with the
        // length of what it points to.
        let sent = unsafe {
            let mut message: libc::msghdr = zeroed();
            (message.msg_name, message.msg_namelen) = ((&raw mut to).cast(), length::<sockaddr_ll>());
            (message.msg_iov, message.msg_iovlen) = (parts.as_mut_ptr().cast(), 2);
            libc::sendmsg(self.as_raw_fd(), &message, libc::MSG_DONTWAIT)
        };
        self.missed += u64::from(sent < 0);
    }

    /// Frames lost so far, on their way in or out.
    pub fn missed(&mut self) -> u64 {
        let (mut counts, mut size) = (tpacket_stats { tp_packets: 0, tp_drops: 0 }, length::<tpacket_stats>());
        // SAFETY: the pointer and the length describe `counts`. Reading them resets the kernel's.
        unsafe {
            libc::getsockopt(
                self.as_raw_fd(),
                libc::SOL_PACKET,
                libc::PACKET_STATISTICS,
                (&raw mut counts).cast(),
                &mut size,
            )
        };
        self.missed += u64::from(counts.tp_drops);
        self.missed
    }
}

impl AsRawFd for Wire {
    fn as_raw_fd(&self) -> RawFd {
        self.socket.as_raw_fd()
    }
}

impl Drop for Wire {
    fn drop(&mut self) {
        // SAFETY: this is the mapping that `open` made, and no `Frame` outlives `receive`.
        unsafe { libc::munmap(self.ring.cast(), RING_BYTES) };
    }
}
