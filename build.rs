//! Compiles the profiler that records tests. The .NET runtime loads it as a shared library, and Cargo cannot put one
//! target's output into another, so this script calls the compiler itself.

use std::{env, fs, path::PathBuf, process::Command};

const ROOT: &str = "src/run/recorder/profiler/lib.rs";
const SOURCES: [&str; 3] = ["src/run/recorder/profiler", "src/carrier/ecma", "src/formats/probes.rs"];

fn main() {
    for source in SOURCES {
        println!("cargo::rerun-if-changed={source}");
    }
    let variable = |name: &str| env::var(name).unwrap_or_else(|_| panic!("Cargo sets {name}"));
    let library = PathBuf::from(variable("OUT_DIR")).join("profiler");

    let mut rustc = Command::new(variable("RUSTC"));
    rustc.args([ROOT, "--edition=2024", "--crate-type=cdylib", "--crate-name=etp_profiler", "--target"]);
    rustc.arg(variable("TARGET")).args(["-Copt-level=1", "-Cpanic=abort", "-Cstrip=symbols", "-o"]).arg(&library);
    if let Ok(linker) = env::var("RUSTC_LINKER") {
        rustc.arg(format!("-Clinker={linker}"));
    }
    let output = rustc.output().expect("the compiler starts");
    if output.status.success() {
        return;
    }
    let errors = String::from_utf8_lossy(&output.stderr);
    assert!(variable("TARGET") != variable("HOST"), "the profiler does not compile:\n{errors}");
    // A check for another system has no linker, and a static target has no shared libraries.
    println!("cargo::warning=this etp will record no traces, since its profiler cannot be linked for the target");
    fs::write(library, []).expect("the output folder can be written");
}
