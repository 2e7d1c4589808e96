//! Calls that seem to lead to the repository's files, where the code around them shows that they do not.

use super::tree::Node;
use crate::libraries::Role;

/// The names, as they are invoked in this body, that read a variable only to test it, load a dependency that was just
/// resolved, or list a folder that the body also deletes. A test deletes only folders of its own making.
pub fn harmless_calls(body: Node<'_>) -> Vec<Node<'_>> {
    let text = body.text();
    let mut harmless = Vec::new();
    if Role::ReadsVariable.names().iter().any(|name| text.contains(name)) {
        harmless.extend(tested_variables(body));
    }
    if Role::ResolvesDependency.names().iter().any(|name| text.contains(name)) {
        let resolved: Vec<Node> = calls(body, Role::ResolvesDependency).filter_map(|call| holder(body, call)).collect();
        let is_resolved = |path: Node| resolved.iter().any(|local| local.text() == path.text());
        harmless.extend(calls(body, Role::LoadsFromPath).filter(|call| first_argument(*call).is_some_and(is_resolved)));
    }
    if Role::DeletesFolder.names().iter().any(|name| text.contains(name)) {
        let deleted: Vec<&str> = calls(body, Role::DeletesFolder).filter_map(folder_of).collect();
        let is_deleted = |call: &Node| folder_of(*call).is_some_and(|folder| deleted.contains(&folder));
        harmless.extend(calls(body, Role::ListsFolder).filter(is_deleted));
    }
    harmless.into_iter().filter_map(|call| call.field("function")).collect()
}

fn calls(body: Node<'_>, role: Role) -> impl Iterator<Item = Node<'_>> {
    body.descendants().filter(move |node| {
        node.kind() == "invocation_expression" && node.field("function").is_some_and(|it| role.fits(it.last_word()))
    })
}

/// The variable in `folder.Delete()` or `Directory.Delete(folder)`.
fn folder_of(call: Node<'_>) -> Option<&str> {
    let receiver = call.field("function")?.field("expression")?;
    let folder = if Role::FolderClass.fits(receiver.last_word()) { first_argument(call)? } else { receiver };
    (folder.kind() == "identifier").then(|| folder.text())
}

/// The name of the local that the call initializes.
fn holder<'a>(body: Node<'a>, call: Node<'a>) -> Option<Node<'a>> {
    body.descendants().find(|it| it.kind() == "variable_declarator" && it.initializer() == Some(call))?.field("name")
}

fn first_argument(call: Node<'_>) -> Option<Node<'_>> {
    call.field("arguments")?.first()?.last()
}

/// The reads of an environment variable whose value is tested, at once or through a local, and goes nowhere else.
fn tested_variables<'a>(body: Node<'a>) -> Vec<Node<'a>> {
    let tested: Vec<Node> = body.descendants().flat_map(tested_by).flatten().collect();
    let is_only_tested = |local: Node| {
        let mut uses = body.descendants().filter(|it| it.kind() == "identifier" && it.text() == local.text());
        uses.all(|found| found == local || tested.contains(&found))
    };
    let is_switch = |call: &Node<'a>| tested.contains(call) || holder(body, *call).is_some_and(is_only_tested);
    calls(body, Role::ReadsVariable).filter(is_switch).collect()
}

/// The values that the expression turns into a truth value, a number or an enum.
fn tested_by(node: Node<'_>) -> [Option<Node<'_>>; 2] {
    let is_comparison = || node.field("operator").is_some_and(|operator| matches!(operator.text(), "==" | "!="));
    let binds_nothing = |pattern: Node| pattern.descendants().all(|part| part.kind() != "identifier");
    let tests_argument = |function: Node| {
        Role::TestsText.fits_member(function.field("expression").map_or("", Node::text), function.last_word())
    };
    match node.kind() {
        "binary_expression" if is_comparison() => [node.field("left"), node.field("right")],
        "is_pattern_expression" if node.last().is_some_and(binds_nothing) => [node.first(), None],
        "invocation_expression" if node.field("function").is_some_and(tests_argument) => [first_argument(node), None],
        _ => [None, None],
    }
}
