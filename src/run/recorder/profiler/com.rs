//! As much of COM as it takes to talk to the runtime.

use std::{ffi::c_void, ptr};

pub type Status = i32;
pub const OK: Status = 0;
pub const NO_INTERFACE: Status = 0x8000_4002_u32 as Status;

#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(C)]
pub struct Guid(u32, u16, u16, [u8; 8]);

impl Guid {
    pub const fn new(id: u128) -> Self {
        Self((id >> 96) as u32, (id >> 80) as u16, (id >> 64) as u16, (id as u64).to_be_bytes())
    }
}

/// An object of the runtime. None is ever released: the few that are taken may live as long as the process.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Object(pub *const *const *const c_void);

// SAFETY: the runtime's profiling and metadata interfaces may be called from any thread.
unsafe impl Send for Object {}
// SAFETY: as above.
unsafe impl Sync for Object {}

/// Calls the method in a slot of an object's table, and gives none if it fails. The caller must be in an `unsafe`
/// block, and vouches that the slot takes those arguments.
macro_rules! call {
    ($object:expr, $slot:expr $(, $argument:expr => $ty:ty)* $(,)?) => {{
        let object: $crate::com::Object = $object;
        let method: unsafe extern "system" fn($crate::com::Object $(, $ty)*) -> $crate::com::Status =
            std::mem::transmute(*(*object.0).add($slot));
        (method(object $(, $argument)*) >= 0).then_some(())
    }};
}
pub(crate) use call;

impl Object {
    pub const NULL: Self = Self(ptr::null());

    pub fn query(self, interface: &Guid) -> Option<Self> {
        let mut found = Self::NULL;
        // SAFETY: the first method of every object is `QueryInterface`.
        unsafe { call!(self, 0, interface => *const Guid, &raw mut found => *mut Self) }?;
        Some(found)
    }
}

/// The text as COM takes it.
pub fn wide(text: &str) -> Vec<u16> {
    text.encode_utf16().chain([0]).collect()
}
