//! Gathers what ownership needs to give each changed path its outcome.

pub mod listing;
pub mod namesakes;
pub mod records;
mod revisions;

use camino::{Utf8Path, Utf8PathBuf};
use serde::de::DeserializeOwned;

use super::Survey;
use crate::{
    formats::{exceptions::EXCEPTIONS_PATH, inputs::PolicyEvidence, policy::InputPolicy},
    model::{FileChange, RepoPath},
    ownership::{self, Budgets, Ownership, OwnershipQuery, Revisions, Settings},
    sys::{self, Digest, Result},
};

#[derive(Clone, Debug, Default)]
pub struct Options {
    pub policy: Option<Utf8PathBuf>,
    /// Files, folders, globs and project names that stand in for the diff.
    pub assumed: Vec<String>,
    pub budgets: Budgets,
}

pub fn gather(survey: &Survey, options: &Options) -> Result<Ownership> {
    let _span = tracing::debug_span!("ownership").entered();
    let policy = options.policy.as_deref().map(|file| read_policy(file, survey.diff.repository.workspace()));
    let (policy, evidence) = policy.transpose()?.unzip();
    let settings = Settings { policy: policy.unwrap_or_default(), exceptions: read_at_head(survey, EXCEPTIONS_PATH)? };
    let mut found = ownership::resolve(&OwnershipQuery {
        graph: &survey.graph,
        changes: &survey.diff.changes,
        assumed: !options.assumed.is_empty(),
        revisions: survey,
        settings: &settings,
    })?;
    found.report.input_policy = evidence;
    Ok(found)
}

/// A relative path starts at the current directory, or if there is no such file, at the workspace.
pub fn read_policy(file: &Utf8Path, workspace: &Utf8Path) -> Result<(InputPolicy, PolicyEvidence)> {
    let file = locate(file, workspace);
    let bytes = sys::read_settings_bytes(&file)?;
    let policy: InputPolicy = sys::decode_settings(&file, &bytes)?;
    let path = in_workspace(&file, workspace)?;
    let evidence = PolicyEvidence { schema_version: policy.schema_version, path, sha256: Digest::of(&bytes) };
    Ok((policy, evidence))
}

/// A settings file of the repository. An absent one holds nothing.
fn read_at_head<T: DeserializeOwned + Default>(survey: &Survey, path: &str) -> Result<T> {
    let path = spelled(survey, path);
    survey.diff.read_head(path)?.map_or(Ok(T::default()), |bytes| sys::decode_settings(path.into(), &bytes))
}

/// The path in the letter case that it has at the head.
fn spelled<'a>(survey: &'a Survey, path: &'a str) -> &'a str {
    let mut files = survey.diff.head.files.iter().map(|file| file.path.as_str());
    files.find(|file| file.eq_ignore_ascii_case(path)).unwrap_or(path)
}

pub fn assumed_changes(survey: &Survey, words: &[String]) -> Result<Vec<FileChange>> {
    let workspace = survey.diff.repository.workspace();
    let relative = |word: &String| match Utf8Path::new(word) {
        path if path.is_absolute() => in_workspace(path, workspace).map(|path| path.to_string()),
        _ => Ok(word.clone()),
    };
    let words: Vec<_> = words.iter().map(relative).collect::<Result<_>>()?;
    ownership::assumed_changes(&words, &in_workspace(".".into(), workspace)?, &survey.files(), &survey.graph)
}

pub(in crate::pipeline) fn locate(file: &Utf8Path, workspace: &Utf8Path) -> Utf8PathBuf {
    let from_workspace = RepoPath::new(file.as_str()).under(workspace);
    if file.is_relative() && !file.exists() && from_workspace.exists() { from_workspace } else { file.to_owned() }
}

/// The workspace's path for one that the user typed, which may lead through links and need not exist yet.
pub(in crate::pipeline) fn in_workspace(path: &Utf8Path, workspace: &Utf8Path) -> Result<RepoPath> {
    let path = sys::absolute(path)?;
    let folder = path.ancestors().find(|folder| folder.is_dir()).unwrap_or(&path);
    let real = sys::real_path(folder)?.join(path.strip_prefix(folder).unwrap_or(&path));
    Ok(RepoPath::between(workspace, &real))
}
