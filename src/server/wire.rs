//! The messages. Each is a frame: its length in four little-endian bytes, then MessagePack or JSON.

use std::io;

use camino::Utf8PathBuf;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

const LONGEST_FRAME: u32 = 16 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Protocol {
    MessagePack,
    Json,
}

#[derive(Serialize, Deserialize)]
pub struct ClientMessage {
    pub token: String,
    /// None asks the server to stop.
    pub call: Option<Call>,
}

#[derive(Serialize, Deserialize)]
pub struct Call {
    pub arguments: Vec<String>,
    pub directory: Utf8PathBuf,
    pub environment: Vec<(String, String)>,
}

#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Reply {
    Output(Vec<u8>),
    Errors(Vec<u8>),
    Exit(u8),
    Refused(String),
}

impl Protocol {
    pub async fn send(self, stream: &mut (impl AsyncWrite + Unpin), message: &impl Serialize) -> io::Result<()> {
        let bytes = match self {
            Self::MessagePack => rmp_serde::to_vec(message).map_err(io::Error::other)?,
            Self::Json => serde_json::to_vec(message)?,
        };
        stream.write_all(&[&(bytes.len() as u32).to_le_bytes(), &bytes[..]].concat()).await
    }

    pub async fn receive<T: DeserializeOwned>(self, stream: &mut (impl AsyncRead + Unpin)) -> io::Result<T> {
        let length = stream.read_u32_le().await?;
        if length > LONGEST_FRAME {
            return Err(io::Error::other("the frame is too long"));
        }
        let mut bytes = vec![0; length as usize];
        stream.read_exact(&mut bytes).await?;
        match self {
            Self::MessagePack => rmp_serde::from_slice(&bytes).map_err(io::Error::other),
            Self::Json => Ok(serde_json::from_slice(&bytes)?),
        }
    }
}
