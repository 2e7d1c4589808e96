//! Finds the members that hold the edits of an F#, Visual Basic or Razor file.
//!
//! etp parses none of these languages. An edit counts as being inside a body only if the PDB maps every character of
//! it to a statement, and neither it nor that statement has a word that could declare something.

use std::ops::Range;

use crate::{
    formats::carrier::{Carrier, SourceSpan},
    model::RepoPath,
};

/// A changed file. Its texts are empty where it did not exist.
#[derive(Clone, Debug, Default)]
pub struct EditedFile {
    pub path: RepoPath,
    pub base: String,
    pub head: String,
    pub hunks: Vec<Hunk>,
}

/// A run of lines that differ, counted from 0: at the base, and at the head.
pub type Hunk = (Range<usize>, Range<usize>);

struct Language {
    /// Words that may declare something or change the meaning of other code.
    declares: &'static [&'static str],
    /// Whether the compiler maps declarations too, and not only statements.
    maps_headers: bool,
}

#[rustfmt::skip]
const FSHARP: Language = Language {
    declares: &[
        "let", "and", "member", "override", "default", "abstract", "val", "type", "module", "namespace", "open", "interface",
        "inherit", "exception", "extern", "static", "inline", "#",
    ],
    maps_headers: false,
};
#[rustfmt::skip]
const VISUAL_BASIC: Language = Language {
    declares: &[
        "public", "private", "protected", "friend", "shared", "const", "sub", "function", "property", "operator", "event",
        "class", "module", "structure", "interface", "enum", "namespace", "imports", "option", "handles", "implements",
        "inherits", "withevents", "#",
    ],
    maps_headers: true,
};
#[rustfmt::skip]
const RAZOR: Language = Language {
    declares: &[
        "public", "private", "protected", "internal", "static", "const", "override", "class", "struct", "record", "enum",
        "void", "@", "#",
    ],
    maps_headers: true,
};

/// The indexes, among the carrier's members, of those that hold the edits; or why an edit may be more than that.
pub fn edited_members(file: &EditedFile, carrier: &Carrier) -> Result<Vec<usize>, &'static str> {
    let language = language_of(file, carrier)?;
    let document = carrier.document_of(&file.path).ok_or("the PDB does not list it")?;
    let base = Text::new(&file.base);
    let head = Text::new(&file.head);
    let mut statements = Vec::new();
    for (member, found) in carrier.members().enumerate() {
        let own = found.spans.iter().filter(|span| span.0 == document);
        statements.extend(own.map(|&SourceSpan(_, start, end)| (head.offset(start)..head.offset(end), member)));
    }
    let mut members = Vec::new();
    for (old, new) in file.hunks.iter().flat_map(line_by_line) {
        let (old, new) = differing(&base, base.bytes_of(&old), &head, head.bytes_of(&new));
        let mut words = base.words_around(old.clone()).chain(head.words_around(new.clone()));
        if words.any(|word| language.declares(word)) {
            return Err("an edit may change a declaration");
        }
        if file.path.has_extension("fs") && file.head[..new.end].contains("inline") {
            return Err("an edit may be in an inline function, which is copied into its callers");
        }
        let holders = holders(&statements, &head, new, base.text[old].contains('\n'));
        for (statement, member) in holders.ok_or("the PDB maps an edit to no statement")? {
            if language.maps_headers
                && head.words_around(statement.clone()).any(|word| word != "@" && language.declares(word))
            {
                return Err("an edit may change a declaration");
            }
            members.push(*member);
        }
    }
    Ok(members)
}

fn language_of(file: &EditedFile, carrier: &Carrier) -> Result<&'static Language, &'static str> {
    let is = |extension| file.path.has_extension(extension);
    let moves_lines = file.hunks.iter().any(|(old, new)| old.len() != new.len());
    if file.base.is_empty() || file.head.is_empty() {
        Err("it was added or deleted")
    } else if renumbers_lines(&file.head) {
        Err("it has a directive or a line break that the PDB counts differently")
    } else if moves_lines && (file.head.contains("__LINE__") || takes_line_numbers(carrier)) {
        Err("lines have moved, and code is given their numbers")
    } else if is("fs") && carrier.optimized {
        Err("the F# optimizer copies functions into their callers")
    } else if is("fs") {
        Ok(&FSHARP)
    } else if is("vb") {
        Ok(&VISUAL_BASIC)
    } else if is("razor") || is("cshtml") {
        Ok(&RAZOR)
    } else {
        Err("etp does not know its language")
    }
}

