//! One flow: a thread for each end, and as many connections, one after another, as it takes.

use std::net::{IpAddr, SocketAddr};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;
use std::{io, thread};

use serde::Deserialize;
use socket2::{Domain, Socket, Type};

use crate::machine::{Namespace, Outcome, fail};
use crate::run::Clock;
use crate::tcp::{self, Counters};

const STACK_BYTES: usize = 128 * 1024;
const REQUEST_BYTES: usize = 200;
const RETRY: Duration = Duration::from_secs(1);
/// Linux lifts a window's clamp whenever segments change in size, so it is set again this often.
const CLAMP_EVERY_BYTES: usize = 1 << 20;

#[derive(Deserialize)]
pub struct Plan {
    source: usize,
    destination: usize,
    /// Where the server listens: at the source if there are `downloads`, and otherwise at the destination.
    address: IpAddr,
    port: u16,
    /// 0 leaves it to the kernel.
    client_port: u16,
    start_s: f64,
    congestion_control: String,
    rate_cap_bps: Option<f64>,
    send_buffer_bytes: Option<u64>,
    receive_buffer_bytes: Option<u64>,
    window_bytes: Option<u64>,
    writing: Option<Pace>,
    reading: Option<Pace>,
    downloads: Option<Downloads>,
}

#[derive(Clone, Copy, Deserialize)]
struct Pace {
    size_bytes: usize,
    every_s: f64,
}

#[derive(Clone, Copy, Deserialize)]
struct Downloads {
    size_bytes: usize,
    pause_s: f64,
    keep_alive: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum End {
    Sender,
    Receiver,
}

#[derive(Default)]
struct Connections {
    open: Vec<(End, Arc<Socket>)>,
    closed: Counters,
}

impl End {
    fn count(self, socket: &Socket, counters: &mut Counters) {
        match self {
            Self::Sender => counters.add_sender(socket),
            Self::Receiver => counters.add_receiver(socket),
        }
    }
}

pub struct Flow {
    plan: Plan,
    clock: Clock,
    connections: Mutex<Connections>,
}

fn spawn(work: impl FnOnce() -> Outcome + Send + 'static) -> io::Result<()> {
    let thread = thread::Builder::new().stack_size(STACK_BYTES);
    thread.spawn(|| work().unwrap_or_else(|error| fail(&error.to_string()))).map(drop)
}

impl Flow {
    pub fn start(plan: Plan, hosts: &[Namespace], clock: Clock) -> Outcome<Arc<Self>> {
        let mut ends = [(End::Sender, plan.source), (End::Receiver, plan.destination)];
        if plan.downloads.is_some() {
            ends.reverse();
        }
        let [(client, client_host), (server, server_host)] = ends;
        let address = SocketAddr::new(plan.address, plan.port).into();
        let any: IpAddr = if plan.address.is_ipv4() { [0u8; 4].into() } else { [0u8; 16].into() };
        let own = SocketAddr::new(any, plan.client_port).into();
        let flow = Arc::new(Self { plan, clock, connections: Mutex::default() });

        hosts[server_host].enter()?;
        let (listener, this) = (flow.socket(server)?, flow.clone());
        listener.bind(&address)?;
        listener.listen(16)?;
        spawn(move || {
            loop {
                // A connection whose other end gave up may never hear of it, so it must not hold up the next.
                let (socket, this) = (listener.accept()?.0, this.clone());
                spawn(move || {
                    this.converse(server, socket);
                    Ok(())
                })?;
            }
        })?;

        // A thread starts in its parent's namespace.
        hosts[client_host].enter()?;
        let this = flow.clone();
        spawn(move || {
            clock.wait_until(this.plan.start_s);
            loop {
                let socket = this.socket(client)?;
                socket.set_reuse_address(true)?;
                match socket.bind(&own).and_then(|()| socket.connect(&address)) {
                    Ok(()) => this.converse(client, socket),
                    Err(_) => thread::sleep(RETRY),
                }
            }
        })?;
        Ok(flow)
    }

