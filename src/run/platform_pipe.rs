//! The pipe on which a test program reports to `dotnet test`.
//!
//! The `Main` of an xUnit v3 project starts Microsoft Testing Platform only if it is told of such a pipe. etp reads
//! results from the report, so it only acknowledges each message.

use std::{io, thread};

use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt},
    runtime,
    sync::oneshot,
};

use crate::sys::{IoContext, Result, TemporaryFolder};

/// A message is its length, its kind and its body. Numbers have four bytes, the lowest first.
const ACKNOWLEDGEMENT: &[u8] = b"\x04\0\0\0\0\0\0\0";
const HANDSHAKE: u32 = 9;
/// Its one field, number 4, names the first version of the protocol, which every platform speaks.
const HANDSHAKE_REPLY: &[u8] = b"\x10\0\0\0\x09\0\0\0\x01\0\x04\x05\0\0\x001.0.0";

/// It is served until it is dropped.
pub struct PlatformPipe {
    pub name: String,
    _stop: oneshot::Sender<()>,
    _folder: TemporaryFolder,
}

impl PlatformPipe {
    pub fn open() -> Result<Self> {
        let folder = TemporaryFolder::new()?;
        let runtime = runtime::Builder::new_current_thread().enable_io().build();
        let runtime = runtime.doing("open a pipe in", folder.path())?;
        let (name, serving) = {
            let _entered = runtime.enter();
            listen(folder.path().to_owned()).doing("open a pipe in", folder.path())?
        };
        runtime.spawn(serving);
        let (stop, stopped) = oneshot::channel();
        thread::spawn(move || runtime.block_on(stopped));
        Ok(Self { name, _stop: stop, _folder: folder })
    }
}

#[cfg(unix)]
fn listen(folder: camino::Utf8PathBuf) -> io::Result<(String, impl Future<Output = ()>)> {
    let path = folder.join("p");
    let listener = tokio::net::UnixListener::bind(&path)?;
    let serving = async move {
        while let Ok((stream, _)) = listener.accept().await {
            tokio::spawn(answer(stream));
        }
    };
    Ok((path.into_string(), serving))
}

#[cfg(windows)]
fn listen(folder: camino::Utf8PathBuf) -> io::Result<(String, impl Future<Output = ()>)> {
    use tokio::net::windows::named_pipe::ServerOptions;
    let name = format!("etp-{}", folder.file_name().unwrap_or_default());
    let address = format!(r"\\.\pipe\{name}");
    let mut waiting = ServerOptions::new().first_pipe_instance(true).create(&address)?;
    let serving = async move {
        while waiting.connect().await.is_ok() {
            let Ok(next) = ServerOptions::new().create(&address) else { break };
            tokio::spawn(answer(std::mem::replace(&mut waiting, next)));
        }
    };
    Ok((name, serving))
}

/// Ends with an error when the program closes its end.
async fn answer(mut stream: impl AsyncRead + AsyncWrite + Unpin) -> io::Result<()> {
    loop {
        let length = stream.read_u32_le().await?;
        let kind = stream.read_u32_le().await?;
        let mut body = (&mut stream).take(length.saturating_sub(4).into());
        tokio::io::copy(&mut body, &mut tokio::io::sink()).await?;
        stream.write_all(if kind == HANDSHAKE { HANDSHAKE_REPLY } else { ACKNOWLEDGEMENT }).await?;
    }
}
