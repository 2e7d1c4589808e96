//! The files that etp writes for itself: JSON, or gzipped MessagePack, by file extension.

use std::io::{BufReader, BufWriter, Read};

use camino::Utf8Path;
use flate2::{Compression, read::GzDecoder, write::GzEncoder};
use serde::{Serialize, de::DeserializeOwned};

use super::{Error, Result, decode_text, read_at_most, write_atomic};

/// gzip's magic number, which no JSON starts with.
pub const MESSAGE_PACK_START: &[u8] = &[0x1f, 0x8b];
const SIZE_LIMIT: u64 = 1 << 30;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    Json,
    MessagePack,
}

impl Encoding {
    pub fn of(path: &Utf8Path) -> Self {
        match path.extension().map(str::to_ascii_lowercase).as_deref() {
            Some("mpack" | "msgpack") => Self::MessagePack,
            _ => Self::Json,
        }
    }
}

pub fn encode_document(encoding: Encoding, value: &impl Serialize) -> Vec<u8> {
    const PLAIN: &str = "documents are plain data with string keys";
    match encoding {
        Encoding::Json => {
            let mut bytes = serde_json::to_vec_pretty(value).expect(PLAIN);
            bytes.push(b'\n');
            bytes
        }
        Encoding::MessagePack => {
            let mut bytes = Vec::new();
            let writer = BufWriter::new(GzEncoder::new(&mut bytes, Compression::fast()));
            value.serialize(&mut rmp_serde::Serializer::new(writer).with_struct_map()).expect(PLAIN);
            bytes
        }
    }
}

/// The content tells the encoding. `path` names the file in an error.
pub fn decode_document<T: DeserializeOwned>(path: &Utf8Path, bytes: &[u8]) -> Result<T> {
    let encoding = if bytes.starts_with(MESSAGE_PACK_START) { Encoding::MessagePack } else { Encoding::Json };
    let decoded = match encoding {
        Encoding::Json => serde_json::from_str(&decode_text(bytes)).map_err(|error| error.to_string()),
        Encoding::MessagePack => {
            // Reading to the end is what checks gzip's CRC.
            let mut plain = Vec::new();
            BufReader::new(GzDecoder::new(bytes).take(SIZE_LIMIT))
                .read_to_end(&mut plain)
                .map_err(|error| error.to_string())
                .and_then(|_| rmp_serde::from_slice(&plain).map_err(|error| error.to_string()))
        }
    };
    decoded.map_err(|cause| {
        Error::file(
            path,
            format!("damaged, or not the kind of file expected here ({cause}); check the path, or write it again"),
        )
    })
}

pub fn read_document<T: DeserializeOwned>(path: &Utf8Path) -> Result<T> {
    decode_document(path, &read_at_most(path, SIZE_LIMIT)?)
}

pub fn write_document(path: &Utf8Path, value: &impl Serialize) -> Result<()> {
    write_atomic(path, &encode_document(Encoding::of(path), value))
}

/// Compact JSON with sorted keys: the bytes that fingerprints are taken of.
pub fn canonical_json(value: &impl Serialize) -> Vec<u8> {
    let mut value = serde_json::to_value(value).expect("fingerprinted values are plain data with string keys");
    value.sort_all_objects();
    value.to_string().into_bytes()
}
