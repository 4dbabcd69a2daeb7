//! Finds the connection that a packet belongs to.

use foldhash::HashMap;
use lossprint_capture::{Encapsulation, Segment};

use crate::base::time::Nanos;
use crate::connection::Connection;
use crate::output::rows::Ends;

const CACHED: usize = 1024;

/// A connection's slot, and one of its directions.
pub type Place = (usize, usize);

#[derive(Clone, Copy)]
struct Known {
    ends: Ends,
    encapsulation: Encapsulation,
    place: u32,
}

impl Known {
    #[inline(always)]
    fn matches(&self, packet: &Segment) -> bool {
        let Self { ends, encapsulation, .. } = self;
        (ends.src_port == packet.src_port && ends.src == packet.src)
            && (ends.dst_port == packet.dst_port && ends.dst == packet.dst)
            && *encapsulation == packet.encapsulation
    }
}

#[inline(always)]
fn line_of(src_port: u16, dst_port: u16) -> usize {
    (usize::from(src_port) + 37 * usize::from(dst_port)) % CACHED
}

pub struct Connections {
    slots: Vec<Option<Connection>>,
    free: Vec<usize>,
    /// Each direction that has been seen. One that has not is listed without an encapsulation, because a mirror port
    /// may tag the two directions differently.
    places: HashMap<(Ends, Option<Encapsulation>), u32>,
    /// The last place for each hash of the ports, which spares most packets the hashing of their addresses.
    cache: Box<[Option<Known>; CACHED]>,
}

impl Default for Connections {
    fn default() -> Self {
        Self { slots: Vec::new(), free: Vec::new(), places: HashMap::default(), cache: Box::new([None; CACHED]) }
    }
}

fn unpack(place: u32) -> Place {
    (place as usize / 2, place as usize % 2)
}

impl Connections {
    pub fn len(&self) -> usize {
        self.slots.len() - self.free.len()
    }

    /// The packet's connection, which is made if there is none.
    #[inline(always)]
    pub fn place_of(&mut self, packet: &Segment, now: Nanos) -> Place {
        let line = line_of(packet.src_port, packet.dst_port);
        match &self.cache[line] {
            Some(known) if known.matches(packet) => unpack(known.place),
            _ => {
                let place = self.look_up(packet, now);
                self.cache[line] = Some(Known { ends: Ends::of(packet), encapsulation: packet.encapsulation, place });
                unpack(place)
            }
        }
    }

    #[inline(never)]
    fn look_up(&mut self, packet: &Segment, now: Nanos) -> u32 {
        let (ends, own) = (Ends::of(packet), Some(packet.encapsulation));
        if let Some(&place) = self.places.get(&(ends, own)) {
            return place;
        }
        let awaits_reply = |place: &&u32| {
            let (slot, direction) = unpack(**place);
            self.slots[slot].as_ref().is_some_and(|c| c.encapsulations[1 - direction].is_none())
        };
        let awaited = self.places.get(&(ends, None)).copied();
        let place =
            match self.places.get(&(ends.reversed(), own)).filter(awaits_reply).map(|place| place ^ 1).or(awaited) {
                Some(place) => {
                    if awaited == Some(place) {
                        self.places.remove(&(ends, None));
                    }
                    self.get(unpack(place).0).encapsulations[1] = own;
                    place
                }
                None => {
                    let slot = self.free.pop().unwrap_or_else(|| {
                        self.slots.push(None);
                        self.slots.len() - 1
                    });
                    self.slots[slot] = Some(Connection::new(packet, now));
                    self.places.insert((ends.reversed(), None), slot as u32 * 2 + 1);
                    slot as u32 * 2
                }
            };
        self.places.insert((ends, own), place);
        place
    }

    #[inline]
    pub fn get(&mut self, slot: usize) -> &mut Connection {
        self.slots[slot].as_mut().expect("a place is removed with its connection")
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = (usize, &mut Connection)> {
        self.slots.iter_mut().enumerate().filter_map(|(slot, connection)| Some((slot, connection.as_mut()?)))
    }

    pub fn remove(&mut self, slot: usize) -> Connection {
        let connection = self.slots[slot].take().expect("a connection is removed once");
        self.places.remove(&(connection.ends, connection.encapsulations[0]));
        let reply = (connection.ends.reversed(), connection.encapsulations[1]);
        if self.places.get(&reply).is_some_and(|&place| unpack(place).0 == slot) {
            self.places.remove(&reply);
        }
        let Ends { src_port, dst_port, .. } = connection.ends;
        self.cache[line_of(src_port, dst_port)] = None;
        self.cache[line_of(dst_port, src_port)] = None;
        self.free.push(slot);
        connection
    }
}
