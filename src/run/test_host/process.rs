//! The process of one test host.

use std::{
    io::{self, PipeReader, PipeWriter},
    net::{Ipv4Addr, Shutdown, TcpListener, TcpStream},
    process::{self, Command, Stdio},
    sync::{Arc, OnceLock},
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use camino::Utf8PathBuf;

use super::{
    channel::Channel,
    conversation::{self, Ending, Request},
};
use crate::{
    formats::execution::Outcome,
    run::{
        attempt::words,
        dialect::Launch,
        watch::{Ended, Watch},
    },
    sys::{ProcessScope, ProcessTree, Result},
};

/// A thread that a test has left running keeps the host alive for good. The console waits this long for it to exit.
const PATIENCE: Duration = Duration::from_millis(100);
/// The trace is written as the host exits.
const PATIENCE_WITH_PROBES: Duration = Duration::from_secs(5);

/// It loads its adapters, and then waits to be told what to run. Dropping it ends the process.
pub struct HostProcess {
    /// The program and its arguments.
    pub words: Vec<String>,
    tree: ProcessTree,
    output: PipeReader,
    /// The conversation writes a line for each test between those of the host, as the console would.
    lines: PipeWriter,
    greeting: JoinHandle<io::Result<Channel>>,
    port: Port,
}

/// Once it is dropped, nobody waits for the host to connect, or for its next message.
struct Port {
    number: u16,
    stream: Arc<OnceLock<TcpStream>>,
}

impl Drop for Port {
    fn drop(&mut self) {
        let _ = match self.stream.get() {
            Some(stream) => stream.shutdown(Shutdown::Both),
            None => TcpStream::connect((Ipv4Addr::LOCALHOST, self.number)).map(drop),
        };
    }
}

impl HostProcess {
    pub fn start(scope: &ProcessScope, mut command: Command, adapters: Vec<Utf8PathBuf>) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let port = Port { number: listener.local_addr()?.port(), stream: Arc::default() };
        // These have the host connect to that port, and end if etp does.
        let (number, parent) = (port.number, process::id());
        let line = format!("--port {number} --endpoint 127.0.0.1:{number} --role client --parentprocessid {parent}");
        command.args(line.split(' ')).args(["--telemetryoptedin", "false"]);

        let (output, lines) = io::pipe()?;
        command.stdout(lines.try_clone()?).stderr(Stdio::piped());
        let words = words(&command);
        let tree = scope.spawn(command)?;
        let stream = port.stream.clone();
        let greeting = thread::spawn(move || {
            let (accepted, _) = listener.accept()?;
            Channel::greet(stream.get_or_init(|| accepted).try_clone()?, &adapters)
        });
        Ok(Self { words, tree, output, lines, greeting, port })
    }

    /// A host that lingers after its last test is ended, which counts as an exit of its own.
    pub fn run(self, request: &Request, launch: &Launch, watch: &Watch) -> Result<(Ended, Ending)> {
        let Self { tree, output, lines, greeting, port, .. } = self;
        let over_at = OnceLock::new();
        let patience = if launch.probes.is_empty() { PATIENCE } else { PATIENCE_WITH_PROBES };
        let lingers = || over_at.get().is_some_and(|moment: &Instant| moment.elapsed() > patience);
        let stop = || (watch.stop)().or_else(|| lingers().then_some(Outcome::Passed));
        thread::scope(|scope| {
            let talk = scope.spawn(|| {
                let channel = greeting.join().expect("the greeting does not panic");
                let ending = conversation::hold(channel, request, lines);
                over_at.get_or_init(Instant::now);
                ending
            });
            let watch = Watch { stop: &stop, ..*watch };
            let ended =
                watch.follow(tree, output, &launch.folder.join("stdout.log"), &launch.folder.join("stderr.log"));
            drop(port);
            let mut ended = ended?;
            if ended.status == Err(Outcome::Passed) {
                ended.status = Ok(Default::default());
            }
            Ok((ended, talk.join().expect("the conversation does not panic")))
        })
    }
}
