//! Turns a path through the graph into the steps that a person reads, and into reason codes.

use rustc_hash::FxHashMap;

use super::{
    Analysis, Change,
    inventory::Start,
    question::{Cause, Hit},
};
use crate::{
    formats::{
        CodeReason, Reason,
        selection::{EdgeKind, StepRule, WitnessStep},
    },
    graph::{Fact, MemberAspect, NameAspect, Node, Program, ProjectAspect, TypeAspect, TypeId},
    libraries::{self, Step},
};

/// The steps of all witnesses. Chains with the same tail share it.
#[derive(Default)]
pub struct Witnesses<'w> {
    pub steps: Vec<WitnessStep>,
    of_nodes: FxHashMap<(Node, Option<u32>, StepRule), Option<u32>>,
    /// Whether a node is shown at all.
    has_step: FxHashMap<Node, bool>,
    of_causes: FxHashMap<(&'w Cause, StepRule), u32>,
}

impl<'w> Witnesses<'w> {
    /// Returns the first step.
    pub fn record(&mut self, analysis: &Analysis, changes: &[Change], hit: &'w Hit) -> u32 {
        let program = analysis.program();
        let (own, through) = own_step(analysis, hit);
        // The step of a change replaces the last node, which is the changed code itself. A fact or a reader of a file only
        // leads to the change, and so keeps its own step.
        let is_code = matches!(hit.cause, Cause::Change(index) if !changes[index].is_documentation && changes[index].indirect.is_none());
        let keeps_last = !is_code || matches!(through.last(), Some(Node::Fact(_)));
        let shown = &through[..through.len().saturating_sub(usize::from(!keeps_last))];
        // A step has the rule of the least certain edge since the step before it.
        let known = &mut self.has_step;
        let has_step: Vec<bool> = shown
            .iter()
            .map(|&node| *known.entry(node).or_insert_with(|| node_step(program, node).is_some()))
            .collect();
        let start = hit.path.len() - through.len();
        let rule_at = |index: usize| {
            let since = has_step[..index].iter().rposition(|&has_step| has_step);
            let first = since.map_or(start - 1, |since| start + since);
            let last = (start + index).min(hit.path.len() - 1);
            hit.path[first..=last].windows(2).map(|edge| rule_of(edge[0], edge[1])).min().unwrap_or(StepRule::Named)
        };
        let mut next = None;
        if keeps_last || !through.is_empty() {
            let rule = if keeps_last { rule_of_effect(changes, &hit.cause) } else { rule_at(shown.len()) };
            let steps = &mut self.steps;
            let step = || push(steps, with_rule(cause_step(changes, &hit.cause), rule));
            next = Some(*self.of_causes.entry((&hit.cause, rule)).or_insert_with(step));
        }
        for (index, &node) in shown.iter().enumerate().rev().filter(|&(index, _)| has_step[index]) {
            let rule = rule_at(index);
            let steps = &mut self.steps;
            let step = || Some(push(steps, WitnessStep { next, ..with_rule(node_step(program, node)?, rule) }));
            next = self.of_nodes.entry((node, next, rule)).or_insert_with(step).or(next);
        }
        push(&mut self.steps, WitnessStep { next, ..own })
    }
}

fn with_rule(step: WitnessStep, rule: StepRule) -> WitnessStep {
    WitnessStep { rule: Some(rule), assumed: rule.is_assumed(), ..step }
}

