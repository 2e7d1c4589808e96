//! Entity Framework Core: a context reads its entities, and configurations and migrations are found by a scan.

use super::Known;
use crate::{
    graph::{Edges, Fact, LibraryId, Node, Program, TypeAspect, TypeId},
    libraries::{
        CoreRules, Role,
        rules::Rules,
        table::{Library, Row, members, namespaces, texts, types},
    },
};

/// Registering it finds the configurations and migrations.
const ID: LibraryId = Known::EntityFramework.id();

pub const LIBRARY: Library = Library { rules: Some(|program| Box::new(Entities { program })), ..Library::of(ROWS) };

const ROWS: &[Row] = &[
    namespaces(&["Microsoft.EntityFrameworkCore", "Microsoft.Data"]).are(Role::Familiar),
    members(&[
        "ApplyConfigurationsFromAssembly",
        "Migrate",
        "MigrateAsync",
        "GenerateScript",
        "GetMigrations",
        "ModelSnapshot",
        "GetPendingMigrations",
        "GetPendingMigrationsAsync",
        "HasPendingModelChanges",
        "MigrationsAssembly",
    ])
    .register_only(ID),
    types(&["IMigrationsAssembly"]).register(ID),
    types(&["Migration", "ModelSnapshot"]).call_only_overrides(),
    texts(&[
        "DbContext",
        "DbContextPool",
        "DbContextFactory",
        "PooledDbContextFactory",
        "Sqlite",
        "SqlServer",
        "Npgsql",
        "InMemoryDatabase",
        "Interceptors",
    ])
    .are(Role::PlainSetUp),
];

struct Entities<'p> {
    program: &'p Program<'p>,
}

impl Rules for Entities<'_> {
    fn expand(&self, node: Node, _: &dyn CoreRules, out: &mut Edges) {
        match node {
            // The model is built from the context's sets, and saving reads every entity.
            Node::Type(TypeAspect::Present, ty) if self.is_context(ty) => {
                out.to(ty.is(TypeAspect::Reflected));
                out.facts(Fact::Reads);
            }
            Node::Registered(ID) => {
                for ty in self.program.type_ids().filter(|&ty| self.is_found_by_scan(ty)) {
                    out.to(ty.is(TypeAspect::Reflected));
                }
            }
            _ => {}
        }
    }
}

impl Entities<'_> {
    fn is_context(&self, ty: TypeId) -> bool {
        self.program.outside_supers(ty).any(|(base, ..)| base.ends_with("DbContext"))
    }

    fn is_found_by_scan(&self, ty: TypeId) -> bool {
        let mut bases = self.program.outside_supers(ty);
        bases.any(|(base, ..)| matches!(base, "IEntityTypeConfiguration" | "Migration" | "ModelSnapshot"))
    }
}
