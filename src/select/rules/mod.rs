//! What reaching each node leads to. The documentation of `select` defines the terms.
//!
//! Each module holds one family of rules, and `libraries` adds the rules of frameworks. No rule here spells a name that
//! belongs to a library: it asks whether the name has a [`Role`](crate::libraries::Role).

mod calls;
mod code;
mod creation;
mod dispatch;
mod files;
mod generated;
mod implicit;
mod reflection;
mod starts;

use rustc_hash::FxHashSet;

use self::generated::Templates;
pub(super) use self::{generated::generates_from_documentation, reflection::named_by_product};
use super::inventory::Inventory;
use crate::{
    graph::{Discovery, Edges, MemberAspect, Name, NameAspect, Node, Program, ProjectAspect, TypeAspect, TypeId},
    libraries::LibraryRules,
};

pub struct Rules<'r> {
    program: &'r Program<'r>,
    inventory: &'r Inventory,
    libraries: LibraryRules<'r>,
    /// By project: what the repository's generators can write into it.
    templates: Vec<Option<Templates>>,
    has_templates: bool,
    /// From [`named_by_product`].
    named: &'r FxHashSet<Name>,
    /// Whether to take the widest reading of every rule.
    widest: bool,
}

impl<'r> Rules<'r> {
    pub fn new(program: &'r Program<'r>, inventory: &'r Inventory, named: &'r FxHashSet<Name>, widest: bool) -> Self {
        let templates: Vec<_> = program.projects.ids().map(|project| Templates::of(program, project)).collect();
        let has_templates = templates.iter().any(Option::is_some);
        Self { program, inventory, libraries: LibraryRules::new(program), templates, has_templates, named, widest }
    }

    /// All that these tests, by their places in the inventory, may reach.
    pub fn discover(&self, tests: impl Iterator<Item = usize>) -> Discovery {
        Discovery::new(tests.map(|test| Node::Test(test as u32)), |node, out| self.expand(node, out))
    }

    pub fn expand(&self, node: Node, out: &mut Edges) {
        match node {
            Node::Test(test) => self.test(test, out),
            Node::Fact(fact) => self.fact(fact, out),
            Node::Project(aspect, project) => match aspect {
                ProjectAspect::Started => self.started(project, out),
                ProjectAspect::Loaded => self.loaded(project, out),
                ProjectAspect::Attributes => self.assembly_attributes(project, out),
                ProjectAspect::Scanned => self.scanned(project, out),
                ProjectAspect::Discovered => self.discovered(project, out),
                ProjectAspect::Generated => self.generated_code(project, out),
            },
            Node::Type(aspect, ty) => self.expand_type(aspect, ty, out),
            Node::Member(MemberAspect::Named, member) => self.named(member, out),
            Node::Member(MemberAspect::Body, member) => self.body(member, out),
            Node::Member(MemberAspect::Inferred, member) => self.signature_as_target(member, TypeAspect::Inferred, out),
            Node::Member(MemberAspect::Collected, member) => {
                self.signature_as_target(member, TypeAspect::Collected, out)
            }
            Node::Name(aspect, name) => match aspect {
                NameAspect::Called(access) => self.called_by_name(name, access, out),
                NameAspect::Spelled => self.spelled(name, out),
                NameAspect::Wild => self.wild(name, out),
                NameAspect::Inferred => self.name_as_target(name, MemberAspect::Inferred, out),
                NameAspect::Collected => self.name_as_target(name, MemberAspect::Collected, out),
            },
            Node::Registered(_) | Node::Library(..) | Node::LibraryType(..) => {}
        }
        self.libraries.expand(node, self, out);
    }

    fn expand_type(&self, aspect: TypeAspect, ty: TypeId, out: &mut Edges) {
        match aspect {
            TypeAspect::Used => self.used(ty, out),
            TypeAspect::Initialized => self.initialized(ty, out),
            TypeAspect::Present => self.present(ty, out),
            TypeAspect::Created => self.created(ty, out),
            TypeAspect::Built => self.create(ty, Some(u8::MAX), out),
            TypeAspect::Inferred | TypeAspect::Collected => self.type_as_target(ty, aspect, out),
            TypeAspect::Mocked => self.mocked(ty, out),
            TypeAspect::Results => self.mock_results(ty, out),
            TypeAspect::Injected => self.injected(ty, out),
            TypeAspect::Inspected => self.inspected(ty, out),
            TypeAspect::Described => self.described(ty, out),
            TypeAspect::Read => self.read(ty, out),
            TypeAspect::Reflected => self.reflected(ty, out),
            TypeAspect::Invoked => self.invoked(ty, out),
            TypeAspect::Mapped => self.mapped(ty, out),
            TypeAspect::Generated => self.generated_part(ty, out),
            TypeAspect::Fixture => self.fixture(ty, out),
            TypeAspect::Wanted => self.wanted(ty, out),
        }
    }

    fn to_bases(&self, ty: TypeId, aspect: TypeAspect, out: &mut Edges) {
        out.direct.extend(self.program[ty].bases.iter().map(|base| base.is(aspect)));
    }
}
