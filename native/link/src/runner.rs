//! Runs a `Network` in real time, in a thread of its own that shares no lock with any other.

use std::collections::HashMap;
use std::io::{self, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};
use std::{mem, ptr, thread};

use crate::coalesce::Joined;
use crate::network::Network;
use crate::packet::Node;
use crate::record::{Lateness, Report};
use crate::spec::{Host, Spec};
use crate::wire::Wire;
use crate::{Nanos, seconds};

/// The least time between passes. At high rates packets then leave in small batches, instead of costing one wake-up each.
const TICK: Nanos = 400_000;
/// Far less than the ring holds.
const LONGEST_UNREAD: Nanos = 5_000_000;
/// Frames read before deliveries get a turn.
const BATCH: usize = 256;
const LONGEST_SLEEP: Nanos = 60_000_000_000;

type Request = Box<dyn FnOnce(&mut Engine) + Send>;

/// The running link. It stops when this is dropped.
pub struct Runner {
    requests: Sender<Request>,
    doorbell: UnixStream,
    link_names: Vec<String>,
}

impl Runner {
    /// Start on the interfaces of the calling thread's network namespace.
    pub fn start(spec: Spec) -> io::Result<Self> {
        let wire = Wire::open(spec.mtu)?;
        let ports = spec.hosts.clone();
        let network = Network::new(spec).map_err(io::Error::other)?;
        let link_names = network.counters().map(|counters| counters.link.clone()).collect();
        let hosts = ports.iter().map(|port| port.interface).zip(0..).collect();
        let mut engine = Engine { network, wire, ports, hosts, started: Instant::now(), lateness: Lateness::default() };
        let (requests, inbox) = mpsc::channel();
        let (doorbell, bell) = UnixStream::pair()?;
        thread::Builder::new().name("link".into()).spawn(move || {
            hurry();
            engine.run(&inbox, &bell);
        })?;
        Ok(Self { requests, doorbell, link_names })
    }

    fn ask<T: Send + 'static>(&self, work: impl FnOnce(&mut Engine) -> T + Send + 'static) -> io::Result<T> {
        let stopped = || io::Error::other("the link has stopped");
        let (reply, answer) = mpsc::channel();
        self.requests.send(Box::new(move |engine| _ = reply.send(work(engine)))).map_err(|_| stopped())?;
        (&self.doorbell).write_all(&[0])?;
        answer.recv().map_err(|_| stopped())
    }

    pub fn set_up(&self, host: Node, up: bool) -> io::Result<()> {
        self.ask(move |engine| engine.network.set_up(host, up))
    }

    pub fn report(&self) -> io::Result<Report> {
        self.ask(|engine| {
            engine.lateness.missed_packets = engine.wire.missed();
            let links = engine.network.counters().cloned().collect();
            Report { elapsed_s: seconds(engine.now()), links, lateness: engine.lateness.clone() }
        })
    }

    /// The drops since the last call, as rows under `DROP_COLUMNS`.
    pub fn take_drops(&self) -> io::Result<String> {
        let (drops, epoch) = self.ask(|engine| (mem::take(&mut engine.network.drops), engine.epoch()))?;
        Ok(drops.iter().map(|drop| drop.row(epoch, drop.link.map_or("", |link| &self.link_names[link]))).collect())
    }
}

struct Engine {
    network: Network,
    wire: Wire,
    ports: Vec<Host>,
    /// By interface.
    hosts: HashMap<i32, Node>,
    started: Instant,
    lateness: Lateness,
}

impl Engine {
    fn now(&self) -> Nanos {
        self.started.elapsed().as_nanos() as Nanos
    }

    /// The start of the lab by the wall clock, which the kernel stamps frames with. It moves if that clock is set.
    fn epoch(&self) -> Duration {
        let wall = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        wall.saturating_sub(self.started.elapsed())
    }

    fn run(&mut self, inbox: &Receiver<Request>, mut bell: &UnixStream) {
        // Frames carry their own times, so they can wait unread for as long as none could reach a host.
        let unread = self.network.least_delay().clamp(TICK, LONGEST_UNREAD);
        let mut rang = false;
        loop {
            let began = self.now();
            let frames = self.catch_up(began);
            self.deliver();
            if rang {
                if !matches!(bell.read(&mut [0; 64]), Ok(1..)) {
                    return;
                }
                inbox.try_iter().for_each(|request| request(self));
            }
            let deadline = self.network.deadline().max(began + TICK);
            rang = match frames {
                BATCH => self.sleep(began, bell, false),
                0 if deadline > began + unread => self.sleep(deadline, bell, true),
                _ => self.sleep(deadline.min(began + unread), bell, false),
            };
        }
    }

    /// Read and count what the hosts have sent, and advance to `now` unless that would pass frames still waiting.
    fn catch_up(&mut self, now: Nanos) -> usize {
        let (epoch, started) = (self.epoch(), self.started);
        for frames in 0..BATCH {
            let received = self.wire.receive(|frame| {
                if let Some(&host) = self.hosts.get(&frame.interface) {
                    // Only a step of the wall clock can put a stamp in the future.
                    let sent = frame.since_epoch.saturating_sub(epoch).min(started.elapsed());
                    self.network.inject(host, frame.bytes, sent.as_nanos() as Nanos);
                }
            });
            if !received {
                self.network.advance(now);
                return frames;
            }
        }
        BATCH
    }

    fn deliver(&mut self) {
        let mut due = mem::take(&mut self.network.deliveries);
        // Each host's packets stay in order, and no other host's come between two that could be joined.
        due.sort_by_key(|delivery| delivery.packet.destination);
        let mut due = due.into_iter().peekable();
        while let Some(first) = due.next() {
            let (now, port) = (self.now(), &self.ports[first.packet.destination]);
            self.lateness.add(now.saturating_sub(first.due));
            let mut joined = Joined::new(first.packet);
            while let Some(next) = due.next_if(|next| port.offloads && joined.take(&next.packet)) {
                self.lateness.add(now.saturating_sub(next.due));
            }
            let (division, mut frame) = joined.finish();
            frame[..6].copy_from_slice(&port.mac);
            self.wire.send(port.interface, &division, &frame);
        }
    }

    /// Wait for the deadline or the bell, or for a frame if `or_frame`. True if the bell rang.
    fn sleep(&self, deadline: Nanos, bell: &UnixStream, or_frame: bool) -> bool {
        let wait = Duration::from_nanos(deadline.saturating_sub(self.now()).min(LONGEST_SLEEP));
        let wait = libc::timespec { tv_sec: wait.as_secs() as _, tv_nsec: wait.subsec_nanos().into() };
        let mut watched =
            [bell.as_raw_fd(), self.wire.as_raw_fd()].map(|fd| libc::pollfd { fd, events: libc::POLLIN, revents: 0 });
        // SAFETY: the count is at most that of `watched`, and both pointers outlive the call.
        unsafe { libc::ppoll(watched.as_mut_ptr(), if or_frame { 2 } else { 1 }, &wait, ptr::null()) };
        watched[0].revents != 0
    }
}

/// Ask for exact timers, and for the CPU ahead of ordinary programs. Without privilege only the first is granted.
fn hurry() {
    // SAFETY: these calls change only how this thread is scheduled, and `priority` is all integers.
    unsafe {
        let mut priority: libc::sched_param = mem::zeroed();
        priority.sched_priority = 1;
        libc::prctl(libc::PR_SET_TIMERSLACK, 1 as libc::c_ulong);
        if libc::sched_setscheduler(0, libc::SCHED_FIFO, &priority) != 0 {
            libc::setpriority(libc::PRIO_PROCESS, 0, -20);
        }
    }
}
