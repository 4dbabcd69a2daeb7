//! Builds the virtual guest, for the module to carry. A wheel can hold only one target of its own.

use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

const TARGET: &str = "x86_64-unknown-linux-gnu";

fn main() {
    let variable = |name| env::var(name).expect("cargo sets it");
    let out = PathBuf::from(variable("OUT_DIR"));
    for source in ["../guest/src", "../guest/Cargo.toml", "../link/src", "../Cargo.lock"] {
        println!("cargo::rerun-if-changed={source}");
    }
    // User-Mode Linux runs nowhere else. A lint only needs the files to exist.
    let wanted = variable("TARGET") == TARGET && env::var_os("CLIPPY_ARGS").is_none();
    println!("cargo::rerun-if-env-changed=CLIPPY_ARGS");
    // The outer cargo holds the lock on its own folder.
    let folder = out.ancestors().nth(3).expect("it lies in a profile's folder").join("inner");
    if wanted {
        let status = Command::new(variable("CARGO"))
            .args(["build", "--locked", "--package=lossprint-guest", "--profile=guest", "--target", TARGET])
            .env("CARGO_TARGET_DIR", &folder)
            .status();
        assert!(status.is_ok_and(|status| status.success()), "the guest did not build");
    }
    for (built, name) in [("guest", "guest"), ("liblossprint_guest.so", "link.so")] {
        let content = if wanted { fs::read(folder.join(TARGET).join("guest").join(built)) } else { Ok(Vec::new()) };
        content.and_then(|content| fs::write(out.join(name), content)).expect("cargo's folder is writable");
    }
}
