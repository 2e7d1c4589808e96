//! Resolves `#if` before parsing: tree-sitter loses whole methods to a directive in the middle of a construct.

use std::collections::BTreeSet;

/// A file as one set of symbols sees it.
pub struct Resolved {
    /// The text with directives and inactive lines emptied. Line numbers are kept.
    pub text: String,
    /// The active `#define`, `#undef`, `#nullable` and `#line` lines.
    pub scope_directives: String,
}

pub fn resolve(text: &str, symbols: &[String]) -> Resolved {
    let mut resolved = Resolved { text: String::with_capacity(text.len()), scope_directives: String::new() };
    let mut previous_code = "";
    walk(text, symbols, |line, role| match role {
        Role::Code => {
            resolved.text.push_str(line);
            if !line.trim().is_empty() && !line.trim_start().starts_with("//") {
                previous_code = line;
            }
        }
        Role::Directive(keyword @ ("define" | "undef" | "nullable" | "line"), argument) => {
            // The line before it pins its place, so that moving it counts as a change.
            resolved.scope_directives.extend(previous_code.split_whitespace().chain([keyword, argument, ";"]));
            resolved.text.push('\n');
        }
        Role::Directive(..) | Role::Inactive => resolved.text.push('\n'),
    });
    resolved
}

/// For each line, whether the compiler reads it under these symbols.
pub fn active_lines(text: &str, symbols: &[String]) -> Vec<bool> {
    let mut active = Vec::new();
    walk(text, symbols, |_, role| active.push(!matches!(role, Role::Inactive)));
    active
}

/// The symbols that the file's conditions test.
pub fn tested_symbols(text: &str) -> BTreeSet<&str> {
    let conditions = text.lines().filter_map(directive).filter(|(keyword, _)| matches!(*keyword, "if" | "elif"));
    let words = conditions.flat_map(|(_, condition)| condition.split(|c| !is_symbol_char(c)));
    words.filter(|word| !matches!(*word, "" | "true" | "false")).collect()
}

const KEYWORDS: &[&str] = &[
    "if",
    "elif",
    "else",
    "endif",
    "define",
    "undef",
    "nullable",
    "line",
    "region",
    "endregion",
    "pragma",
    "error",
    "warning",
    "r",
    "load",
];

enum Role<'a> {
    Code,
    Directive(&'a str, &'a str),
    Inactive,
}

struct Branch {
    active: bool,
    /// An earlier branch was taken, or the whole `#if` is inactive.
    settled: bool,
}

fn walk<'a>(text: &'a str, symbols: &'a [String], mut visit: impl FnMut(&'a str, Role<'a>)) {
    let mut defined: BTreeSet<&str> = symbols.iter().map(String::as_str).collect();
    let mut branches: Vec<Branch> = Vec::new();
    let mut open = Open::Nothing;
    for line in text.split_inclusive('\n') {
        let active = branches.last().is_none_or(|branch| branch.active);
        let Some((keyword, argument)) = directive(line).filter(|_| open == Open::Nothing) else {
            if active {
                open = open.after(line.as_bytes());
            }
            visit(line, if active { Role::Code } else { Role::Inactive });
            continue;
        };
        match (keyword, branches.last_mut()) {
            ("if", _) => {
                let taken = active && holds(argument, &defined);
                branches.push(Branch { active: taken, settled: taken || !active });
            }
            ("elif" | "else", Some(branch)) => {
                branch.active = !branch.settled && (keyword == "else" || holds(argument, &defined));
                branch.settled |= branch.active;
            }
            ("endif", _) => drop(branches.pop()),
            ("define", _) if active => drop(defined.insert(argument)),
            ("undef", _) if active => drop(defined.remove(argument)),
            _ => {}
        }
        visit(line, if active { Role::Directive(keyword, argument) } else { Role::Inactive });
    }
}

fn directive(line: &str) -> Option<(&str, &str)> {
    let rest = line.trim_start().strip_prefix('#')?.trim_start();
    let (keyword, argument) = rest.split_at(rest.find(|c: char| !c.is_ascii_alphabetic()).unwrap_or(rest.len()));
    let is_known = KEYWORDS.contains(&keyword) || rest.starts_with(['!', ':']);
    is_known.then(|| (keyword, argument.split("//").next().unwrap_or_default().trim()))
}

/// What is still open at the end of a line. A `#` inside a comment or a string starts no directive.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Open {
    Nothing,
    Comment,
    Verbatim,
    /// A verbatim string with holes.
    Interpolated,
    Raw(usize),
}

