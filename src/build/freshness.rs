//! Decides by content what must be compiled again. MSBuild goes by timestamps, and so overlooks a file that is saved
//! during a build or replaced by an older copy.
//!
//! After each build etp notes what every assembly was made from. An assembly that another build has written since, such
//! as the editor's, is held against the checksums in its PDB instead.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    time::SystemTime,
};

use camino::{Utf8Path, Utf8PathBuf};
use rayon::prelude::*;
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use super::{Assembly, Recompile, Remedy};
use crate::{
    carrier::ecma::{Image, Pdb},
    model::{
        RepoPath,
        project::{Project, Target},
    },
    msbuild::input_files,
    sys::{self, Cache, Digest, FileHashes, quick_hash},
};

/// The files that one project is built from, as they were at one moment.
pub struct Inputs<'a> {
    pub project: &'a Project,
    files: BTreeMap<RepoPath, (Role, u128)>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
enum Role {
    /// The compiler reads it, and notes its checksum in the PDB.
    Source,
    /// It goes into the assembly, and leaves no checksum.
    Resource,
    /// It is only copied, and the build itself compares it with its copy.
    Copied,
    /// A project file, an import, or an item that some target may read.
    Other,
}

/// What etp knows of the last builds of one kind: of one project, in one output layout and with one set of properties.
pub struct Ledger<'a> {
    pub workspace: &'a Utf8Path,
    pub cache: Cache,
    /// Whether the build puts each assembly where the project graph says.
    pub outputs_as_planned: bool,
    /// Whether the plan asks for a clean build of the project. An earlier step may have made that already.
    pub is_asked_to_clean: bool,
    /// The hash of the changes for which it does, if they are known. One clean build is then enough for them.
    pub cause_to_clean: Option<u128>,
}

/// What a project's assemblies for one framework were made from. A hash is none where that is not known.
#[derive(Default, Serialize, Deserialize)]
struct Record {
    assemblies: Vec<(Utf8PathBuf, Option<Stamp>)>,
    sources: Option<u128>,
    others: Option<u128>,
    /// Whether a plan asked for a clean build. The cause may be a file that is not among the inputs, such as one that a
    /// .resx file links, so the first build without that request is clean too.
    was_asked_to_clean: bool,
    cause_to_clean: Option<u128>,
}

/// When a file was written, and its size.
type Stamp = (SystemTime, u64);

impl<'a> Inputs<'a> {
    pub fn read(project: &'a Project, workspace: &Utf8Path, hashes: &FileHashes) -> Self {
        let read = |path: RepoPath| {
            let hash = hashes.of(&path.under(workspace))?;
            let role = role(project, &path);
            Some((path, (role, hash)))
        };
        Self { project, files: input_files(project, workspace).into_par_iter().filter_map(read).collect() }
    }

    /// The files that were added, edited or deleted between two readings.
    pub fn changed_since(&self, earlier: &Self) -> BTreeSet<RepoPath> {
        let all = self.files.keys().chain(earlier.files.keys());
        all.filter(|path| self.files.get(*path) != earlier.files.get(*path)).cloned().collect()
    }

    /// The files that were written, or put in their place, after a moment that has passed.
    pub fn touched_since(&self, moment: SystemTime, workspace: &Utf8Path) -> BTreeSet<RepoPath> {
        let since = moment..=SystemTime::now();
        let is_touched = |path: &&RepoPath| last_touched(&path.under(workspace)).is_some_and(|at| since.contains(&at));
        self.files.keys().filter(is_touched).cloned().collect()
    }

    pub fn is_source(&self, path: &RepoPath) -> bool {
        role(self.project, path) == Role::Source
    }

