//! A real repository and store, with a made-up compiler, planner and test runner.
//!
//! Each project is one test that reads two files, and fails if either holds a bug. Its carrier is their text.

use std::cell::Cell;

use camino::Utf8PathBuf;
use etp::{
    build::{
        Assembly,
        carriers::{self, Checkout, Root},
    },
    commands::{
        ci::{
            plan::SelectOptions,
            {self},
        },
        workflow::{
            baseline::{Baseline, Lookup, Options},
            plan,
        },
    },
    formats::{
        baseline::{self, BaselineRecord},
        carrier_index::TargetEvidence,
        checkpoint::{CheckpointPublication, Fingerprints},
        selection::{Selection, SelectionManifest},
        snapshot::{SnapshotKey, SnapshotPublication},
        workflow::{BuildRecord, Checked, RunIdentity, WorkflowState, layout},
        workflow_receipt::{RunStatus, WorkflowReceipt},
    },
    git::{Range, Repository},
    model::{
        RepoPath,
        project::{Item, Project, ProjectGraph, Runner, Target, TestFramework, TestPlatform},
    },
    pipeline::{CacheOptions, Context, Events},
    reuse::{
        checkpoint::{self, PullRequest},
        snapshot::publish::{self, Publishing, Source},
        store::Store,
    },
    sys::{self, ArtifactTable, Cache, Digest},
};
use serde_json::json;

use crate::support::{Repo, dotnet};

pub const FILES: [&str; 4] = ["a.txt", "b.txt", "c.txt", "d.txt"];
pub const TESTS: [(&str, [&str; 2]); 3] =
    [("AB.csproj", ["a.txt", "b.txt"]), ("BC.csproj", ["b.txt", "c.txt"]), ("CD.csproj", ["c.txt", "d.txt"])];
/// The flags that name the store and the repository.
pub const STORE: &str = "--store-root ~/store --repository acme/shop";

pub struct World {
    pub repo: Repo,
    pub git: Repository,
    pub store: Store,
    graph: ProjectGraph,
    count: Cell<u32>,
}

/// What a job of CI is asked to do.
#[derive(Clone, Default)]
pub struct Job {
    pub pull_request: Option<u64>,
    /// Plan from here, and look in no store.
    pub base: Option<String>,
    pub configuration: Option<&'static str>,
    /// Build the projects whose tests do not run too.
    pub complete: bool,
    /// Also build for this framework.
    pub framework: Option<&'static str>,
    pub dirty: bool,
    pub local: bool,
}

pub struct Run {
    pub root: Utf8PathBuf,
    pub base: String,
    pub baseline: BaselineRecord,
    pub tests: Vec<&'static str>,
    pub is_green: bool,
}

impl World {
    pub fn new() -> Self {
        let repo = Repo::bare_folder();
        FILES.iter().for_each(|file| _ = repo.write(file, "fine"));
        repo.commit("base");
        let (git, store) = (Repository::open(Some(repo.path())).unwrap(), Store::at(repo.scratch("store")));
        Self { repo, git, store, graph: ProjectGraph { projects: TESTS.map(project).into() }, count: Cell::new(0) }
    }

    /// Main has a snapshot, and branch topic has the checkpoint of pull request 7, whose head is returned.
    pub fn with_checkpoint() -> (Self, String) {
        let world = Self::new();
        world.land();
        world.repo.git(&["switch", "--quiet", "--create", "topic"]);
        let head = world.change("a.txt", "fine");
        assert_eq!(world.publish_checkpoint(&world.push(), 7).decision.code(), "published");
        (world, head)
    }

    /// Commits a text that no file has had before.
    pub fn change(&self, file: &str, word: &str) -> String {
        self.repo.write(file, format!("{word} {}", self.next())).commit("change")
    }

    fn next(&self) -> u32 {
        self.count.replace(self.count.get() + 1)
    }

    pub fn head(&self) -> String {
        self.git.commit("HEAD").unwrap().to_string()
    }

    /// Runs pull request 7.
    pub fn push(&self) -> Run {
        self.run(&Job { pull_request: Some(7), ..Job::default() })
    }

    /// Runs main, which must be checked out, and publishes its snapshot.
    pub fn land(&self) -> (Run, SnapshotPublication) {
        let run = self.run(&Job { complete: true, ..Job::default() });
        let source = Source::Run { run_root: run.root.clone(), workspace: Some(self.repo.path().into()) };
        let request = publish::SnapshotRequest { source, key: self.key(), require_complete: true };
        let options = Publishing { update_pointer: true, ..Publishing::default() };
        (run, publish::publish(&request, &self.store, &options).unwrap())
    }