/// The rule that gives an edge.
fn rule_of(from: Node, to: Node) -> StepRule {
    use TypeAspect::*;
    match (from, to) {
        (Node::Fact(Fact::Scans | Fact::ReadsBodies) | Node::Project(ProjectAspect::Scanned, _), _) => StepRule::Scan,
        (Node::Fact(Fact::SetsUpPackage) | Node::Project(ProjectAspect::Discovered, _), _) => StepRule::PackageSetUp,
        (Node::Project(ProjectAspect::Generated, _) | Node::Type(Generated | Mapped, _), _)
        | (_, Node::Type(Generated, _)) => StepRule::GeneratedCode,
        (Node::Name(NameAspect::Spelled, _), _) => StepRule::NameInString,
        (Node::Name(NameAspect::Wild, _), _) => StepRule::NameInUnreadCode,
        (Node::Type(Injected, _), _) => StepRule::Container,
        (Node::Type(Inspected | Invoked | Read | Reflected, _), _)
        | (Node::Type(Present, _), Node::Type(Read | Reflected | Invoked, _))
        | (Node::Type(Used | Created, _), Node::Type(Built, _)) => StepRule::Reflection,
        (Node::Fact(_), _) | (Node::Type(Present, _), Node::Member(MemberAspect::Named, _)) => StepRule::OutsideCall,
        (Node::Registered(_) | Node::Library(..) | Node::LibraryType(..), _) => StepRule::Framework,
        (Node::Name(NameAspect::Called(_), _), _) => StepRule::SameName,
        (Node::Member(MemberAspect::Named, _), Node::Member(MemberAspect::Named, _)) => StepRule::Override,
        (Node::Type(Inferred | Collected, _), _) => StepRule::InferredType,
        (Node::Type(Initialized | Present, _), Node::Member(..)) => StepRule::Initializer,
        (Node::Project(ProjectAspect::Loaded, _), _) => StepRule::AssemblyLoad,
        (Node::Test(_) | Node::Type(Fixture, _) | Node::Project(ProjectAspect::Started, _), _) => StepRule::TestSetUp,
        _ => StepRule::Named,
    }
}

/// The rule by which a test sees a change that it does not run.
fn rule_of_effect(changes: &[Change], cause: &Cause) -> StepRule {
    match cause {
        Cause::Data(_) => StepRule::FileReader,
        Cause::Change(index) => match changes[*index].indirect {
            Some(CodeReason::LineRead) => StepRule::LineNumber,
            Some(_) => StepRule::SharedState,
            None if changes[*index].is_documentation => StepRule::Documentation,
            None => StepRule::Reflection,
        },
    }
}

fn push(steps: &mut Vec<WitnessStep>, step: WitnessStep) -> u32 {
    steps.push(step);
    steps.len() as u32 - 1
}

/// The test's own step, and the rest of the path.
fn own_step<'h>(analysis: &Analysis, hit: &'h Hit) -> (WitnessStep, &'h [Node]) {
    let program = analysis.program();
    let (node, own_nodes) = match &analysis.inventory.tests[hit.test].start {
        Start::Method { overloads, .. } => match hit.path.get(1) {
            Some(&node) if overloads.iter().any(|id| id.body() == node) => (Some(node), 2),
            _ => (Some(overloads[0].body()), 1),
        },
        Start::UnseenInClass(class) => (Some(class.is(TypeAspect::Created)), 1),
        Start::UnseenInProject(_) => (None, 1),
    };
    let label = hit.method.as_ref().map_or(hit.class.clone(), |method| format!("{}.{method}", hit.class));
    let place = node.and_then(|node| node_step(program, node)).unwrap_or(plain_step(EdgeKind::Test, ""));
    (WitnessStep { label, via: EdgeKind::Test, ..place }, &hit.path[own_nodes..])
}

fn plain_step(via: EdgeKind, label: &str) -> WitnessStep {
    WitnessStep {
        label: label.to_owned(),
        file: None,
        line: 0,
        end_line: 0,
        via,
        rule: None,
        assumed: false,
        next: None,
    }
}

fn cause_step(changes: &[Change], cause: &Cause) -> WitnessStep {
    match cause {
        Cause::Change(index) => {
            let Change { symbol, nodes, is_documentation, indirect, .. } = &changes[*index];
            let via = match nodes.first() {
                _ if *is_documentation || indirect.is_some() => EdgeKind::Reads,
                Some(Node::Member(..)) => EdgeKind::Calls,
                _ => EdgeKind::Uses,
            };
            WitnessStep { file: Some(symbol.file.clone()), line: symbol.line, ..plain_step(via, &symbol.label) }
        }
        Cause::Data(file) => WitnessStep { file: Some(file.clone()), line: 1, ..plain_step(EdgeKind::Reads, file) },
    }
}