    fn with_roles<'s>(&'s self, roles: &'s [Role]) -> impl Iterator<Item = (&'s RepoPath, u128)> {
        self.files.iter().filter(|(_, (role, _))| roles.contains(role)).map(|(path, (_, hash))| (path, *hash))
    }

    fn sources_hash(&self) -> Option<u128> {
        Some(quick_hash(&Vec::from_iter(self.with_roles(&[Role::Source]))))
    }

    fn others_hash(&self) -> Option<u128> {
        Some(quick_hash(&Vec::from_iter(self.with_roles(&[Role::Resource, Role::Other]))))
    }

    pub fn hash(&self) -> u128 {
        quick_hash(&self.files)
    }

    /// Of the names of all files, and of the content of all but the sources.
    pub fn hash_but_for_source_text(&self) -> u128 {
        let files = self.files.iter().map(|(path, (role, hash))| (path, (*role != Role::Source).then_some(hash)));
        quick_hash(&Vec::from_iter(files))
    }

    pub fn sources(&self) -> Vec<&RepoPath> {
        self.with_roles(&[Role::Source]).map(|(path, _)| path).collect()
    }
}

fn role(project: &Project, path: &RepoPath) -> Role {
    let items = Vec::from_iter(project.items_of(path));
    let is_any = |types: &[&str]| items.iter().any(|(item_type, _)| types.contains(item_type));
    let is_markup = path.has_extension("razor") || path.has_extension("cshtml");
    let is_only_copied = |&(item_type, copied): &(&str, bool)| copied && matches!(item_type, "None" | "Content");
    if is_any(&["EmbeddedResource", "AdditionalFiles"]) {
        Role::Resource
    } else if is_any(&["Compile"]) || is_markup {
        Role::Source
    } else if !items.is_empty() && items.iter().all(is_only_copied) && !project.imports.contains(path) {
        Role::Copied
    } else {
        Role::Other
    }
}

impl Ledger<'_> {
    /// What the next build must do for a project, whatever the timestamps say. Until [`Self::note_built`] is called,
    /// later builds will do it too.
    pub fn prepare(&self, inputs: &Inputs, must_clean: bool) -> Vec<Recompile> {
        let project = &inputs.project.path;
        let mut needed = Vec::new();
        for target in &inputs.project.targets {
            let key = (project, &target.framework);
            let record: Option<Record> = self.cache.get(&key);
            let must_clean = must_clean && !record.as_ref().is_some_and(|record| self.has_been_cleaned(record));
            let remedy = if must_clean { Some(Remedy::Clean) } else { self.remedy(inputs, target, record.as_ref()) };
            let Some(remedy) = remedy else { continue };
            let others = inputs.others_hash().filter(|_| remedy == Remedy::Compile);
            self.cache.put(&key, &Record { sources: None, others, ..record.unwrap_or_default() });
            needed.push(Recompile { project: project.clone(), framework: Some(target.framework.clone()), remedy });
        }
        needed
    }

    /// Notes that a compilation has begun. Later builds compile the project until [`Self::note_built`] is called.
    pub fn note_compiling(&self, project: &Project) {
        for target in &project.targets {
            let key = (&project.path, &target.framework);
            if let Some(record) = self.cache.get::<Record>(&key) {
                self.cache.put(&key, &Record { sources: None, ..record });
            }
        }
    }

    /// Whether etp has built the assemblies from clean for the same changes, and nobody has built them since.
    fn has_been_cleaned(&self, record: &Record) -> bool {
        let is_untouched =
            |(assembly, noted): &(Utf8PathBuf, Option<Stamp>)| noted.is_some() && stamp(assembly) == *noted;
        self.cause_to_clean.is_some()
            && record.cause_to_clean == self.cause_to_clean
            && record.assemblies.iter().all(is_untouched)
    }

    fn remedy(&self, inputs: &Inputs, target: &Target, record: Option<&Record>) -> Option<Remedy> {
        let planned = self.outputs_as_planned.then(|| target.assembly.under(self.workspace));
        let Some(record) = record.filter(|record| !record.assemblies.is_empty()) else {
            return planned.map_or(Some(Remedy::Clean), |assembly| self.remedy_for_unknown(inputs, target, &assembly));
        };
        if (record.was_asked_to_clean && !self.is_asked_to_clean) || record.others != inputs.others_hash() {
            return Some(Remedy::Clean);
        }
        let remedy = |(assembly, noted): &(Utf8PathBuf, Option<Stamp>)| {
            if noted.is_none() || stamp(assembly) != *noted {
                // A compilation that was cut short may have left its assembly in obj, where the PDB in bin does not
                // show it.
                let unfinished = record.sources.is_none().then_some(Remedy::Compile);
                return self.remedy_for_unknown(inputs, target, assembly).max(unfinished);
            }
            (record.sources != inputs.sources_hash()).then_some(Remedy::Compile)
        };
        record.assemblies.iter().filter_map(remedy).max()
    }

    /// For an assembly that etp did not see being built.
    fn remedy_for_unknown(&self, inputs: &Inputs, target: &Target, assembly: &Utf8Path) -> Option<Remedy> {
        let Some((written, _)) = stamp(assembly).filter(|_| !target.assembly.is_empty()) else {
            return Some(Remedy::Clean);
        };
        let is_touched = |(path, _): (&RepoPath, _)| last_touched(&path.under(self.workspace)) > Some(written);
        if inputs.with_roles(&[Role::Resource]).next().is_some() || inputs.with_roles(&[Role::Other]).any(is_touched) {
            return Some(Remedy::Clean);
        }
        let is_current = Compiled::read(assembly)
            .is_some_and(|compiled| compiled.first_outdated(&inputs.sources(), self.workspace).is_none());
        (!is_current).then_some(Remedy::Compile)
    }

    /// Notes that these assemblies of one project were made from `inputs`. If none are given, from something unknown.
    pub fn note_built(&self, assemblies: &[&Assembly], inputs: Option<&Inputs>) {
        for alike in assemblies.chunk_by(|a, b| a.framework == b.framework) {
            let record = Record {
                assemblies: alike.iter().map(|built| (built.path.clone(), stamp(&built.path))).collect(),
                sources: inputs.and_then(Inputs::sources_hash),
                others: inputs.and_then(Inputs::others_hash),
                was_asked_to_clean: self.is_asked_to_clean,
                cause_to_clean: self.cause_to_clean,
            };
            self.cache.put(&(&alike[0].project, &alike[0].framework), &record);
        }
    }
}

