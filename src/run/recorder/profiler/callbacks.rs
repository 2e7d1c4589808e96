//! The objects that the runtime calls: a class factory, and `ICorProfilerCallback3`.

use std::{ffi::c_void, sync::OnceLock};

use crate::{
    com::{Guid, NO_INTERFACE, OK, Object, Status},
    probing::{PROFILER, Profiler},
    runtime::{FunctionId, ModuleId, Runtime},
};

const INTERFACES: [Guid; 5] = [
    // IUnknown and IClassFactory.
    Guid::new(0x00000000_0000_0000_c000_000000000046),
    Guid::new(0x00000001_0000_0000_c000_000000000046),
    // The first three versions of the callbacks.
    Guid::new(0x176fbed1_a55c_4796_98ca_a9da0ef883e7),
    Guid::new(0x8a8cc829_ccf2_49fe_bbae_0f022228071a),
    Guid::new(0x4fd2ed52_7731_4b8d_9469_03d2cc3086c5),
];
const CALLBACK_SLOTS: usize = 83;
/// Module loads, compilations, and searches for precompiled code.
const EVENTS: u32 = 0x4 | 0x20 | 0x2_0000;

type Method = *const c_void;

/// An object that lives for ever. Slots that `methods` leaves out do nothing, whatever arguments they are given.
fn object(methods: &[(usize, Method)]) -> Object {
    extern "system" fn nothing() -> Status {
        OK
    }
    let table = vec![nothing as Method; CALLBACK_SLOTS].leak();
    table[0] = query as Method;
    for &(slot, method) in methods {
        table[slot] = method;
    }
    Object(Box::leak(Box::new(table.as_ptr())))
}

extern "system" fn query(this: Object, interface: &Guid, found: &mut Object) -> Status {
    if INTERFACES.contains(interface) {
        *found = this;
        OK
    } else {
        *found = Object::NULL;
        NO_INTERFACE
    }
}

#[unsafe(export_name = "DllGetClassObject")]
extern "system" fn class_object(_class: &Guid, interface: &Guid, found: &mut Object) -> Status {
    query(object(&[(3, create_instance as Method)]), interface, found)
}

extern "system" fn create_instance(_: Object, _outer: Object, interface: &Guid, found: &mut Object) -> Status {
    static CALLBACKS: OnceLock<Object> = OnceLock::new();
    let callbacks = CALLBACKS.get_or_init(|| {
        object(&[
            (3, initialize as Method),
            (14, module_loaded as Method),
            (15, module_unloading as Method),
            (23, compiling as Method),
            (25, searching_precompiled as Method),
            (28, inlining as Method),
        ])
    });
    query(*callbacks, interface, found)
}

extern "system" fn initialize(_: Object, info: Object) -> Status {
    if let Some(profiler) = Runtime::of(info).and_then(Profiler::start)
        && profiler.runtime.set_event_mask(EVENTS).is_some()
    {
        let _ = PROFILER.set(profiler);
    }
    OK
}

extern "system" fn module_loaded(_: Object, module: ModuleId, status: Status) -> Status {
    if let Some(profiler) = PROFILER.get().filter(|_| status >= 0) {
        profiler.add_module(module);
    }
    OK
}

extern "system" fn module_unloading(_: Object, module: ModuleId) -> Status {
    if let Some(profiler) = PROFILER.get() {
        profiler.remove_module(module);
    }
    OK
}

extern "system" fn compiling(_: Object, function: FunctionId, _is_safe_to_block: i32) -> Status {
    if let Some(profiler) = PROFILER.get() {
        profiler.add_probes(function);
    }
    OK
}

extern "system" fn searching_precompiled(_: Object, function: FunctionId, may_use: &mut i32) -> Status {
    *may_use = i32::from(PROFILER.get().is_none_or(|profiler| profiler.may_use_precompiled(function)));
    OK
}

extern "system" fn inlining(_: Object, _caller: FunctionId, callee: FunctionId, may_inline: &mut i32) -> Status {
    *may_inline = i32::from(PROFILER.get().is_none_or(|profiler| !profiler.needs_probes(callee)));
    OK
}
