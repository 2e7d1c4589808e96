//! tree-sitter's parse, copied into one vector in document order: a subtree is a range, and no step crosses into C.

use std::{borrow::Cow, cell::RefCell, ops::Range, sync::LazyLock};

use tree_sitter::{Language, Parser};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::keywords;
use crate::graph::Name;

static LANGUAGE: LazyLock<Language> = LazyLock::new(|| tree_sitter_c_sharp::LANGUAGE.into());
static KINDS: LazyLock<Vec<&'static str>> = LazyLock::new(|| {
    (0..LANGUAGE.node_kind_count() as u16).map(|id| LANGUAGE.node_kind_for_id(id).unwrap_or_default()).collect()
});
static FIELDS: LazyLock<Vec<&'static str>> = LazyLock::new(|| {
    (0..=LANGUAGE.field_count() as u16).map(|id| LANGUAGE.field_name_for_id(id).unwrap_or_default()).collect()
});

thread_local! {
    static PARSER: RefCell<Parser> = RefCell::new({
        let mut parser = Parser::new();
        parser.set_language(&LANGUAGE).expect("the grammar is built for this tree-sitter");
        parser
    });
}

pub struct Tree<'a> {
    text: &'a str,
    nodes: Vec<Entry>,
    has_loose_error: bool,
}

struct Entry {
    kind: &'static str,
    field: &'static str,
    named: bool,
    broken: bool,
    /// A body that was hidden from the parser.
    is_unread: bool,
    start: u32,
    end: u32,
    line: u32,
    /// The index after the last node of the subtree.
    after: u32,
}

#[derive(Clone, Copy)]
pub struct Node<'a> {
    tree: &'a Tree<'a>,
    index: u32,
}

impl<'a> Tree<'a> {
    pub fn parse(text: &'a str) -> Self {
        Self::parse_as(text, &keywords::disguise(text))
    }

    /// Parses the text as if these blocks and expressions were empty. Each becomes one broken token. `None` if an error
    /// remains.
    pub fn parse_without(text: &'a str, bodies: &[Range<usize>]) -> Option<Self> {
        let mut emptied = keywords::disguise(text).into_owned();
        let mut spans = Vec::new();
        for body in bodies {
            let start = body.end - text[body.clone()].trim_start().len();
            let end = body.start + text[body.clone()].trim_end().len();
            let [first, inner @ .., last] = emptied.get_mut(start..end)? else { return None };
            if (*first, *last) != (b'{', b'}') {
                (*first, *last) = (b'[', b']');
            }
            inner.iter_mut().filter(|byte| **byte != b'\n').for_each(|byte| *byte = b' ');
            spans.push((start as u32, end as u32));
        }
        let mut tree = Self::parse_as(text, &emptied);
        for entry in &mut tree.nodes {
            let next = spans.get(spans.partition_point(|&(start, _)| start < entry.start));
            entry.broken |= next.is_some_and(|&(_, end)| end <= entry.end);
            entry.is_unread = next == Some(&(entry.start, entry.end));
        }
        (!tree.has_loose_error).then_some(tree)
    }

    /// `shown` is what the parser gets. Its tokens lie where those of `text` do.
    fn parse_as(text: &'a str, shown: &[u8]) -> Self {
        let parsed = PARSER.with_borrow_mut(|parser| parser.parse(shown, None)).expect("no timeout is set");
        let has_loose_error = parsed.root_node().has_error();
        let (mut nodes, mut parents): (Vec<Entry>, Vec<usize>) = (Vec::new(), Vec::new());
        let mut cursor = parsed.walk();
        loop {
            let node = cursor.node();
            let kind = KINDS.get(node.kind_id() as usize).copied().unwrap_or("ERROR");
            if !kind.ends_with("comment") {
                nodes.push(Entry {
                    kind,
                    field: cursor.field_id().map_or("", |id| FIELDS[id.get() as usize]),
                    named: node.is_named(),
                    broken: node.has_error(),
                    is_unread: false,
                    start: node.start_byte() as u32,
                    end: node.end_byte() as u32,
                    line: node.start_position().row as u32 + 1,
                    after: nodes.len() as u32 + 1,
                });
                if cursor.goto_first_child() {
                    parents.push(nodes.len() - 1);
                    continue;
                }
            }
            while !cursor.goto_next_sibling() {
                let Some(parent) = parents.pop() else { return Self { text, nodes, has_loose_error } };
                cursor.goto_parent();
                nodes[parent].after = nodes.len() as u32;
            }
        }
    }

    /// Whether it has an error that is not known to end with its member.
    pub fn has_loose_error(&self) -> bool {
        self.has_loose_error
    }

    pub fn root(&'a self) -> Node<'a> {
        Node { tree: self, index: 0 }
    }
}

impl PartialEq for Node<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.index == other.index
    }
}