    pub fn counters(&self) -> Counters {
        let connections = self.connections();
        let mut counters = connections.closed;
        connections.open.iter().for_each(|(end, socket)| end.count(socket, &mut counters));
        counters
    }

    fn connections(&self) -> MutexGuard<'_, Connections> {
        self.connections.lock().expect("a panic ends the guest")
    }

    fn socket(&self, end: End) -> Outcome<Socket> {
        let plan = &self.plan;
        let socket = Socket::new(if plan.address.is_ipv4() { Domain::IPV4 } else { Domain::IPV6 }, Type::STREAM, None)?;
        let set = |name, value: Option<u64>| value.map_or(Ok(()), |n| tcp::set(&socket, libc::SOL_SOCKET, name, n));
        if end == End::Sender {
            socket
                .set_tcp_congestion(plan.congestion_control.as_bytes())
                .map_err(|_| format!("there is no congestion control called {}", plan.congestion_control))?;
            set(libc::SO_SNDBUFFORCE, plan.send_buffer_bytes)?;
            set(libc::SO_MAX_PACING_RATE, plan.rate_cap_bps.map(|rate| (rate / 8.0) as u64))?;
            socket.set_tcp_nodelay(plan.downloads.is_some())?;
        } else {
            set(libc::SO_RCVBUFFORCE, plan.receive_buffer_bytes)?;
            self.clamp(&socket)?;
        }
        Ok(socket)
    }

    fn clamp(&self, socket: &Socket) -> io::Result<()> {
        self.plan.window_bytes.map_or(Ok(()), |bytes| tcp::set(socket, libc::SOL_TCP, libc::TCP_WINDOW_CLAMP, bytes))
    }

    /// Play one end of a connection. It ends when a download does, or when TCP gives up after a long outage.
    fn converse(&self, end: End, socket: Socket) {
        let socket = Arc::new(socket);
        self.connections().open.push((end, socket.clone()));
        _ = match end {
            End::Sender => self.send(&socket),
            End::Receiver => self.receive(&socket),
        };
        let mut connections = self.connections();
        connections.open.retain(|(_, open)| !Arc::ptr_eq(open, &socket));
        end.count(&socket, &mut connections.closed);
    }

    fn send(&self, socket: &Socket) -> io::Result<()> {
        let write = |bytes| self.paced(bytes, self.plan.writing, |bytes| tcp::write(socket, bytes));
        let Some(downloads) = self.plan.downloads else { return write(usize::MAX) };
        loop {
            tcp::discard(socket, REQUEST_BYTES)?;
            write(downloads.size_bytes)?;
        }
    }

    fn receive(&self, socket: &Socket) -> io::Result<()> {
        let mut received = 0;
        let mut take = |mut bytes: usize| {
            while bytes > 0 {
                let part = self.plan.window_bytes.map_or(bytes, |_| bytes.min(received.clamp(1, CLAMP_EVERY_BYTES)));
                tcp::discard(socket, part)?;
                self.clamp(socket)?;
                (bytes, received) = (bytes - part, received + part);
            }
            Ok(())
        };
        let Some(downloads) = self.plan.downloads else { return self.paced(usize::MAX, self.plan.reading, take) };
        loop {
            tcp::write(socket, REQUEST_BYTES)?;
            self.paced(downloads.size_bytes, self.plan.reading, &mut take)?;
            if !downloads.keep_alive {
                socket.shutdown(std::net::Shutdown::Write)?;
            }
            thread::sleep(Duration::from_secs_f64(downloads.pause_s));
            if !downloads.keep_alive {
                return Ok(());
            }
        }
    }

    /// Move `bytes` at once, or a piece at a time. A program that was held up does not make up for it.
    fn paced(
        &self,
        mut bytes: usize,
        pace: Option<Pace>,
        mut step: impl FnMut(usize) -> io::Result<()>,
    ) -> io::Result<()> {
        let Some(pace) = pace else { return step(bytes) };
        while bytes > 0 {
            let (part, began_s) = (bytes.min(pace.size_bytes), self.clock.now_s());
            step(part)?;
            bytes -= part;
            self.clock.wait_until(began_s + pace.every_s);
        }
        Ok(())
    }
}
