//! Eternet.Mediator: a handler is a pipeline, which generated code runs step by step.
//!
//! Much of its syntax is inferred from one public consumer, so these rules only add edges.

use std::{collections::BTreeMap, sync::OnceLock};

use super::{Known, fluent_validation, mediator};
use crate::{
    formats::CodeReason,
    graph::{
        Edges, Fact, LibraryAspect, Node, Program, TypeAspect, TypeId, UseSite, names_interface,
        unit::{Flags, Grant, Use},
    },
    libraries::{
        Callbacks, CoreRules, Role, Step, callbacks,
        messages::Served,
        rules::Rules,
        table::{Library, Row, members, texts, types},
    },
};

/// The type runs as a step of a generated pipeline.
const STEP: LibraryAspect = Known::Eternet.id().aspect(0);
/// A generated test base runs this pipeline.
const ANCHORED: LibraryAspect = Known::Eternet.id().aspect(1);
/// A test base that cannot be tied to one pipeline may run this one.
const UNANCHORED: LibraryAspect = Known::Eternet.id().aspect(2);

/// The start of the ids of its packages.
const PACKAGES: &str = "Eternet.";
const PIPELINE_ATTRIBUTE: &str = "GenerateExecutePipeline";
const TEST_BASE_ATTRIBUTE: &str = "GeneratePipelineTestBase";
const ENDPOINT_ATTRIBUTE: &str = "GenerateEndpoint";

pub const LIBRARY: Library =
    Library { rules: Some(|program| Box::new(Pipelines::find(program))), step, reasons, ..Library::of(ROWS) };

const ROWS: &[Row] = &[
    texts(&[PACKAGES]).are(Role::PackageWithMediator),
    members(&["AddEternet*", "RegisterMediatorServicesAndBehaviors"]).register_only(mediator::ID),
    types(&["DomainResultHandler"]).call_back(Callbacks::Message),
    types(&["DomainResultHandler"]).grant(Grant::Mention),
    types(&["IRelational*"]).are(Role::MessageHandler),
];

struct Pipelines<'p> {
    program: &'p Program<'p>,
    /// For each type, the types that name it in an attribute or as a base's type argument, as a step's policy may.
    named_by: BTreeMap<TypeId, Vec<TypeId>>,
    /// Found on first use, since most programs never need them here.
    handlers: OnceLock<BTreeMap<TypeId, Served>>,
}

impl Rules for Pipelines<'_> {
    fn expand(&self, node: Node, _: &dyn CoreRules, out: &mut Edges) {
        let program = self.program;
        match node {
            Node::Type(TypeAspect::Present, handler) if has_attribute(program, handler, PIPELINE_ATTRIBUTE) => {
                self.run_steps_of(handler, out)
            }
            Node::LibraryType(STEP, step) => {
                out.to(step.is(TypeAspect::Invoked));
                // A step takes the request's properties by name.
                out.facts(Fact::Reads);
                self.run_steps_of(step, out);
            }
            Node::Registered(mediator::ID) => self.serve_endpoints(out),
            Node::Type(TypeAspect::Fixture, class) if program.has_package(program[class].project, PACKAGES) => {
                self.anchor(class, out)
            }
            Node::LibraryType(ANCHORED | UNANCHORED, pipeline) => self.run_pipeline(pipeline, out),
            _ => {}
        }
    }
}

impl<'p> Pipelines<'p> {
    fn find(program: &'p Program<'p>) -> Self {
        let mut named_by: BTreeMap<TypeId, Vec<TypeId>> = BTreeMap::new();
        let projects =
            program.projects.ids().filter(|&id| !program.projects[id].is_test() && program.has_package(id, PACKAGES));
        for ty in projects.flat_map(|id| program.types_in(id)) {
            if has_attribute(program, ty, PIPELINE_ATTRIBUTE) {
                continue;
            }
            for named in named_in_bases(program, ty).into_iter().chain(named_in_attributes(program, ty)) {
                named_by.entry(named).or_default().push(ty);
            }
        }
        Self { program, named_by, handlers: OnceLock::new() }
    }

    fn handlers(&self) -> &BTreeMap<TypeId, Served> {
        self.handlers.get_or_init(|| mediator::handlers(self.program))
    }

    /// Any type that `ty` names in an attribute, or that names `ty`, may be a step of the same pipeline.
    fn run_steps_of(&self, ty: TypeId, out: &mut Edges) {
        let naming = self.named_by.get(&ty).into_iter().flatten().copied();
        for step in named_in_attributes(self.program, ty).into_iter().chain(naming) {
            out.to(STEP.of(step));
        }
    }

    /// Any HTTP request may go to a generated endpoint, which binds a message and sends it to its handler.
    fn serve_endpoints(&self, out: &mut Edges) {
        let program = self.program;
        let is_endpoint = |ty: TypeId| has_attribute(program, ty, ENDPOINT_ATTRIBUTE);
        if !program.type_ids().any(is_endpoint) {
            return;
        }
        for (&handler, served) in self.handlers() {
            if program[handler].supers.iter().copied().any(is_endpoint) {
                for message in served.messages() {
                    out.when(Node::Fact(Fact::Requests), message.is(TypeAspect::Reflected));
                }
                out.when(Node::Fact(Fact::Requests), handler.is(TypeAspect::Injected));
            }
        }
    }

