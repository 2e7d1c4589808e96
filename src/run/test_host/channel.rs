//! The socket to a test host, and the first steps of VSTest's protocol: agree on a version, and name the adapters.

use std::{
    io::{self, BufReader, Read, Write},
    net::TcpStream,
};

use camino::Utf8PathBuf;
use serde_json::{Value, json};

use super::messages::Message;

const NEWEST_PROTOCOL: u32 = 7;

pub struct Channel {
    stream: BufReader<TcpStream>,
    /// That of the protocol.
    version: u32,
}

impl Channel {
    /// Takes the host as far as it can go without knowing what to run.
    pub fn greet(stream: TcpStream, adapters: &[Utf8PathBuf]) -> io::Result<Self> {
        stream.set_nodelay(true)?;
        let mut channel = Self { stream: BufReader::new(stream), version: 0 };
        channel.write(&format!(r#"{{"MessageType":"ProtocolVersion","Payload":{NEWEST_PROTOCOL}}}"#))?;
        let Message::Version(version) = Message::parse(&channel.receive()?)? else {
            return Err(io::Error::other("the host names no version of the protocol"));
        };
        channel.version = version;
        channel.send("TestExecution.Initialize", json!(adapters))?;
        Ok(channel)
    }

    pub fn send(&mut self, kind: &str, payload: Value) -> io::Result<()> {
        // The host looks for the version and the kind at the start of the text, before it parses the rest.
        self.write(&format!(r#"{{"Version":{},"MessageType":"{kind}","Payload":{payload}}}"#, self.version))
    }

    pub fn receive(&mut self) -> io::Result<String> {
        let (length, _) = postcard::from_io::<u32, _>((&mut self.stream, &mut []))
            .map_err(|_| io::Error::from(io::ErrorKind::UnexpectedEof))?;
        let mut text = Vec::new();
        if (&mut self.stream).take(length.into()).read_to_end(&mut text)? < length as usize {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        Ok(String::from_utf8_lossy(&text).into_owned())
    }

    /// A message is its length and its text. The length has seven bits in a byte, as postcard writes a string.
    fn write(&mut self, message: &str) -> io::Result<()> {
        self.stream.get_mut().write_all(&postcard::to_stdvec(message).map_err(io::Error::other)?)
    }
}
