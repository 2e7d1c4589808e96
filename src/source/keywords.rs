//! Valid C# that the grammar misreads, above all contextual keywords that stand as names. It takes some of them for the
//! keyword, and then fails or, worse, reads the code as something else: `async ? F(a) : F(b)` loses both calls.

use std::borrow::Cow;

/// Keywords after which no expression can follow.
const MODIFIERS: &[&str] = &[
    "async",
    "closed",
    "extension",
    "file",
    "partial",
    "record",
    "required",
    "safe",
    "scoped",
    "union",
    "var",
    "yield",
];

/// Keywords after which an expression or a pattern can follow.
const OPERATORS: &[&str] = &[
    "and", "await", "by", "equals", "from", "group", "into", "join", "let", "not", "on", "or", "orderby", "select",
    "when", "where", "with",
];

/// The words that can follow a value, and never follow one of the keywords.
const AFTER_VALUE: &[&str] = &["as", "in", "is", "switch"];

/// The further words that can follow a value in a query, a pattern or a `with` expression.
const CONTINUES_CLAUSE: &[&str] = &["ascending", "descending", "group", "select"];

/// How far the end of a lambda's parameters is looked for.
const LONGEST_PARAMETERS: usize = 4096;

/// The text for the parser, in which each such name starts with a capital. No byte moves, and the tree reads the
/// original text, so it does no harm that words in strings and comments change too.
pub fn disguise(text: &str) -> Cow<'_, [u8]> {
    let bytes = text.as_bytes();
    let mut disguised = Cow::Borrowed(bytes);
    let mut start = 0;
    while start < text.len() {
        let length = word_length(&bytes[start..]);
        if length == 0 {
            start += 1;
            continue;
        }
        let end = start + length;
        let before = &bytes[..start];
        let word = &text[start..end];
        let after = &text[end..];
        let next = text.len() - after.trim_start().len();
        match word {
            // The grammar cannot dereference a cast here, but it can negate one.
            "in" | "out" | "ref" if text[next..].starts_with("*(") => disguised.to_mut()[next] = b'-',
            // Generators take an accessor as the target of an attribute. It is read as one more attribute.
            "get" | "set" | "init" if before.ends_with(b"[") && text[next..].starts_with(':') => {
                disguised.to_mut()[next] = b','
            }
            _ if is_name(before, word, after) => disguised.to_mut()[start].make_ascii_uppercase(),
            _ => {}
        }
        start = end;
    }
    disguised
}

fn word_length(text: &[u8]) -> usize {
    text.iter().take_while(|&&byte| byte.is_ascii_alphanumeric() || byte == b'_' || !byte.is_ascii()).count()
}

fn is_name(before: &[u8], word: &str, after: &str) -> bool {
    let is_modifier = MODIFIERS.contains(&word);
    if !is_modifier && !OPERATORS.contains(&word) {
        return false;
    }
    if before.ends_with(b".") && !before.ends_with(b"..") {
        return true;
    }
    let after = skip_trivia(after);
    let next_word = &after[..word_length(after.as_bytes())];
    match after.as_bytes() {
        [b'.', b'0'..=b'9' | b'.', ..] => is_modifier,
        [b'=' | b',' | b')' | b';' | b'.' | b'?' | b':' | b']' | b'}' | b'/' | b'%' | b'|', ..] => true,
        [b'!' | b'+' | b'-' | b'*' | b'&' | b'^', b'=', ..] | [b'&', b'&', ..] => true,
        [b'+', b'+', b';' | b')', ..] | [b'-', b'-', b';' | b')', ..] => true,
        [b'<', ..] if word == "extension" => false,
        [b'<' | b'>', ..] => is_modifier || word == "await",
        [b'!' | b'+' | b'-' | b'*' | b'&' | b'^' | b'[', ..] => is_modifier,
        [b'{', ..] => is_modifier || word == "await",
        [b'(', ..] => word == "async" && !starts_lambda(after),
        _ if AFTER_VALUE.contains(&next_word) => true,
        _ if word == "async" => {
            let is_clause = OPERATORS.contains(&next_word) || CONTINUES_CLAUSE.contains(&next_word);
            is_clause && !skip_trivia(&after[next_word.len()..]).starts_with("=>")
        }
        _ => false,
    }
}

/// Whether the parentheses at the start may be a lambda's parameters.
fn starts_lambda(text: &str) -> bool {
    let mut depth = 0;
    for (at, byte) in text.bytes().enumerate().take(LONGEST_PARAMETERS) {
        match byte {
            b'(' => depth += 1,
            b')' if depth == 1 => return skip_trivia(&text[at + 1..]).starts_with("=>"),
            b')' => depth -= 1,
            _ => {}
        }
    }
    true
}

fn skip_trivia(mut text: &str) -> &str {
    loop {
        text = text.trim_start();
        let end = match text.as_bytes() {
            [b'/', b'/', ..] => "\n",
            [b'/', b'*', ..] => "*/",
            _ => return text,
        };
        text = text[2..].split_once(end).map_or("", |(_, rest)| rest);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::source::tree::Tree;

    fn calls_in(body: &str) -> Option<usize> {
        let text = format!("class C {{ object M() {{ {body} }} }}");
        let tree = Tree::parse(&text);
        let calls = tree.root().descendants().filter(|node| node.kind() == "invocation_expression").count();
        (!tree.root().is_broken()).then_some(calls)
    }

    #[test]
    fn every_keyword_can_name_a_variable() {
        let bodies = [
            "return N ? F(a) : F(b);",
            "var N = F(a); N = F(N); return N;",
            "N += F(a); N++; return a ? N : F(N: N);",
            "foreach (var N in F(a)) N.Run();",
            "if (N is null || N /* why */ && F(a)) return F(x.N);",
            "return F(N => F(N switch { _ => N }));",
        ];
        for name in MODIFIERS.iter().chain(OPERATORS).chain(&["field", "value", "get", "global", "nameof"]) {
            for body in bodies.map(|body| body.replace('N', name)) {
                assert_eq!(calls_in(&body), Some(2), "{body}");
            }
        }
    }

    #[test]
    fn a_dereferenced_cast_and_an_accessor_as_a_target_parse() {
        assert_eq!(calls_in("ref T a = ref *(T*)null; return ref *(T*)F(in *(int*)null);"), Some(1));
        assert!(!Tree::parse("class C { [set: A(1)] int a; }").root().is_broken());
    }

    #[test]
    fn keywords_stay_keywords() {
        for text in [
            "async Task M() { await [a]; await (b); await -c; F(async (x) => 1, async x => 2); }",
            "x is not < 1 and > 2 or .5 when !a",
            "from a in b where !a select -a",
            "extension<T>(T a) { required (int, int) P; var (a, b) = c with { }; [.. await d] }",
        ] {
            assert_eq!(disguise(text), text.as_bytes());
        }
    }
}
