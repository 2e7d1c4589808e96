//! Edits that make one method throw when it runs, and that still compile.

use super::{
    directives,
    tree::{Node, Tree},
};

/// The condition is true but no constant, so the compiler keeps the rest of the body and warns of nothing.
const THROW: &str = r#"if ("".Length == 0) throw new global::System.InvalidOperationException("etp mutation");"#;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mutation {
    /// `Type.Method`.
    pub label: String,
    pub line: u32,
    body: Body,
}

/// With offsets into the file's text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Body {
    Block { brace: usize },
    Expression { arrow: usize, end: usize, has_value: bool },
}

impl Mutation {
    /// `text` is what the mutation was found in. No line moves.
    pub fn apply(&self, text: &str) -> String {
        match self.body {
            Body::Block { brace } => format!("{} {THROW}{}", &text[..=brace], &text[brace + 1..]),
            Body::Expression { arrow, end, has_value } => {
                let keyword = if has_value { "return" } else { "" };
                let statement = &text[arrow + "=>".len()..end];
                format!("{}{{ {THROW} {keyword} {statement} }}{}", &text[..arrow], &text[end..])
            }
        }
    }
}

/// One for each method and constructor that has a body under these preprocessor symbols.
pub fn mutations(text: &str, symbols: &[String]) -> Vec<Mutation> {
    let active = directives::resolve(text, symbols).text;
    let tree = Tree::parse(&active);
    let active_starts = line_starts(&active);
    let starts = line_starts(text);
    let in_file = |offset: usize| {
        let line = active_starts.partition_point(|&start| start <= offset) - 1;
        starts[line] + offset - active_starts[line]
    };
    let mut found = Vec::new();
    for owner in tree.root().descendants().filter(|node| node.kind().ends_with("_declaration")) {
        let (Some(name), Some(members)) = (owner.field("name"), owner.child("declaration_list")) else { continue };
        let methods =
            members.children().filter(|it| matches!(it.kind(), "method_declaration" | "constructor_declaration"));
        found.extend(methods.filter(|method| !method.is_broken()).filter_map(|method| {
            let own_name = method.field("name")?;
            let label = format!("{}.{}", name.text(), own_name.text());
            Some(Mutation { label, line: own_name.line(), body: body(method, in_file)? })
        }));
    }
    found
}

fn line_starts(text: &str) -> Vec<usize> {
    [0].into_iter().chain(text.match_indices('\n').map(|(at, _)| at + 1)).collect()
}

fn body(method: Node, in_file: impl Fn(usize) -> usize) -> Option<Body> {
    if let Some(block) = method.child("block") {
        return Some(Body::Block { brace: in_file(block.span().start) });
    }
    let clause = method.child("arrow_expression_clause")?;
    let start = clause.span().start;
    let semicolon = method.child(";")?.span().start;
    // Across a directive, another set of symbols could see one brace and not the other.
    let is_unbroken = in_file(semicolon) - in_file(start) == semicolon - start;
    let has_value = returns_value(method) && clause.first()?.kind() != "throw_expression";
    is_unbroken.then(|| Body::Expression { arrow: in_file(start), end: in_file(semicolon) + 1, has_value })
}

fn returns_value(method: Node) -> bool {
    method.field("returns").map(Node::text).is_some_and(|returns| {
        if method.has_modifier("async") { returns.trim_end_matches('?').ends_with('>') } else { returns != "void" }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn mutants(members: &str) -> Vec<String> {
        let text = format!("namespace N {{ class C {{\n{members}\n}} }}");
        let members_of =
            |mutant: String| mutant[text.find('\n').unwrap() + 1..mutant.len() - 4].replace(THROW, "THROW");
        mutations(&text, &[]).iter().map(|mutation| members_of(mutation.apply(&text))).collect()
    }

    #[test]
    fn each_kind_of_body_keeps_its_statement() {
        let pairs = [
            ("int A() { return 1; }", "int A() { THROW return 1; }"),
            ("int A() => 1;", "int A() { THROW return 1; }"),
            ("ref int A() => ref a;", "ref int A() { THROW return ref a; }"),
            ("void A() => B();", "void A() { THROW B(); }"),
            ("C() : base() => a = 1;", "C() : base() { THROW a = 1; }"),
            ("Task A() => B();", "Task A() { THROW return B(); }"),
            ("async Task A() => await B();", "async Task A() { THROW await B(); }"),
            ("async Task<int> A() => await B();", "async Task<int> A() { THROW return await B(); }"),
            ("int A() => throw new E();", "int A() { THROW throw new E(); }"),
        ];
        for (method, expected) in pairs {
            assert_eq!(mutants(method)[0].split_whitespace().collect::<Vec<_>>().join(" "), expected);
        }
    }

    #[test]
    fn directives_are_kept_and_inactive_code_is_left_alone() {
        let before = "#if NEVER\r\nvoid A() {}\r\n#endif\r\nabstract void B();\r\nint D() =>\r\n#if X\r\n1\r\n#else\r\n2\r\n#endif\r\n;\r\n";
        assert_eq!(mutants(&format!("{before}void É() {{}}")), [format!("{before}void É() {{ THROW}}")]);
    }
}