    /// Ties a test class with a generated base to its pipeline, or failing that to all pipelines.
    fn anchor(&self, class: TypeId, out: &mut Edges) {
        let program = self.program;
        let marked = program[class].supers.iter().filter(|&&ty| has_attribute(program, ty, TEST_BASE_ATTRIBUTE));
        let mut pipelines: Vec<TypeId> = marked.flat_map(|&ty| named_in_attributes(program, ty)).collect();
        for (base, ..) in program.outside_supers(class) {
            let may_be_generated = !names_interface(base) && callbacks(base) == Callbacks::AnyPublic;
            if !may_be_generated {
                continue;
            }
            let is_spelled = |&ty: &TypeId| base.contains(program[ty].text.trim_end_matches("Handler"));
            pipelines.extend(self.handlers().keys().filter(|&&handler| program[handler].supers.iter().any(is_spelled)));
            if pipelines.is_empty() {
                out.direct.extend(self.handlers().keys().map(|&handler| UNANCHORED.of(handler)));
            }
        }
        out.direct.extend(pipelines.into_iter().map(|pipeline| ANCHORED.of(pipeline)));
    }

    /// `pipeline` is a handler, a base of handlers, or a message.
    fn run_pipeline(&self, pipeline: TypeId, out: &mut Edges) {
        out.to(Node::Registered(mediator::ID));
        out.to(Node::Registered(fluent_validation::ID));
        for (&handler, served) in self.handlers() {
            if self.program[handler].supers.contains(&pipeline) || served.messages().contains(&pipeline) {
                out.to(handler.is(TypeAspect::Invoked));
                out.direct.extend(served.messages().iter().map(|message| message.is(TypeAspect::Reflected)));
            }
        }
        out.to(pipeline.is(TypeAspect::Invoked));
    }
}

fn has_attribute(program: &Program, ty: TypeId, wanted: &str) -> bool {
    program.type_attributes(ty).any(|(name, ..)| name == wanted)
}

/// The types that are the type arguments of its direct bases.
fn named_in_bases(program: &Program, ty: TypeId) -> Vec<TypeId> {
    let mut found = Vec::new();
    for (site, base) in program.base_list(ty) {
        let unit = program[site.source].unit;
        for &argument in unit.type_list(unit.type_ref(base.ty).arguments) {
            found.extend(program.resolve_own(site, argument));
        }
    }
    found
}

/// The types that the attributes on the type and on its members give or spell.
fn named_in_attributes(program: &Program, ty: TypeId) -> Vec<TypeId> {
    let of_parts =
        program[ty].parts.iter().map(|&(source, decl)| (UseSite::new(source, Some(ty)), decl.attribute_code));
    let of_members = program.members_of(ty).map(|(_, member)| (member.site(), member.decl.attribute_code));
    let mut found = Vec::new();
    for (site, code) in of_parts.chain(of_members) {
        for used in program[site.source].unit.code(code) {
            match *used {
                Use::Give { ty, .. } => found.extend(program.resolve_own(site, ty)),
                Use::Spells(name) => found.extend(program.all_types_named(name).iter().map(|&(_, ty)| ty)),
                _ => {}
            }
        }
    }
    found
}

fn step(node: Node) -> Option<Step> {
    match node {
        Node::LibraryType(STEP, ty) => Some(Step::Uses(ty)),
        _ => None,
    }
}

fn reasons(program: &Program, path: &[Node]) -> Vec<CodeReason> {
    let mut reasons = Vec::new();
    for node in path {
        match node {
            Node::LibraryType(ANCHORED, _) => reasons.push(CodeReason::MediatorAnchor),
            Node::LibraryType(UNANCHORED, _) => reasons.push(CodeReason::MediatorFallback),
            _ => {}
        }
    }
    reasons.extend(part_of_pipeline(program, path));
    reasons
}

/// Which part of a pipeline the path ends in. The name of a type chooses only the reason code, never the tests.
fn part_of_pipeline(program: &Program, path: &[Node]) -> Option<CodeReason> {
    let (owner, is_static) = match *path.last()? {
        Node::Member(_, member) => (program[member].owner, program[member].is(Flags::STATIC)),
        Node::Type(_, ty) => (ty, false),
        _ => return None,
    };
    let runs_step = path.iter().any(|node| matches!(node, Node::LibraryType(STEP, _)));
    let sends_message = path
        .iter()
        .any(|node| matches!(node, Node::Registered(fluent_validation::ID) | Node::Type(TypeAspect::Wanted, _)));
    if !(runs_step || sends_message) || !program.has_package(program[owner].project, PACKAGES) {
        return None;
    }
    let by_name = [
        ("Validator", CodeReason::MediatorValidator),
        ("Retry", CodeReason::MediatorRetryProvider),
        ("Policy", CodeReason::MediatorPolicy),
        ("Branch", CodeReason::MediatorBranch),
    ];
    if let Some(&(_, reason)) = by_name.iter().find(|(word, _)| program[owner].text.contains(word)) {
        return Some(reason);
    }
    Some(if !runs_step || path.contains(&STEP.of(owner)) {
        CodeReason::MediatorStep
    } else if is_static {
        CodeReason::MediatorHelper
    } else if program[owner].supers.len() > 1 {
        CodeReason::MediatorAdapter
    } else {
        CodeReason::MediatorDependency
    })
}
