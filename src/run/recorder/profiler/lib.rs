//! A profiler for the .NET runtime, which adds probes to methods in memory just before they are compiled.
//!
//! No file is changed or copied, so a test sees its own assemblies, folders and line numbers. The probes call the hook
//! (`../hook`), which keeps the trace. This is a shared library of its own, without dependencies: build.rs compiles it,
//! and etp embeds it.

mod callbacks;
mod com;
mod probing;
mod runtime;
mod snippets;

/// etp's reader of IL. Only a part of it is needed here.
#[allow(dead_code, clippy::enum_variant_names)]
#[path = "../../../carrier/ecma"]
mod ecma {
    mod bytes;
    mod il;
    mod rewrite;
    mod signature;
    mod tables;

    pub use bytes::{Cursor, Malformed, Parsed};
    pub use il::{Body, Region};
    pub use rewrite::{Insertions, Rewritten, rewrite};
    pub use signature::{Signature, Type};
    pub use tables::{Table, Token};
}

#[allow(dead_code)]
#[path = "../../../formats/probes.rs"]
mod probes;

use std::{ptr, sync::atomic::Ordering};

use probes::Probe;
use probing::PROFILER;
use snippets::{Callee, SLOTS};

/// Gives the probes the hook's methods to call. Returns the plan's methods, or null if this process is not recorded.
#[unsafe(no_mangle)]
extern "C" fn etp_connect(hit: usize, enter: usize, exit: usize, observe: usize) -> *const Probe {
    let Some(profiler) = PROFILER.get() else { return ptr::null() };
    for (callee, address) in
        [(Callee::Hit, hit), (Callee::Enter, enter), (Callee::Exit, exit), (Callee::Observe, observe)]
    {
        SLOTS[callee as usize].store(address, Ordering::SeqCst);
    }
    profiler.plan.methods.as_ptr()
}

/// Negative if this process is not recorded.
#[unsafe(no_mangle)]
extern "C" fn etp_method_count() -> i32 {
    PROFILER.get().map_or(-1, |profiler| profiler.plan.methods.len() as i32)
}

/// One of the methods that were compiled before the hook connected, and so may have run unseen. Negative after the last.
#[unsafe(no_mangle)]
extern "C" fn etp_early_method(index: i32) -> i32 {
    let method = PROFILER.get().and_then(|profiler| profiler.state().early_methods.get(index as usize).copied());
    method.map_or(-1, |id| id as i32)
}

/// 1 if code of the repository has run, and every method that needed a probe has got one. Else 0.
#[unsafe(no_mangle)]
extern "C" fn etp_has_whole_trace() -> i32 {
    i32::from(PROFILER.get().is_some_and(|profiler| profiler.state().has_whole_trace()))
}

/// .NET Standard has no way to ask for it without loading another assembly.
#[unsafe(no_mangle)]
extern "C" fn etp_process_id() -> u32 {
    std::process::id()
}
