//! The graph along which credit spreads: whoever depends on a node depends on all that it leads to.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{
    Analysed,
    keepers::{Audience, State},
    meaning::{self, Meaning, Surroundings},
    program::{Home, Member, TEST_ASSEMBLY},
};
use crate::formats::{
    carrier::{Reference, TypeId},
    results::{Item, Part, Place},
    trace::Trace,
};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Node<'a> {
    /// By its index in the trace.
    Scope(u32),
    Observed(u32),
    /// A method that has run.
    Method(u32),
    /// Code that has run names the field or, with [`Node::Method`], is the member.
    Member(u32),
    Shape(u32),
    Declarations(u32),
    Module(u32),
    Reads(State<'a>),
    /// By its index in the surroundings.
    Package(u32),
    Other(Item),
}

/// A file that the run wrote.
struct Written {
    /// The index of that observation. One with a lower index saw what was there before.
    first: u32,
    authors: Vec<u32>,
}

/// The nodes that the scopes of a trace lead to, each with a number.
pub struct Links<'p, 'a> {
    analysed: &'p Analysed<'a>,
    trace: &'p Trace,
    surroundings: &'p Surroundings,
    pub nodes: Vec<Node<'a>>,
    pub edges: Vec<Vec<u32>>,
    numbers: FxHashMap<Node<'a>, u32>,
    meanings: Vec<Meaning>,
    /// The types that anyone reflected on. A serializer does so once, for whichever test comes first.
    reflected: FxHashSet<u32>,
    written: FxHashMap<Place, Written>,
    /// The scopes that belong to whoever reaches a node.
    kept_for: FxHashMap<Node<'a>, Vec<u32>>,
    packages: FxHashMap<&'p str, u32>,
}

impl<'p, 'a> Links<'p, 'a> {
    pub fn new(analysed: &'p Analysed<'a>, trace: &'p Trace, surroundings: &'p Surroundings) -> Self {
        let meaning = |observed| meaning::meaning(&analysed.program, &surroundings.folders, observed);
        let mut links = Self {
            analysed,
            trace,
            surroundings,
            nodes: Vec::new(),
            edges: Vec::new(),
            numbers: FxHashMap::default(),
            meanings: trace.observed.iter().map(meaning).collect(),
            reflected: FxHashSet::default(),
            written: FxHashMap::default(),
            kept_for: FxHashMap::default(),
            packages: surroundings.packages.iter().map(|package| package.outline.name.as_str()).zip(0..).collect(),
        };
        for index in 0..trace.scopes.len() as u32 {
            links.learn_from(index);
        }
        // The scopes come first, so that the number of a scope's node is its index in the trace.
        for index in 0..trace.scopes.len() as u32 {
            links.intern(Node::Scope(index));
        }
        links.expand_new();
        links
    }

    fn learn_from(&mut self, index: u32) {
        let Analysed { program, entries, keepers } = self.analysed;
        let scope = &self.trace.scopes[index as usize];
        for &observed in &scope.observed {
            match &self.meanings[observed as usize] {
                Meaning::ReflectsOn(ty) => self.reflected.extend(program.chain(*ty)),
                Meaning::Writes(place) => {
                    let written = self.written.entry(place.clone());
                    written.or_insert(Written { first: observed, authors: Vec::new() }).authors.push(index);
                }
                _ => {}
            }
        }
        let Some(method) = scope.method.filter(|_| !scope.is_by_maker()) else { return };
        let mut keep_for = |node| self.kept_for.entry(node).or_default().push(index);
        for audience in keepers.audiences.get(&method).into_iter().flatten() {
            match *audience {
                Audience::ReadersOf(state) if state.is_static => keep_for(Node::Reads(state)),
                Audience::AllReadersOf(state) => keep_for(Node::Reads(state)),
                Audience::UsersOfType(ty) => keep_for(Node::Shape(ty)),
                Audience::UsersOfAssembly(assembly) => keep_for(Node::Module(assembly)),
                Audience::Callers | Audience::CallersOnThis => keep_for(Node::Method(method)),
                // These depend on where a test has its objects from, which `credit` decides.
                Audience::ReadersOf(_) | Audience::BorrowersFrom(_) | Audience::BypassersOf(_) => {}
            }
        }
        if let Some(member) = program.member_of(method).filter(|_| scope.has_owned)
            && entries.serves_users_of_type(program, member)
        {
            keep_for(Node::Shape(member.ty));
        }
    }

