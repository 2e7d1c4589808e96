//! Nobody gets a skip that was not earned.

mod documents;
mod manual;
mod protocol;
mod story;

use std::fs;

use camino::{Utf8Path, Utf8PathBuf};
use etp::sys::{self, Digest, InnerPath};
use serde_json::{Value, json};

use crate::support::Outcome;

const STAMP: &str = "ContentSha256";

fn json_of(outcome: &Outcome) -> Value {
    serde_json::from_str(&outcome.stdout).unwrap_or_else(|_| panic!("no JSON: {outcome:#?}"))
}

fn read_json(file: &Utf8Path) -> Value {
    sys::read_document(file).unwrap()
}

#[track_caller]
fn assert_refused(outcome: &Outcome, code: i32, reason: &str) {
    let answer = json_of(outcome);
    assert!(outcome.code == code && answer["decision"] == "execute" && answer["reason"] == reason, "{outcome:#?}");
}

/// The document as a forger would leave it, with its hash made right again.
fn restamped(mut document: Value) -> Value {
    document.as_object_mut().unwrap().remove(STAMP);
    document[STAMP] = json!(Digest::of_value(&document));
    document
}

/// The value with each field changed, each field and item removed, and a field added to each object, by JSON pointer.
fn mutants(value: &Value) -> Vec<(String, Value)> {
    let mut found = Vec::new();
    let mut descend = |step: String, child: &Value, without: Option<Value>| {
        found.extend(without.map(|without| (format!("/{step} removed"), without)));
        for (place, mutant) in mutants(child) {
            let mut whole = value.clone();
            *whole.pointer_mut(&format!("/{step}")).unwrap() = mutant;
            found.push((format!("/{step}{place}"), whole));
        }
    };
    let changed = match value {
        Value::Object(fields) => {
            for (key, child) in fields {
                let rest = fields.iter().filter(|(other, _)| *other != key).map(|(k, v)| (k.clone(), v.clone()));
                descend(key.clone(), child, (!child.is_null()).then(|| rest.collect()));
            }
            fields.clone().into_iter().chain([("extra".to_owned(), json!("1"))]).collect()
        }
        Value::Array(items) => {
            for (index, child) in items.iter().enumerate() {
                descend(index.to_string(), child, Some([&items[..index], &items[index + 1..]].concat().into()));
            }
            items.iter().cloned().chain([json!("extra")]).collect()
        }
        // Of the same shape, so that a hash stays a hash and a time a time.
        Value::String(text) if text.ends_with('Z') => json!("2001-01-01T00:00:00Z"),
        Value::String(text) => {
            let last = if text.ends_with('0') { '1' } else { '0' };
            json!(format!("{}{last}", &text[..text.len().saturating_sub(1)]))
        }
        Value::Number(number) => json!(number.as_u64().map_or(0, |number| number + 1)),
        Value::Bool(flag) => json!(!flag),
        Value::Null => json!(1),
    };
    found.push((String::new(), changed));
    found
}

/// The changes to a JSON file that `accepts` lets pass. `forge` has the last word on each mutant.
fn accepted_edits(file: &Utf8Path, forge: fn(Value) -> Value, accepts: impl Fn() -> bool) -> Vec<String> {
    let (original, mut accepted) = (fs::read(file).unwrap(), Vec::new());
    let document = read_json(file);
    assert!(accepts(), "{file} is refused as it is");
    for (place, mutant) in mutants(&document).into_iter().map(|(place, mutant)| (place, forge(mutant))) {
        fs::write(file, mutant.to_string()).unwrap();
        accepted.extend((mutant != document && accepts()).then_some(place));
    }
    fs::write(file, original).unwrap();
    accepted.sort();
    accepted
}

/// The files that may be changed, removed or replaced by a link without `accepts` noticing.
fn unguarded_files(root: &Utf8Path, places: &[&str], accepts: impl Fn() -> bool) -> Vec<String> {
    let files = InnerPath::list(root, places).unwrap();
    assert!(accepts() && !files.is_empty(), "{root} is refused as it is, or is empty");
    let is_unguarded = |path: &&InnerPath| {
        let (file, aside) = (root.join(&***path), Utf8PathBuf::from(format!("{root}.aside")));
        let mut bytes = fs::read(&file).unwrap();
        fs::rename(&file, &aside).unwrap();
        let mut passes = accepts();
        #[cfg(unix)]
        {
            std::os::unix::fs::symlink(&aside, &file).unwrap();
            passes |= accepts();
            fs::remove_file(&file).unwrap();
        }
        bytes.first_mut().into_iter().for_each(|byte| *byte ^= 1);
        fs::write(&file, bytes).unwrap();
        passes |= accepts();
        fs::rename(&aside, &file).unwrap();
        passes
    };
    files.iter().filter(is_unguarded).map(InnerPath::to_string).collect()
}

const NONE: [&str; 0] = [];
