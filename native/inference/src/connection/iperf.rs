//! Recognises iperf3's own messages, which are no part of the test's traffic.

use lossprint_capture::Segment;

const PORT: u16 = 5201;
/// Every connection opens with the test's cookie: 36 printable characters and a zero.
const COOKIE_BYTES: u32 = 37;

/// A flow's first payload.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Opening {
    #[default]
    Silent,
    Cookie,
    /// One byte that could be the state of a test, as both ends send on the control connection.
    State,
    Other,
}

impl Opening {
    pub fn of(packet: &Segment) -> Self {
        let head = &packet.payload_head[..];
        let text = &head[..head.len().min(COOKIE_BYTES as usize - 1)];
        let whole = head.len() == COOKIE_BYTES as usize;
        match packet.payload_len {
            COOKIE_BYTES if text.iter().all(u8::is_ascii_graphic) && (!whole || head.ends_with(&[0])) => Self::Cookie,
            1 if head.iter().all(|&state| (-2..=16).contains(&(state as i8))) => Self::State,
            _ => Self::Other,
        }
    }
}

/// Whether a flow carries only iperf3's messages. `other` is the opening of the opposite direction.
pub fn is_control(own: Opening, other: Opening, bytes: u64, ports: [u16; 2]) -> bool {
    use Opening::{Cookie, Silent, State};
    match (own, other) {
        (Cookie, State) | (State, Cookie) => true,
        // A data connection of a reversed test, in the direction that carries only the cookie.
        (Cookie, _) => bytes == u64::from(COOKIE_BYTES),
        // The capture began after the cookie.
        (State, State | Silent) => ports.contains(&PORT),
        _ => false,
    }
}
