//! The last commits, copied to a temporary repository in which an installed SDK can work on them.
//!
//! The copies are new commits with the same files. Only a global.json that pins a missing SDK differs, and it differs
//! in the same way in every commit that has it. So the diff between two copies is the diff between their originals.

use std::collections::{BTreeSet, HashMap};

use camino::Utf8Path;
use serde_json::Value;

use crate::{
    commands::audit::sandbox::{Sandbox, has_nuget_settings},
    formats::evaluation::Trial,
    git::{Export, FileKind, Tree},
    model::{CommitId, RepoPath},
    msbuild::{Dotnet, is_project_file},
    pipeline::Context,
    report::progress::Progress,
    sys::{self, Error, Result},
};

/// What `sdk` is renamed to in global.json. `dotnet` ignores this key, and a commit that edits the pin still has a change.
const LIFTED_PIN: &str = "sdk-not-installed";

pub struct Past {
    pub sandbox: Sandbox,
    /// Oldest first. The first is only there as the parent of the second.
    pub commits: Vec<PastCommit>,
}

pub struct PastCommit {
    /// In the user's repository.
    pub id: CommitId,
    pub title: String,
    /// In the sandbox.
    pub copy: CommitId,
    /// The versions that its global.json files pin, and that are not installed.
    pub missing_sdks: Vec<String>,
    pub has_nuget_settings: bool,
}

impl Past {
    /// The last commits on the first-parent line of `head`, and the parent of the oldest.
    pub fn copy(context: &Context, head: &str, commits: usize) -> Result<Self> {
        let repository = context.repository()?;
        let tip = repository.commit(head)?;
        let most = format!("--max-count={}", commits.saturating_add(1).min(i32::MAX as usize));
        let flags = ["--first-parent", "--no-show-signature", "--format=%H %s"];
        let log = repository.git(&[&["log", &most], &flags[..], &[tip.as_str(), "--"]].concat())?;
        let listed = Vec::from_iter(log.lines().rev().filter_map(|line| line.split_once(' ')));
        if listed.len() < 2 {
            return Err(Error::usage(format!(
                "{head} has no parent to compare with; if the clone is shallow, run `git fetch --unshallow`"
            )));
        }

        let mut sandbox = Sandbox::empty(repository)?;
        let mut pins = Pins { dotnet: context.dotnet()?, is_met: HashMap::new() };
        let progress = Progress::counting("Copying commits", listed.len());
        let mut commits = Vec::new();
        let mut earlier: Option<Export> = None;
        for (id, title) in listed {
            let id = CommitId::from(id);
            let tree = repository.tree(&id)?;
            let export = match earlier {
                Some(earlier) => repository.export_over(earlier, &id)?,
                None => repository.export(&id)?,
            };
            let missing_sdks = pins.lift_unmet(&tree, export.workspace())?;
            let copy = sandbox.commit(export.root())?;
            let has_nuget_settings = has_nuget_settings(&tree.files);
            commits.push(PastCommit { id, title: title.to_owned(), copy, missing_sdks, has_nuget_settings });
            earlier = Some(export);
            progress.advance();
            if sys::interrupted() {
                return Err(Error::Interrupted);
            }
        }
        Ok(Self { sandbox, commits })
    }

    /// Each commit to try, after its parent. The oldest comes first.
    pub fn steps(&self) -> impl Iterator<Item = (&PastCommit, &PastCommit)> {
        self.commits.iter().zip(&self.commits[1..])
    }
}

impl PastCommit {
    /// Says in a trial which commit it is of.
    pub fn label(&self, trial: Trial) -> Trial {
        Trial { id: self.id.to_string(), title: self.title.clone(), missing_sdks: self.missing_sdks.clone(), ..trial }
    }
}

struct Pins<'a> {
    dotnet: &'a Dotnet,
    /// By the `sdk` section, since asking `dotnet` starts a process.
    is_met: HashMap<String, bool>,
}

impl Pins<'_> {
    /// Rewrites each global.json of an export that no installed SDK satisfies. Returns the versions that they pinned.
    fn lift_unmet(&mut self, tree: &Tree, workspace: &Utf8Path) -> Result<Vec<String>> {
        let mut missing = BTreeSet::new();
        // A link could lead out of the export.
        for listed in tree.files.iter().filter(|it| it.kind == FileKind::File && it.path.file_name() == "global.json") {
            let file = listed.path.under(workspace);
            let folder = RepoPath::new(listed.path.folder());
            // One with no project below it is some test's data.
            let is_below =
                |path: &RepoPath| folder.starts_with("..") || Utf8Path::new(path.as_str()).starts_with(folder.as_str());
            if !tree.files.iter().any(|other| is_project_file(&other.path) && is_below(&other.path)) {
                continue;
            }
            // The plan reports a file that cannot be read.
            let Ok(Value::Object(mut settings)) = sys::read_settings(&file) else { continue };
            let Some(pin) = settings.remove("sdk") else { continue };
            let ask_dotnet = || self.dotnet.remembered_sdk(&file.with_file_name("")).is_ok();
            if *self.is_met.entry(pin.to_string()).or_insert_with(ask_dotnet) {
                continue;
            }
            missing.insert(pin["version"].as_str().unwrap_or("of no version").to_owned());
            settings.insert(LIFTED_PIN.to_owned(), pin);
            sys::write_atomic(&file, format!("{:#}\n", Value::Object(settings)).as_bytes())?;
        }
        Ok(Vec::from_iter(missing))
    }
}
