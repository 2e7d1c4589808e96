//! fixtures/runners, built once, and hand-written plans for it.

use std::{fs, process::Command, sync::LazyLock, time::Duration};

use camino::{Utf8Path, Utf8PathBuf};
use etp::{
    formats::{
        execution::{Attempt, ExecutionReceipt},
        selection::{Selection, SelectionManifest, TestClass, TestProject},
    },
    model::{
        TestId,
        project::{Runner, Target, TestFramework, TestPlatform},
    },
    sys::{self, Digest, Lock},
};

use super::{Outcome, PROJECT_ROOT, Repo, copy_folder};

/// Kept between runs, under the hash of its sources. No test writes in it.
pub static BUILT: LazyLock<Utf8PathBuf> = LazyLock::new(|| {
    let fixture = Utf8Path::new(PROJECT_ROOT).join("fixtures/runners");
    let entries = walkdir::WalkDir::new(&fixture).sort_by_file_name().into_iter();
    let sources: Vec<_> = entries.filter_map(|entry| fs::read(entry.unwrap().path()).ok()).collect();
    let folder =
        Utf8Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("runners-{:.12}", Digest::of(sources.concat())));
    let _lock = Lock::acquire(&folder.join("lock"), Duration::from_secs(900)).unwrap();
    if !folder.join("built").exists() {
        let repo = Repo::empty();
        copy_folder(&fixture, &folder);
        if repo.scratch("NuGet.config").exists() {
            fs::copy(repo.scratch("NuGet.config"), folder.join("NuGet.config")).unwrap();
        }
        repo.dotnet(&["build", folder.join("Runners.slnx").as_str()]).succeeds();
        fs::write(folder.join("built"), "").unwrap();
    }
    sys::real_path(&folder).unwrap()
});

/// A project of the fixture. Its inventory lists only what the partitioner cannot do without.
pub fn project(name: &str, framework: TestFramework, platform: TestPlatform) -> TestProject {
    let target = Target {
        framework: "net10.0".into(),
        runner: Some(Runner { framework, platform }),
        assembly: format!("{name}/bin/Debug/net10.0/{name}.dll").as_str().into(),
        ..Target::default()
    };
    let cart = TestClass {
        name: "Cart".into(),
        methods: vec!["ByHand".into(), "Counts".into()],
        explicit: vec!["ByHand".into()],
        ..TestClass::default()
    };
    let saved_cart = TestClass { name: "SavedCart".into(), methods: vec!["Counts".into()], ..TestClass::default() };
    let path = format!("{name}/{name}.csproj").as_str().into();
    TestProject {
        path,
        targets: vec![target],
        inventory_complete: false,
        classes: vec![cart, saved_cart],
        ..TestProject::default()
    }
}

pub fn xunit() -> TestProject {
    project("XunitV3", TestFramework::XunitV3, TestPlatform::Mtp)
}

/// A project for each test framework.
pub fn one_of_each() -> [TestProject; 5] {
    use TestFramework::*;
    use TestPlatform::*;
    [
        xunit(),
        project("XunitV2", XunitV2, VsTest),
        project("OnMSTest", MsTest, Mtp),
        project("OnNUnit", NUnit, Mtp),
        project("OnTUnit", TUnit, Mtp),
    ]
}

/// Each test is `*` for the project, `Class` or `Class Method`.
pub fn selection(picks: &[(&TestProject, &[&str])]) -> SelectionManifest {
    let select = |project: &TestProject, test: &str| match (project.path.clone(), test.split_once(' ')) {
        (path, _) if test == "*" => Selection::project(path, Vec::new()),
        (path, None) => Selection::class(path, test, Vec::new()),
        (path, Some((class, method))) => Selection::method(TestId::new(&path, class, method), Vec::new()),
    };
    SelectionManifest {
        selections: picks.iter().flat_map(|(project, tests)| tests.iter().map(|test| select(project, test))).collect(),
        test_projects: picks.iter().map(|&(project, _)| project.clone()).collect(),
        ..SelectionManifest::default()
    }
}

/// Partitions in a scratch folder, ready to run on the built fixture.
pub struct Trial {
    pub repo: Repo,
}

impl Trial {
    pub fn new(selection: &SelectionManifest, settings: &str, flags: &[&str]) -> Self {
        let repo = Repo::empty();
        sys::write_document(&repo.path().join("selection.json"), selection).unwrap();
        fs::write(repo.scratch("settings.json"), settings).unwrap();
        let files = ["--manifest", "selection.json", "--settings", "../settings.json", "--output", "partitions.mpack"];
        repo.etp(&[&["partition"], &files[..], flags].concat()).succeeds();
        fs::create_dir(repo.scratch("witness")).unwrap();
        Self { repo }
    }

    pub fn command(&self) -> Command {
        let mut command = self.repo.command();
        command.args(["execute-test-partitions", "--partition-manifest", "partitions.mpack", "--run-root", "results"]);
        command.args(["--workspace", BUILT.as_str()]);
        command.env("WITNESS_FOLDER", self.repo.scratch("witness")).env("FAULT_FOLDER", self.repo.path());
        command
    }

    #[track_caller]
    pub fn run(&self, flags: &[&str], expected_code: i32) -> ExecutionReceipt {
        let outcome = Outcome::of(self.command().args(flags));
        assert_eq!(outcome.code, expected_code, "{}", outcome.stderr);
        serde_json::from_str(&outcome.stdout).unwrap()
    }

    /// The tests that say that they ran, as `Class.Method`, sorted.
    pub fn ran(&self) -> Vec<String> {
        let notes =
            fs::read_dir(self.repo.scratch("witness")).unwrap().map(|note| fs::read_to_string(note.unwrap().path()));
        let mut ran: Vec<_> = notes.map(|note| note.unwrap()).collect();
        ran.sort();
        ran
    }
}

/// The attempt that decided the first fragment.
pub fn decisive(receipt: &ExecutionReceipt) -> &Attempt {
    receipt.fragments().next().unwrap().attempts.last().unwrap()
}
