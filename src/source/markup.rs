//! Razor and XAML are not parsed: a file is one class that can reach every name that it spells.

use xxhash_rust::xxh3::xxh3_64;

use super::literals::wild_uses;
use crate::{
    graph::{
        Name, UnitBuilder,
        unit::{Expr, Flags, Member, MemberKind, TypeDecl, TypeKind, Unit, Use},
    },
    libraries::Role,
    model::RepoPath,
};

pub fn summarize(path: &RepoPath, text: &str) -> Unit {
    let mut builder = UnitBuilder::default();
    let name = builder.text(path.file_stem());
    let end_line = text.lines().count() as u32;
    let mut flags = Flags::PUBLIC;
    flags.set(Flags::HOLDS_TESTS, Role::MarksTestInMarkup.fits(text));
    let mut uses = wild_uses(text);
    if text.contains("new(") {
        uses.push(Use::Create { like: builder.expr(Expr::Unknown), arguments: Some(u8::MAX) });
    }
    let class = TypeDecl { name, kind: TypeKind::Markup, flags, line: 1, end_line, ..TypeDecl::default() };
    let markup = Member {
        name: Name::of("<markup>"),
        text: builder.text("<markup>"),
        // Files of one name in different folders share a class here.
        key: Name::of(path),
        kind: MemberKind::Field,
        flags: Flags::HAS_INITIALIZER,
        code: builder.code(uses),
        body_hash: xxh3_64(text.as_bytes()),
        line: 1,
        end_line,
        ..Member::default()
    };
    Unit { types: vec![class], members: vec![markup], ..builder.unit }
}
