//! Scratch repositories, and the etp binary run in them.

#![allow(dead_code, reason = "each test binary uses a part")]

pub mod case;
pub mod frozen;
pub mod layout;
pub mod runners;

use std::{
    fs,
    process::{Command, Output},
    sync::LazyLock,
};

use camino::{Utf8Path, Utf8PathBuf};
use etp::{
    formats::selection::SelectionManifest,
    msbuild::Dotnet,
    sys::{self, TemporaryFolder},
};

const PROJECT_ROOT: &str = env!("CARGO_MANIFEST_DIR");
const SKELETON: &str = include_str!("../../../fixtures/cases/skeleton.txt");

/// A git repository in a temporary folder, with a cache and NuGet settings of its own beside it.
pub struct Repo {
    path: Utf8PathBuf,
    folder: TemporaryFolder,
}

#[derive(Debug)]
pub struct Outcome {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Outcome {
    fn from(output: Output) -> Self {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Self { code: output.status.code().unwrap_or(-1), stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }
}

impl Outcome {
    pub fn of(command: &mut Command) -> Self {
        command.output().unwrap_or_else(|error| panic!("cannot start {command:?}: {error}")).into()
    }

    #[track_caller]
    pub fn succeeds(self) -> Self {
        assert_eq!(self.code, 0, "{}{}", self.stdout, self.stderr);
        self
    }

    /// Exit code 4, nothing on standard output, and this text on standard error.
    #[track_caller]
    pub fn refuses_with(self, text: &str) -> Self {
        assert!(self.code == 4 && self.stdout.is_empty() && self.stderr.contains(text), "expected {text:?}: {self:#?}");
        self
    }
}

impl Repo {
    /// On branch main, with no commit.
    pub fn empty() -> Self {
        let repo = Self::bare_folder();
        copy_folder(&COMPILED_EVALUATOR, &repo.cache());
        repo
    }

    /// fixtures/cases/skeleton.txt, committed on main: src/Lib, src/Other, and an xUnit v3 test project for each.
    pub fn sample() -> Self {
        let repo = Self::empty();
        repo.lay_out(SKELETON).commit("base");
        repo
    }

    /// The same, with its projects in the cache, which saves a test that leaves them alone a run of MSBuild.
    pub fn evaluated_sample() -> Self {
        static EVALUATED: LazyLock<frozen::Frozen> = LazyLock::new(|| {
            let repo = Repo::sample();
            repo.etp(&["prepare"]).succeeds();
            frozen::Frozen::of(&repo)
        });
        EVALUATED.thaw()
    }

    /// A folder under fixtures/, committed on main.
    pub fn from_fixture(name: &str) -> Self {
        let repo = Self::empty();
        copy_folder(&Utf8Path::new(PROJECT_ROOT).join("fixtures").join(name), &repo.path);
        repo.commit("base");
        repo
    }

    /// The same, for a test that evaluates no project.
    pub fn bare_folder() -> Self {
        let folder = TemporaryFolder::new().unwrap();
        let repo = Self { path: folder.path().join("repo"), folder };
        fs::create_dir(&repo.path).unwrap();
        fs::write(
            repo.scratch("gitconfig"),
            "[user]\nname = test\nemail = test@example.invalid\n[protocol \"file\"]\nallow = always\n",
        )
        .unwrap();
        if let Ok(feed) = sys::real_path(&Utf8Path::new(PROJECT_ROOT).join("../shared/nuget")) {
            let sources = format!(r#"<packageSources><clear /><add key="local" value="{feed}" /></packageSources>"#);
            fs::write(repo.scratch("NuGet.config"), format!("<configuration>{sources}</configuration>")).unwrap();
        }
        repo.git(&["init", "--quiet", "--initial-branch=main"]);
        repo
    }

    pub fn path(&self) -> &Utf8Path {
        &self.path
    }

    /// A path beside the repository.
    pub fn scratch(&self, name: &str) -> Utf8PathBuf {
        self.folder.path().join(name)
    }

    /// What etp takes for the user's cache folder.
    pub fn cache(&self) -> Utf8PathBuf {
        self.scratch("cache")
    }

    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) -> &Self {
        let path = self.path.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
        self
    }

    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.path.join(path)).unwrap_or_else(|error| panic!("{path}: {error}"))
    }

