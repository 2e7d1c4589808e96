//! Speaks to a running server directly, which saves the start of the compiler's client. The protocol is Roslyn's own
//! (BuildProtocol.cs) and may change, so any answer but a finished compilation leaves the work to that client.

use std::{
    env,
    ffi::CStr,
    fs,
    io::{Read, Write},
    os::unix::{fs::MetadataExt, net::UnixStream},
};

use base64::{Engine, prelude::BASE64_STANDARD_NO_PAD};
use camino::Utf8Path;

use super::{CompilerAnswer, CompilerRequest, ServerName};
use crate::sys::{Digest, encode_utf16};

const C_SHARP: u32 = 0x4453_2521;
const WORKING_FOLDER: u32 = 0x5114_7221;
const ARGUMENT: u32 = WORKING_FOLDER + 1;
const TEMPORARY_FOLDER: u32 = WORKING_FOLDER + 5;
const COMPLETED: u32 = 1;
const COMMIT_DIGITS: usize = 40;

pub fn compile(request: &CompilerRequest, name: ServerName, arguments: &[String]) -> Option<CompilerAnswer> {
    let compiler = request.sdk.directory.join("Roslyn/bincore");
    let mut stream = match name {
        Some(name) => connect(name)?,
        None => usual_names(&compiler)?.iter().find_map(|name| connect(name))?,
    };
    let temporary = env::temp_dir();
    let mut fields = vec![(WORKING_FOLDER, 0, request.folder.as_str()), (TEMPORARY_FOLDER, 0, temporary.to_str()?)];
    fields.extend((0..).zip(arguments).map(|(index, argument)| (ARGUMENT, index, argument.as_str())));
    let body = encode(&commit_of(&compiler)?, &fields);
    stream.write_all(&[&(body.len() as u32).to_le_bytes()[..], &body].concat()).ok()?;

    let mut length = [0; 4];
    stream.read_exact(&mut length).ok()?;
    let mut answer = Vec::new();
    stream.take(u32::from_le_bytes(length).into()).read_to_end(&mut answer).ok()?;
    decode(&answer)
}

/// Anyone can make a socket in /tmp, so only one of this user's is trusted.
fn connect(name: &str) -> Option<UnixStream> {
    let path = Utf8Path::new("/tmp").join(name);
    // SAFETY: `geteuid` takes nothing and cannot fail.
    if path.symlink_metadata().ok()?.uid() != unsafe { libc::geteuid() } {
        return None;
    }
    UnixStream::connect(path).ok()
}

/// The name is a hash of the user and the compiler's folder, which newer compilers put in lower case.
fn usual_names(compiler: &Utf8Path) -> Option<[String; 2]> {
    let user = user_name()?;
    let name = |folder: String| BASE64_STANDARD_NO_PAD.encode(Digest::of(format!("{user}.False.{folder}")).0);
    Some([compiler.as_str().to_lowercase(), compiler.to_string()].map(|folder| name(folder).replace('/', "_")))
}

fn user_name() -> Option<String> {
    let mut buffer = [0; 4096];
    let mut found = std::ptr::null_mut();
    // SAFETY: `passwd` is plain data. If an entry is found, its name is a C string inside `buffer`.
    unsafe {
        let mut entry = std::mem::zeroed::<libc::passwd>();
        libc::getpwuid_r(libc::geteuid(), &mut entry, buffer.as_mut_ptr(), buffer.len(), &mut found);
        (!found.is_null()).then(|| CStr::from_ptr(entry.pw_name).to_string_lossy().into_owned())
    }
}

/// A server serves only clients that name the commit it was built from. That is the argument of an attribute.
fn commit_of(compiler: &Utf8Path) -> Option<String> {
    let bytes = fs::read(compiler.join("VBCSCompiler.dll")).ok()?;
    let start = [1, 0, COMMIT_DIGITS as u8];
    let mut texts = memchr::memmem::find_iter(&bytes, &start).map(|at| &bytes[at + start.len()..]);
    let digits = texts.find_map(|text| text.get(..COMMIT_DIGITS).filter(|it| it.iter().all(u8::is_ascii_hexdigit)))?;
    String::from_utf8(digits.to_vec()).ok()
}

fn encode(commit: &str, fields: &[(u32, u32, &str)]) -> Vec<u8> {
    // The request's id is a GUID for older servers and a string for newer ones. These 16 bytes read as either: the
    // first two spell a length of 14 in the long way.
    let mut body = vec![0x8e, 0];
    body.extend(encode_utf16("etp-run"));
    body.extend(C_SHARP.to_le_bytes());
    body.push(2 * COMMIT_DIGITS as u8);
    body.extend(encode_utf16(commit));
    body.extend((fields.len() as u32).to_le_bytes());
    for &(kind, index, text) in fields {
        let text = encode_utf16(text);
        body.extend([kind, index, text.len() as u32 / 2].into_iter().flat_map(u32::to_le_bytes));
        body.extend(text);
    }
    body
}

/// The kind of answer, the exit code, one byte about the encoding, and the messages with their length.
fn decode(answer: &[u8]) -> Option<CompilerAnswer> {
    let number = |at: usize| Some(u32::from_le_bytes(answer.get(at..at + 4)?.try_into().ok()?));
    if number(0)? != COMPLETED {
        return None;
    }
    let text = answer.get(13..)?.get(..2 * number(9)? as usize)?;
    let messages = encoding_rs::UTF_16LE.decode_without_bom_handling(text).0.into_owned();
    Some(CompilerAnswer { succeeded: number(4)? == 0, messages })
}
