//! Fingerprints what each project is built from.

use rayon::prelude::*;

use super::Survey;
use crate::{
    formats::{
        inputs::{Impact, InputReport},
        prepare::{PrepareManifest, PreparedProject},
    },
    git::{Diff, FileKind, ObjectId},
    model::project::Project,
    msbuild::{self, Properties},
    sys::{Digest, Result},
};

pub fn manifest(
    survey: &Survey,
    properties: &Properties,
    impact: &Impact,
    inputs: InputReport,
) -> Result<PrepareManifest> {
    let Survey { diff, graph, .. } = survey;
    let keys: Vec<_> =
        graph.projects.par_iter().map(|project| cache_key(project, diff, properties)).collect::<Result<_>>()?;
    let projects = graph.ids().map(|id| {
        let closure: Vec<_> = graph.closure([id]).iter().map(|other| keys[other.index()]).collect();
        PreparedProject::new(&graph[id], keys[id.index()], Digest::of_value(&closure))
    });
    let changed = impact
        .projects
        .iter()
        .chain(&impact.rebuilt)
        .map(|found| found.project)
        .chain(impact.sources.iter().map(|found| found.project));
    Ok(PrepareManifest {
        schema_version: Default::default(),
        base_commit: diff.base_commit.clone(),
        head_commit: diff.head_commit.clone(),
        dirty: diff.dirty,
        build_properties_fingerprint: Digest::of_value(properties),
        graph_fingerprint: graph.fingerprint(),
        changed_files: diff.changes.clone(),
        inputs,
        affected_projects: graph.dependants(changed).iter().map(|&id| graph[id].path.clone()).collect(),
        projects: projects.collect(),
    })
}

fn cache_key(project: &Project, diff: &Diff, properties: &Properties) -> Result<Digest> {
    let mut contents = Vec::new();
    for path in msbuild::input_files(project, diff.workspace()) {
        let listed = diff.head.get(&path).filter(|file| file.kind == FileKind::File).and_then(|file| file.id.clone());
        let id = if listed.is_some() { listed } else { diff.read_head(&path)?.map(|bytes| ObjectId::of_blob(&bytes)) };
        contents.extend(id.map(|id| (path, id.to_string())));
    }
    Ok(Digest::of_value(&(project.fingerprint(), properties, contents)))
}