    pub fn key(&self) -> SnapshotKey {
        SnapshotKey {
            repository: "acme/shop".parse().unwrap(),
            etp_version: env!("CARGO_PKG_VERSION").into(),
            scope: "repository".into(),
            input_fingerprint: self.fingerprints().graph_fingerprint,
            commit: self.head().into(),
        }
    }

    pub fn fingerprints(&self) -> Fingerprints {
        ci::baseline::fingerprints(self.repo.path(), &dotnet()).unwrap()
    }

    pub fn publish_checkpoint(&self, run: &Run, number: u64) -> CheckpointPublication {
        let request = checkpoint::publish::CheckpointRequest {
            run_root: run.root.clone(),
            workspace: Some(self.repo.path().into()),
            pull_request: pull_request(number),
            fallback_target: Some("main".into()),
            fingerprints: self.fingerprints(),
            head: None,
            graph_fingerprint: None,
            base_snapshot: None,
        };
        checkpoint::publish::publish(&request, &self.store).unwrap()
    }

    pub fn text_of(&self, test: &str) -> String {
        let (_, files) = TESTS.iter().find(|(name, _)| *name == test).unwrap();
        format!("{test}\n{}", files.map(|file| self.repo.read(file)).join("\n"))
    }

    pub fn fails(&self, test: &str) -> bool {
        self.text_of(test).contains("bug")
    }