/// Whether the PDB's line numbers may differ from those that line feeds give.
pub fn renumbers_lines(text: &str) -> bool {
    let is_directive = |line: &str| {
        let rest = line.trim_start().strip_prefix('#').unwrap_or_default().trim_start();
        rest.starts_with("line") || rest.starts_with("ExternalSource") || rest.starts_with(|c: char| c.is_ascii_digit())
    };
    text.lines().any(|line| is_directive(line) || line.contains(['\r', '\u{85}', '\u{2028}', '\u{2029}']))
}

fn takes_line_numbers(carrier: &Carrier) -> bool {
    carrier.member_names.iter().any(|member| carrier.spelling(member.owner).1 == "CallerLineNumberAttribute")
}

impl Language {
    fn declares(&self, word: &str) -> bool {
        self.declares.iter().any(|known| known.eq_ignore_ascii_case(word))
    }
}

/// Lines that were edited in place are compared in pairs, so that what lies between two edits does not count as edited.
fn line_by_line((old, new): &Hunk) -> Vec<Hunk> {
    if old.len() == new.len() {
        old.clone().zip(new.clone()).map(|(old, new)| (old..old + 1, new..new + 1)).collect()
    } else {
        vec![(old.clone(), new.clone())]
    }
}

/// The two ranges without the characters that both start and end with.
fn differing(base: &Text, old: Range<usize>, head: &Text, new: Range<usize>) -> (Range<usize>, Range<usize>) {
    let length = |(a, b): (char, char)| (a == b).then(|| a.len_utf8());
    let before = &base.text[old.clone()];
    let after = &head.text[new.clone()];
    let start: usize = before.chars().zip(after.chars()).map_while(length).sum();
    let end: usize = before[start..].chars().rev().zip(after[start..].chars().rev()).map_while(length).sum();
    (old.start + start..old.end - end, new.start + start..new.end - end)
}

/// The statements that hold an edit, if they hold all of it. A deletion is held by what stands next to it.
fn holders<'a>(
    statements: &'a [(Range<usize>, usize)],
    head: &Text,
    edit: Range<usize>,
    removes_lines: bool,
) -> Option<Vec<&'a (Range<usize>, usize)>> {
    let visible = |range: Range<usize>| {
        head.text[range.clone()].char_indices().filter(|(_, c)| !c.is_whitespace()).map(move |(at, _)| range.start + at)
    };
    let mut places: Vec<_> = visible(edit.clone()).collect();
    let is_deletion = places.is_empty();
    if is_deletion {
        places.extend(visible(0..edit.start).next_back().into_iter().chain(visible(edit.end..head.text.len()).next()));
    }
    let first = *places.first()?;
    let last = *places.last()?;
    let near: Vec<_> = statements.iter().filter(|(span, _)| span.start <= last && first < span.end).collect();
    let is_held = |at: &usize| near.iter().any(|(span, _)| span.contains(at));
    let trims_statement =
        is_deletion && !removes_lines && near.iter().any(|(span, _)| span.end == edit.start || span.start == edit.end);
    (trims_statement || places.iter().all(is_held)).then_some(near)
}

struct Text<'a> {
    text: &'a str,
    line_starts: Vec<usize>,
}

impl<'a> Text<'a> {
    fn new(text: &'a str) -> Self {
        Self { text, line_starts: std::iter::once(0).chain(text.match_indices('\n').map(|(at, _)| at + 1)).collect() }
    }

    fn bytes_of(&self, lines: &Range<usize>) -> Range<usize> {
        let start = |line: usize| self.line_starts.get(line).copied().unwrap_or(self.text.len());
        start(lines.start)..start(lines.end)
    }

    /// From a line and a column in UTF-16 units, both counted from 1.
    fn offset(&self, (line, column): (u32, u32)) -> usize {
        let line = self.bytes_of(&((line as usize).saturating_sub(1)..line as usize));
        let mut units = 1;
        let found = self.text[line.clone()].char_indices().find(|(_, c)| {
            units += c.len_utf16();
            units > column as usize
        });
        found.map_or(line.end, |(at, _)| line.start + at)
    }

