//! The reader of the JSON files that users write.
//!
//! They may hold comments and trailing commas, be UTF-8 or UTF-16, and spell keys and codes in any letter case.
//! A fault names the file and the line. That includes the fault of a `#[serde(try_from)]` type, which is the way to
//! check a value.

use std::fmt;

use camino::Utf8Path;
use jsonc_parser::{
    CollectOptions, ParseOptions,
    ast::{ObjectProp, Value},
    common::Ranged,
};
use serde::de::{self, DeserializeOwned, DeserializeSeed, IntoDeserializer, Visitor};

use super::{Error, Result, read_at_most};

const SIZE_LIMIT: u64 = 16 << 20;

const SYNTAX: ParseOptions = ParseOptions {
    allow_comments: true,
    allow_trailing_commas: true,
    allow_loose_object_property_names: false,
    allow_missing_commas: false,
    allow_single_quoted_strings: false,
    allow_hexadecimal_numbers: false,
    allow_unary_plus_numbers: false,
    allow_bare_decimal_point_numbers: false,
    allow_non_finite_numbers: false,
    allow_extended_string_escapes: false,
};

/// A key that editors read, and that any object may have.
const EDITOR_KEY: &str = "$schema";

/// Unknown keys are refused. `T` must not use `#[serde(flatten)]` or `untagged`, which hide its keys from the reader.
pub fn read_settings<T: DeserializeOwned>(path: &Utf8Path) -> Result<T> {
    decode_settings(path, &read_settings_bytes(path)?)
}

/// The content of a settings file, for a caller that also hashes or copies it.
pub fn read_settings_bytes(path: &Utf8Path) -> Result<Vec<u8>> {
    read_at_most(path, SIZE_LIMIT)
}

/// `path` names the file in an error.
pub fn decode_settings<T: DeserializeOwned>(path: &Utf8Path, bytes: &[u8]) -> Result<T> {
    let (text, _, undecodable) = encoding_rs::UTF_8.decode(bytes);
    parse(&text, undecodable).map_err(|Fault { at, message }| {
        let line = text.as_bytes()[..at.unwrap_or(0)].iter().filter(|&&byte| byte == b'\n').count() + 1;
        Error::file(path, format!("line {line}: {message}; correct the file and try again"))
    })
}

fn parse<T: DeserializeOwned>(text: &str, undecodable: bool) -> Result<T, Fault> {
    if let Some(at) = text.find(|c| c == '\0' || undecodable && c == char::REPLACEMENT_CHARACTER) {
        return Err(Fault::new("the text is neither UTF-8 nor UTF-16 with a byte order mark").at(at));
    }
    let parsed = jsonc_parser::parse_to_ast(text, &CollectOptions::default(), &SYNTAX)
        .map_err(|error| Fault::new(format_args!("not valid JSON ({})", error.kind())).at(error.range().start))?;
    let root = parsed.value.ok_or_else(|| Fault::new("the file is empty; it needs at least `{}`"))?;
    Node(&root).read(std::marker::PhantomData)
}

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
struct Fault {
    /// The offset of the innermost value that holds the fault.
    at: Option<usize>,
    message: String,
}

impl Fault {
    fn new(message: impl fmt::Display) -> Self {
        Self { at: None, message: message.to_string() }
    }

    fn at(self, offset: usize) -> Self {
        Self { at: self.at.or(Some(offset)), ..self }
    }
}

impl de::Error for Fault {
    fn custom<T: fmt::Display>(message: T) -> Self {
        Self::new(message)
    }

    /// serde's own words are those of Rust's types.
    fn invalid_type(found: de::Unexpected, expected: &dyn de::Expected) -> Self {
        let found = match found {
            de::Unexpected::Unit => "null".to_owned(),
            de::Unexpected::Seq => "a list".to_owned(),
            de::Unexpected::Map => "an object".to_owned(),
            de::Unexpected::Float(number) => number.to_string(),
            other => other.to_string(),
        };
        let expected = expected.to_string();
        let expected = match expected.as_str() {
            "u8" | "u16" | "u32" | "u64" | "usize" => "a whole number",
            "f64" => "a number",
            "a boolean" => "true or false",
            "a sequence" => "a list in brackets",
            "a map" => "an object in braces",
            other => other,
        };
        Self::new(format_args!("expected {expected}, and found {found}"))
    }

