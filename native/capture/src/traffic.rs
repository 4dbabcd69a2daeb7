//! What the packets that gave no segment were, and whether TCP could have been inside them.

use std::fmt;

/// A kind of packet that is not read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Traffic {
    LinkType(u16),
    EtherType(u16),
    /// IEEE 802.2, by its service access point.
    Llc(u8),
    /// A frame whose type field is a length, and is not followed by LLC.
    UnknownFrame,
    /// The upkeep of a link over LLC, such as Cisco's CDP.
    LlcControl,
    Ppp(u16),
    Mpls,
    MplsControl,
    Macsec,
    /// Management and control frames, and data frames without data.
    WifiControl,
    WifiEncrypted,
    WifiCorrupt,
    /// Linux's netlink and CAN devices.
    LocalBus,
    /// Something else where only IP should be.
    NotIp,
    IpProtocol(u8),
    Gre(u16),
    Udp,
    /// A tunnel that is not decoded, by its UDP port.
    UdpTunnel(u16),
    WireGuard,
    OpenVpn,
    Dtls,
    Tzsp(u16),
}

impl Traffic {
    pub const ESP: Self = Self::IpProtocol(50);

    /// True unless the protocol is known to carry none, so that what is unknown is reported.
    pub fn may_hold_tcp(self) -> bool {
        self.harmless_name().is_none()
    }

    fn harmless_name(self) -> Option<&'static str> {
        Some(match self {
            Self::EtherType(ether_type) | Self::Gre(ether_type @ 1..) => return harmless_ether_type(ether_type),
            Self::IpProtocol(protocol) => return harmless_ip_protocol(protocol),
            Self::Gre(0) => "GRE keepalives",
            Self::Llc(0x42) => "STP",
            Self::Llc(0xfe) | Self::Ppp(0x0023) => "IS-IS",
            Self::Llc(0xe0 | 0xff) | Self::Ppp(0x002b) => "IPX",
            Self::Llc(0xf0) => "NetBIOS",
            Self::Llc(0x04) => "SNA",
            Self::LlcControl | Self::Ppp(0x0207) => "CDP or the like",
            // RFC 1661, 2.
            Self::Ppp(0x8000..) => "PPP control",
            Self::MplsControl => "MPLS control",
            Self::WifiControl => "802.11 management or control",
            Self::LocalBus => "netlink or CAN",
            Self::Udp => "UDP",
            _ => return None,
        })
    }
}

fn harmless_ether_type(ether_type: u16) -> Option<&'static str> {
    Some(match ether_type {
        0x0806 | 0x8035 => "ARP",
        0x88cc => "LLDP",
        0x2000 => "CDP",
        0x2001 => "NHRP",
        0x00fe | 0x22f4 | 0xfefe => "IS-IS",
        0x0842 => "Wake-on-LAN",
        0x8808 => "Ethernet flow control",
        0x8809 => "LACP",
        0x8863 => "PPPoE discovery",
        0x888e | 0x88c7 => "EAPOL",
        0x88f7 => "PTP",
        0x887b | 0x88e1 | 0x8912 | 0x893a => "home network control",
        0x22ea | 0x6002 | 0x8181 | 0x886c | 0x886d | 0x886f | 0x8874 | 0x8899 | 0x88d9 | 0x88e3 | 0x88f5 | 0x88f6
        | 0x88fb | 0x8902 | 0x890d | 0x8940 | 0x8942 | 0x8ffd | 0x9000 => "link management",
        0x88a2 | 0x8906 | 0x8914 | 0x8915 => "storage or RDMA",
        0x22f0 | 0x8892 | 0x88a4 | 0x88ab | 0x88b8 | 0x88ba => "real-time Ethernet",
        0x6003 | 0x6004 => "DECnet",
        0x809b | 0x80f3 => "AppleTalk",
        0x8137 => "IPX",
        _ => return None,
    })
}

fn harmless_ip_protocol(protocol: u8) -> Option<&'static str> {
    Some(match protocol {
        1 | 58 => "ICMP",
        2 => "IGMP",
        9 | 88 => "EIGRP",
        33 => "DCCP",
        46 => "RSVP",
        59 => "IPv6 without a payload",
        89 => "OSPF",
        103 => "PIM",
        112 => "VRRP",
        113 => "PGM",
        132 => "SCTP",
        135 | 139 => "mobility signalling",
        136 => "UDP-Lite",
        240 => "pfsync",
        _ => return None,
    })
}

impl fmt::Display for Traffic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(name) = self.harmless_name() {
            return f.write_str(name);
        }
        match *self {
            Self::LinkType(link_type) => write!(f, "link type {link_type}"),
            Self::EtherType(ether_type) => write!(f, "EtherType {ether_type:#06x}"),
            Self::Llc(service) => write!(f, "LLC service {service:#04x}"),
            Self::Ppp(0x00fd) => f.write_str("compressed or encrypted PPP"),
            Self::Ppp(protocol) => write!(f, "PPP protocol {protocol:#06x}"),
            Self::UnknownFrame => f.write_str("an unknown kind of frame"),
            Self::Mpls => f.write_str("MPLS with an unknown payload"),
            Self::Macsec => f.write_str("encrypted MACsec"),
            Self::WifiEncrypted => f.write_str("encrypted 802.11 (Wi-Fi)"),
            Self::WifiCorrupt => f.write_str("802.11 (Wi-Fi) that the radio received with errors"),
            Self::ESP => f.write_str("encrypted ESP (IPsec)"),
            Self::IpProtocol(protocol) => write!(f, "IP protocol {protocol}"),
            Self::Gre(protocol) => write!(f, "GRE protocol {protocol:#06x}"),
            Self::UdpTunnel(port) => write!(f, "a tunnel on UDP port {port}"),
            Self::WireGuard => f.write_str("encrypted WireGuard"),
            Self::OpenVpn => f.write_str("encrypted OpenVPN"),
            Self::Dtls => f.write_str("a tunnel encrypted with DTLS"),
            Self::Tzsp(encapsulation) => write!(f, "TZSP encapsulation {encapsulation}"),
            _ => f.write_str("something other than the IP that was announced"),
        }
    }
}

/// Packets by kind, the commonest first. Displays as a list of the first few.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Census(pub Vec<(String, u64)>);

impl Census {
    const KINDS_SHOWN: usize = 6;

    /// Adds up kinds that have the same name, and leaves out those with no packets.
    pub(crate) fn of(kinds: impl IntoIterator<Item = (impl ToString, u64)>) -> Self {
        let mut by_name = std::collections::BTreeMap::new();
        for (kind, packets) in kinds.into_iter().filter(|(_, packets)| *packets > 0) {
            *by_name.entry(kind.to_string()).or_default() += packets;
        }
        let mut kinds: Vec<(String, u64)> = by_name.into_iter().collect();
        kinds.sort_by_key(|(_, packets)| std::cmp::Reverse(*packets));
        Self(kinds)
    }

    pub fn packets(&self) -> u64 {
        self.0.iter().map(|(_, packets)| packets).sum()
    }
}

impl fmt::Display for Census {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (shown, rest) = self.0.split_at(self.0.len().min(Self::KINDS_SHOWN));
        let others = ("other kinds".to_owned(), rest.iter().map(|(_, packets)| packets).sum());
        for (place, (kind, packets)) in shown.iter().chain((others.1 > 0).then_some(&others)).enumerate() {
            if place == 0 { write!(f, "{packets} packet(s) of {kind}") } else { write!(f, ", {packets} of {kind}") }?;
        }
        Ok(())
    }
}
