//! `etp.index.v1`: what `etp index` covered. `etp.reference-index-profile.v1`: where reading code spent its time.

use serde::{Deserialize, Serialize};

use super::{schema, selection::AnalysisDepth};
use crate::{
    model::{CommitId, RepoPath, codes, project::ProjectGraph},
    sys::Digest,
};

schema!(pub IndexSchema = "etp.index.v1");
schema!(pub ProfileSchema = "etp.reference-index-profile.v1");

const SLOWEST_FILES: usize = 20;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct IndexManifest {
    pub schema_version: IndexSchema,
    pub head_commit: CommitId,
    pub analysis_depth: AnalysisDepth,
    pub graph_fingerprint: Digest,
    pub projects: Vec<IndexedProject>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct IndexedProject {
    pub path: RepoPath,
    pub indexed_files: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct IndexProfile {
    pub schema_version: ProfileSchema,
    pub status: ProfileStatus,
    /// Only those with a file that the cache lacked.
    pub projects: Vec<ParsedProject>,
    pub slowest_files: Vec<ParsedFile>,
}

codes! {
    pub enum ProfileStatus {
        Computed = "computed",
        /// The cache held all the code that was needed.
        CacheHit = "cache-hit",
        ProjectDepth = "analysis-depth-fast-project",
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct ParsedProject {
    pub path: RepoPath,
    pub files: usize,
    pub bytes: u64,
    /// Summed over threads.
    pub elapsed_ms: f64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct ParsedFile {
    pub project_path: RepoPath,
    pub path: RepoPath,
    pub bytes: u64,
    pub elapsed_ms: f64,
}

impl IndexManifest {
    pub fn new(head_commit: CommitId, analysis_depth: AnalysisDepth, graph: &ProjectGraph) -> Self {
        let projects = graph.projects.iter().map(|project| {
            let is_read = project.is_csharp() && analysis_depth != AnalysisDepth::FastProject;
            let indexed_files = if is_read { project.sources.len() + project.markup.len() } else { 0 };
            IndexedProject { path: project.path.clone(), indexed_files }
        });
        let graph_fingerprint = graph.fingerprint();
        let projects = projects.collect();
        Self { schema_version: IndexSchema::Current, head_commit, analysis_depth, graph_fingerprint, projects }
    }
}

impl IndexProfile {
    pub fn new(depth: AnalysisDepth, mut files: Vec<ParsedFile>) -> Self {
        let status = match depth {
            AnalysisDepth::FastProject => ProfileStatus::ProjectDepth,
            _ if files.is_empty() => ProfileStatus::CacheHit,
            _ => ProfileStatus::Computed,
        };
        files.sort_by(|a, b| a.project_path.cmp(&b.project_path));
        let projects = files.chunk_by(|a, b| a.project_path == b.project_path).map(|files| ParsedProject {
            path: files[0].project_path.clone(),
            files: files.len(),
            bytes: files.iter().map(|file| file.bytes).sum(),
            elapsed_ms: files.iter().map(|file| file.elapsed_ms).sum(),
        });
        let projects = projects.collect();
        files.sort_by(|a, b| b.elapsed_ms.total_cmp(&a.elapsed_ms));
        files.truncate(SLOWEST_FILES);
        Self { schema_version: ProfileSchema::Current, status, projects, slowest_files: files }
    }
}