fn stamp(file: &Utf8Path) -> Option<Stamp> {
    let found = file.metadata().ok()?;
    Some((found.modified().ok()?, found.len()))
}

/// When a file was last written or put in its place.
pub fn last_touched(file: &Utf8Path) -> Option<SystemTime> {
    sys::Stamp::of(file).map(|stamp| stamp.touched())
}

/// The sources that an assembly was compiled from. A path map can give them any folder, so they go by file name.
pub struct Compiled {
    names: FxHashSet<String>,
    contents: FxHashSet<(String, Vec<u8>)>,
}

impl Compiled {
    /// None unless the assembly has a portable PDB of its own, with SHA-256 checksums.
    pub fn read(assembly: &Utf8Path) -> Option<Self> {
        let bytes = fs::read(assembly).ok()?;
        let image = Image::parse(&bytes).ok()??;
        let pdb = image.embedded_pdb().ok()?.or_else(|| fs::read(assembly.with_extension("pdb")).ok())?;
        let pdb = Pdb::parse(&pdb).ok()?;
        if pdb.id().ok()? != image.pdb_id().ok()?? {
            return None;
        }
        let mut compiled = Self { names: FxHashSet::default(), contents: FxHashSet::default() };
        for document in pdb.documents().ok()?.into_iter().filter(|document| document.is_sha_256) {
            let name = RepoPath::new(&document.name).file_name().to_lowercase();
            compiled.names.insert(name.clone());
            compiled.contents.insert((name, document.checksum.to_vec()));
        }
        (!compiled.names.is_empty()).then_some(compiled)
    }

    /// Whether it was compiled from the file as that is now.
    pub fn holds(&self, source: &RepoPath, workspace: &Utf8Path) -> bool {
        let Ok(checksum) = Digest::of_file(&source.under(workspace)) else { return false };
        self.contents.contains(&(source.file_name().to_lowercase(), checksum.0.to_vec()))
    }

    /// The first source that it holds in another form. One that it lacks altogether is no fault: a condition may have
    /// left that out, and MSBuild does notice when the list of sources changes.
    pub fn first_outdated<'a>(&self, sources: &[&'a RepoPath], workspace: &Utf8Path) -> Option<&'a RepoPath> {
        let is_outdated = |source: &&RepoPath| {
            self.names.contains(&source.file_name().to_lowercase()) && !self.holds(source, workspace)
        };
        sources.par_iter().copied().find_first(is_outdated)
    }
}