    /// `old` must occur exactly once.
    #[track_caller]
    pub fn edit(&self, path: &str, old: &str, new: &str) -> &Self {
        let text = self.read(path);
        assert_eq!(text.matches(old).count(), 1, "occurrences of {old:?} in {path}");
        self.write(path, text.replace(old, new))
    }

    pub fn delete(&self, path: &str) -> &Self {
        fs::remove_file(self.path.join(path)).unwrap();
        self
    }

    /// Commits everything, and returns the commit's id.
    pub fn commit(&self, message: &str) -> String {
        self.git(&["add", "--all"]);
        self.git(&["commit", "--quiet", "--allow-empty", "--message", message]);
        self.git(&["rev-parse", "HEAD"])
    }

    #[track_caller]
    pub fn git(&self, args: &[&str]) -> String {
        Outcome::of(self.isolate(Command::new("git")).args(args)).succeeds().stdout.trim_end().to_owned()
    }

    pub fn dotnet(&self, args: &[&str]) -> Outcome {
        Outcome::of(self.isolate(dotnet().command()).args(args))
    }

    /// The etp binary, ready to run in the repository.
    pub fn command(&self) -> Command {
        self.isolate(Command::new(env!("CARGO_BIN_EXE_etp")))
    }

    pub fn etp(&self, args: &[&str]) -> Outcome {
        Outcome::of(self.command().args(args))
    }

    /// Runs `etp plan` with these flags. It must succeed.
    #[track_caller]
    pub fn plan(&self, args: &[&str]) -> SelectionManifest {
        let output = self.scratch("selection.json");
        Outcome::of(self.command().arg("plan").args(args).arg("--output").arg(&output)).succeeds();
        sys::read_document(&output).unwrap()
    }

    /// Shields a process from the settings of the user and of CI, and keeps it from leaving servers behind.
    pub fn isolate(&self, mut command: Command) -> Command {
        let from_ci =
            ["GITHUB_", "GIT_", "ETP_", "CI_", "SYSTEM_PULLREQUEST_", "BITBUCKET_", "CHANGE_", "GITLAB_CI", "TF_BUILD"];
        for (name, _) in std::env::vars_os() {
            if from_ci.iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
                command.env_remove(name);
            }
        }
        command.current_dir(&self.path).env("ETP_CACHE_DIR", self.cache());
        command.env("GIT_CONFIG_GLOBAL", self.scratch("gitconfig")).envs([
            ("GIT_CONFIG_NOSYSTEM", "1"),
            ("MSBUILDDISABLENODEREUSE", "1"),
            ("UseSharedCompilation", "false"),
            ("RunAnalyzers", "false"),
            ("NuGetAudit", "false"),
            ("NUGET_CERT_REVOCATION_MODE", "offline"),
            ("DOTNET_NUGET_SIGNATURE_VERIFICATION", "false"),
        ]);
        command
    }
}

pub fn dotnet() -> Dotnet {
    Dotnet::locate().expect("these tests need the .NET SDK; scripts/test installs it")
}

/// The ids of a plan's selections.
pub fn selected(manifest: &SelectionManifest) -> Vec<&str> {
    manifest.selections.iter().map(|selection| selection.id.as_str()).collect()
}

/// A cache that holds the compiled evaluator. Each repository starts from a copy, which saves it two seconds.
static COMPILED_EVALUATOR: LazyLock<Utf8PathBuf> = LazyLock::new(|| {
    let (repo, cache) = (Repo::bare_folder(), Utf8Path::new(env!("CARGO_TARGET_TMPDIR")).join("evaluator-cache"));
    repo.write("Empty.csproj", "<Project />").commit("base");
    Outcome::of(repo.command().args(["prepare", "--no-cache"]).env("ETP_CACHE_DIR", &cache)).succeeds();
    cache
});

pub fn copy_folder(from: &Utf8Path, to: &Utf8Path) {
    let is_output = |entry: &walkdir::DirEntry| entry.file_name() == "bin" || entry.file_name() == "obj";
    for entry in walkdir::WalkDir::new(from).into_iter().filter_entry(|entry| !is_output(entry)).map(Result::unwrap) {
        let target = to.as_std_path().join(entry.path().strip_prefix(from).unwrap());
        if entry.file_type().is_dir() { fs::create_dir_all(target) } else { fs::copy(entry.path(), target).map(drop) }
            .unwrap();
    }
}
