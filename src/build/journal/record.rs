//! Writes a traced build into the journal.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    time::SystemTime,
};

use camino::{Utf8Path, Utf8PathBuf};
use rayon::prelude::*;

use super::{
    Doubt, Journal, Subject, Unit,
    describe::Recording,
    premises::{self, Premises, Present},
    trace::{ProjectTrace, Trace},
    trust::{self, Judge, Verdict},
};
use crate::{build::Build, model::RepoPath, sys};

impl Journal<'_> {
    /// Takes a build that succeeded, and the subjects as they are after it. `has_restored` says whether the packages
    /// are known to be current.
    pub fn record(&mut self, build: &Build, subjects: &[Subject], has_restored: bool, started_at: SystemTime) {
        let _span = tracing::debug_span!("record_build").entered();
        if let Err(doubt) = self.try_record(build, subjects, has_restored, started_at) {
            tracing::info!("the build is not recorded: {doubt}");
        }
    }

    fn try_record(
        &mut self,
        build: &Build,
        subjects: &[Subject],
        has_restored: bool,
        started_at: SystemTime,
    ) -> Result<(), Doubt> {
        let folder = build.trace.as_deref().ok_or("it was not traced")?;
        let trace = Trace::read(folder).ok_or("its trace cannot be read")?;
        let solution = self.builder.solution_of(self.roots);
        let after = Present::read(self.builder, solution.as_ref(), subjects, &self.book.variables, self.present.hashes);
        if !after.has_same_projects(&self.present) {
            return Err("a project's files changed while it ran".to_owned());
        }
        // MSBuild does not log every call of a project that it has built already, so no one caller can be blamed.
        let is_subject = |file: &Utf8Path| self.present.build_settings(&self.project_of(file)).is_some();
        let mut files = trace.projects.iter().map(|traced| &traced.file);
        if let Some(file) = files.find(|file| !is_subject(file) && !trust::is_installed(self.sdk.dotnet_root(), file)) {
            return Err(format!("it built {file}, which the roots do not reference"));
        }
        self.learn_variables(&trace);

        let packages = BTreeSet::from_iter(trace.units.iter().filter_map(|unit| unit.packages.clone()));
        let packages = Vec::from_iter(packages);
        let mut written_folders = BTreeSet::from_iter(packages.iter().map(Utf8PathBuf::as_path));
        for unit in &trace.units {
            written_folders.extend(unit.folders.iter().map(Utf8PathBuf::as_path));
            written_folders.extend(unit.assets_file.as_deref().and_then(Utf8Path::parent));
        }
        let scripts = folder.parent().unwrap_or(folder);
        let recording =
            Recording { journal: self, trace: &trace, scripts, packages: &packages, written_folders, started_at };
        let mut judge = Judge::new(self.sdk.dotnet_root(), scripts, &packages);
        let mut judged = Vec::new();
        for subject in subjects {
            let project = subject.inputs.project;
            let traced = trace.projects.iter().find(|traced| self.project_of(&traced.file) == project.path);
            judged.push((subject, traced.map(|traced| (traced, recording.judge(&mut judge, project, traced)))));
        }
        let describe = |(subject, traced): &(&Subject, Option<(&ProjectTrace, Verdict)>)| {
            let project = subject.inputs.project;
            let traced = traced.as_ref().map(|(traced, verdict)| (*traced, verdict));
            (project.path.clone(), (recording.restore(project, traced), recording.units(subject, traced)))
        };
        let described: Vec<_> = judged.par_iter().map(describe).collect();

        let mut restores = BTreeMap::new();
        let mut units = BTreeMap::new();
        for (project, (restore, own_units)) in described {
            match restore {
                Ok(premises) => drop(restores.insert(project.clone(), premises)),
                Err(doubt) => tracing::info!("the restore of {project} is not recorded: {doubt}"),
            }
            match own_units {
                Ok(own_units) => drop(units.insert(project, own_units)),
                Err(doubt) => {
                    tracing::info!("the build of {project} is not recorded: {doubt}");
                    self.book.units.retain(|_, unit| unit.project != project);
                }
            }
        }
        if has_restored {
            self.keep_restores(restores);
        }
        let has_one_framework = trace.units.iter().filter(|unit| !unit.is_one_of_several);
        let has_one_framework = BTreeSet::from_iter(has_one_framework.map(|unit| self.project_of(&unit.project)));
        self.keep_units(units, &has_one_framework);
        self.save();
        Ok(())
    }

    pub(super) fn project_of(&self, file: &Utf8Path) -> RepoPath {
        RepoPath::between(self.builder.workspace, file)
    }

    pub(super) fn closure_of(&self, root: &RepoPath) -> Vec<&RepoPath> {
        self.graph.closure(self.graph.find(root)).into_iter().map(|id| &self.graph[id].path).collect()
    }

    fn learn_variables(&mut self, trace: &Trace) {
        let files = trace.projects.iter().flat_map(|project| project.imports.iter().chain([&project.file]));
        for file in BTreeSet::from_iter(files) {
            let is_known = file.starts_with(&self.sdk.directory) && !self.book.scanned.insert(file.to_string());
            if !is_known {
                let bytes = fs::read(file).unwrap_or_default();
                self.book.variables.extend(trust::names_read(&sys::decode_text(&bytes)));
            }
        }
        self.present.environment = premises::environment(&self.book.variables);
    }

    fn keep_restores(&mut self, restores: BTreeMap<RepoPath, Premises>) {
        let hashes = BTreeMap::from_iter(restores.iter().map(|(project, premises)| (project, premises.hash())));
        // A restore takes in all that its roots reference, so each of those can be a root from now on.
        for root in self.graph.closure(self.roots.iter().filter_map(|root| self.graph.find(root))) {
            let root = &self.graph[root].path;
            let link = |project: &RepoPath| Some((project.clone(), *hashes.get(project)?));
            let links: Option<Vec<_>> = self.closure_of(root).into_iter().map(link).collect();
            match links.filter(|links| !links.is_empty()) {
                Some(links) => self.book.restored_roots.insert(root.clone(), links),
                None => self.book.restored_roots.remove(root),
            };
        }
        self.book.restores.extend(restores);
    }

    /// A project that was built only as a reference can be a root from now on, unless it lists `TargetFrameworks`. As a
    /// root, such a project has a build around those of its frameworks, whose targets have not been seen.
    fn keep_units(&mut self, units: BTreeMap<RepoPath, Vec<Unit>>, has_one_framework: &BTreeSet<RepoPath>) {
        self.book
            .built_roots
            .retain(|(root, _), _| !self.roots.contains(root) && units.get(root).is_none_or(Vec::is_empty));
        for (project, own) in units.iter().filter(|(_, own)| !own.is_empty()) {
            let is_as_planned = || match (&own[..], self.graph.find(project).map(|id| &self.graph[id].targets[..])) {
                ([unit], Some([target])) => self.project_of(&unit.assembly) == target.assembly,
                _ => false,
            };
            let is_root = self.roots.contains(project) || (has_one_framework.contains(project) && is_as_planned());
            let below: Option<Vec<_>> = self.closure_of(project).into_iter().map(|it| units.get(it)).collect();
            if let Some(below) = below.filter(|_| is_root) {
                let links = below.into_iter().flatten().map(|unit| (unit.assembly.to_string(), unit.shape));
                self.book.built_roots.insert(self.root_key(project), links.collect());
            }
        }
        self.book.units.extend(units.into_values().flatten().map(|unit| (unit.assembly.to_string(), unit)));
    }
}
