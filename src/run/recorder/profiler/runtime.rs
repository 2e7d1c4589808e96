//! Safe calls of the runtime. The slots are the places of the methods in corprof.idl and cor.h.

use std::{mem, ptr, slice};

use crate::{
    com::{Guid, Object, call, wide},
    ecma::Rewritten,
};

pub type ModuleId = usize;
pub type FunctionId = usize;
pub type MethodToken = u32;

const PROFILER_INFO_6: Guid = Guid::new(0xf30a070d_bffb_46a7_b1d8_8781ef7b698a);
const METADATA_IMPORT: Guid = Guid::new(0x7dac8207_d3ae_4c75_9b67_92801a497d44);
const METADATA_EMIT: Guid = Guid::new(0xba3fee4c_ecb9_4e41_83b7_183fa41cd859);
const LONGEST_PATH: usize = 4096;
const MOST_OVERLOADS: usize = 64;

/// `ICorProfilerInfo6`.
pub struct Runtime(Object);

/// `COR_IL_MAP`.
#[repr(C)]
struct OffsetPair {
    old: u32,
    new: u32,
    is_accurate: i32,
}

// SAFETY, for each block in this file: the slot's signature is the one that the interface declares, and every pointer
// is to memory that outlives the call. What the runtime hands back lives as long as its module.
impl Runtime {
    pub fn of(unknown: Object) -> Option<Self> {
        unknown.query(&PROFILER_INFO_6).map(Self)
    }

    pub fn set_event_mask(&self, events: u32) -> Option<()> {
        unsafe { call!(self.0, 16, events => u32) }
    }

    pub fn method_of(&self, function: FunctionId) -> Option<(ModuleId, MethodToken)> {
        let (mut module, mut token) = (0, 0);
        unsafe {
            call!(self.0, 15, function => usize, ptr::null_mut() => *mut usize, &raw mut module => *mut usize,
                &raw mut token => *mut u32)
        }?;
        Some((module, token))
    }

    /// Empty for a module that was not loaded from a file.
    pub fn path_of(&self, module: ModuleId) -> Option<String> {
        let mut name = vec![0; LONGEST_PATH];
        let (mut base, mut length, mut assembly) = (0, 0, 0);
        unsafe {
            call!(self.0, 20, module => usize, &raw mut base => *mut usize, name.len() as u32 => u32,
                &raw mut length => *mut u32, name.as_mut_ptr() => *mut u16, &raw mut assembly => *mut usize)
        }?;
        String::from_utf16(name.get(..length.saturating_sub(1) as usize)?).ok()
    }

    /// With its header. None for a method that has no IL.
    pub fn body(&self, module: ModuleId, method: MethodToken) -> Option<&[u8]> {
        let (mut start, mut size) = (ptr::null(), 0);
        unsafe {
            call!(self.0, 22, module => usize, method => u32, &raw mut start => *mut *const u8,
                &raw mut size => *mut u32)?;
            Some(slice::from_raw_parts(start, size as usize))
        }
    }

    pub fn replace_body(&self, function: FunctionId, body: &Rewritten) -> Option<()> {
        let (module, method) = self.method_of(function)?;
        let mut allocator = Object::NULL;
        let pair = |&(old, new): &(u32, u32)| OffsetPair { old, new, is_accurate: 1 };
        let map = Vec::from_iter(body.offsets.iter().map(pair));
        unsafe {
            call!(self.0, 23, module => usize, &raw mut allocator => *mut Object)?;
            let allocate: unsafe extern "system" fn(Object, u32) -> *mut u8 = mem::transmute(*(*allocator.0).add(3));
            let memory = ptr::NonNull::new(allocate(allocator, body.bytes.len() as u32))?.as_ptr();
            memory.copy_from_nonoverlapping(body.bytes.as_ptr(), body.bytes.len());
            call!(self.0, 24, module => usize, method => u32, memory => *const u8)?;
            call!(self.0, 29, function => usize, 1 => i32, map.len() as u32 => u32, map.as_ptr() => *const OffsetPair)
        }
    }

    /// The precompiled methods of a module that have a copy of one of its methods in them.
    pub fn inliners(&self, module: ModuleId, method: MethodToken) -> Vec<MethodToken> {
        #[repr(C)]
        struct Found(ModuleId, MethodToken);

        let (mut is_incomplete, mut list) = (0, Object::NULL);
        let mut inliners = Vec::new();
        let listed = unsafe {
            call!(self.0, 83, module => usize, module => usize, method => u32, &raw mut is_incomplete => *mut i32,
                &raw mut list => *mut Object)
        };
        // A module with no precompiled code has no such list.
        while listed.is_some() && !list.0.is_null() {
            let (mut found, mut count) = (Found(0, 0), 0);
            unsafe { call!(list, 7, 1 => u32, &raw mut found => *mut Found, &raw mut count => *mut u32) };
            if count == 0 {
                break;
            }
            inliners.push(found.1);
        }
        inliners
    }

    /// Adds a signature to the module's metadata, for `calli`.
    pub fn signature_token(&self, module: ModuleId, signature: &[u8]) -> Option<u32> {
        let emit = self.metadata(module, &METADATA_EMIT)?;
        let mut token = 0;
        unsafe {
            call!(emit, 23, signature.as_ptr() => *const u8, signature.len() as u32 => u32, &raw mut token => *mut u32)
        }?;
        Some(token)
    }

    /// Each method of that name, with its signature. None if there is no such type.
    pub fn overloads(&self, module: ModuleId, owner: &str, name: &str) -> Option<Vec<(MethodToken, &[u8])>> {
        let import = self.metadata(module, &METADATA_IMPORT)?;
        let [owner, name] = [owner, name].map(wide);
        let (mut ty, mut listing, mut count) = (0, 0, 0);
        let mut tokens = [0; MOST_OVERLOADS];
        unsafe {
            call!(import, 9, owner.as_ptr() => *const u16, 0 => u32, &raw mut ty => *mut u32)?;
            call!(import, 19, &raw mut listing => *mut usize, ty => u32, name.as_ptr() => *const u16,
                tokens.as_mut_ptr() => *mut u32, tokens.len() as u32 => u32, &raw mut count => *mut u32)?;
        }
        let with_signature = |&token: &MethodToken| {
            let (mut start, mut size) = (ptr::null(), 0);
            let unwanted = ptr::null_mut();
            unsafe {
                call!(import, 30, token => u32, unwanted => *mut u32, ptr::null_mut() => *mut u16, 0 => u32,
                    unwanted => *mut u32, unwanted => *mut u32, &raw mut start => *mut *const u8,
                    &raw mut size => *mut u32, unwanted => *mut u32, unwanted => *mut u32)?;
                Some((token, slice::from_raw_parts(start, size as usize)))
            }
        };
        tokens[..count as usize].iter().map(with_signature).collect()
    }

    fn metadata(&self, module: ModuleId, interface: &Guid) -> Option<Object> {
        const READ_AND_WRITE: u32 = 1;
        let mut found = Object::NULL;
        unsafe {
            call!(self.0, 21, module => usize, READ_AND_WRITE => u32, interface => *const Guid,
                &raw mut found => *mut Object)
        }?;
        (!found.0.is_null()).then_some(found)
    }
}
