//! Directory.Build.rsp. MSBuild's command line applies it and its object model does not, so an evaluation must be
//! handed the properties in it.

use std::{env, fs};

use camino::{Utf8Path, Utf8PathBuf};

use super::{Properties, set_property};
use crate::{model::RepoPath, sys};

pub const RESPONSE_FILE: &str = "Directory.Build.rsp";
/// Ends a cycle of files that name one another.
const DEEPEST_NESTING: usize = 4;

/// The one that applies to a project or solution in this folder.
pub fn response_file(folder: &Utf8Path) -> Option<Utf8PathBuf> {
    folder.ancestors().map(|up| up.join(RESPONSE_FILE)).find(|file| file.is_file())
}

/// The global properties that it sets.
pub(super) fn properties(folder: &Utf8Path) -> Properties {
    let mut properties = Properties::new();
    if let Some(file) = response_file(folder) {
        read(&file, 0, &mut properties);
    }
    properties
}

/// A file that cannot be read sets nothing here. The build reports it.
fn read(file: &Utf8Path, depth: usize, properties: &mut Properties) {
    let bytes = fs::read(file).unwrap_or_default();
    let folder = file.parent().unwrap_or(file);
    for line in sys::decode_text(&bytes).split(['\r', '\n']).filter(|line| !line.trim_start().starts_with('#')) {
        for word in split_outside_quotes(&expand(line, folder), char::is_whitespace) {
            if let Some(nested) = word.strip_prefix('@').filter(|_| depth < DEEPEST_NESTING) {
                let nested = nested.replace('"', "").replace('\\', "/");
                let nested = if Utf8Path::new(&nested).is_absolute() {
                    nested.into()
                } else {
                    RepoPath::new(&nested).under(folder)
                };
                read(&nested, depth + 1, properties);
            } else if let Some(list) = property_list(word) {
                for pair in split_outside_quotes(list, |c| c == ';' || c == ',') {
                    if let Some((name, value)) = unquote(pair).split_once('=') {
                        set_property(properties, name.trim(), value);
                    }
                }
            }
        }
    }
}

fn property_list(word: &str) -> Option<&str> {
    // A switch may stand in quotes as a whole.
    let word = word.strip_prefix('"').map_or(word, |inner| inner.strip_suffix('"').unwrap_or(inner));
    let (switch, list) = word.strip_prefix(['-', '/'])?.trim_start_matches('-').split_once(':')?;
    ["p", "property"].iter().any(|name| switch.eq_ignore_ascii_case(name)).then_some(list)
}

/// Fills in `%NAME%`. A variable that is not set stays as it is written.
fn expand(line: &str, folder: &Utf8Path) -> String {
    let mut expanded = String::new();
    let mut rest = line;
    while let Some((before, after)) = rest.split_once('%') {
        expanded.push_str(before);
        let known = after.split_once('%').and_then(|(name, tail)| Some((variable(name, folder)?, tail)));
        let (value, tail) = known.unwrap_or(("%".to_owned(), after));
        expanded.push_str(&value);
        rest = tail;
    }
    expanded + rest
}

fn variable(name: &str, folder: &Utf8Path) -> Option<String> {
    if name.eq_ignore_ascii_case("MSBuildThisFileDirectory") {
        return Some(folder.join("").into_string());
    }
    env::var(name).ok()
}

fn split_outside_quotes(text: &str, is_separator: fn(char) -> bool) -> Vec<&str> {
    let mut is_quoted = false;
    let mut follows_backslash = false;
    let parts = text.split(|c: char| {
        is_quoted ^= c == '"' && !follows_backslash;
        follows_backslash = c == '\\' && !follows_backslash;
        !is_quoted && is_separator(c)
    });
    parts.filter(|part| !part.is_empty()).collect()
}

fn unquote(text: &str) -> String {
    Vec::from_iter(text.split("\\\"").map(|part| part.replace('"', ""))).join("\"")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sys::TemporaryFolder;

    #[test]
    fn lines_are_split_and_expanded() {
        let folder = TemporaryFolder::new().unwrap();
        let top = folder.path();
        let text = "\u{feff}# -p:Comment=1\r\n-m  /P:A=1;b=2 --property:Spaced=\"x y;z\"\r\n\
                    -p:B=%NO_SUCH_VARIABLE% -p:Here=%MSBuildThisFileDirectory% @\"%MSBuildThisFileDirectory%more.rsp\"";
        fs::write(top.join(RESPONSE_FILE), text).unwrap();
        fs::write(top.join("more.rsp"), "-p:Search=%CARGO_PKG_NAME%").unwrap();
        let here = top.join("");
        let expected =
            [("A", "1"), ("B", "%NO_SUCH_VARIABLE%"), ("Spaced", "x y;z"), ("Here", here.as_str()), ("Search", "etp")];
        let expected = Properties::from(expected.map(|(name, value)| (name.to_owned(), value.to_owned())));
        assert_eq!(properties(&top.join("src/Lib")), expected);
    }
}
