//! The project graph, as MSBuild evaluated it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Pattern, RepoPath, codes, test_start::TestStart};
use crate::sys::Digest;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct ProjectGraph {
    /// Sorted by path.
    pub projects: Vec<Project>,
}

/// A project's place in its graph.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ProjectId(pub u32);

/// Lists are the union over every framework and configuration that was evaluated.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Project {
    pub path: RepoPath,
    /// MSBuild's message, if the project does not evaluate. The other fields then hold what could be found out.
    pub failure: Option<String>,
    pub assembly_name: String,
    pub references: Vec<ProjectReference>,
    /// `PackageReference`, `GlobalPackageReference` and `PackageDownload` items.
    pub packages: Vec<Package>,
    /// The `PackageVersion` items in force, kept only under transitive pinning, where any of them may apply.
    pub pinned_packages: Vec<Package>,
    pub usings: Vec<Using>,
    /// The files that it compiles at the head, sorted.
    pub sources: Vec<RepoPath>,
    /// What only some frameworks or configurations compile.
    pub conditional_sources: Vec<Pattern>,
    /// .razor and .cshtml files, which name code too.
    pub markup: Vec<RepoPath>,
    /// Each distinct set of preprocessor symbols that it is compiled with.
    pub symbol_sets: Vec<Vec<String>>,
    pub targets: Vec<Target>,
    /// The repository's files that it imports, sorted. The project file is not among them.
    pub imports: Vec<RepoPath>,
    /// What else evaluation read or looked for in the repository, found or not: `Exists`, searches for a file above,
    /// wildcard imports and references, global.json, Directory.Build.rsp, files that property functions read.
    pub probes: Vec<Pattern>,
    /// Whether a property function reads files that cannot be named.
    pub reads_unnamed_files: bool,
    /// The names of the XML files that the compiler writes its documentation comments to.
    #[serde(default)]
    pub documentation_files: Vec<String>,
    /// If a target may write C#: the words of all targets, which that code may name.
    #[serde(default)]
    pub written_words: Vec<String>,
    /// Items that name one file, `Reference` hint paths included. Those that a wildcard found are in `globs`.
    pub items: Vec<Item>,
    pub globs: Vec<ItemGlob>,
    /// Text in the repository's own MSBuild files that may be a path, with its properties expanded.
    pub mentions: Vec<Mention>,
    /// The properties that the evaluator reports and that are set, for the first framework.
    pub properties: BTreeMap<String, String>,
    #[serde(default)]
    pub test_hook: Option<TestHook>,
    /// `MSBuildProjectExtensionsPath`, where a restore lists the MSBuild files of the project's packages.
    #[serde(default)]
    pub restore_folder: RepoPath,
}

/// What a test project hooks onto `dotnet test` that can decide the verdict, such as a target or a coverage threshold.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct TestHook {
    /// In words, for the plan's summary.
    pub name: String,
    /// Whether MSBuild hands the tests to Microsoft Testing Platform, and not to VSTest.
    pub on_platform: bool,
    /// Whether a hook may hang on `BuildProject`, which `dotnet test --no-build` leaves out.
    #[serde(default)]
    pub needs_build: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Item {
    pub item_type: String,
    pub path: RepoPath,
    /// Whether it is copied to the output folder.
    pub copied: bool,
}

/// An item element with wildcards. It says who owns a file whether or not the file exists.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct ItemGlob {
    pub item_type: String,
    pub include: Vec<Pattern>,
    /// Its own `Exclude`, and every later `Remove`.
    pub exclude: Vec<Pattern>,
    /// Those of its files that match one of these are copied to the output folder.
    pub copy: Vec<Pattern>,
}

/// A file, folder or wildcard that an MSBuild file names outside an item's `Include`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Mention {
    pub pattern: Pattern,
    pub place: MentionPlace,
    /// The name of the target, task, property or attribute, or `ItemType.Metadata`.
    pub name: String,
}