/// Absent for a node that is only a joint between others.
fn node_step(program: &Program, node: Node) -> Option<WitnessStep> {
    Some(match node {
        Node::Member(MemberAspect::Body, id) => WitnessStep {
            file: Some(program[program[id].source].path.clone()),
            line: program[id].decl.line,
            end_line: program[id].decl.end_line,
            ..plain_step(EdgeKind::Calls, &program.label(id))
        },
        Node::Type(TypeAspect::Generated, ty) => {
            let step = type_step(program, EdgeKind::Uses, ty);
            WitnessStep { label: format!("the generated part of {}", step.label), ..step }
        }
        Node::Type(aspect, ty) => {
            let via = match aspect {
                TypeAspect::Created | TypeAspect::Mocked | TypeAspect::Fixture => EdgeKind::Creates,
                TypeAspect::Initialized | TypeAspect::Wanted => EdgeKind::Uses,
                TypeAspect::Reflected | TypeAspect::Read | TypeAspect::Injected => EdgeKind::Reflects,
                _ => return None,
            };
            type_step(program, via, ty)
        }
        Node::Project(ProjectAspect::Scanned | ProjectAspect::Discovered, id) => {
            plain_step(EdgeKind::Scans, &program.projects[id].path)
        }
        Node::Project(ProjectAspect::Loaded | ProjectAspect::Generated, id) => {
            plain_step(EdgeKind::Uses, &program.projects[id].path)
        }
        Node::Name(NameAspect::Spelled | NameAspect::Wild, _) => {
            plain_step(EdgeKind::Uses, "a name in a string or in markup")
        }
        Node::Registered(_) | Node::Library(..) | Node::LibraryType(..) => match libraries::step(node)? {
            Step::Calls(label) => plain_step(EdgeKind::Calls, label),
            Step::Uses(ty) => type_step(program, EdgeKind::Uses, ty),
        },
        Node::Fact(Fact::LeavesOutput) => plain_step(EdgeKind::Uses, "a path outside the output folder"),
        Node::Fact(Fact::IsGivenPath) => plain_step(EdgeKind::Uses, "a path from the environment or the build"),
        Node::Fact(Fact::SeeksRepository) => plain_step(EdgeKind::Uses, "a path that a package may search"),
        Node::Fact(Fact::ReadsAnyFile) => plain_step(EdgeKind::Reads, "files that it does not name"),
        Node::Fact(Fact::ReadsBodies) => plain_step(EdgeKind::Scans, "compiled method bodies"),
        Node::Fact(Fact::Hosts) => plain_step(EdgeKind::Calls, "a program's entry point"),

        _ => return None,
    })
}

fn type_step(program: &Program, via: EdgeKind, ty: TypeId) -> WitnessStep {
    let (source, decl) = program[ty].parts[0];
    WitnessStep { file: Some(program[source].path.clone()), line: decl.line, ..plain_step(via, &program.clr_name(ty)) }
}

pub fn reasons(analysis: &Analysis, changes: &[Change], hit: &Hit) -> Vec<Reason> {
    let program = analysis.program();
    let through = own_step(analysis, hit).1;
    let is_reflection = |node: &Node| {
        matches!(
            node,
            Node::Type(TypeAspect::Reflected | TypeAspect::Read | TypeAspect::Invoked, _)
                | Node::Project(ProjectAspect::Scanned, _)
                | Node::Fact(Fact::ReadsBodies)
        )
    };
    let is_body = |node: &&Node| matches!(node, Node::Member(MemberAspect::Body, _));
    let is_own_class = |change: &Change| {
        let owner = |node: &Node| match *node {
            Node::Member(_, id) => Some(program[id].owner),
            Node::Type(_, ty) => Some(ty),
            _ => None,
        };
        matches!(analysis.inventory.tests[hit.test].start, Start::Method { class, .. } if change.nodes.first().and_then(owner) == Some(class))
    };
    let main = match &hit.cause {
        Cause::Data(_) => CodeReason::DataRead,
        Cause::Change(index) if changes[*index].is_documentation => CodeReason::DocumentationRead,
        Cause::Change(index) if let Some(reason) = changes[*index].indirect => reason,
        Cause::Change(_) if through.is_empty() => CodeReason::TestMethodSource,
        Cause::Change(index) if is_own_class(&changes[*index]) => CodeReason::TestClassSource,
        _ if through.iter().any(is_reflection) => CodeReason::ReachedByReflection,
        _ if through[..through.len() - 1].iter().any(|node| is_body(&node)) => CodeReason::ReachedThroughCaller,
        _ => CodeReason::ReferencedByTest,
    };
    let unshown = hit
        .reads_documentation
        .then_some(CodeReason::DocumentationRead)
        .into_iter()
        .chain(hit.indirect.iter().copied());
    let mut reasons: Vec<Reason> =
        std::iter::once(main).chain(unshown).chain(libraries::reasons(program, &hit.path)).map(Reason::from).collect();
    reasons.sort_unstable();
    reasons.dedup();
    reasons
}