    pub fn number(&self, node: &Node<'a>) -> Option<u32> {
        self.numbers.get(node).copied()
    }

    /// Adds the node, and all that it leads to.
    pub fn add(&mut self, node: Node<'a>) -> u32 {
        let number = self.intern(node);
        self.expand_new();
        number
    }

    fn intern(&mut self, node: Node<'a>) -> u32 {
        *self.numbers.entry(node).or_insert_with_key(|node| {
            self.nodes.push(node.clone());
            self.nodes.len() as u32 - 1
        })
    }

    fn expand_new(&mut self) {
        while let Some(node) = self.nodes.get(self.edges.len()) {
            let mut targets = self.targets(node);
            targets.extend(self.kept_for.get(node).into_iter().flatten().map(|&scope| Node::Scope(scope)));
            let mut edges = Vec::from_iter(targets.into_iter().map(|target| self.intern(target)));
            edges.sort_unstable();
            edges.dedup();
            self.edges.push(edges);
        }
    }

    fn targets(&self, node: &Node<'a>) -> Vec<Node<'a>> {
        let program = &self.analysed.program;
        let mut out = Vec::new();
        match *node {
            Node::Scope(index) => {
                let scope = &self.trace.scopes[index as usize];
                let is_framework = scope.method.is_none();
                let counts = |&&index: &&u32| {
                    !is_framework || matches!(self.meanings[index as usize], Meaning::Uses(_) | Meaning::Borrows { .. })
                };
                out.extend(scope.methods.iter().map(|&method| Node::Method(method)));
                out.extend(scope.observed.iter().filter(counts).map(|&index| Node::Observed(index)));
            }
            Node::Observed(index) => self.observed(index, &mut out),
            Node::Method(id) => {
                let method = &program.methods[id as usize];
                out.extend(method.member.map(Node::Member));
                let loads = method.effects.loads.iter();
                out.extend(loads.filter_map(|&id| State::named(program, method.assembly, id)).map(Node::Reads));
            }
            Node::Member(id) => self.member(&program.members[id as usize], &mut out),
            Node::Shape(ty) => self.shape(ty, &mut out),
            Node::Declarations(ty) => {
                out.push(Node::Shape(ty));
                out.extend(program.chain(ty).nth(1).map(Node::Declarations));
                for member in program.members_of(ty) {
                    self.signature(member, &mut out);
                }
            }
            Node::Module(assembly) => {
                let attributes = program.attribute_types(assembly, &program.carrier(assembly).attributes);
                self.mention(assembly, attributes, &mut out);
            }
            Node::Package(index) => {
                let package = &self.surroundings.packages[index as usize];
                out.push(Node::Other(Item::File(package.place.clone())));
                out.extend(package.outline.references.iter().filter_map(|name| self.assembly(name)));
                out.extend(package.brings_native_code.then_some(Node::Other(Item::AllData)));
            }
            Node::Reads(_) | Node::Other(_) => {}
        }
        out
    }

    fn observed(&self, index: u32, out: &mut Vec<Node<'a>>) {
        match &self.meanings[index as usize] {
            Meaning::Uses(item) | Meaning::UsesUnlessFramework(item) => {
                let written = match item {
                    Item::File(place) | Item::Presence(place) => self.written.get_key_value(place),
                    _ => None,
                };
                let Some((place, written)) = written else { return out.push(Node::Other(item.clone())) };
                // What a file holds that the run wrote itself depends on whoever wrote it.
                out.extend(written.authors.iter().map(|&scope| Node::Scope(scope)));
                if index < written.first && !matches!(place, Place::Output(_)) {
                    out.push(Node::Other(item.clone()));
                }
            }
            Meaning::ReflectsOn(ty) => out.push(Node::Declarations(*ty)),
            Meaning::Borrows { method, class } => {
                let lenders =
                    (0..).zip(&self.trace.scopes).filter(|(_, it)| it.method == *method && it.class == *class);
                out.extend(lenders.map(|(lender, _)| Node::Scope(lender)));
            }
            Meaning::Loads(place) => out.push(Node::Other(Item::File(place.clone()))),
            Meaning::Writes(_) | Meaning::Nothing => {}
        }
    }

    fn member(&self, member: &Member<'a>, out: &mut Vec<Node<'a>>) {
        let program = &self.analysed.program;
        let assembly = member.assembly;
        out.push(Node::Shape(member.ty));
        out.extend(member.is_native().then_some(Node::Other(Item::AllData)));
        self.signature(member, out);
        for reference in &member.compiled.references {
            match *reference {
                Reference::Member(id) | Reference::MemberWithText(id) => {
                    self.mention(assembly, program.carrier(assembly).member_name(id).types(), out);
                    // These have no IL, so no probe reports them.
                    let named = program.own_member(assembly, id).filter(|it| it.name.is_field || it.is_native());
                    out.extend(named.map(|named| Node::Member(named.id)));
                }
                Reference::Creates(ty)
                | Reference::Mentions(ty)
                | Reference::TypeOf(ty, _)
                | Reference::InDelegate(ty) => {
                    self.mention(assembly, [ty], out);
                }
                Reference::Text(_) | Reference::SourcePath => {}
            }
        }
        // Whoever is given a delegate can read its method's parameters and attributes, as a web server does.
        for method in program.methods_of(member) {
            for &target in &program.methods[method as usize].effects.delegates {
                let target = program.target(assembly, target).and_then(|method| program.member_of(method));
                out.extend(target.filter(|it| it.id != member.id).map(|it| Node::Declarations(it.ty)));
            }
        }
    }

    fn signature(&self, member: &Member<'a>, out: &mut Vec<Node<'a>>) {
        let attributes = self.analysed.program.attribute_types(member.assembly, &member.compiled.attributes);
        self.mention(member.assembly, member.name.types().chain(attributes), out);
    }

    fn shape(&self, ty: u32, out: &mut Vec<Node<'a>>) {
        let program = &self.analysed.program;
        let own = &program.types[ty as usize];
        out.push(Node::Module(own.assembly));
        out.extend(self.reflected.contains(&ty).then_some(Node::Declarations(ty)));
        let bases = own.compiled.base.iter().chain(&own.compiled.interfaces).copied();
        self.mention(own.assembly, bases.chain(program.attribute_types(own.assembly, &own.compiled.attributes)), out);
        // A value in a field is a part of the object.
        for field in program.members_of(ty).filter(|member| member.name.is_field && !member.is_static()) {
            let held = program.own_type(own.assembly, field.name.result);
            out.extend(held.filter(|&held| !program.is_class(held)).map(Node::Shape));
        }
    }

    fn mention(&self, assembly: u32, types: impl IntoIterator<Item = TypeId>, out: &mut Vec<Node<'a>>) {
        for ty in types {
            self.analysed.program.parts(assembly, ty, &mut |home| match home {
                Home::Own(ty) => out.push(Node::Shape(ty)),
                Home::Outside(name) => out.extend(self.packages.get(name).map(|&index| Node::Package(index))),
                Home::Nowhere => {}
            });
        }
    }

    fn assembly(&self, name: &str) -> Option<Node<'a>> {
        let probed = self.analysed.program.assembly_named(name).filter(|&assembly| assembly != TEST_ASSEMBLY);
        // What an assembly without probes names of one with probes is not known.
        let declarations = probed.map(|_| Node::Other(Item::Assembly(name.to_owned(), Part::Declarations)));
        self.packages.get(name).map(|&index| Node::Package(index)).or(declarations)
    }

    /// What must stay as it is for whoever depends on the node.
    pub fn item(&self, node: &Node<'a>) -> Option<Item> {
        let program = &self.analysed.program;
        let assembly = |index: u32, part| Item::Assembly(program.assemblies[index as usize].anatomy.name.clone(), part);
        Some(match *node {
            Node::Member(id) => {
                let Member { ty, name, .. } = program.members[id as usize];
                Item::Member { ty: program.type_key(ty), name: name.name.clone(), overload: name.overload }
            }
            Node::Shape(ty) => Item::Shape(program.type_key(ty)),
            Node::Declarations(ty) => Item::Declarations(program.type_key(ty)),
            Node::Module(index) => assembly(index, Part::Module),
            Node::Reads(State { ty, name, is_static: true }) => {
                Item::Writers { ty: program.type_key(ty), name: name.to_owned() }
            }
            Node::Other(ref item) => item.clone(),
            Node::Scope(_) | Node::Observed(_) | Node::Method(_) | Node::Reads(_) | Node::Package(_) => return None,
        })
    }
}
