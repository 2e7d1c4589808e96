//! From C# text to the code graph: one [`Unit`] for each file, made without looking at any other.

mod attributes;
mod calls;
mod code;
mod declarations;
mod directives;
mod effects;
mod encoding;
mod generics;
mod keywords;
mod literals;
mod locals;
mod markup;
mod members;
pub mod mutation;
mod paths;
mod recovery;
mod routers;
mod tree;
mod types;
mod unread;

pub use directives::active_lines;

use xxhash_rust::xxh3::xxh3_64_with_seed;

use self::declarations::File;
use crate::{
    graph::{
        Name, UnitBuilder,
        unit::{Unit, Use},
    },
    model::{RepoPath, project::Using},
};

/// A larger file is not parsed, since its tree would take a hundred times its size in memory.
const LARGEST_PARSED: usize = 4 << 20;

/// Summarises a file of C# or markup, as compiled with each of the sets of preprocessor symbols.
/// The result depends on the arguments alone.
pub fn summarize(path: &RepoPath, bytes: &[u8], symbol_sets: &[Vec<String>], code_page: Option<u32>) -> Unit {
    let encoding::Decoded { text, guess_hash } = encoding::decode(bytes, code_page);
    if ["razor", "cshtml", "xaml", "axaml"].iter().any(|extension| path.has_extension(extension)) {
        return markup::summarize(path, &text);
    }
    if text.len() > LARGEST_PARSED {
        let mut builder = UnitBuilder::default();
        let assembly_code = builder.code(literals::wild_uses(&text));
        return Unit { in_doubt: true, assembly_code, ..builder.unit };
    }
    let mut file = File::new(UnitBuilder::default());
    let variants = variants(&text, symbol_sets);
    for (symbols, bits) in &variants {
        let resolved = directives::resolve(&text, symbols);
        file.read(&recovery::parse(&resolved.text), *bits, &resolved.scope_directives);
    }
    let unit = file.finish(variants.iter().fold(0, |all, (_, bits)| all | bits));
    Unit { documentation_hash: documentation_hash(&text), scope_hash: unit.scope_hash ^ guess_hash, ..unit }
}

fn documentation_hash(text: &str) -> Option<u64> {
    let mut hash = None;
    let mut follows_comment = false;
    let mut in_block = false;
    for line in text.lines().map(str::trim).filter(|line| !line.is_empty()) {
        in_block |= line.starts_with("/**");
        let is_comment = in_block || line.starts_with("///");
        if is_comment || follows_comment {
            let covered = if is_comment { line } else { line.split(['=', '{']).next().unwrap_or(line) };
            hash = Some(xxh3_64_with_seed(covered.as_bytes(), hash.unwrap_or(0)));
        }
        (follows_comment, in_block) = (is_comment, in_block && !line.contains("*/"));
    }
    hash
}

/// The unit of the C# that the build writes for a project: its global usings, and code that may name any of `words`.
pub fn summarize_written(usings: &[Using], words: impl IntoIterator<Item = Name>) -> Unit {
    let mut builder = UnitBuilder::default();
    for using in usings {
        types::import_from_text(&mut builder, using);
    }
    let written_code = builder.code(words.into_iter().map(Use::Wild));
    Unit { written_code, ..builder.unit }
}

/// The sets of symbols that this file tells apart, each with a bit for every set of the project that it stands for.
fn variants(text: &str, symbol_sets: &[Vec<String>]) -> Vec<(Vec<String>, u32)> {
    let tested = directives::tested_symbols(text);
    let relevant = |set: &Vec<String>| {
        tested.iter().filter(|&symbol| set.iter().any(|own| own == symbol)).map(|symbol| symbol.to_string()).collect()
    };
    let mut sets: Vec<Vec<String>> = symbol_sets.iter().map(relevant).collect();
    if sets.is_empty() {
        sets.push(Vec::new());
    }
    // A target, a package or the command line may define a symbol that evaluation does not show.
    let unseen =
        tested.iter().filter(|symbol| !is_framework_symbol(symbol) && !sets.iter().flatten().any(|own| own == *symbol));
    let unseen: Vec<String> = unseen.map(|symbol| symbol.to_string()).collect();
    sets.extend(sets.clone().into_iter().map(|set| [set, unseen.clone()].concat()));

    let mut variants: Vec<(Vec<String>, u32)> = Vec::new();
    for (index, set) in sets.into_iter().enumerate() {
        let bit = 1 << (index % 32);
        match variants.iter_mut().find(|(known, _)| *known == set) {
            Some((_, bits)) => *bits |= bit,
            None => variants.push((set, bit)),
        }
    }
    variants
}

fn is_framework_symbol(symbol: &str) -> bool {
    let versioned = |rest: &str| rest.is_empty() || rest.starts_with(|c: char| c.is_ascii_digit());
    ["NET", "NETSTANDARD", "NETCOREAPP", "NETFRAMEWORK"]
        .iter()
        .any(|family| symbol.strip_prefix(family).is_some_and(versioned))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_past_the_limit_is_in_doubt_and_may_use_all_that_it_spells() {
        let text = format!("class A {{ int B() => Prices.Taxed(1); }}{}", " ".repeat(LARGEST_PARSED));
        let unit = summarize(&"A.cs".into(), text.as_bytes(), &[], None);
        assert!(unit.in_doubt && unit.types.is_empty());
        assert!(unit.code(unit.assembly_code).contains(&Use::Wild(Name::of("Taxed"))));
    }
}