impl<'a> Node<'a> {
    fn entry(self) -> &'a Entry {
        &self.tree.nodes[self.index as usize]
    }

    pub fn kind(self) -> &'static str {
        self.entry().kind
    }

    /// The field of its parent that it fills.
    pub fn role(self) -> &'static str {
        self.entry().field
    }

    /// Whether the subtree holds a parse error.
    pub fn is_broken(self) -> bool {
        self.entry().broken
    }

    /// Whether it is a token of the text, and not one that the parser made up.
    pub fn is_token(self) -> bool {
        self.entry().after == self.index + 1 && !self.span().is_empty()
    }

    pub fn text(self) -> &'a str {
        self.tree.text.get(self.entry().start as usize..self.entry().end as usize).unwrap_or_default()
    }

    /// Its bytes in the text.
    pub fn span(self) -> Range<usize> {
        self.entry().start as usize..self.entry().end as usize
    }

    pub fn line(self) -> u32 {
        self.entry().line
    }

    pub fn end_line(self) -> u32 {
        let last = Self { index: self.entry().after - 1, ..self };
        last.line() + last.text().trim_end().matches('\n').count() as u32
    }

    /// Tokens too.
    pub fn all_children(self) -> impl Iterator<Item = Self> + Clone {
        let within = move |index: u32| (index < self.entry().after).then_some(Self { index, ..self });
        std::iter::successors(within(self.index + 1), move |child| within(child.entry().after))
    }

    pub fn children(self) -> impl Iterator<Item = Self> + Clone {
        self.all_children().filter(|child| child.entry().named || matches!(child.kind(), "this" | "base"))
    }

    pub fn children_of(self, kind: &'static str) -> impl Iterator<Item = Self> + Clone {
        self.all_children().filter(move |child| child.kind() == kind)
    }

    pub fn child(self, kind: &'static str) -> Option<Self> {
        self.children_of(kind).next()
    }

    pub fn field(self, role: &str) -> Option<Self> {
        self.all_children().find(|child| child.role() == role)
    }

    pub fn first(self) -> Option<Self> {
        self.children().next()
    }

    pub fn last(self) -> Option<Self> {
        self.children().last()
    }

    /// What follows `=` among the children.
    pub fn initializer(self) -> Option<Self> {
        self.all_children().skip_while(|child| child.kind() != "=").nth(1)
    }

    pub fn has_modifier(self, word: &str) -> bool {
        self.all_children().any(|child| (child.kind() == "modifier" || !child.entry().named) && child.text() == word)
    }

    /// The node and all below it.
    pub fn descendants(self) -> impl Iterator<Item = Self> {
        (self.index..self.entry().after).map(move |index| Self { index, ..self })
    }

    /// An identifier as the compiler compares it: without `@`, and with `\u` escapes decoded.
    pub fn identifier(self) -> Cow<'a, str> {
        let text = self.text().trim_start_matches('@');
        if text.contains('\\') { unescape(text).into() } else { text.into() }
    }

    pub fn name(self) -> Name {
        Name::of(&self.identifier())
    }

    /// The last identifier of a dotted name, a call or a creation: `c` of `a.b.c<T>()`.
    pub fn last_identifier(self) -> Option<Self> {
        let mut node = self;
        loop {
            node = match node.kind() {
                "identifier" | "predefined_type" => return Some(node),
                "generic_name" | "postfix_unary_expression" | "argument" => node.first(),
                "invocation_expression" => node.field("function"),
                "object_creation_expression" | "nullable_type" | "primary_constructor_base_type" => node.field("type"),
                "conditional_access_expression" => node.last(),
                _ => node.field("name"),
            }?;
        }
    }

    /// The text of [`Self::last_identifier`], or nothing.
    pub fn last_word(self) -> &'a str {
        self.last_identifier().map_or("", Self::text)
    }

    /// The value of a string literal that has no holes.
    pub fn string_value(self) -> Option<Cow<'a, str>> {
        let text = self.text().trim_end_matches("u8");
        match self.kind() {
            "string_literal" => {
                let inner = text.strip_prefix('"')?.strip_suffix('"')?;
                Some(if inner.contains('\\') { unescape(inner).into() } else { inner.into() })
            }
            "verbatim_string_literal" => Some(text.strip_prefix("@\"")?.strip_suffix('"')?.into()),
            "raw_string_literal" => Some(text.trim_matches('"').trim().into()),
            "argument" | "attribute_argument" | "expression_element" | "collection_element" => {
                self.last()?.string_value()
            }
            _ => None,
        }
    }

    /// Folds the tokens of the subtree into `hash`, leaving out the subtrees that `skip` picks.
    pub fn hash_tokens(self, mut hash: u64, skip: impl Fn(Self) -> bool) -> u64 {
        let mut index = self.index;
        while index < self.entry().after {
            let node = Self { index, ..self };
            // Layout counts inside a string, and an error's text may lie between its tokens.
            let is_token = node.entry().after == index + 1
                || node.entry().is_unread
                || node.kind().ends_with("literal")
                || matches!(node.kind(), "interpolated_string_expression" | "ERROR");
            let skipped = skip(node);
            if is_token && !skipped {
                hash = xxh3_64_with_seed(node.text().as_bytes(), hash);
            }
            index = if is_token || skipped { node.entry().after } else { index + 1 };
        }
        hash
    }

    pub fn hash(self, seed: u64) -> u64 {
        self.hash_tokens(seed, |_| false)
    }
}

/// Decodes `\u` and `\\`. Other escapes become a space, which no name or path holds.
fn unescape(text: &str) -> String {
    let mut plain = String::new();
    let mut rest = text;
    while let Some((before, after)) = rest.split_once('\\') {
        plain.push_str(before);
        let mut chars = after.chars();
        let (decoded, digits) = match chars.next() {
            Some(marker @ ('u' | 'U')) => {
                let digits = if marker == 'u' { 4 } else { 8 };
                let code = chars.as_str().get(..digits).and_then(|hex| u32::from_str_radix(hex, 16).ok());
                code.and_then(char::from_u32).map_or((' ', 0), |decoded| (decoded, digits))
            }
            Some(same @ ('\\' | '"')) => (same, 0),
            _ => (' ', 0),
        };
        plain.push(decoded);
        rest = &chars.as_str()[digits..];
    }
    plain + rest
}
