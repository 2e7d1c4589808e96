//! The server's own process.

use std::{
    env,
    ffi::OsString,
    fs,
    io::{self, PipeReader, Read, Write},
    thread,
    time::Duration,
};

use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite},
    sync::mpsc::{self, Sender},
    time::timeout,
};

use super::{
    MODE, Session, block_on, fault, os,
    session::Descriptor,
    wire::{Call, ClientMessage, Protocol, Reply},
};
use crate::{
    pipeline::plan,
    report,
    sys::{self, Digest, Error, Result},
};

/// A server that its job forgot to stop must not stay for ever.
const LONGEST_IDLE: Duration = Duration::from_secs(6 * 60 * 60);
const LONGEST_SILENCE: Duration = Duration::from_secs(10);
/// That of a main thread.
const STACK_BYTES: usize = 8 << 20;

/// Runs a command line, and returns its exit code.
type Execute = fn(Vec<OsString>) -> u8;

pub fn serve(session: &Session, execute: Execute) -> Result<()> {
    session.create_folder()?;
    let _lock = session.try_lock()?.ok_or(Error::usage("a server of this session is running already"))?;
    plan::warm::turn_on();
    let served = block_on(async {
        let mut listener = os::Listener::bind(&random()?).map_err(fault)?;
        let descriptor = describe(session, listener.endpoint())?;
        sys::write_document(&session.descriptor_file(), &descriptor)?;
        report::print("ready\n")?;
        while let Ok(stream) = timeout(LONGEST_IDLE, listener.accept()).await {
            if !answer(stream.map_err(fault)?, &descriptor, execute).await || sys::interrupted() {
                break;
            }
        }
        Ok(())
    });
    let _ = fs::remove_file(session.descriptor_file());
    served
}

fn random() -> Result<String> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).map(|()| hex::encode(bytes)).map_err(fault)
}

fn describe(session: &Session, endpoint: String) -> Result<Descriptor> {
    let protocol = match env::var("ETP_SERVER_PROTOCOL").unwrap_or_default().to_lowercase().as_str() {
        "" | "messagepack" => Protocol::MessagePack,
        "json" => Protocol::Json,
        other => return Err(Error::usage(format!("ETP_SERVER_PROTOCOL is {other:?}; set it to json, or unset it"))),
    };
    Ok(Descriptor {
        process_id: std::process::id(),
        session: session.name.clone(),
        workspace: session.checkout.clone(),
        version: env!("CARGO_PKG_VERSION").to_owned(),
        protocol,
        endpoint,
        token: random()?,
    })
}

/// Returns whether to go on serving.
async fn answer(mut stream: impl AsyncRead + AsyncWrite + Unpin, own: &Descriptor, execute: Execute) -> bool {
    let Ok(Ok(request)) = timeout(LONGEST_SILENCE, own.protocol.receive::<ClientMessage>(&mut stream)).await else {
        return true;
    };
    // Hashes, so that the time of the comparison tells nothing of the token.
    let (reply, goes_on) = match request.call {
        _ if Digest::of(&request.token) != Digest::of(&own.token) => {
            (Reply::Refused("the token is wrong; stop the server, and start it again".to_owned()), true)
        }
        Some(call) => (relay(&mut stream, own.protocol, call, execute).await, true),
        None => (Reply::Exit(0), false),
    };
    let _ = own.protocol.send(&mut stream, &reply).await;
    goes_on
}

/// Passes on what the command prints. A client that goes away ends the command as Ctrl-C would, and the server with it.
async fn relay(
    stream: &mut (impl AsyncRead + AsyncWrite + Unpin),
    protocol: Protocol,
    call: Call,
    execute: Execute,
) -> Reply {
    let (sender, mut printed) = mpsc::channel(16);
    let worker = thread::Builder::new().stack_size(STACK_BYTES).spawn(move || perform(call, execute, &sender));
    let mut is_attended = true;
    loop {
        tokio::select! {
            reply = printed.recv() => match reply {
                Some(reply) => drop(protocol.send(stream, &reply).await),
                None => break,
            },
            _ = stream.read_u8(), if is_attended => {
                is_attended = false;
                let _ = signal_hook::low_level::raise(signal_hook::consts::SIGTERM);
            }
        }
    }
    match worker.and_then(|worker| worker.join().unwrap_or_else(|_| Err(io::Error::other("it panicked")))) {
        Ok(code) => Reply::Exit(code),
        Err(error) => Reply::Refused(format!("the command could not be run: {error}")),
    }
}

fn perform(call: Call, execute: Execute, sender: &Sender<Reply>) -> io::Result<u8> {
    env::set_current_dir(&call.directory)?;
    // SAFETY: commands run one at a time, and between them no thread of this process reads the environment.
    unsafe {
        for (name, _) in env::vars_os().filter(|(name, _)| is_settable(&name.to_string_lossy())) {
            env::remove_var(name);
        }
        for (name, value) in call.environment.iter().filter(|(name, _)| is_settable(name)) {
            env::set_var(name, value);
        }
        // An etp that a build or a test starts would wait for this server, which waits for it.
        env::remove_var(MODE);
    }
    let (output, output_end) = io::pipe()?;
    let (errors, errors_end) = io::pipe()?;
    thread::scope(|scope| {
        scope.spawn(|| pump(output, Reply::Output, sender));
        scope.spawn(|| pump(errors, Reply::Errors, sender));
        let _redirected = (os::Redirect::new(os::STDOUT, output_end)?, os::Redirect::new(os::STDERR, errors_end)?);
        let code = execute(call.arguments.into_iter().map(Into::into).collect());
        io::stdout().flush().map(|()| code)
    })
}

/// Windows keeps each drive's current folder in a variable such as `=C:`.
fn is_settable(name: &str) -> bool {
    !name.is_empty() && !name.contains('=')
}

fn pump(mut pipe: PipeReader, wrap: fn(Vec<u8>) -> Reply, sender: &Sender<Reply>) {
    let mut buffer = vec![0; 1 << 16];
    loop {
        match pipe.read(&mut buffer) {
            Ok(count @ 1..) => drop(sender.blocking_send(wrap(buffer[..count].to_vec()))),
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            _ => return,
        }
    }
}
