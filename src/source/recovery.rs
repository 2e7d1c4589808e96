//! Keeps a parse error within the member that holds it.
//!
//! The parser's own recovery may lose the members around an error. So each body that does not parse alone is emptied,
//! the file is parsed again, and those bodies are read as text that may name anything.

use std::ops::Range;

use super::tree::{Node, Tree};

const TYPE_KEYWORDS: &[&str] = &["class", "extension", "interface", "namespace", "record", "struct", "union"];

/// The tree of the file. If an error lies outside all bodies, it is the parser's own reading.
pub fn parse(text: &str) -> Tree<'_> {
    let tree = Tree::parse(text);
    if !tree.root().is_broken() {
        return tree;
    }
    let tokens: Vec<Node> = tree.root().descendants().filter(|node| node.is_token()).collect();
    let bodies = broken_bodies(text, &tokens);
    Tree::parse_without(text, &bodies).unwrap_or(tree)
}

/// The blocks and the expressions of members, in order.
fn broken_bodies(text: &str, tokens: &[Node]) -> Vec<Range<usize>> {
    let is_broken = |member: &str| Tree::parse(&format!("class C {{ {member}\n}}")).root().is_broken();
    let mut bodies = Vec::new();
    let mut header = 0;
    let mut at = 0;
    while let Some(token) = tokens.get(at) {
        let last = match token.kind() {
            "(" | "[" => {
                at = end_of(tokens, at, &[")", "]"]).unwrap_or(at) + 1;
                continue;
            }
            "{" if declares_type(&tokens[header..at]) => at,
            "}" | ";" => at,
            "{" => {
                let Some(last) = end_of(tokens, at, &["}"]) else { break };
                let end = tokens[last].span().end;
                if is_broken(&text[tokens[header].span().start..end]) {
                    bodies.push(token.span().start..end);
                }
                last
            }
            "=" | "=>" => {
                let Some(last) = end_of(tokens, at, &[";"]) else { break };
                let value = token.span().end..tokens[last].span().start;
                let is_alias = tokens[header..at].iter().any(|word| word.text() == "using");
                let declares_more = token.kind() == "=" && may_declare_another_field(&tokens[at..=last]);
                if !is_alias && !declares_more && is_broken(&format!("C f {}{};", token.text(), &text[value.clone()])) {
                    bodies.push(value);
                }
                last
            }
            _ => {
                at += 1;
                continue;
            }
        };
        at = last + 1;
        header = at;
    }
    bodies
}

/// The first of these tokens, from `start` on, after which no bracket is open.
fn end_of(tokens: &[Node], start: usize, kinds: &[&str]) -> Option<usize> {
    // In a block that does not parse, only the braces can be trusted to pair up.
    let in_block = tokens[start].kind() == "{";
    let counts_all = !in_block && kinds != [";"];
    let mut depth = 0;
    for (index, token) in tokens.iter().enumerate().skip(start) {
        match token.kind() {
            "{" => depth += 1,
            "}" => depth -= 1,
            "(" | "[" if counts_all => depth += 1,
            ")" | "]" if counts_all => depth -= 1,
            _ => {}
        }
        if depth < 0 {
            return None;
        }
        if depth == 0 && kinds.contains(&token.kind()) {
            return Some(index);
        }
    }
    None
}

/// A method has the same keywords only in its constraints, or as the names of its parameters.
fn declares_type(header: &[Node]) -> bool {
    let opens = |pair: &[Node]| {
        let is_named = pair[1].text().starts_with(|c: char| c.is_alphabetic() || "_@".contains(c));
        TYPE_KEYWORDS.contains(&pair[0].text()) && (is_named || pair[0].text() == "extension" && pair[0] == header[0])
    };
    let constraints = header.iter().position(|word| word.text() == "where").unwrap_or(header.len());
    header[..constraints].windows(2).any(opens)
}

fn may_declare_another_field(tokens: &[Node]) -> bool {
    tokens.windows(3).any(|run| run[0].kind() == "," && matches!(run[2].kind(), "=" | ";"))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The names of the members that are sound, and of those that are not.
    fn members(broken: &str) -> [Vec<String>; 2] {
        let text = format!("namespace N {{ class C<T> where T : class {{ int A() => 1; {broken} void Z() {{ }} }} }}");
        let tree = parse(&text);
        assert!(!tree.has_loose_error(), "{broken}");
        let list = tree.root().descendants().filter(|node| node.kind() == "declaration_list").last().unwrap();
        let name = |member: Node| member.field("name").map_or("field", Node::text).to_owned();
        [false, true].map(|wanted| list.children().filter(|it| it.is_broken() == wanted).map(name).collect())
    }

    #[test]
    fn an_error_stays_in_its_member() {
        for (broken, name) in [
            ("void B<U>() where U : class { if (( class x ]; }", "B"),
            ("int B() => 1 +* ) public F(;", "B"),
            ("int B { get { return ) namespace; } }", "B"),
            ("int B { get; } = ) 1;", "B"),
            ("int b = new ) void { 1 };", "field"),
        ] {
            assert_eq!(members(broken), [vec!["A", "Z"], vec![name]], "{broken}");
        }
    }

    #[test]
    fn an_error_in_a_header_is_not_hidden() {
        assert!(parse("class C { void A( { } void B() { } }").has_loose_error());
    }
}