    fn invalid_value(found: de::Unexpected, _: &dyn de::Expected) -> Self {
        Self::new(format_args!("{found} is out of range"))
    }

    fn missing_field(key: &'static str) -> Self {
        Self::new(format_args!("the key `{key}` is missing"))
    }

    fn duplicate_field(key: &'static str) -> Self {
        Self::new(format_args!("the key `{key}` is given twice"))
    }
}

/// The one of `known` that `written` spells in some letter case.
fn spelled(what: &str, written: &str, known: &'static [&'static str]) -> Result<&'static str, Fault> {
    let found = known.iter().find(|name| name.eq_ignore_ascii_case(written));
    found.copied().ok_or_else(|| Fault::new(format_args!("unknown {what} `{written}` (known: {})", known.join(", "))))
}

#[derive(Clone, Copy)]
struct Node<'a>(&'a Value<'a>);

impl Node<'_> {
    fn read<'de, S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value, Fault> {
        seed.deserialize(self).map_err(|fault| fault.at(self.0.start()))
    }
}

impl<'de> de::Deserializer<'de> for Node<'_> {
    type Error = Fault;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        match self.0 {
            Value::StringLit(text) => visitor.visit_str(&text.value),
            Value::BooleanLit(flag) => visitor.visit_bool(flag.value),
            Value::NullKeyword(_) => visitor.visit_unit(),
            Value::NumberLit(number) => {
                // Scripts write a whole number as `4.0`.
                let text = number.value.strip_suffix(".0").unwrap_or(number.value);
                match (text.parse(), text.parse()) {
                    (Ok(natural), _) => visitor.visit_u64(natural),
                    (_, Ok(negative)) => visitor.visit_i64(negative),
                    _ => visitor.visit_f64(serde_json::from_str(text).map_err(Fault::new)?),
                }
            }
            Value::Array(array) => visitor.visit_seq(Elements(array.elements.iter())),
            Value::Object(object) => visitor.visit_map(Entries { rest: &object.properties, keys: None }),
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        match self.0 {
            Value::NullKeyword(_) => visitor.visit_none(),
            _ => visitor.visit_some(self),
        }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &'static str, visitor: V) -> Result<V::Value, Fault> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        keys: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Fault> {
        let object = self.0.as_object().ok_or_else(|| Fault::new("expected an object in braces"))?;
        let mut entries = Entries { rest: &object.properties, keys: Some(keys) };
        // A repeated key is found between the key and its value, so the entry is still the first of the rest.
        visitor.visit_map(&mut entries).map_err(|fault| match entries.rest.first() {
            Some(entry) => fault.at(entry.start()),
            None => fault,
        })
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        codes: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Fault> {
        let expected = || Fault::new(format_args!("expected a string, one of: {}", codes.join(", ")));
        let written = self.0.as_string_lit().ok_or_else(expected)?;
        visitor.visit_enum(spelled("value", &written.value, codes)?.into_deserializer())
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf unit unit_struct seq tuple
        tuple_struct map identifier ignored_any
    }
}

struct Elements<'a>(std::slice::Iter<'a, Value<'a>>);

impl<'de> de::SeqAccess<'de> for Elements<'_> {
    type Error = Fault;

    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Fault> {
        self.0.next().map(|element| Node(element).read(seed)).transpose()
    }
}

struct Entries<'a> {
    rest: &'a [ObjectProp<'a>],
    /// A struct's keys. A map takes any.
    keys: Option<&'static [&'static str]>,
}

