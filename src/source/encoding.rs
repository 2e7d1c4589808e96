//! From the bytes of a source file to its text, as the compiler reads them.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8, WINDOWS_1252};
use xxhash_rust::xxh3::xxh3_64;

pub struct Decoded<'a> {
    pub text: Cow<'a, str>,
    /// Covers the bytes whose meaning is a guess, so that an edit of them counts even if the text stays the same.
    pub guess_hash: u64,
}

/// A byte order mark decides, then the project's `CodePage`, then UTF-8.
pub fn decode(bytes: &[u8], code_page: Option<u32>) -> Decoded<'_> {
    let marked = Encoding::for_bom(bytes).map(|(encoding, _)| encoding);
    let known = marked.or_else(|| code_page.map_or(Some(UTF_8), encoding_of));
    // Windows-1252 gives each byte a letter of its own, so it can stand in for a code page that is not known.
    let (text, _, is_malformed) = known.unwrap_or(WINDOWS_1252).decode(bytes);
    if !is_malformed {
        return Decoded { text, guess_hash: 0 };
    }
    if known != Some(UTF_8) {
        return Decoded { text, guess_hash: xxh3_64(bytes) };
    }
    // The compiler falls back on the machine's own code page.
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes).utf8_chunks() {
        text.push_str(chunk.valid());
        text.push_str(&WINDOWS_1252.decode_without_bom_handling(chunk.invalid()).0);
    }
    let beyond_ascii: Vec<u8> = bytes.iter().copied().filter(|byte| !byte.is_ascii()).collect();
    Decoded { text: text.into(), guess_hash: xxh3_64(&beyond_ascii) }
}

fn encoding_of(code_page: u32) -> Option<&'static Encoding> {
    let label = match code_page {
        866 => "ibm866".to_owned(),
        874 | 1250..=1258 => format!("windows-{code_page}"),
        932 => "shift_jis".to_owned(),
        936 | 54936 => "gb18030".to_owned(),
        949 | 51949 => "euc-kr".to_owned(),
        950 => "big5".to_owned(),
        1200 => "utf-16le".to_owned(),
        1201 => "utf-16be".to_owned(),
        10000 => "macintosh".to_owned(),
        20866 => "koi8-r".to_owned(),
        21866 => "koi8-u".to_owned(),
        20932 | 51932 => "euc-jp".to_owned(),
        28591..=28606 => format!("iso-8859-{}", code_page - 28590),
        0 | 65001 => "utf-8".to_owned(),
        _ => return None,
    };
    Encoding::for_label(label.as_bytes())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_code_page_decides_unless_there_is_a_mark() {
        assert_eq!(decode(b"\xe6", Some(1251)).text, "ж");
        // The second byte is a backslash in ASCII.
        assert_eq!(decode(b"\x95\x5c", Some(932)).text, "表");
        assert_eq!(decode("\u{feff}é".as_bytes(), Some(1251)).text, "é");
    }

    #[test]
    fn other_bytes_never_read_the_same() {
        for code_page in [None, Some(437), Some(932), Some(1252), Some(65001)] {
            let mut files: Vec<Vec<u8>> = (0x80..=0xff).map(|byte| vec![b'"', byte, b'"']).collect();
            files.push("\"é\"".into());
            let read = files.iter().map(|bytes| decode(bytes, code_page)).map(|it| (it.text, it.guess_hash));
            assert_eq!(std::collections::BTreeSet::from_iter(read).len(), files.len(), "{code_page:?}");
        }
    }
}