    /// The tests that read a file which differs from that at this commit.
    pub fn affected_since(&self, commit: &str) -> Vec<&'static str> {
        let changed = self.repo.git(&["diff", "--name-only", commit]);
        let is_affected = |files: &[&str; 2]| files.iter().any(|file| changed.contains(file));
        TESTS.iter().filter(|(_, files)| is_affected(files)).map(|(name, _)| *name).collect()
    }

    pub fn compile(&self, projects: &[&str]) -> Root {
        let assembly = |name: &&str| Assembly { project: (*name).into(), framework: "any".into(), path: "none".into() };
        let checkout = Checkout { workspace: self.git.workspace(), graph: &self.graph, cache: &Cache::default() };
        let mut index = carriers::read_build(checkout, &Vec::from_iter(projects.iter().map(assembly))).unwrap().index;
        let mut carriers = Vec::new();
        for (project, evidence) in &mut index.projects {
            let text = self.text_of(project);
            let (carrier, framework) = (Digest::of(&text), "any".into());
            let (loads, generated_sources) = Default::default();
            evidence.problem = None;
            evidence.targets = vec![TargetEvidence { framework, carrier, loads, other_files: None, generated_sources }];
            carriers.push((carrier, text.into_bytes()));
        }
        Root::in_memory(index, carriers)
    }

    /// etp finds the baseline. The rest of a finalized run root is written here.
    pub fn run(&self, job: &Job) -> Run {
        let root = self.repo.scratch(&format!("run{}", self.next()));
        let (request, mut baseline) = self.find_baseline(job);
        let diff = self.git.diff(&request.planning.range).unwrap();
        let (base, changed_files) = (diff.base_commit.to_string(), diff.changes);
        let mut selection =
            SelectionManifest { base_commit: base.as_str().into(), changed_files, ..SelectionManifest::default() };
        let green = baseline.bind(&selection, &self.graph, &Default::default()).unwrap();
        let all = Vec::from(TESTS.map(|(name, _)| name));
        let planned = if request.planning.force_full { all.clone() } else { self.affected_since(&base) };
        self.check_describes(green.as_ref(), &base);
        let mut built = self.compile(if job.complete { &all } else { &planned });
        for targets in built.index.projects.values_mut().map(|evidence| &mut evidence.targets) {
            targets.extend(job.framework.map(|name| TargetEvidence { framework: name.into(), ..targets[0].clone() }));
        }
        built.write_to(&root.join(layout::CARRIERS)).unwrap();
        green.iter().for_each(|green| green.write_to(&root.join(layout::BASE_CARRIERS)).unwrap());
        baseline.write(&root).unwrap();
        selection.selections = planned.iter().map(|name| Selection::project(RepoPath::new(name), Vec::new())).collect();
        let outcome = if request.planning.force_full { "forced-full" } else { "selected" };
        let plan = json!({"BaseCommit": base, "HeadCommit": self.head(), "Outcome": outcome});
        sys::write_document(&root.join(layout::CI_PLAN), &plan).unwrap();
        sys::write_document(&root.join(layout::GRAPH), &self.graph).unwrap();
        sys::write_document(&root.join(layout::SELECTION), &selection).unwrap();
        let is_green = !planned.iter().any(|test| self.fails(test));
        let baseline = sys::read_document(&root.join(baseline::layout::RECORD)).unwrap();
        let run = Run { root, base, baseline, tests: planned, is_green };
        self.finalize(&run, job);
        run
    }

    fn find_baseline(&self, job: &Job) -> (SelectOptions, Baseline) {
        let lookup = job.base.is_none().then(|| Lookup {
            store: self.store.clone(),
            repository: "Acme/Shop".parse().unwrap(),
            pull_request: job.pull_request,
            scope: "repository".into(),
            max_distance: None,
        });
        let baseline = Options { lookup, ..Options::default() };
        let stage = plan::PlanStageOptions { baseline, ..plan::PlanStageOptions::default() };
        let mut request = SelectOptions::default();
        request.planning.range = Range { base_ref: job.base.clone().or(Some("main".into())), ..Range::default() };
        request.context.properties.extend(job.configuration.map(|name| ("Configuration".into(), name.into())));
        let no_cache = CacheOptions { off: true, ..CacheOptions::default() };
        let properties = request.context.properties.clone();
        let mut context = Context::in_repository(self.git.clone(), properties, &no_cache, Events::silent()).unwrap();
        let baseline = Baseline::find(&stage, &mut context, &mut request.planning, &mut plan::Inputs::default());
        (request, baseline.unwrap())
    }

    /// Refinement trusts base carriers blindly, so each must be what the base commit compiles to.
    fn check_describes(&self, green: Option<&Root>, base: &str) {
        let Some(green) = green else { return };
        assert_eq!(green.index.commit.as_deref(), Some(base));
        let tree = self.git.tree(&self.git.commit(base).unwrap()).unwrap();
        let text = |file| String::from_utf8(self.git.read_blob(tree.get(file).unwrap().id.as_ref().unwrap()).unwrap());
        for (name, files) in TESTS {
            let expected = format!("{name}\n{}", files.map(|file| text(file).unwrap()).join("\n"));
            for carrier in green.index.projects.get(name).iter().flat_map(|evidence| evidence.carriers()) {
                assert_eq!(green.carrier_bytes(carrier).unwrap(), expected.as_bytes());
            }
        }
    }

    fn finalize(&self, Run { root, base, tests, is_green, .. }: &Run, job: &Job) {
        let run = RunIdentity {
            started_at_utc: jiff::Timestamp::now(),
            base_commit: base.as_str().into(),
            head_commit: self.head().into(),
            dirty: job.dirty,
            local: job.local,
            ..RunIdentity::default()
        };
        let receipt = WorkflowReceipt {
            status: if *is_green { RunStatus::Succeeded } else { RunStatus::Failed },
            certified: *is_green && !job.dirty && !job.local,
            run: run.clone(),
            completed_partitions: tests.len().min(1),
            artifacts: ArtifactTable::scan(root, &[""]).unwrap(),
            ..WorkflowReceipt::default()
        };
        sys::write_document(&root.join(layout::RECEIPT), &receipt).unwrap();
        let mut state = WorkflowState {
            run,
            build: Some(BuildRecord {
                artifacts: receipt.artifacts.within(&[layout::BUILD]),
                ..BuildRecord::default()
            }),
            receipt_sha256: Some(Digest::of_file(&root.join(layout::RECEIPT)).unwrap()),
            ..WorkflowState::default()
        };
        state.plan.artifacts = receipt.artifacts.within(&[layout::INPUTS, layout::PLAN]);
        sys::write_document(&root.join(layout::STATE), &Checked::new(state)).unwrap();
    }
}

impl Run {
    /// The flag that names it, as `super::etp` reads it.
    pub fn flag(&self) -> String {
        format!("--affected-tests-run-root ~/{}", self.root.file_name().unwrap())
    }

    pub fn reasons(&self) -> Vec<&str> {
        self.baseline.reason_codes.iter().map(|reason| reason.code()).collect()
    }
}

pub fn pull_request(number: u64) -> PullRequest {
    PullRequest { repository: "acme/shop".parse().unwrap(), number }
}

fn project((name, files): (&str, [&str; 2])) -> Project {
    let runner = Some(Runner { framework: TestFramework::XunitV3, platform: TestPlatform::Mtp });
    Project {
        path: name.into(),
        items: files.map(|file| Item { item_type: "Compile".into(), path: file.into(), copied: false }).into(),
        targets: vec![Target { framework: "any".into(), runner, ..Target::default() }],
        ..Project::default()
    }
}
