use std::borrow::Cow;

/// Decodes as the C# compiler does: a BOM decides, else UTF-8, and bad bytes do not stop it.
pub fn decode_text(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}
