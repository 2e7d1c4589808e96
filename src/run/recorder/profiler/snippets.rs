//! The IL of the probes. Each calls the hook through a pointer, so no assembly gains a reference.

use std::sync::atomic::{AtomicUsize, Ordering};

use crate::{
    ecma::{Signature, Type},
    probes::{Passes, Probe, Watch},
};

/// The hook's methods.
#[derive(Clone, Copy)]
pub enum Callee {
    Hit,
    Enter,
    Exit,
    Observe,
}

/// The address of each, or zero until the hook has connected.
pub static SLOTS: [AtomicUsize; 4] = [const { AtomicUsize::new(0) }; 4];

/// The most that a probe puts on the stack.
pub const STACK: u16 = 7;

const STRING: u8 = 0x0e;
const HAS_THIS: u8 = 0x20;

const LDARG_S: u8 = 0x0e;
const LDNULL: u8 = 0x14;
const LDC_I4: u8 = 0x20;
const LDC_I8: u8 = 0x21;
const DUP: u8 = 0x25;
const CALLI: u8 = 0x29;
const BRFALSE_S: u8 = 0x2c;
const LDIND_I: u8 = 0x4d;
const BOX: u8 = 0x8c;
const CONV_I: u8 = 0xd3;

impl Callee {
    pub fn signature(self) -> &'static [u8] {
        const VOID: u8 = 0x01;
        const INT: u8 = 0x08;
        const OBJECT: u8 = 0x1c;
        match self {
            Self::Hit => &[0, 1, VOID, INT],
            Self::Enter | Self::Exit => &[0, 2, VOID, OBJECT, INT],
            Self::Observe => &[0, 5, VOID, OBJECT, OBJECT, OBJECT, INT, INT],
        }
    }

    /// Passes it what `arguments` pushes, if the hook is there. `signature` is the token of its signature.
    pub fn call(self, arguments: &[u8], signature: u32) -> Vec<u8> {
        // Most methods are compiled after the hook has connected, and a probe with no test compiles and runs faster.
        let known = SLOTS[self as usize].load(Ordering::SeqCst) as u64;
        if known != 0 {
            return [arguments, &[LDC_I8], &known.to_le_bytes(), &[CONV_I, CALLI], &signature.to_le_bytes()].concat();
        }
        let slot = SLOTS[self as usize].as_ptr().expose_provenance() as u64;
        let address = [&[LDC_I8][..], &slot.to_le_bytes(), &[CONV_I, LDIND_I]].concat();
        let call = [arguments, &address, &[CALLI], &signature.to_le_bytes()].concat();
        [&address[..], &[BRFALSE_S, call.len() as u8], &call].concat()
    }
}

pub fn number(value: u32) -> Vec<u8> {
    [&[LDC_I4][..], &value.to_le_bytes()].concat()
}

pub fn enter_arguments(probe: Probe, id: u32) -> Vec<u8> {
    let this = if probe.passes_this() { vec![LDARG_S, 0] } else { vec![LDNULL] };
    [this, number(id)].concat()
}

pub fn exit_arguments(probe: Probe, id: u32) -> Vec<u8> {
    let task = match probe.boxed_as {
        _ if probe.flags & Probe::RETURNS_TASK == 0 => vec![LDNULL],
        0 => vec![DUP],
        token => [&[DUP, BOX][..], &token.to_le_bytes()].concat(),
    };
    [task, number(id)].concat()
}

/// None for an overload that lacks an argument which the watch needs.
pub fn observe_arguments(watch: &Watch<String>, signature: &[u8]) -> Option<Vec<u8>> {
    let signature = Signature::parse(signature).ok()?;
    let has_this = signature.header & HAS_THIS != 0;
    let parameters = signature.types.get(1..)?;
    let load = |index: usize| vec![LDARG_S, (index + usize::from(has_this)) as u8];
    let text_index = parameters.iter().position(|ty| *ty == Type::Primitive(STRING));

    let this = || has_this.then(|| vec![LDARG_S, 0]);
    let text = || text_index.map(load);
    let after_text = || {
        let index = text_index? + 1;
        matches!(parameters.get(index)?, Type::Named(..)).then(|| load(index))
    };
    let null = || vec![LDNULL];
    let arguments = match watch.passes {
        Passes::Nothing => [null(), null(), null(), number(0)],
        Passes::This => [this()?, null(), null(), number(0)],
        Passes::Text => [null(), text()?, null(), number(0)],
        Passes::TextAndMode => [null(), text()?, null(), after_text()?],
        Passes::ThisAndText => [this()?, text()?, null(), number(0)],
        Passes::ThisTextAndCulture => [this()?, text()?, after_text()?, number(0)],
    };
    Some([arguments.concat(), number(watch.observation as u32)].concat())
}
