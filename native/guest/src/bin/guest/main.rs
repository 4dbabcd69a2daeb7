//! The only program of a virtual guest. It makes the hosts, runs the flows, writes `flows.jsonl`, and powers off.
//!
//! `collectors/lab/virtual_time/plan.py` writes its `plan.json`, and gives the meaning of each field. A system call
//! costs as much here as several packets do, so the flows block in the kernel for as long as they can.

#[cfg(target_os = "linux")]
mod flow;
#[cfg(target_os = "linux")]
mod machine;
#[cfg(target_os = "linux")]
mod run;
#[cfg(target_os = "linux")]
mod tcp;

fn main() {
    #[cfg(target_os = "linux")]
    machine::boot(run::run);
}
