//! What MSBuild itself reads from a compiled assembly.
//!
//! Its name, version and attributes go into deps.json, satellite assemblies and the program's launcher, and the
//! assemblies that it references decide which files its dependants copy. So an edit that changes any of these is left
//! to MSBuild.

use std::{collections::BTreeSet, fs};

use camino::Utf8Path;

use crate::{
    carrier::ecma::{Image, Metadata, Parsed, Table},
    sys::quick_hash,
};

/// References to the assemblies in `runtime_references` do not count: they come and go with ordinary edits, and nothing
/// is ever copied for them.
pub fn outline(assembly: &Utf8Path, runtime_references: Option<&Utf8Path>) -> Option<u128> {
    let bytes = fs::read(assembly).ok()?;
    let image = Image::parse(&bytes).ok()??;
    let is_of_runtime = |name: &str| runtime_references.is_some_and(|it| it.join(format!("{name}.dll")).exists());
    hash(&image.metadata, is_of_runtime).ok()
}

fn hash(metadata: &Metadata, is_of_runtime: impl Fn(&str) -> bool) -> Parsed<u128> {
    let own = metadata.row(Table::Assembly.row(1))?;
    let identity = ([1, 2, 3, 4, 5].map(|column| own.number(column)), own.blob(6)?, own.string(7)?, own.string(8)?);
    let mut attributes = Vec::new();
    for attribute in metadata.rows(Table::CustomAttribute) {
        if attribute.target(0)?.table == Table::Assembly {
            attributes.push(attribute.blob(2)?);
        }
    }
    let mut references = BTreeSet::new();
    for reference in metadata.rows(Table::AssemblyRef) {
        let name = reference.string(6)?;
        if !is_of_runtime(&name) {
            references.insert((name, [0, 1, 2, 3].map(|column| reference.number(column))));
        }
    }
    Ok(quick_hash(&(identity, attributes, references)))
}