codes! {
    pub enum MentionPlace {
        Target = "target",
        UsingTask = "using-task",
        Property = "property",
        Metadata = "metadata",
        /// An argument of an `AssemblyAttribute` item, for the code to read when it runs.
        Attribute = "attribute",
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct ProjectReference {
    pub path: RepoPath,
    pub kind: ReferenceKind,
}

codes! {
    pub enum ReferenceKind {
        Assembly = "assembly",
        /// An analyzer or source generator.
        Analyzer = "analyzer",
        /// Built first but not compiled against: a tool of the build, or a program that tests start.
        BuildOrder = "build-order",
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Package {
    pub id: String,
    /// The version asked for: `VersionOverride`, else `Version`, else the central one.
    pub version: String,
    /// Whether the version comes from a central entry.
    pub central: bool,
    /// Its other metadata, such as `PrivateAssets=all`, sorted. That of its central entry is included.
    /// A last entry, `Builds`, names the frameworks and configurations that have the package, if not all do.
    pub metadata: Vec<String>,
}

/// An MSBuild `Using` item.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Using {
    pub name: String,
    pub alias: Option<String>,
    pub is_static: bool,
}

/// A project built for one target framework.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Target {
    pub framework: String,
    /// Set if this is a test project, and not only a library of test helpers.
    pub runner: Option<Runner>,
    /// `TargetPath`, in the default configuration unless a build property chose another.
    pub assembly: RepoPath,
    /// `VSTestSetting`, else `RunSettingsFilePath`.
    pub run_settings: Option<RepoPath>,
    /// Empty unless this is a test project.
    #[serde(default)]
    pub start: TestStart,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Runner {
    pub framework: TestFramework,
    pub platform: TestPlatform,
}

codes! {
    pub enum TestFramework {
        XunitV3 = "xunit-v3",
        XunitV2 = "xunit-v2",
        MsTest = "mstest",
        NUnit = "nunit",
        TUnit = "tunit",
        /// A test project whose tests etp cannot list. It runs whole.
        Other = "other",
    }
}

codes! {
    pub enum TestPlatform {
        /// The assembly is a program that runs its own tests.
        Mtp = "mtp",
        VsTest = "vstest",
    }
}

impl Project {
    pub fn is_test(&self) -> bool {
        self.targets.iter().any(|target| target.runner.is_some())
    }

    pub fn is_csharp(&self) -> bool {
        self.path.has_extension("csproj")
    }

    /// Of what evaluation gave. Adding or deleting a file that a glob matches leaves it the same.
    pub fn fingerprint(&self) -> Digest {
        let targets = self.targets.iter().map(|it| (&it.framework, it.runner, &it.assembly, &it.run_settings));
        let identity = (&self.path, &self.failure, &self.assembly_name, Vec::from_iter(targets), &self.properties);
        let uses = (&self.references, &self.packages, &self.pinned_packages, &self.usings, &self.symbol_sets);
        let reads = (&self.imports, &self.items, &self.globs, &self.mentions);
        let mut bytes = postcard::to_stdvec(&(identity, uses, reads)).expect("projects are plain data");
        // Without a hook nothing is added, so that the fingerprints in stored snapshots still match.
        if let Some(hook) = &self.test_hook {
            bytes.extend(hook.name.bytes());
        }
        // The same holds for a project that sets nothing of its start.
        for target in self.targets.iter().filter(|target| !target.start.settings.is_default()) {
            bytes.extend(Digest::of_value(&(&target.framework, &target.start.settings)).0);
        }
        Digest::of(bytes)
    }

    /// Whether the property is `true`.
    pub fn enables(&self, property: &str) -> bool {
        self.properties.get(property).is_some_and(|value| value.eq_ignore_ascii_case("true"))
    }

    /// The encoding of its sources that have no byte order mark.
    pub fn code_page(&self) -> Option<u32> {
        self.properties.get("CodePage")?.parse().ok()
    }

    /// The type of each item that the file is, or would be if it existed, and whether that item is copied.
    pub fn items_of<'a>(&'a self, path: &'a str) -> impl Iterator<Item = (&'a str, bool)> {
        let named = self.items.iter().filter(move |item| item.path.eq_ignore_ascii_case(path));
        let matched = self.globs.iter().filter(move |glob| glob.matches(path));
        named
            .map(|item| (item.item_type.as_str(), item.copied))
            .chain(matched.map(|glob| (glob.item_type.as_str(), glob.copy.iter().any(|copy| copy.matches(path)))))
    }

    pub fn compiles(&self, path: &str) -> bool {
        self.items_of(path).any(|(item_type, _)| item_type == "Compile")
    }
}

impl ItemGlob {
    pub fn matches(&self, path: &str) -> bool {
        let any = |patterns: &[Pattern]| patterns.iter().any(|pattern| pattern.matches(path));
        any(&self.include) && !any(&self.exclude)
    }
}

impl ProjectId {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

impl ProjectGraph {
    pub fn ids(&self) -> impl Iterator<Item = ProjectId> + use<> {
        (0..self.projects.len() as u32).map(ProjectId)
    }

    pub fn paths(&self) -> Vec<RepoPath> {
        self.projects.iter().map(|project| project.path.clone()).collect()
    }

    /// The same in every checkout that evaluates alike.
    pub fn fingerprint(&self) -> Digest {
        Digest::of(self.projects.iter().flat_map(|project| project.fingerprint().0).collect::<Vec<_>>())
    }

    pub fn find(&self, path: &str) -> Option<ProjectId> {
        let found = self.projects.binary_search_by(|project| project.path.as_str().cmp(path));
        found.ok().map(|index| ProjectId(index as u32))
    }

    pub fn references(&self, id: ProjectId) -> impl Iterator<Item = (ProjectId, ReferenceKind)> {
        self[id].references.iter().filter_map(|reference| Some((self.find(&reference.path)?, reference.kind)))
    }

    /// The roots and all that they reference, in any way and at any depth. Sorted.
    pub fn closure(&self, roots: impl IntoIterator<Item = ProjectId>) -> Vec<ProjectId> {
        self.walk(roots, |id, next| next.extend(self.references(id).map(|(target, _)| target)))
    }

    /// The roots and the projects whose assemblies a build copies beside theirs. Sorted.
    pub fn loaded_by(&self, roots: impl IntoIterator<Item = ProjectId>) -> Vec<ProjectId> {
        self.walk(roots, |id, next| {
            next.extend(self.references(id).filter(|(_, kind)| *kind == ReferenceKind::Assembly).map(|(id, _)| id));
        })
    }

    /// The roots and all that reference them, in any way and at any depth. Sorted.
    pub fn dependants(&self, roots: impl IntoIterator<Item = ProjectId>) -> Vec<ProjectId> {
        self.dependants_by(roots, |_| true)
    }

    /// The same, without those that only run one of them as an analyzer.
    pub fn dependants_beyond_analysis(&self, roots: impl IntoIterator<Item = ProjectId>) -> Vec<ProjectId> {
        self.dependants_by(roots, |kind| kind != ReferenceKind::Analyzer)
    }

    fn dependants_by(
        &self,
        roots: impl IntoIterator<Item = ProjectId>,
        counts: fn(ReferenceKind) -> bool,
    ) -> Vec<ProjectId> {
        let mut users = vec![Vec::new(); self.projects.len()];
        for id in self.ids() {
            for (target, _) in self.references(id).filter(|&(_, kind)| counts(kind)) {
                users[target.index()].push(id);
            }
        }
        self.walk(roots, |id, next| next.extend(&users[id.index()]))
    }

    /// All that `step` leads to from the roots, and the roots. Sorted.
    pub fn walk(
        &self,
        roots: impl IntoIterator<Item = ProjectId>,
        step: impl Fn(ProjectId, &mut Vec<ProjectId>),
    ) -> Vec<ProjectId> {
        let mut seen = vec![false; self.projects.len()];
        let mut pending = Vec::from_iter(roots);
        let mut found = Vec::new();
        while let Some(id) = pending.pop() {
            if !std::mem::replace(&mut seen[id.index()], true) {
                found.push(id);
                step(id, &mut pending);
            }
        }
        found.sort_unstable();
        found
    }
}

impl std::ops::Index<ProjectId> for ProjectGraph {
    type Output = Project;

    fn index(&self, id: ProjectId) -> &Project {
        &self.projects[id.index()]
    }
}
