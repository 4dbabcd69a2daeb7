//! One open file, read a segment at a time.

use crate::container::{Container, Origin};
use crate::decode::{Decoder, Further, decode_plain, is_decoded};
use crate::error::Stop;
use crate::input::Stream;
use crate::{Counts, Datagram, Error, ErrorKind, Segment, Warning};

/// What the files of a set share.
#[derive(Default)]
pub(super) struct Tally {
    pub decoder: Decoder,
    pub counts: Counts,
    pub warnings: Vec<Warning>,
    pub hides_frames: bool,
}

/// An open file and the segment that was last read from it.
pub(super) struct Source {
    pub name: String,
    pub container: Container,
    pub segment: Segment,
    /// If there are any, they were read in place of a segment, and `segment` has only their time.
    pub datagrams: Vec<Datagram>,
    further: Further,
    packets: u64,
    /// How often another file had an earlier segment.
    pub interruptions: u32,
}

/// What an attempt to read one more segment came to.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Step {
    /// A segment, or datagrams.
    Segment,
    /// A pipe has nothing more at hand.
    Dry,
    End,
}

impl Source {
    pub fn new(name: String, stream: Stream, origin: Origin) -> Result<Box<Self>, Error> {
        let kind = match Container::new(stream, origin) {
            Ok(container) => match container.link_type() {
                Some(link_type) if !is_decoded(link_type) => ErrorKind::ForeignLinkType(link_type),
                _ => {
                    return Ok(Box::new(Self {
                        name,
                        container,
                        segment: Segment::default(),
                        datagrams: Vec::new(),
                        further: Further::new(),
                        packets: 0,
                        interruptions: 0,
                    }));
                }
            },
            Err(stop) => stop.into(),
        };
        Err(Error { name, kind })
    }

    /// Reads on to the next segment, and returns whether there is one.
    pub fn advance(&mut self, tally: &mut Tally) -> Result<bool, Error> {
        loop {
            match self.step(tally)? {
                Step::Dry => {}
                step => return Ok(step == Step::Segment),
            }
        }
    }

    /// As up to `limit` steps, while they lead to plain segments no later than `until_ns`. Returns how many it made.
    #[inline(always)]
    pub fn take_plain(
        &mut self,
        limit: usize,
        until_ns: i64,
        tally: &mut Tally,
        take: &mut impl FnMut(&Segment),
    ) -> usize {
        let (before, segment, mut taken) = (self.packets + self.container.other_frames(), &mut self.segment, 0);
        let (limit, hides_frames) = (if self.further.is_empty() { limit } else { 0 }, tally.hides_frames);
        self.container.offer_buffered(
            #[inline(always)]
            |packet| {
                let is_plain = taken < limit && packet.time_ns <= until_ns && decode_plain(packet, segment);
                if is_plain {
                    taken += 1;
                    segment.frame = frame(before + taken as u64, hides_frames);
                    take(segment);
                }
                is_plain
            },
        );
        self.packets += taken as u64;
        tally.counts.packets += taken as u64;
        tally.counts.segments += taken as u64;
        taken
    }

    #[inline(always)]
    pub fn step(&mut self, tally: &mut Tally) -> Result<Step, Error> {
        if !self.further.is_empty() {
            self.take_further();
        } else {
            loop {
                let packet = match self.container.next_packet(&mut tally.counts) {
                    Ok(Some(packet)) => packet,
                    Ok(None) => return Ok(Step::End),
                    Err(stop) => return self.stopped(stop, tally),
                };
                self.packets += 1;
                tally.counts.packets += 1;
                if tally.decoder.decode(&packet, &mut self.segment, &mut self.further) {
                    break;
                }
                if !tally.decoder.datagrams.is_empty() {
                    self.take_datagrams(tally);
                    return Ok(Step::Segment);
                }
            }
        }
        tally.counts.segments += 1;
        self.segment.frame = self.frame(tally);
        Ok(Step::Segment)
    }

    #[inline(always)]
    fn frame(&self, tally: &Tally) -> u32 {
        frame(self.packets + self.container.other_frames(), tally.hides_frames)
    }

    #[inline(never)]
    fn take_datagrams(&mut self, tally: &mut Tally) {
        let (frame, now, found) = (self.frame(tally), self.segment.time_ns, &mut tally.decoder.datagrams);
        found.iter_mut().filter(|datagram| datagram.time_ns == now).for_each(|datagram| datagram.frame = frame);
        self.datagrams.append(found);
    }

    #[cold]
    fn take_further(&mut self) {
        self.segment = self.further.pop_front().expect("the caller saw one");
    }

    #[cold]
    fn stopped(&self, stop: Stop, tally: &mut Tally) -> Result<Step, Error> {
        let (name, packets) = (self.name.clone(), self.packets);
        tally.warnings.push(match stop {
            Stop::Dry => return Ok(Step::Dry),
            Stop::Cut => Warning::Cut { name, packets },
            Stop::Damaged(reason) => Warning::Damaged { name, packets, reason },
            Stop::Fatal(kind) => return Err(Error { name, kind }),
        });
        Ok(Step::End)
    }
}

#[inline(always)]
fn frame(number: u64, is_hidden: bool) -> u32 {
    if is_hidden { 0 } else { u32::try_from(number).unwrap_or(0) }
}