    /// The whole words that a range touches. `#` and `@` are words of their own.
    fn words_around(&self, range: Range<usize>) -> impl Iterator<Item = &'a str> {
        let is_letter = |c: char| c.is_alphanumeric() || c == '_';
        let start = self.text[..range.start].trim_end_matches(is_letter).len();
        let end = self.text.len() - self.text[range.end.max(range.start)..].trim_start_matches(is_letter).len();
        let text = &self.text[start..end];
        text.split(move |c| !is_letter(c)).chain(text.matches(['#', '@']))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        formats::carrier::{CompiledMember, CompiledType, Document, MemberId, TypeId},
        sys::Digest,
    };

    /// In `head`, each `«…»` is a statement and a member of its own.
    fn members(name: &str, base: &str, head: &str) -> Result<Vec<usize>, &'static str> {
        let mut place = (1, 1);
        let mut start = (1, 1);
        let mut members = Vec::new();
        for c in head.chars() {
            match c {
                '«' => start = place,
                '»' => members.push(CompiledMember {
                    name: MemberId(0),
                    flags: 0,
                    implements: Vec::new(),
                    attributes: Vec::new(),
                    signature_hash: 0,
                    body_hash: 0,
                    references: Vec::new(),
                    spans: vec![SourceSpan(0, start, place)],
                }),
                '\n' => place = (place.0 + 1, 1),
                _ => place.1 += c.len_utf16() as u32,
            }
        }
        let interfaces = Vec::new();
        let attributes = Vec::new();
        let types = vec![CompiledType {
            name: TypeId(0),
            outer: None,
            flags: 0,
            base: None,
            interfaces,
            attributes,
            hash: 0,
            members,
        }];
        let documents = vec![Document::Source { path: name.into(), sha256: Digest::default() }];
        let pairs =
            base.lines().zip(head.lines()).enumerate().filter(|(_, (old, new))| *old != new.replace(['«', '»'], ""));
        let hunks = match (base.lines().count(), head.lines().count()) {
            (old, new) if old == new => pairs.map(|(line, _)| (line..line + 1, line..line + 1)).collect(),
            (old, new) => vec![(0..old, 0..new)],
        };
        let file = EditedFile { path: name.into(), base: base.into(), head: head.replace(['«', '»'], ""), hunks };
        edited_members(&file, &Carrier { types, documents, ..Carrier::default() })
    }

    #[test]
    fn an_edit_inside_a_statement_belongs_to_its_member() {
        assert_eq!(members("a.fs", "let f x = x\nlet g x = x + 1", "let f x = «x»\nlet g x = «x + 2»"), Ok(vec![1]));
        assert_eq!(members("a.fs", "let f x = x + 1\nlet g x = x", "let f x = «x»\nlet g x = «x»"), Ok(vec![0]));
        assert_eq!(members("a.razor", "<b>🦀é @(1 + 1)</b>", "<b>🦀é @(«1 + 2»)</b>"), Ok(vec![0]));
        assert_eq!(
            members("a.vb", "  A()\n  C()", "  «A()»\n  «B()»\n  «C()»").map(|found| found.contains(&1)),
            Ok(true)
        );
        assert_eq!(members("a.vb", "  A()\n  B()\n  C()", "  «A()»\n  «C()»"), Ok(vec![0, 1]));
    }

    #[test]
    fn anything_else_is_in_doubt() {
        let edits = [
            ("a.fs", "let f (x: int) = x", "let f (x: byte) = «x»"),
            ("a.fs", "let inline f x = x + 1", "let inline f x = «x + 2»"),
            ("a.fs", "let f x = x\nlet g x = 1\nlet h x = x", "let f x = «x»\nlet h x = «x»"),
            ("a.fs", "# 5 \"b.fs\"\nlet f x = 1", "# 5 \"b.fs\"\nlet f x = «2»"),
            ("a.vb", "Function F(x As Long)", "«Function F(x As Byte)»"),
            ("a.vb", "Const Size = 1", "Const Size = 2"),
            ("a.vb", "A()\nEnd Sub\nSub B()\nC()", "«A()»\n«C()»"),
            ("a.razor", "<b>@Name</b>", "<i>@«Name»</i>"),
            ("a.razor", "@code { public int Size = 1; }", "@code { «public long Size = 1;» }"),
            ("a.razor", "", "@«Name»"),
            ("a.fsi", "val f: int", "val f: «byte»"),
        ];
        for (name, base, head) in edits {
            assert!(members(name, base, head).is_err(), "{head}");
        }
    }
}
