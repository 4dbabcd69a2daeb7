//! The files that the link writes: captures, `drops.csv` and `links.jsonl`. It also prints how far time has got.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use lossprint_link::packet::Node;
use lossprint_link::record::{Counters, DROP_COLUMNS, Dropped};
use lossprint_link::spec::Host;
use lossprint_link::{Nanos, seconds};
use serde::Deserialize;

use crate::pcap;
use crate::switchboard::Witness;

const TELL_EVERY: Duration = Duration::from_millis(250);
/// Frames between looks at the machine's clock.
const LOOK_EVERY: u64 = 1024;

#[derive(Deserialize)]
pub struct Plan {
    /// The date that time 0 is given.
    epoch_s: u64,
    /// By the name of the host.
    captures: HashMap<String, PathBuf>,
}

pub struct Record {
    epoch: Duration,
    captures: Vec<Option<BufWriter<File>>>,
    drops: BufWriter<File>,
    links: BufWriter<File>,
    /// The first failure to write.
    written: io::Result<()>,
    frames: u64,
    told: Instant,
}

fn create(path: impl AsRef<Path>) -> io::Result<BufWriter<File>> {
    File::create(path).map(|file| BufWriter::with_capacity(1 << 16, file))
}

impl Record {
    pub fn create(plan: Plan, hosts: &[Host]) -> io::Result<Self> {
        let captures = hosts.iter().map(|host| plan.captures.get(&host.name).map(create).transpose());
        let mut captures: Vec<_> = captures.collect::<io::Result<_>>()?;
        captures.iter_mut().flatten().try_for_each(pcap::begin)?;
        let (epoch, mut drops, links) =
            (Duration::from_secs(plan.epoch_s), create("drops.csv")?, create("links.jsonl")?);
        drops.write_all(DROP_COLUMNS.as_bytes())?;
        Ok(Self { epoch, captures, drops, links, written: Ok(()), frames: 0, told: Instant::now() })
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.written?;
        self.captures.iter_mut().flatten().chain([&mut self.drops, &mut self.links]).try_for_each(Write::flush)
    }

    fn write(&mut self, work: impl FnOnce(&mut Self) -> io::Result<()>) {
        if self.written.is_ok() {
            self.written = work(self);
        }
    }

    fn tell(&mut self, now: Nanos) {
        if self.told.elapsed() > TELL_EVERY {
            self.told = Instant::now();
            self.write(|_| writeln!(io::stdout(), "time: {}", seconds(now)));
        }
    }
}

impl Witness for Record {
    fn frame(&mut self, host: Node, now: Nanos, frame: &[u8]) {
        let time = self.epoch + Duration::from_nanos(now);
        self.write(|record| record.captures[host].as_mut().map_or(Ok(()), |capture| pcap::add(capture, time, frame)));
        self.frames += 1;
        if self.frames.is_multiple_of(LOOK_EVERY) {
            self.tell(now);
        }
    }

    fn dropped(&mut self, place: &str, drop: &Dropped) {
        self.write(|record| record.drops.write_all(drop.row(record.epoch, place).as_bytes()));
    }

    fn reading(&mut self, now: Nanos, links: &[&Counters]) {
        self.write(|record| Ok(serde_json::to_writer(&mut record.links, links)?));
        self.write(|record| writeln!(record.links));
        self.tell(now);
    }
}
