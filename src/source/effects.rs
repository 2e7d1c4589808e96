//! What code writes to. `select` finds out which of that outlives a test.

use super::{code::Code, tree::Node};
use crate::{
    graph::unit::{Expr, Use},
    libraries::{runtime, sharing},
};

impl<'a> Code<'a, '_> {
    /// Notes what this one node assigns, steps, passes by reference or changes by a call.
    pub fn note_writes(&mut self, node: Node<'a>) {
        match node.kind() {
            "assignment_expression" => self.assign(node.field("left")),
            "prefix_unary_expression" | "postfix_unary_expression"
                if node.child("++").or(node.child("--")).is_some() =>
            {
                self.assign(node.first())
            }
            "ref_expression" => self.write(node.last()),
            "argument_list" => {
                for argument in node.children().filter(|it| it.child("ref").or(it.child("out")).is_some()) {
                    self.assign(argument.last());
                }
            }
            "invocation_expression" => {
                let function = node.field("function").filter(|it| runtime::changes_receiver(it.last_word()));
                self.write(function.and_then(|function| function.field("expression").or(function.field("condition"))));
                self.write(changed_argument(node));
            }
            _ => {}
        }
    }

    /// A local that is given another value leaves the one that it had alone.
    fn assign(&mut self, target: Option<Node<'a>>) {
        self.write(target.filter(|target| target.kind() != "identifier" || self.local(target.name()).is_none()));
    }

    fn write(&mut self, target: Option<Node<'a>>) {
        let Some(mut target) = target else { return };
        // To write an element is to write the collection.
        while matches!(target.kind(), "element_access_expression" | "conditional_access_expression")
            && let Some(holder) = target.first()
        {
            target = holder;
        }
        if target.kind() == "tuple_expression" {
            for part in target.descendants().filter(|part| part.kind() == "argument") {
                self.assign(part.last().filter(|value| value.kind() != "tuple_expression"));
            }
            return;
        }
        // A local with a written type hides which object it was given.
        if target.kind() == "identifier"
            && let Some(given) = self.local(target.name()).and_then(|local| local.initializer)
            // An initializer may spell the name of its own variable.
            && given.span().end <= target.span().start
        {
            target = given;
        }
        // Of `carts[0].Total`, the collection is written.
        if target.kind() == "member_access_expression" {
            self.write(target.field("expression").filter(|of| of.kind() == "element_access_expression"));
        }
        let written = self.shape(target);
        if matches!(written, Expr::Name { .. } | Expr::Member { .. }) {
            self.uses.push(Use::Writes(self.file.builder.expr(written)));
        }
    }
}

fn changed_argument(call: Node) -> Option<Node> {
    let function = call.field("function")?;
    let mut arguments = call.field("arguments")?.children_of("argument");
    let receiver = function.field("expression").map_or("", Node::last_word);
    let place = sharing::changed_argument(receiver, function.last_word(), arguments.clone().count())?;
    arguments.nth(place)?.last()
}
