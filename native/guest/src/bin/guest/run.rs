//! One plan, from making its hosts to its last reading.

use std::collections::BTreeMap;
use std::fs;
use std::process::Command;
use std::thread::sleep;
use std::time::Duration;

use serde::Deserialize;

use crate::flow::{self, Flow};
use crate::machine::{Namespace, Outcome, call};

const ORIGIN: &str = "/sys/module/link/parameters/origin";
const ADD_CONTROL: &str = "/sys/module/controls/parameters/add";
/// Starting the flows' threads takes far less of the guest's time than this.
const HEAD_START: Duration = Duration::from_millis(100);
/// Longer than any stage holds a packet.
const DRAIN: Duration = Duration::from_secs(120);
/// Linux derives these from its memory. The guest is given what its plan needs, so it is not to economise.
const LIMITS: [(&str, &str); 3] = [
    ("net/ipv4/tcp_mem", "1000000000 1000000000 1000000000"),
    ("user/max_net_namespaces", "1000"),
    ("kernel/threads-max", "30000"),
];

#[derive(Deserialize)]
struct Plan {
    controls: Vec<String>,
    scripts: Vec<String>,
    ip: String,
    hosts: Vec<Host>,
    flows: Vec<flow::Plan>,
    readings_s: Vec<f64>,
    stages: Vec<serde::de::IgnoredAny>,
}

#[derive(Deserialize)]
struct Host {
    name: String,
    sysctls: BTreeMap<String, String>,
    /// For `ip -batch`.
    commands: Vec<String>,
}

/// The guest's monotonic clock, counted from the start of the link.
#[derive(Clone, Copy)]
pub struct Clock(Duration);

impl Clock {
    fn monotonic() -> Duration {
        let mut now = libc::timespec { tv_sec: 0, tv_nsec: 0 };
        // SAFETY: the pointer outlives the call.
        unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut now) };
        Duration::new(now.tv_sec as u64, now.tv_nsec as u32)
    }

    pub fn now_s(self) -> f64 {
        Self::monotonic().as_secs_f64() - self.0.as_secs_f64()
    }

    pub fn wait_until(self, time_s: f64) {
        sleep((self.0 + Duration::from_secs_f64(time_s)).saturating_sub(Self::monotonic()));
    }
}

pub fn run() -> Outcome {
    let plan: Plan = serde_json::from_slice(&fs::read("plan.json")?)?;
    LIMITS.iter().try_for_each(|(name, value)| fs::write(format!("/proc/sys/{name}"), value))?;
    plan.controls.iter().try_for_each(|control| fs::write(ADD_CONTROL, control))?;
    for script in &plan.scripts {
        call(Command::new("/bin/sh").args(["-ec", script]).env("PATH", "/usr/sbin:/usr/bin:/sbin:/bin"))?;
    }
    let mut lines = Vec::new();
    if !plan.hosts.is_empty() {
        let hosts = plan.hosts.iter().map(|host| make(host, &plan.ip)).collect::<Outcome<Vec<_>>>()?;
        let clock = Clock(Clock::monotonic() + HEAD_START);
        fs::write(ORIGIN, clock.0.as_nanos().to_string())?;
        let flows = plan.flows.into_iter().map(|flow| Flow::start(flow, &hosts, clock)).collect::<Outcome<Vec<_>>>()?;
        for time_s in plan.readings_s {
            clock.wait_until(time_s);
            serde_json::to_writer(&mut lines, &flows.iter().map(|flow| flow.counters()).collect::<Vec<_>>())?;
            lines.push(b'\n');
        }
        if !plan.stages.is_empty() {
            sleep(DRAIN);
        }
        fs::write(ORIGIN, "0")?;
    }
    Ok(fs::write("flows.jsonl", lines)?)
}

fn make(host: &Host, ip: &str) -> Outcome<Namespace> {
    let namespace = Namespace::create()?;
    fs::write("/run/commands", host.commands.join("\n"))?;
    call(Command::new(ip).args(["-batch", "/run/commands"]))?;
    for (name, value) in &host.sysctls {
        fs::write(format!("/proc/sys/{}", name.replace('.', "/")), value)
            .map_err(|error| format!("cannot set {name} to {value} on {}: {error}. Check its `sysctls`", host.name))?;
    }
    Ok(namespace)
}
