//! How a library adds edges and nodes of its own to the graph.

use rustc_hash::FxHashSet;

use super::{Callbacks, Role, callbacks, catalog::LIBRARIES};
use crate::{
    formats::CodeReason,
    graph::{
        Edges, MemberId, Name, Node, Program, TypeId, Typed, UseSite,
        unit::{Grant, TypeRefId, Use},
    },
};

/// The rules of one library for one program.
///
/// Where the general nodes cannot say what it needs, a library declares [`crate::graph::LibraryAspect`]s and makes
/// nodes of them. Only its own `expand` gives those any edges.
pub trait Rules: Sync + Send {
    /// Adds to the edges of a node that a test reaches. Those of members and names, which are most, do not come here.
    fn expand(&self, _node: Node, _core: &dyn CoreRules, _out: &mut Edges) {}

    /// Adds to the edges of a piece of code that a test reaches.
    fn code(&self, _code: Code, _out: &mut Edges) {}

    /// The types whose members these rules account for.
    fn claims(&self) -> Vec<(TypeId, Claim)> {
        Vec::new()
    }

    /// Whether a method that is [`Role::MayCreateInferredType`] can be this library's at the site.
    fn creates_inferred_types(&self, _site: UseSite) -> bool {
        false
    }
}

/// The general rules that a library's rules can apply.
pub trait CoreRules {
    /// Hands a type, with its type arguments, to code that does `grant` with it.
    fn give(&self, site: UseSite, ty: TypeRefId, grant: Grant, out: &mut Edges);
}

#[derive(Clone, Copy)]
pub struct Code<'c> {
    pub site: UseSite,
    pub uses: &'c [Use],
    /// The member that holds the code, if any does.
    pub member: Option<MemberId>,
}

/// What a library's rules know of a type, so that the general rules need not guess it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Claim {
    /// Its methods run when a request is routed to them, whatever attributes they have.
    Routed,
    /// Its `Handle` methods run when their message is sent.
    Handler,
    /// The library's own registration finds it, so no other package is thought to.
    Found,
}

/// How a witness shows a library's node.
pub enum Step {
    /// As a call of something that has no place in the code, such as "an HTTP route".
    Calls(&'static str),
    Uses(TypeId),
}

/// The rules of all libraries for one program.
pub struct LibraryRules<'p> {
    all: Vec<Box<dyn Rules + 'p>>,
    claims: FxHashSet<(TypeId, Claim)>,
}

impl<'p> LibraryRules<'p> {
    pub fn new(program: &'p Program<'p>) -> Self {
        let all: Vec<_> = LIBRARIES.iter().filter_map(|library| library.rules).map(|find| find(program)).collect();
        let claims = all.iter().flat_map(|rules| rules.claims()).collect();
        Self { all, claims }
    }

    pub fn expand(&self, node: Node, core: &dyn CoreRules, out: &mut Edges) {
        if matches!(node, Node::Member(..) | Node::Name(..)) {
            return;
        }
        for rules in &self.all {
            rules.expand(node, core, out);
        }
    }

    pub fn code(&self, code: Code, out: &mut Edges) {
        for rules in &self.all {
            rules.code(code, out);
        }
    }

    /// Whether an outside method of this name may create a type argument that the call leaves to inference.
    pub fn creates_inferred_type(&self, site: UseSite, method: Name) -> bool {
        Role::DeserializesByExample.fits_name(method)
            || Role::MayCreateInferredType.fits_name(method)
                && self.all.iter().any(|rules| rules.creates_inferred_types(site))
    }

    pub fn claims(&self, ty: TypeId, claim: Claim) -> bool {
        self.claims.contains(&(ty, claim))
    }

    /// Whether some library's rules say when the type's methods run.
    pub fn knows_callers_of(&self, ty: TypeId) -> bool {
        self.claims(ty, Claim::Routed) || self.claims(ty, Claim::Handler)
    }

    /// What an outside base of `ty` calls. A handler that no library claims is an unknown one's, which may call anything.
    pub fn callbacks(&self, ty: TypeId, base: &str) -> Callbacks {
        match callbacks(base) {
            Callbacks::Message if !self.claims(ty, Claim::Handler) => Callbacks::AnyPublic,
            known => known,
        }
    }

    /// What deriving from `base` does with the message type, if it is the base of a handler or a validator.
    pub fn base_grant(&self, ty: TypeId, base: &str, typed: &Typed) -> Option<Grant> {
        let is_handler_base = typed.ty.is_none() && callbacks(base) == Callbacks::Message;
        if self.claims(ty, Claim::Handler) {
            (is_handler_base || typed.grant == Grant::Request).then_some(Grant::Mention)
        } else {
            is_handler_base.then_some(Grant::Reflect)
        }
    }
}

/// How a witness shows a node that belongs to a library. `None` leaves it out.
pub fn step(node: Node) -> Option<Step> {
    let library = node.library()?;
    (LIBRARIES[usize::from(library.0)].step)(node)
}

/// The reason codes that libraries add to a path from a test to a change.
pub fn reasons(program: &Program, path: &[Node]) -> impl Iterator<Item = CodeReason> {
    LIBRARIES.iter().flat_map(move |library| (library.reasons)(program, path))
}
