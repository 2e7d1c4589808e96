//! What code may use where the parser failed, or may have read it as something else.

use rustc_hash::FxHashSet;

use super::{
    code::Code,
    declarations::File,
    literals::wild_uses,
    routers::Handler,
    tree::{Node, Tree},
};
use crate::graph::{Name, unit::Use};

impl File {
    /// All that the text spells, and all that the parser can still make of it.
    pub fn uses_of_broken(&mut self, member: Node) -> Vec<Use> {
        let text = format!("class C {{ {} }}", member.text());
        let tree = Tree::parse(&text);
        let mut code = Code::new(self);
        code.walk(tree.root());
        let in_handlers = code.handlers.into_iter().flat_map(|handler| handler.uses);
        code.uses.into_iter().chain(in_handlers).chain(wild_uses(member.text())).collect()
    }
}

/// A name before a parenthesis is called, unless it is created or declared there. If no use records it, the parser
/// has read the call as something else, and so the name may be anything.
pub fn lost_calls(bodies: &[Node], uses: &[Use], handlers: &[Handler]) -> Vec<Use> {
    let mut called = Vec::new();
    let mut understood = FxHashSet::default();
    for body in bodies {
        let mut previous: Option<Node> = None;
        for node in body.descendants() {
            let named = match node.kind() {
                "invocation_expression" | "object_creation_expression" | "attribute" => node.last_identifier(),
                "local_function_statement" if node.field("body").is_some() => node.field("name"),
                _ => None,
            };
            understood.extend(named.map(|name| name.span().start));
            if node.is_token() {
                called.extend(previous.filter(|word| node.kind() == "(" && word.kind() == "identifier"));
                previous = Some(node);
            }
        }
    }
    called.retain(|word| !understood.contains(&word.span().start));
    if called.is_empty() {
        return Vec::new();
    }
    let all = uses.iter().chain(handlers.iter().flat_map(|handler| &handler.uses));
    let recorded: FxHashSet<Name> = all.filter_map(Use::call).map(|(name, _)| name).collect();
    called.into_iter().map(Node::name).filter(|name| !recorded.contains(name)).map(Use::Spells).collect()
}
