//! Eternet.Mediator pipelines. Much of its syntax is inferred, so these rules only add edges.

use std::collections::BTreeMap;

use super::{
    mediator::Messages,
    outside::{self, Callbacks},
};
use crate::{
    formats::CodeReason,
    graph::{
        Edges, Facts, Node, Program, Site, TypeAspect, TypeId, names_interface,
        unit::{Flags, Span, Use},
    },
};

const STEP: &str = "GenerateExecutePipeline";
const TEST_BASE: &str = "GeneratePipelineTestBase";

/// For each type, the types that name it in an attribute or as a base's type argument, as a step's policy may.
#[derive(Default)]
pub struct Pipelines {
    named_by: BTreeMap<TypeId, Vec<TypeId>>,
}

impl Pipelines {
    pub fn find(program: &Program) -> Self {
        let mut pipelines = Self::default();
        let projects =
            program.projects.ids().filter(|&id| !program.projects[id].is_test() && program.has_package(id, "Eternet."));
        for ty in projects.flat_map(|id| program.types_in(id)).filter(|&ty| !has_attribute(program, ty, STEP)) {
            let in_bases = program.base_list(ty).flat_map(|(site, base)| {
                let unit = program[site.source].unit;
                unit.type_list(unit.type_ref(base.ty).arguments)
                    .iter()
                    .flat_map(move |&argument| program.resolve_own(site, argument))
            });
            in_bases
                .chain(named_in_attributes(program, ty))
                .for_each(|named| pipelines.named_by.entry(named).or_default().push(ty));
        }
        pipelines
    }

    pub fn expand(&self, program: &Program, messages: &Messages, node: Node, out: &mut Edges) {
        match node {
            Node::Type(TypeAspect::Present, handler) if has_attribute(program, handler, STEP) => {
                out.direct.extend(self.dependencies(program, handler).map(|step| step.is(TypeAspect::Step)));
            }
            Node::Type(TypeAspect::Step, step) => {
                out.to(step.is(TypeAspect::Invoked));
                // A step takes the request's properties by name.
                out.facts(Facts::READS);
                out.direct.extend(self.dependencies(program, step).map(|other| other.is(TypeAspect::Step)));
            }
            Node::Fact(Facts::MEDIATES) => {
                for (handler, served) in messages.handlers().filter(|&(handler, _)| {
                    program[handler].supers.iter().any(|&ty| has_attribute(program, ty, "GenerateEndpoint"))
                }) {
                    let reached = served
                        .iter()
                        .map(|request| request.is(TypeAspect::Reflected))
                        .chain([handler.is(TypeAspect::Injected)]);
                    reached.for_each(|node| out.when(Node::Fact(Facts::REQUESTS), node));
                }
            }
            Node::Type(TypeAspect::Fixture, class) if program.has_package(program[class].project, "Eternet.") => {
                anchor(program, messages, class, out)
            }
            Node::Type(TypeAspect::Anchored | TypeAspect::Unanchored, pipeline) => {
                out.facts(Facts::MEDIATES | Facts::FINDS_VALIDATORS);
                for (handler, served) in messages.handlers().filter(|(handler, served)| {
                    program[*handler].supers.contains(&pipeline) || served.contains(&pipeline)
                }) {
                    out.to(handler.is(TypeAspect::Invoked));
                    out.direct.extend(served.iter().map(|request| request.is(TypeAspect::Reflected)));
                }
                out.to(pipeline.is(TypeAspect::Invoked));
            }
            _ => {}
        }
    }

    fn dependencies(&self, program: &Program, ty: TypeId) -> impl Iterator<Item = TypeId> {
        named_in_attributes(program, ty).into_iter().chain(self.named_by.get(&ty).into_iter().flatten().copied())
    }
}

fn has_attribute(program: &Program, ty: TypeId, wanted: &str) -> bool {
    program.type_attributes(ty).any(|(name, ..)| name == wanted)
}

