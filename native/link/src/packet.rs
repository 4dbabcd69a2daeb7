//! A packet in transit, and the few header fields that the link acts on.

use std::net::IpAddr;

pub const ETHERNET_BYTES: usize = 14;

const TCP: u8 = 6;
const UDP: u8 = 17;
const FIN_SYN_RST: u8 = 0x07;

/// The index of a host or router. Hosts come first.
pub type Node = usize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Protocol {
    Tcp,
    Udp,
    Other,
}

/// One direction of one connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Flow {
    pub protocol: Protocol,
    pub src: IpAddr,
    pub src_port: u16,
    pub dst: IpAddr,
    pub dst_port: u16,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Header {
    pub flow: Flow,
    /// TCP's sequence number, and otherwise 0.
    pub seq: u32,
    /// Of TCP or UDP, and otherwise 0.
    pub payload_bytes: usize,
    /// A TCP segment that only acknowledges.
    pub pure_ack: bool,
}

#[derive(Clone, Debug)]
pub struct Packet {
    /// None for the cross traffic that a link generates, which has no content and goes no further.
    pub header: Option<Header>,
    pub frame: Vec<u8>,
    pub ip_bytes: usize,
    pub source: Node,
    pub destination: Node,
}

impl Packet {
    pub fn filler(ip_bytes: usize) -> Self {
        Self { header: None, frame: Vec::new(), ip_bytes, source: Node::MAX, destination: Node::MAX }
    }

    /// The header, if the packet carries a TCP or UDP payload.
    pub fn data(&self) -> Option<&Header> {
        self.header.as_ref().filter(|header| header.payload_bytes > 0)
    }
}

fn field<const N: usize>(bytes: &[u8], at: usize) -> Option<[u8; N]> {
    bytes.get(at..)?.first_chunk().copied()
}

fn word(bytes: &[u8], at: usize) -> Option<u16> {
    field(bytes, at).map(u16::from_be_bytes)
}

/// What IP says of a packet. `later_fragment` means that `payload` does not begin with a transport header.
struct Datagram<'a> {
    src: IpAddr,
    dst: IpAddr,
    protocol: u8,
    later_fragment: bool,
    payload: &'a [u8],
}

fn ipv4(ip: &[u8]) -> Option<Datagram<'_>> {
    Some(Datagram {
        src: field::<4>(ip, 12)?.into(),
        dst: field::<4>(ip, 16)?.into(),
        protocol: ip[9],
        later_fragment: word(ip, 6)? & 0x1fff != 0,
        payload: ip.get(usize::from(ip[0] & 0x0f) * 4..)?,
    })
}

fn ipv6(ip: &[u8]) -> Option<Datagram<'_>> {
    let (src, dst) = (field::<16>(ip, 8)?.into(), field::<16>(ip, 24)?.into());
    let mut datagram = Datagram { src, dst, protocol: ip[6], later_fragment: false, payload: &ip[40..] };
    while !datagram.later_fragment {
        // RFC 8200 section 4: hop-by-hop, routing and destination options, and the fragment header.
        let length = match datagram.protocol {
            0 | 43 | 60 => (usize::from(*datagram.payload.get(1)?) + 1) * 8,
            44 => {
                datagram.later_fragment = word(datagram.payload, 2)? >> 3 != 0;
                8
            }
            _ => break,
        };
        datagram.protocol = datagram.payload[0];
        datagram.payload = datagram.payload.get(length..)?;
    }
    Some(datagram)
}

impl Header {
    /// None for a frame that is not IP, or is cut short.
    pub fn parse(frame: &[u8]) -> Option<Self> {
        let Datagram { src, dst, protocol, later_fragment, payload } = match word(frame, 12)? {
            0x0800 => ipv4(&frame[ETHERNET_BYTES..])?,
            0x86dd => ipv6(&frame[ETHERNET_BYTES..])?,
            _ => return None,
        };
        let protocol = match protocol {
            TCP => Protocol::Tcp,
            UDP => Protocol::Udp,
            _ => Protocol::Other,
        };
        let flow = Flow { protocol, src, src_port: 0, dst, dst_port: 0 };
        let mut header = Self { flow, seq: 0, payload_bytes: 0, pure_ack: false };
        match protocol {
            Protocol::Other => return Some(header),
            _ if later_fragment => return Some(Self { payload_bytes: payload.len(), ..header }),
            Protocol::Udp => header.payload_bytes = payload.len().checked_sub(8)?,
            Protocol::Tcp => {
                let [offset, flags] = field(payload, 12)?;
                header.seq = u32::from_be_bytes(field(payload, 4)?);
                header.payload_bytes = payload.len().checked_sub(usize::from(offset >> 4) * 4)?;
                header.pure_ack = header.payload_bytes == 0 && flags & FIN_SYN_RST == 0;
            }
        }
        (header.flow.src_port, header.flow.dst_port) = (word(payload, 0)?, word(payload, 2)?);
        Some(header)
    }
}
