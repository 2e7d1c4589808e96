//! Repeats a build without MSBuild, where that is known to give the same files.
//!
//! While MSBuild builds, a logger and a target trace what it does (`trace`). If all of that is understood (`trust`),
//! etp writes it into the journal (`describe`, `record`), as one [`Unit`] for each project and framework. A unit has
//! three parts:
//!
//! - its *premises*: the settings, files, variables and git state from which MSBuild worked out what to do;
//! - its *compilation*: the compiler's command, with the content of the files that went in and came out;
//! - its *copies*: the files that are copied to the output folder, from its own project or from others.
//!
//! While the premises hold, MSBuild would issue the same command and make the same copies. So etp can do that itself
//! (`replay`): it compiles each unit whose inputs differ, and renews each copy that differs. An edit inside a method
//! leaves the reference assembly as it was, so dependants get only a new copy. If nothing differs, nothing starts. If a
//! premise has changed, or anything is in doubt, MSBuild builds and the journal is written anew.
//!
//! A unit's premises say nothing of the projects that it references. So each root also notes the *shape* that every
//! unit below it had, and is built again when another root's build has changed one.

mod describe;
mod outline;
mod premises;
mod record;
mod replay;
mod trace;
mod trust;

use std::collections::{BTreeMap, BTreeSet};

use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};

use self::premises::{Premises, Present, Watched};
pub use self::{premises::Subject, replay::Progress};
pub(super) use trace::{TRACE_FILE, UNIT_TARGET};

use super::{Assembly, Builder};
use crate::{
    model::{RepoPath, project::ProjectGraph},
    msbuild::{self, Sdk, Solution},
    sys::{Cache, FileHashes},
};

const BOOK: &str = "book";

/// Why MSBuild must do the work, in words for the log.
pub type Doubt = String;

/// A project, with the frameworks to build if those are not all of its own.
type RootKey = (RepoPath, Option<Vec<String>>);

/// What is known of the earlier builds of one checkout with one set of properties, held against the present.
pub struct Journal<'a> {
    cache: Cache,
    book: Book,
    builder: &'a Builder<'a>,
    sdk: &'a Sdk,
    graph: &'a ProjectGraph,
    roots: &'a [RepoPath],
    present: Present<'a>,
}

#[derive(Default, Serialize, Deserialize)]
struct Book {
    /// In upper case, every property that a build's files read. The environment may give any of them.
    variables: BTreeSet<String>,
    /// The SDK's files whose properties are among those.
    scanned: BTreeSet<String>,
    /// By the path of the assembly.
    units: BTreeMap<String, Unit>,
    restores: BTreeMap<RepoPath, Premises>,
    /// For each root and choice of frameworks, the units that building it takes, each with its shape.
    built_roots: BTreeMap<RootKey, Vec<(String, u128)>>,
    /// For each root, the projects that were restored for it, each with the hash of its premises.
    restored_roots: BTreeMap<RepoPath, Vec<(RepoPath, u128)>>,
}

