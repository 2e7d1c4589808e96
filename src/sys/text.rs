use std::borrow::Cow;

/// Decodes as the C# compiler does: a BOM decides, else UTF-8, and bad bytes do not stop it.
pub fn decode_text(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}

/// For texts that are compared. A byte that is no UTF-8 becomes a private-use character of its own, so an edit of it shows.
pub fn decode_distinctly(bytes: &[u8]) -> Cow<'_, str> {
    let (text, encoding, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    if !is_malformed || encoding != encoding_rs::UTF_8 {
        return text;
    }
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes).utf8_chunks() {
        text.push_str(chunk.valid());
        text.extend(chunk.invalid().iter().filter_map(|&byte| char::from_u32(0xf700 + u32::from(byte))));
    }
    text.into()
}

/// The bytes of the text in little-endian UTF-16, which is how an assembly holds its string literals.
pub fn encode_utf16(text: &str) -> Vec<u8> {
    text.encode_utf16().flat_map(u16::to_le_bytes).collect()
}
