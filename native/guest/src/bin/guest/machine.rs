//! The guest as a machine: its file systems, its network namespaces, and the programs that it borrows from outside.

use std::error::Error;
use std::ffi::CStr;
use std::fs::{self, File};
use std::os::fd::AsRawFd;
use std::process::Command;
use std::{env, io, panic, ptr};

pub type Outcome<T = ()> = Result<T, Box<dyn Error>>;

pub fn checked(result: libc::c_int) -> io::Result<()> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

fn mount(kind: &CStr, at: &CStr, options: Option<&CStr>) -> Outcome {
    let options = options.map_or(ptr::null(), CStr::as_ptr);
    // SAFETY: all four are strings that outlive the call, or null.
    let mounted = checked(unsafe { libc::mount(kind.as_ptr(), at.as_ptr(), kind.as_ptr(), 0, options.cast()) });
    Ok(mounted.map_err(|error| format!("cannot mount {at:?}: {error}"))?)
}

/// Run `work` in the one folder of the outer machine that may be written to, and then power off.
pub fn boot(work: fn() -> Outcome) {
    panic::set_hook(Box::new(|panic| fail(&panic.to_string())));
    let prepare = || -> Outcome {
        mount(c"tmpfs", c"/run", None)?;
        fs::create_dir("/run/work")?;
        // The outer machine resolves this name, so it is the folder where the kernel was started.
        mount(c"hostfs", c"/run/work", Some(c"/proc/self/cwd/"))?;
        env::set_current_dir("/run/work")?;
        mount(c"proc", c"/proc", None)?;
        mount(c"sysfs", c"/sys", None)?;
        let files = libc::rlimit { rlim_cur: 1 << 16, rlim_max: 1 << 16 };
        // SAFETY: the pointer outlives the call.
        Ok(checked(unsafe { libc::setrlimit(libc::RLIMIT_NOFILE, &files) })?)
    };
    match prepare().and_then(|()| work()) {
        Ok(()) => power_off(),
        Err(error) => fail(&error.to_string()),
    }
}

/// The kernel's log is all that reaches the outer machine whatever has gone wrong.
pub fn fail(reason: &str) {
    _ = fs::write("/dev/kmsg", format!("<0>error: {:.900}\n", reason.replace('\n', " ")));
    power_off();
}

fn power_off() {
    // SAFETY: neither takes a pointer.
    unsafe {
        libc::sync();
        libc::reboot(libc::RB_POWER_OFF);
    }
}

/// Run a program to its end. What it prints is in `printed.txt`.
pub fn call(command: &mut Command) -> Outcome {
    let printed = File::options().create(true).append(true).open("printed.txt")?;
    let status = command.stdout(printed.try_clone()?).stderr(printed).status()?;
    if status.success() {
        return Ok(());
    }
    let printed = String::from_utf8_lossy(&fs::read("printed.txt")?).into_owned();
    let lines: Vec<_> = printed.lines().collect();
    let last = lines[lines.len().saturating_sub(3)..].join(" ");
    Err(format!("{} ended with {status}. {last}", command.get_program().display()).into())
}

/// A network namespace.
pub struct Namespace(File);

impl Namespace {
    /// Make one, and move this thread into it.
    pub fn create() -> io::Result<Self> {
        // SAFETY: it takes no pointer.
        checked(unsafe { libc::unshare(libc::CLONE_NEWNET) })?;
        File::open("/proc/thread-self/ns/net").map(Self)
    }

    /// Move this thread into it.
    pub fn enter(&self) -> io::Result<()> {
        // SAFETY: it takes no pointer.
        checked(unsafe { libc::setns(self.0.as_raw_fd(), libc::CLONE_NEWNET) })
    }
}