impl<'de> de::MapAccess<'de> for Entries<'_> {
    type Error = Fault;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Fault> {
        while self.rest.split_first().is_some_and(|(entry, _)| entry.name.as_str().eq_ignore_ascii_case(EDITOR_KEY)) {
            self.rest = &self.rest[1..];
        }
        let Some(entry) = self.rest.first() else { return Ok(None) };
        let written = entry.name.as_str();
        let key = self.keys.map_or(Ok(written), |keys| spelled("key", written, keys));
        key.and_then(|key| seed.deserialize(key.into_deserializer())).map(Some).map_err(|fault| fault.at(entry.start()))
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Fault> {
        let entry = self.rest.split_off_first().expect("serde asks for a value only after its key");
        Node(&entry.value).read(seed)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use serde::Deserialize;

    use super::*;
    use crate::sys::Digest;

    #[derive(Debug, Default, PartialEq, Deserialize)]
    #[serde(default, rename_all = "camelCase")]
    struct Sample {
        slot_count: Option<u8>,
        share: f64,
        rules: Vec<Rule>,
        weights: BTreeMap<String, u32>,
    }

    #[derive(Debug, PartialEq, Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Rule {
        mode: Mode,
        hash: Option<Digest>,
    }

    #[derive(Debug, PartialEq, Deserialize)]
    #[serde(rename_all = "kebab-case")]
    enum Mode {
        WholeProject,
    }

    fn decode(bytes: &[u8]) -> Result<Sample, String> {
        decode_settings("eng/s.json".into(), bytes).map_err(|error| error.to_string())
    }

    #[test]
    fn a_file_as_editors_save_it_reads_like_a_clean_one() {
        let text = "// ours\r\n{ \"$schema\": \"s\", \"SLOTCOUNT\": 2.0, /* half */ \"Share\": 1,\r\n\
                    \"rules\": [{\"Mode\": \"Whole-Project\", \"hash\": null,},], \"weights\": {\"Café\": 3},\r\n}";
        let expected = Sample {
            slot_count: Some(2),
            share: 1.0,
            rules: vec![Rule { mode: Mode::WholeProject, hash: None }],
            weights: BTreeMap::from([("Café".to_owned(), 3)]),
        };
        let marked = format!("\u{feff}{text}");
        let little: Vec<u8> = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let big: Vec<u8> = marked.encode_utf16().flat_map(u16::to_be_bytes).collect();
        for bytes in [text.as_bytes(), marked.as_bytes(), &little, &big] {
            assert_eq!(decode(bytes).as_ref(), Ok(&expected));
        }
    }

    #[test]
    fn a_fault_names_the_file_and_the_line() {
        let faults: [(&[u8], &str); 14] = [
            (b"{\n\"slots\": 2}", "line 2: unknown key `slots` (known: slotCount, share, rules, weights)"),
            (b"{\"share\": 1,\n\"Share\": 2}", "line 2: the key `share` is given twice"),
            (b"{\n\n\"slotCount\": 300}", "line 3: integer `300` is out of range"),
            (b"{\"slotCount\": 1.5}", "expected a whole number, and found 1.5"),
            (b"{\"rules\": \"all\"}", "expected a list in brackets, and found string \"all\""),
            (b"{\"share\": null}", "expected a number, and found null"),
            (b"{\"rules\": [\n{}],\n\"share\": 1}", "line 2: the key `mode` is missing"),
            (b"{\"rules\": [{\n\"mode\": \"all\"}]}", "line 2: unknown value `all` (known: whole-project)"),
            (b"{\"rules\": [{\n\"hash\":\n\"0\"}]}", "line 3: expected a SHA-256 hash"),
            (b"{\"share\": 1\n\"rules\": []}", "not valid JSON"),
            (b"\n[]", "line 2: expected an object"),
            (b" // nothing", "line 1: the file is empty"),
            (b"{\"weights\":\n{\"Caf\xe9\": 1}}", "line 2: the text is neither UTF-8 nor UTF-16"),
            (b"{\0}\0", "line 1: the text is neither UTF-8 nor UTF-16"),
        ];
        for (bytes, expected) in faults {
            let message = decode(bytes).unwrap_err();
            assert!(message.starts_with("eng/s.json: line ") && message.contains(expected), "{message}");
        }
    }

    #[test]
    fn deep_nesting_is_refused() {
        assert!(decode(&[b'['; 100_000]).unwrap_err().contains("not valid JSON"));
    }
}
