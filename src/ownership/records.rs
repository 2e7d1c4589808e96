//! Reviewed ownership records. A record holds only while the code and the context that were reviewed are unchanged.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    Revisions, Side,
    kinds::{self, lies_in},
};
use crate::{
    formats::{
        exceptions::EXCEPTIONS_PATH,
        inputs::{Impact, RecordFault, RejectedOwner},
        records::OwnershipRecord,
    },
    model::{
        ChangeKind, FileChange, RepoPath,
        project::{ProjectGraph, ProjectId},
    },
    sys::{Digest, Error, Result, decode_text},
};

pub struct Review<'a> {
    pub graph: &'a ProjectGraph,
    pub revisions: &'a dyn Revisions,
    /// The files whose code the tests of a source file can reach.
    pub source_closure: &'a dyn Fn(&RepoPath) -> Vec<RepoPath>,
    /// Whether an environment variable has a value.
    pub is_set: &'a dyn Fn(&str) -> bool,
}

#[derive(Debug, Default)]
pub struct Verdicts<'a> {
    pub valid: Vec<&'a OwnershipRecord>,
    pub rejected: Vec<RejectedOwner>,
}

impl Review<'_> {
    /// A record with today's digests. It is not valid until a person fills in its reason.
    pub fn draft(&self, file: &RepoPath) -> Result<OwnershipRecord> {
        let projects = self.compilers_of(file);
        if projects.is_empty() {
            return Err(Error::usage(format!("no project compiles {file}; name the C# file that holds the tests")));
        }
        let mut closure = BTreeSet::from_iter((self.source_closure)(file));
        closure.insert(file.clone());
        Ok(OwnershipRecord {
            file: file.to_string(),
            source_closure_sha256: Digest::of_value(&self.digests(&closure)?),
            context_sha256: self.context(projects)?,
            ..OwnershipRecord::default()
        })
    }

    pub fn check<'r>(&self, records: &'r [OwnershipRecord]) -> Result<Verdicts<'r>> {
        let mut by_file: BTreeMap<RepoPath, Vec<&OwnershipRecord>> = BTreeMap::new();
        records.iter().for_each(|record| by_file.entry(record.test_file()).or_default().push(record));
        let files = self.revisions.files();
        let mut verdicts = Verdicts::default();
        for (file, records) in by_file {
            let fault = match records[..] {
                [record] => self.fault(record, &files)?,
                _ => Some((RecordFault::Duplicated, format!("{} records name this file", records.len()))),
            };
            match fault {
                Some((reason, detail)) => verdicts.rejected.push(RejectedOwner { file, reason, detail }),
                None => verdicts.valid.extend(records),
            }
        }
        Ok(verdicts)
    }

    fn fault(&self, record: &OwnershipRecord, files: &[RepoPath]) -> Result<Option<(RecordFault, String)>> {
        let file = record.test_file();
        let idle = record.inputs.iter().find(|input| !files.iter().any(|file| covers(input, file)));
        Ok(Some(if self.compilers_of(&file).is_empty() {
            (RecordFault::FileMissing, "no project compiles it".to_owned())
        } else if record.reason.trim().is_empty() {
            (RecordFault::Malformed, "its reason is empty".to_owned())
        } else if let Some(input) = idle {
            (RecordFault::Malformed, format!("its input {input} is no file or folder"))
        } else if let Some(name) = record.empty_env.iter().find(|name| (self.is_set)(name)) {
            (RecordFault::EnvironmentSet, format!("{name} is set"))
        } else if let Some((settings, name)) = self.settings_that_name(&record.empty_env, files)? {
            (RecordFault::EnvironmentSet, format!("{settings} may set {name}"))
        } else {
            let today = self.draft(&file)?;
            if today.source_closure_sha256 != record.source_closure_sha256 {
                (RecordFault::StaleSources, "code that its tests reach has changed since the review".to_owned())
            } else if today.context_sha256 != record.context_sha256 {
                (
                    RecordFault::StaleContext,
                    "packages, build files or test settings have changed since the review".to_owned(),
                )
            } else {
                return Ok(None);
            }
        }))
    }

    /// The settings of a test run give its tests variables that etp itself does not have.
    fn settings_that_name<'v>(
        &self,
        variables: &'v [String],
        files: &'v [RepoPath],
    ) -> Result<Option<(&'v RepoPath, &'v String)>> {
        for file in files.iter().filter(|file| !variables.is_empty() && kinds::is_test_execution_config(file)) {
            let bytes = self.revisions.read(Side::Head, file)?.unwrap_or_default();
            let text = decode_text(&bytes);
            let is_key = |name: &&String| text.split(['"', '<', '>', ' ']).any(|word| word.eq_ignore_ascii_case(name));
            if let Some(name) = variables.iter().find(is_key) {
                return Ok(Some((file, name)));
            }
        }
        Ok(None)
    }

    fn compilers_of(&self, file: &RepoPath) -> Vec<ProjectId> {
        self.graph.ids().filter(|&id| self.graph[id].sources.binary_search(file).is_ok()).collect()
    }

    /// Central package files count through the versions that they give, so another project's bump changes nothing.
    fn context(&self, projects: Vec<ProjectId>) -> Result<Digest> {
        let projects: Vec<_> = self.graph.closure(projects).into_iter().map(|id| &self.graph[id]).collect();
        let applies = |file: &RepoPath| {
            let shared =
                kinds::FOLDER_WIDE.hold(file) || kinds::LOCK_FILES.hold(file) || kinds::is_test_execution_config(file);
            file.as_str() == EXCEPTIONS_PATH
                || shared && projects.iter().any(|project| lies_in(&project.path, file.folder()))
        };
        let imported: BTreeSet<_> =
            projects.iter().flat_map(|project| project.imports.iter().chain([&project.path])).collect();
        // Files that git ignores, such as a .user file, would tie the digest to one machine.
        let mut files = self.revisions.files();
        files.retain(|file| applies(file) || imported.contains(file) && !kinds::CENTRAL_PACKAGES.hold(file));
        let packages = projects.iter().flat_map(|project| project.packages.iter().chain(&project.pinned_packages));
        let versions: BTreeSet<_> = packages.map(|package| (package.id.to_lowercase(), &package.version)).collect();
        Ok(Digest::of_value(&(self.digests(&files)?, versions)))
    }

    /// Of the text, so that checkouts with other line endings agree.
    fn digests<'p>(&self, files: impl IntoIterator<Item = &'p RepoPath>) -> Result<BTreeMap<&'p RepoPath, Digest>> {
        let digest = |file| {
            let bytes = self.revisions.read(Side::Head, file)?.unwrap_or_default();
            Ok((file, Digest::of(decode_text(&bytes).replace("\r\n", "\n"))))
        };
        files.into_iter().map(digest).collect()
    }
}