/// One project, built for one framework.
#[derive(Serialize, Deserialize)]
struct Unit {
    project: RepoPath,
    framework: String,
    assembly: Utf8PathBuf,
    premises: Premises,
    /// The hash of all that the builds of its dependants take from it, other than the compiler's outputs.
    shape: u128,
    /// Why it holds only while nothing in or below its project has changed, if that is so.
    bar_to_replay: Option<Doubt>,
    compilation: Compilation,
    /// Source and destination. Those of the unit's own outputs come first.
    copies: Vec<(Utf8PathBuf, Utf8PathBuf)>,
    /// Empty files whose times tell MSBuild and editors that the unit was compiled without analyzers, or got new
    /// copies.
    compile_marker: Option<Utf8PathBuf>,
    copy_marker: Option<Utf8PathBuf>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Compilation {
    inputs: Vec<Watched>,
    /// The assembly comes first.
    outputs: Vec<Watched>,
    /// The key of its [`Command`] in the cache. None if etp has not seen the compiler run, or cannot run it in that
    /// way.
    command: Option<u128>,
    outline: u128,
    /// The folder of the runtime's reference assemblies, which the outline leaves out.
    runtime_references: Option<Utf8PathBuf>,
}

#[derive(Serialize, Deserialize)]
struct Command {
    /// As in a response file.
    arguments: String,
    uses_server: bool,
    /// The project's own choice of a compiler server.
    server_name: Option<String>,
    /// The codes of the warnings that MSBuild turns into errors after the compiler has ended. None stands for all.
    fatal_warnings: Option<Vec<String>>,
}

impl<'a> Journal<'a> {
    /// `subjects` are the roots and all that they reference.
    pub fn open(
        builder: &'a Builder<'a>,
        sdk: &'a Sdk,
        graph: &'a ProjectGraph,
        roots: &'a [RepoPath],
        subjects: &[Subject],
        hashes: &'a FileHashes,
    ) -> Self {
        let workspace = builder.workspace;
        let solution = builder.solution_of(roots);
        let content = |file: &Utf8Path| (file.to_owned(), hashes.of(file));
        let solution_file = solution.as_ref().map(|solution| content(&solution.path.under(workspace)));
        let response_file = response_file(builder, solution.as_ref(), roots).map(|file| content(&file));
        // The journal holds commands to run, so it must never come from a cache that others can write.
        let cache = Cache::of_user();
        let place = (workspace, &sdk.directory, builder.global_properties(), solution_file, response_file);
        let cache = cache.scoped(&("build journal", cache.program_identity(), place));
        let book: Book = cache.get(&BOOK).unwrap_or_default();
        let present = Present::read(builder, solution.as_ref(), subjects, &book.variables, hashes);
        Self { cache, book, builder, sdk, graph, roots, present }
    }

    /// Whether a restore of the roots would change nothing.
    pub fn check_restore(&self) -> Result<(), Doubt> {
        let mut projects = BTreeSet::new();
        for root in self.roots {
            let restored = self.book.restored_roots.get(root);
            projects.extend(restored.ok_or_else(|| format!("no restore of {root} is on record"))?);
        }
        let mut all = Vec::new();
        for (project, hash) in projects {
            let premises = self.book.restores.get(project).filter(|premises| premises.hash() == *hash);
            let premises = premises.ok_or_else(|| format!("{project} has since been restored in another way"))?;
            all.push((project, premises, self.present.restore_settings(project)));
        }
        self.present.check(&all)
    }

    /// The units that the roots need, as keys of the book.
    fn needed(&self) -> Result<Vec<&str>, Doubt> {
        let mut needed = BTreeSet::new();
        for root in self.roots {
            let units = self.book.built_roots.get(&self.root_key(root));
            for (key, shape) in units.ok_or_else(|| format!("no build of {root} is on record"))? {
                if self.book.units.get(key).is_none_or(|unit| unit.shape != *shape) {
                    return Err(format!("{key} has been built in another way since {root} was"));
                }
                needed.insert(key.as_str());
            }
        }
        Ok(needed.into_iter().collect())
    }

    fn root_key(&self, root: &RepoPath) -> RootKey {
        (root.clone(), self.builder.frameworks.get(root).cloned())
    }

    fn save(&self) {
        self.cache.put(&BOOK, &self.book);
    }
}

impl Unit {
    fn as_assembly(&self) -> Assembly {
        Assembly { project: self.project.clone(), framework: self.framework.clone(), path: self.assembly.clone() }
    }

    /// The files that a replay of it may write.
    fn products(&self) -> impl Iterator<Item = &Utf8Path> {
        let outputs = self.compilation.outputs.iter().map(|output| output.path.as_path());
        outputs.chain(self.copies.iter().map(|(_, copy)| copy.as_path()))
    }
}

fn response_file(builder: &Builder, solution: Option<&Solution>, roots: &[RepoPath]) -> Option<Utf8PathBuf> {
    let entry = msbuild::entry_file(solution, roots.first()?);
    msbuild::response_file(&RepoPath::new(entry.folder()).under(builder.workspace))
}
