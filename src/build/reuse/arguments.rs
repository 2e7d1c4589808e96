//! The C# compiler's command line: which files it reads, and which it writes. An option that is not known here may do
//! either, so it rules reuse out.

use std::collections::BTreeMap;

use camino::Utf8PathBuf;

/// Options that name no file.
const PLAIN: &str = "baseaddress checked checksumalgorithm codepage debug define delaysign deterministic errorendlocation \
    errorreport features filealign fullpaths highentropyva instrument langversion main moduleassemblyname noconfig nologo \
    nosdkpath nostdlib nowarn nowin32manifest nullable optimize pathmap platform preferreduilang publicsign refonly \
    runtimemetadataversion skipanalyzers subsystemversion target unsafe utf8output warn warnaserror";
const READS: &str = "additionalfile analyzer analyzerconfig appconfig embed keyfile link reference resource ruleset \
    sourcelink win32icon win32manifest win32res";
const WRITES: &str = "doc out pdb refout";

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Invocation {
    /// Each with its option, which is empty for a source file.
    pub inputs: Vec<(String, Utf8PathBuf)>,
    /// By option.
    pub outputs: BTreeMap<String, Utf8PathBuf>,
}

/// The words of a response file, without their quotes.
pub fn words(text: &str) -> Result<Vec<String>, String> {
    if text.contains("\\\"") {
        return Err("the command line has an escaped quote".to_owned());
    }
    let mut is_quoted = false;
    let is_gap = |c: char| {
        is_quoted ^= c == '"';
        c.is_whitespace() && !is_quoted
    };
    Ok(text.split(is_gap).filter(|word| !word.is_empty()).map(|word| word.replace('"', "")).collect())
}

/// Fails with the reason why the outputs cannot be reused.
pub fn read(words: &[String], is_file: impl Fn(&str) -> bool) -> Result<Invocation, String> {
    let mut invocation = Invocation::default();
    let mut is_deterministic = false;
    let mut has_pdb = false;
    let is_in = |list: &str, name: &str| list.split_whitespace().any(|known| known == name);
    for word in words {
        let (switch, value) = split(word);
        let switch = switch.to_ascii_lowercase();
        let value = value.unwrap_or_default();
        let name = switch.trim_end_matches(['+', '-']);
        let is_on = !switch.ends_with('-');
        match name {
            "deterministic" => is_deterministic = is_on,
            "debug" => has_pdb = is_on && !value.eq_ignore_ascii_case("embedded"),
            "embed" if value.is_empty() => {}
            _ if is_in(PLAIN, name) => {}
            _ if is_in(WRITES, name) => drop(invocation.outputs.insert(name.to_owned(), value.into())),
            _ if name.is_empty() || is_in(READS, name) => {
                let file = file_in(name, value, &is_file).ok_or_else(|| format!("{word} names no single file"))?;
                invocation.inputs.push((name.to_owned(), file.into()));
            }
            _ => return Err(format!("the option /{name} may read or write files that etp does not track")),
        }
    }
    let assembly = invocation.outputs.get("out").ok_or("the command line names no assembly")?;
    let pdb = invocation.outputs.get("pdb").cloned().unwrap_or_else(|| assembly.with_extension("pdb"));
    invocation.outputs.remove("pdb");
    invocation.outputs.extend(has_pdb.then(|| ("pdb".to_owned(), pdb)));
    if is_deterministic { Ok(invocation) } else { Err("the build is not deterministic".to_owned()) }
}

/// An option and its value, or no option and a source file. On Unix both may start with a slash.
fn split(word: &str) -> (&str, Option<&str>) {
    let Some(rest) = word.strip_prefix(['/', '-']) else { return ("", Some(word)) };
    let (switch, value) = rest.split_once(':').map_or((rest, None), |(switch, value)| (switch, Some(value)));
    if switch.contains('/') { ("", Some(word)) } else { (switch, value) }
}

/// A resource has its name after the file, and a reference may have an alias before it.
fn file_in<'a>(option: &str, value: &'a str, is_file: impl Fn(&str) -> bool) -> Option<&'a str> {
    let part = match option {
        "resource" => value.split_once(',').map(|(file, _)| file),
        "reference" => value.split_once('=').map(|(_, file)| file),
        _ => None,
    };
    [value].into_iter().chain(part).find(|file| is_file(file))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Result<Invocation, String> {
        read(&words(text)?, |file| {
            [".cs", ".dll", ".resources"].iter().any(|it| file.ends_with(it)) && !file.contains('=')
        })
    }

    #[test]
    fn inputs_and_outputs_are_told_from_other_options() {
        let line = r#"/noconfig /Deterministic+ /debug+ /debug:portable /out:obj/A.dll /refout:"obj/r f/A.dll" /embed
            /reference:old="/l/B 1.dll" /resource:obj/a.resources,A.a /define:X;Y "my file.cs" /src/é/B.cs"#;
        let Invocation { inputs, outputs } = parse(line).unwrap();
        let files = Vec::from_iter(inputs.iter().map(|(_, file)| file.as_str()));
        assert_eq!(files, ["/l/B 1.dll", "obj/a.resources", "my file.cs", "/src/é/B.cs"]);
        assert_eq!(Vec::from_iter(outputs.values()), ["obj/A.dll", "obj/A.pdb", "obj/r f/A.dll"]);
        assert_eq!(parse("/deterministic /debug:embedded /out:A.dll").unwrap().outputs.len(), 1);
    }

    #[test]
    fn what_cannot_be_tracked_rules_reuse_out() {
        for extra in
            ["/deterministic-", "/recurse:*.cs", "@more.rsp", "/generatedfilesout:g", "/reference:System", "/new"]
        {
            assert!(parse(&format!("/deterministic+ /out:A.dll A.cs {extra}")).is_err(), "{extra}");
        }
    }
}