impl Verdicts<'_> {
    pub fn valid_files(&self) -> Vec<RepoPath> {
        self.valid.iter().map(|record| record.test_file()).collect()
    }

    /// No reader is spared a deletion or a global build file: tests find the repository by such landmarks.
    pub fn spare_readers(&self, changes: &[FileChange], impact: &mut Impact) {
        let deleted: BTreeSet<_> =
            changes.iter().filter(|change| change.kind == ChangeKind::Deleted).map(|change| &change.path).collect();
        let is_global = |file: &RepoPath| kinds::FOLDER_WIDE.hold(file) || kinds::GLOBAL_IMPORTS.hold(file);
        for data in &mut impact.data {
            let file = data.file.clone();
            if !deleted.contains(&file) && !is_global(&file) {
                let others = self.valid.iter().filter(|record| !reads(record, &file));
                data.spared_readers = others.map(|record| record.test_file()).collect();
            }
        }
    }
}

/// Valid or not, a record shows that its tests read its inputs.
pub fn declare_readers(records: &[OwnershipRecord], impact: &mut Impact) {
    for data in &mut impact.data {
        let readers = records.iter().filter(|record| reads(record, &data.file));
        data.declared_readers = readers.map(OwnershipRecord::test_file).collect();
    }
}

fn reads(record: &OwnershipRecord, file: &RepoPath) -> bool {
    record.inputs.iter().any(|input| covers(input, file))
}

fn covers(input: &str, file: &RepoPath) -> bool {
    let input = RepoPath::new(input);
    input.eq_ignore_ascii_case(file) || lies_in(file, &input)
}
