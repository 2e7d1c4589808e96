//! `etp.prepare.v2`: the project graph at one head, with what each project is built from.

use serde::{Deserialize, Serialize};

use super::{inputs::InputReport, schema};
use crate::{
    model::{
        CommitId, FileChange, RepoPath,
        project::{Package, Project, ProjectReference, Target},
    },
    sys::Digest,
};

schema!(pub PrepareSchema = "etp.prepare.v2");

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct PrepareManifest {
    pub schema_version: PrepareSchema,
    pub base_commit: CommitId,
    pub head_commit: CommitId,
    pub dirty: bool,
    /// Of the `--msbuild-property` pairs, whose values may be secret.
    pub build_properties_fingerprint: Digest,
    pub graph_fingerprint: Digest,
    pub changed_files: Vec<FileChange>,
    #[serde(flatten)]
    pub inputs: InputReport,
    pub affected_projects: Vec<RepoPath>,
    /// Sorted by path.
    pub projects: Vec<PreparedProject>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct PreparedProject {
    pub path: RepoPath,
    pub assembly_name: String,
    pub failure: Option<String>,
    pub targets: Vec<Target>,
    pub references: Vec<ProjectReference>,
    pub packages: Vec<Package>,
    pub sources: Vec<RepoPath>,
    /// Changes with the evaluation, the build properties, and the content of any import, source or other input item.
    pub cache_key: Digest,
    /// Changes with the cache key of the project, or of any that it references at any depth.
    pub dependency_closure_fingerprint: Digest,
}

impl PreparedProject {
    pub fn new(project: &Project, cache_key: Digest, dependency_closure_fingerprint: Digest) -> Self {
        let Project { path, assembly_name, failure, targets, references, packages, sources, .. } = project.clone();
        Self {
            path,
            assembly_name,
            failure,
            targets,
            references,
            packages,
            sources,
            cache_key,
            dependency_closure_fingerprint,
        }
    }
}
