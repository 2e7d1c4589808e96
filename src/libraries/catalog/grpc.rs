//! gRPC and Protobuf.

use crate::{
    graph::{
        Edges, Fact, Node, Program, ProjectAspect,
        unit::{Flags, Grant, MemberKind},
    },
    libraries::{
        CoreRules,
        rules::Rules,
        table::{Library, Row, members, types},
    },
};

pub const LIBRARY: Library = Library { rules: Some(|program| Box::new(Messages { program })), ..Library::of(ROWS) };

const ROWS: &[Row] = &[
    members(&["MapGrpcService", "AddGrpc"]).grant(Grant::Invoke),
    types(&["GrpcChannel"]).cause(&[Fact::RequestsAnyRoute]),
];

struct Messages<'p> {
    program: &'p Program<'p>,
}

impl Rules for Messages<'_> {
    /// A generated message holds other messages, so the conversions in their hand-written parts run unnamed.
    fn expand(&self, node: Node, _: &dyn CoreRules, out: &mut Edges) {
        let Node::Project(ProjectAspect::Loaded, project) = node else { return };
        let program = self.program;
        if !program.projects[project].packages.iter().any(|package| package.id.starts_with("Grpc.")) {
            return;
        }
        for ty in program.types_in(project).filter(|&ty| program[ty].flags.contains(Flags::PARTIAL)) {
            let operators = program.members_of(ty).filter(|(_, member)| member.decl.kind == MemberKind::Operator);
            out.direct.extend(operators.map(|(id, _)| id.body()));
        }
    }
}
