//! Starts and stops a server, and hands it a command.

use std::{
    env,
    ffi::OsString,
    fs::File,
    io::{BufRead, BufReader},
    process::{Command, Stdio},
    time::Duration,
};

use super::{
    MODE, Session, block_on, fault, os,
    session::Descriptor,
    wire::{Call, ClientMessage, Reply},
};
use crate::{
    report,
    sys::{self, Error, IoContext, Lock, Result},
};

/// The command's exit code. None if it is for this process to run.
pub fn forward(arguments: &[OsString]) -> Result<Option<u8>> {
    let first = arguments.iter().skip(1).find(|word| *word != "-v" && *word != "--verbose");
    let is_own = first.is_none_or(|first| first == "server" || first == "watch" || first == "--version");
    match env::var(MODE).unwrap_or_default().to_lowercase().as_str() {
        "server" if !is_own => {}
        "" | "process" | "server" => return Ok(None),
        other => return Err(Error::usage(format!("ETP_EXECUTION_MODE is {other:?}; set it to server, or unset it"))),
    }
    let environment = env::vars_os().map(|(name, value)| Ok((text(name)?, text(value)?))).collect::<Result<_>>()?;
    let arguments: Vec<_> = arguments.iter().cloned().map(text).collect::<Result<_>>()?;
    let session =
        Session::find(workspace(&arguments).into(), &env::var("ETP_SERVER_SESSION").unwrap_or("default".into()))?;
    let call = Call { arguments, directory: sys::absolute(".".into())?, environment };
    block_on(exchange(&session, Some(call))).map(Some)
}

fn text(word: OsString) -> Result<String> {
    word.into_string().map_err(|_| Error::usage("an argument or a variable is not Unicode; unset ETP_EXECUTION_MODE"))
}

fn workspace(arguments: &[String]) -> &str {
    let apart = arguments.windows(2).find(|pair| pair[0] == "--workspace").map(|pair| pair[1].as_str());
    apart.or_else(|| arguments.iter().find_map(|word| word.strip_prefix("--workspace="))).unwrap_or(".")
}

/// Returns once the server listens. False if one was running already.
pub fn start(session: &Session) -> Result<bool> {
    session.create_folder()?;
    if session.try_lock()?.is_none() {
        return Ok(false);
    }
    let log = session.log_file();
    let mut command = Command::new(env::current_exe().map_err(fault)?);
    command.args([
        "server",
        "serve",
        &format!("--workspace={}", session.checkout),
        &format!("--session={}", session.name),
    ]);
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(File::create(&log).doing("write", &log)?);
    os::detach(&mut command);
    let mut server = sys::spawn(&mut command).map_err(fault)?;
    let mut greeting = String::new();
    BufReader::new(server.take_stdout().expect("it was piped")).read_line(&mut greeting).map_err(fault)?;
    if greeting.is_empty() {
        server.wait().map_err(fault)?;
        return Err(fault(format!("did not start: {}", sys::decode_text(&sys::read(&log)?).trim())));
    }
    Ok(true)
}

/// Returns once the server has ended. False if none was running.
pub fn stop(session: &Session) -> Result<bool> {
    if !session.lock_file().exists() || session.try_lock()?.is_some() {
        return Ok(false);
    }
    block_on(exchange(session, None))?;
    Lock::acquire(&session.lock_file(), Duration::from_secs(30)).map(|_| true)
}

async fn exchange(session: &Session, call: Option<Call>) -> Result<u8> {
    let found = sys::read_document::<Descriptor>(&session.descriptor_file());
    let Descriptor { version, protocol, endpoint, token, .. } = found.map_err(|_| session.is_gone("is not running"))?;
    if call.is_some() && version != env!("CARGO_PKG_VERSION") {
        return Err(Error::usage(format!("the server is etp {version}; run `etp server stop`, and start it again")));
    }
    let mut stream = os::connect(&endpoint).await.map_err(|_| session.is_gone("has died"))?;
    let died = |_| session.is_gone("died before the command ended");
    protocol.send(&mut stream, &ClientMessage { token, call }).await.map_err(died)?;
    loop {
        match protocol.receive(&mut stream).await.map_err(died)? {
            Reply::Output(bytes) => report::print_exactly(&bytes)?,
            Reply::Errors(bytes) => report::console::tell_exactly(&bytes),
            Reply::Exit(code) => return Ok(code),
            Reply::Refused(cause) => return Err(fault(cause)),
        }
    }
}