fn named_in_attributes(program: &Program, ty: TypeId) -> Vec<TypeId> {
    let of_parts = program[ty].parts.iter().map(|&(source, decl)| (Site::new(source, Some(ty)), decl.attribute_code));
    let of_members = program.members_of(ty).map(|(_, member)| (member.site(), member.decl.attribute_code));
    of_parts.chain(of_members).flat_map(|(site, code)| named_in(program, site, code)).collect()
}

fn named_in(program: &Program, site: Site, code: Span) -> Vec<TypeId> {
    let mut found = Vec::new();
    for used in program[site.source].unit.code(code) {
        match *used {
            Use::Give { ty, .. } => found.extend(program.resolve_own(site, ty)),
            Use::Spells(name) => found.extend(program.all_types_named(name).iter().map(|&(_, ty)| ty)),
            _ => {}
        }
    }
    found
}

/// Ties a test class with a generated base to its pipeline, or failing that to all.
fn anchor(program: &Program, messages: &Messages, class: TypeId, out: &mut Edges) {
    let marked = program[class].supers.iter().filter(|&&ty| has_attribute(program, ty, TEST_BASE));
    let mut pipelines: Vec<TypeId> = marked.flat_map(|&ty| named_in_attributes(program, ty)).collect();
    let generated = program
        .outside_supers(class)
        .map(|(base, ..)| base)
        .filter(|base| !names_interface(base) && outside::callbacks(base) == Callbacks::AnyPublic);
    for base in generated {
        let spelled = |&ty: &TypeId| base.contains(program[ty].text.trim_end_matches("Handler"));
        let before = pipelines.len();
        pipelines.extend(
            messages
                .handlers()
                .map(|(handler, _)| handler)
                .filter(|&handler| program[handler].supers.iter().any(spelled)),
        );
        if pipelines.len() == before && before == 0 {
            out.direct.extend(messages.handlers().map(|(handler, _)| handler.is(TypeAspect::Unanchored)));
        }
    }
    out.direct.extend(pipelines.into_iter().map(|pipeline| pipeline.is(TypeAspect::Anchored)));
}

/// Names only choose the reason code, never the tests.
pub fn reasons(program: &Program, path: &[Node]) -> Vec<CodeReason> {
    let mut reasons: Vec<CodeReason> = path
        .iter()
        .filter_map(|node| match node {
            Node::Type(TypeAspect::Anchored, _) => Some(CodeReason::MediatorAnchor),
            Node::Type(TypeAspect::Unanchored, _) => Some(CodeReason::MediatorFallback),
            _ => None,
        })
        .collect();
    let (owner, is_static) = match path.last() {
        Some(&Node::Member(_, member)) => (program[member].owner, program[member].is(Flags::STATIC)),
        Some(&Node::Type(_, ty)) => (ty, false),
        _ => return reasons,
    };
    let is_step = |node: &Node| matches!(node, Node::Type(TypeAspect::Step, _));
    let is_mediated = path.iter().any(|node| {
        is_step(node) || matches!(node, Node::Fact(Facts::FINDS_VALIDATORS) | Node::Type(TypeAspect::Wanted, _))
    });
    if !is_mediated || !program.has_package(program[owner].project, "Eternet.") {
        return reasons;
    }
    let name = program[owner].text;
    reasons.push(match () {
        () if name.contains("Validator") => CodeReason::MediatorValidator,
        () if name.contains("Retry") => CodeReason::MediatorRetryProvider,
        () if name.contains("Policy") => CodeReason::MediatorPolicy,
        () if name.contains("Branch") => CodeReason::MediatorBranch,
        () if path.contains(&owner.is(TypeAspect::Step)) || !path.iter().any(is_step) => CodeReason::MediatorStep,
        () if is_static => CodeReason::MediatorHelper,
        () if program[owner].supers.len() > 1 => CodeReason::MediatorAdapter,
        () => CodeReason::MediatorDependency,
    });
    reasons
}