impl Open {
    fn after(mut self, line: &[u8]) -> Self {
        let mut at = 0;
        while at < line.len() {
            let rest = &line[at..];
            let quotes = rest.iter().take_while(|&&byte| byte == b'"').count();
            let (next, step) = match (self, rest) {
                (Self::Comment, [b'*', b'/', ..]) => (Self::Nothing, 2),
                (Self::Interpolated, [b'{', b'{', ..]) => (self, 2),
                (Self::Interpolated, [b'{', ..]) => (self, hole_length(rest)),
                (Self::Verbatim | Self::Interpolated, _) if quotes % 2 == 1 => (Self::Nothing, quotes),
                (Self::Raw(fence), _) if quotes >= fence => (Self::Nothing, quotes),
                (Self::Nothing, [b'/', b'/', ..]) => break,
                (Self::Nothing, [b'/', b'*', ..]) => (Self::Comment, 2),
                (Self::Nothing, [b'@', b'"', ..]) => (Self::Verbatim, 2),
                (Self::Nothing, [b'@', b'$', b'"', ..] | [b'$', b'@', b'"', ..]) => (Self::Interpolated, 3),
                (Self::Nothing, _) if quotes >= 3 => (Self::Raw(quotes), quotes),
                (Self::Nothing, [b'"' | b'\'', ..]) => (Self::Nothing, quoted_length(rest)),
                _ => (self, quotes.max(1)),
            };
            (self, at) = (next, at + step);
        }
        self
    }
}

/// To the closing brace, or the end of the line.
fn hole_length(text: &[u8]) -> usize {
    let mut at = 1;
    while at < text.len() && text[at] != b'}' {
        at += if text[at] == b'"' { quoted_length(&text[at..]) } else { 1 };
    }
    at + 1
}

fn quoted_length(text: &[u8]) -> usize {
    let mut at = 1;
    while at < text.len() && text[at] != text[0] {
        at += if text[at] == b'\\' { 2 } else { 1 };
    }
    at + 1
}

fn is_symbol_char(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

fn holds(condition: &str, defined: &BTreeSet<&str>) -> bool {
    Condition { rest: condition, defined }.binary(0, 0)
}

struct Condition<'a> {
    rest: &'a str,
    defined: &'a BTreeSet<&'a str>,
}

impl Condition<'_> {
    const LEVELS: [&'static [&'static str]; 3] = [&["||"], &["&&"], &["==", "!="]];
    const MAX_DEPTH: usize = 100;

    fn binary(&mut self, level: usize, depth: usize) -> bool {
        let Some(operators) = Self::LEVELS.get(level) else { return self.unary(depth) };
        let mut value = self.binary(level + 1, depth);
        while let Some(&operator) = operators.iter().find(|operator| self.eat(operator)) {
            let right = self.binary(level + 1, depth);
            value = match operator {
                "||" => value || right,
                "&&" => value && right,
                "==" => value == right,
                _ => value != right,
            };
        }
        value
    }

    fn unary(&mut self, depth: usize) -> bool {
        if depth > Self::MAX_DEPTH {
            return true;
        }
        if self.eat("!") {
            return !self.unary(depth + 1);
        }
        if self.eat("(") {
            let value = self.binary(0, depth + 1);
            self.eat(")");
            return value;
        }
        let symbol;
        (symbol, self.rest) = self.rest.split_at(self.rest.find(|c| !is_symbol_char(c)).unwrap_or(self.rest.len()));
        symbol == "true" || self.defined.contains(symbol)
    }

    fn eat(&mut self, token: &str) -> bool {
        self.rest = self.rest.trim_start();
        self.rest.strip_prefix(token).map(|rest| self.rest = rest).is_some()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kept(text: &str, symbols: &[&str]) -> String {
        let symbols: Vec<String> = symbols.iter().map(|symbol| symbol.to_string()).collect();
        resolve(text, &symbols).text.split_whitespace().collect()
    }

    #[test]
    fn takes_one_branch() {
        let text = "#if A && !(B || false)\n1\n#elif B == true\n2\n#if A\n3\n#endif\n#else\n4\n#endif\n5";
        assert_eq!([kept(text, &["A"]), kept(text, &["A", "B"]), kept(text, &[])], ["15", "235", "45"]);
    }

    #[test]
    fn the_file_can_define_and_undefine() {
        assert_eq!(kept("#define A\n#undef B\n#if A && !B // why\n1\n#endif", &["B"]), "1");
    }

    #[test]
    fn a_hash_inside_a_string_or_comment_is_text() {
        for text in
            ["@\"a\"\"\n#if X\n\"", "\"\"\"\n#if X\n\"\"\"", "/*\n#if X\n*/", "$@\"{Join(\", \", a)}\n#if X\n\""]
        {
            assert_eq!(resolve(text, &[]).text, text);
        }
        assert_eq!(kept("\"/*\" '\"' // @\"\n#if X\n1\n#endif", &[]), "\"/*\"'\"'//@\"");
    }
}
