//! Edits that break one member, and that nearly always still compile: it throws, returns nothing, or has another constant.

use super::{
    directives,
    tree::{Node, Tree},
};

/// The condition is true but no constant, so the compiler keeps the rest of the body and warns of nothing.
const THROW: &str = r#"if ("".Length == 0) throw new global::System.InvalidOperationException("etp mutation");"#;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mutation {
    /// `Type.Member`.
    pub label: String,
    pub line: u32,
    /// Whether it looks like code that runs for one test and leaves its result for others.
    pub may_run_once: bool,
    body: Body,
}

/// With offsets into the file's text.
#[derive(Clone, Debug, PartialEq, Eq)]
enum Body {
    Block { brace: usize },
    Expression { arrow: usize, end: usize, has_value: bool },
    Value { start: usize, end: usize, other: String },
}

impl Mutation {
    /// What it does, in a few words. Empty if it throws.
    pub fn change(&self) -> String {
        match &self.body {
            Body::Value { other, .. } => format!(" with {other}"),
            _ => String::new(),
        }
    }

    /// `text` is what the mutation was found in. No line moves.
    pub fn apply(&self, text: &str) -> String {
        match self.body {
            Body::Value { start, end, ref other } => format!("{}{other}{}", &text[..start], &text[end..]),
            Body::Block { brace } => format!("{} {THROW}{}", &text[..=brace], &text[brace + 1..]),
            Body::Expression { arrow, end, has_value } => {
                let keyword = if has_value { "return" } else { "" };
                let statement = &text[arrow + "=>".len()..end];
                format!("{}{{ {THROW} {keyword} {statement} }}{}", &text[..arrow], &text[end..])
            }
        }
    }
}

/// Up to three for each member, as these preprocessor symbols leave it.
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
        for member in members.children().filter(|member| !member.is_broken()) {
            let (own_name, throwing) = match member.kind() {
                "method_declaration" | "constructor_declaration" => (member.field("name"), body(member, in_file)),
                "property_declaration" => (member.field("name"), None),
                "field_declaration" => {
                    let declarator = member.descendants().find(|node| node.kind() == "variable_declarator");
                    (declarator.and_then(|node| node.field("name")), None)
                }
                _ => continue,
            };
            let Some(own_name) = own_name else { continue };
            let replace = |(node, other): (Node, String)| {
                let span = node.span();
                let is_on_one_line = !node.text().contains('\n');
                is_on_one_line.then(|| Body::Value { start: in_file(span.start), end: in_file(span.end), other })
            };
            let values = [returned_value(member), constant(member)].into_iter().flatten().filter_map(replace);
            let label = format!("{}.{}", name.text(), own_name.text());
            let may_run_once = may_run_once(member, own_name.text());
            let mutation = |body| Mutation { label: label.clone(), line: own_name.line(), may_run_once, body };
            found.extend(throwing.into_iter().chain(values).map(mutation));
        }
    }
    found
}

/// The last value that a method's own block returns, and what takes its place.
fn returned_value(method: Node) -> Option<(Node, String)> {
    let statement = method.child("block")?.children().filter(|node| node.kind() == "return_statement").last()?;
    let value = statement.first().filter(|value| value.kind() != "ref_expression")?;
    let other = if value.text() == "false" { "true" } else { "default" };
    (!matches!(value.text(), "null" | "default" | "0")).then(|| (value, other.to_owned()))
}

/// The first literal in a member's code, and another of its type.
fn constant(member: Node) -> Option<(Node, String)> {
    let code = member.children().filter(|node| !matches!(node.kind(), "attribute_list" | "parameter_list"));
    code.flat_map(|node| node.descendants()).find_map(|node| {
        let text = node.text();
        let other = match node.kind() {
            "boolean_literal" => (text == "false").to_string(),
            "integer_literal" => (text.parse::<u8>().ok()? ^ 1).to_string(),
            "string_literal" => format!("\"etp{}", text.strip_prefix('"')?),
            _ => return None,
        };
        Some((node, other))
    })
}

fn may_run_once(member: Node, name: &str) -> bool {
    const SIGNS: [&str; 5] = ["??=", "Lazy", "GetOrAdd", "TryGetValue", "Cache"];
    const STARTS: [&str; 6] = ["Build", "Configure", "Create", "Init", "Load", "Setup"];
    member.has_modifier("static") && member.kind() != "method_declaration"
        || STARTS.iter().any(|start| name.starts_with(start))
        || SIGNS.iter().any(|sign| member.text().contains(sign))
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
        let found = mutations(&text, &[]);
        found.iter().map(|mutation| members_of(mutation.apply(&text))).collect()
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
    fn values_and_constants_are_changed_too() {
        let changed = |member| mutants(member).into_iter().filter(|it| !it.contains("THROW")).collect::<Vec<_>>();
        assert_eq!(
            changed("int A(int b = 2) { return b + 4; }"),
            ["int A(int b = 2) { return default; }", "int A(int b = 2) { return b + 5; }"]
        );
        assert_eq!(changed("[A(1)] static string a = \"b\";"), ["[A(1)] static string a = \"etpb\";"]);
        assert_eq!(changed("bool A => true;"), ["bool A => false;"]);
    }

    #[test]
    fn directives_are_kept_and_inactive_code_is_left_alone() {
        let before = "#if NEVER\r\nvoid A() {}\r\n#endif\r\nabstract void B();\r\nint D() =>\r\n#if X\r\n1\r\n#else\r\n2\r\n#endif\r\n;\r\n";
        let expected = [before.replace('2', "3") + "void É() {}", format!("{before}void É() {{ THROW}}")];
        assert_eq!(mutants(&format!("{before}void É() {{}}")), expected);
    }
}
