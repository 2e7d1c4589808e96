//! Reuse of the C# compiler's outputs.
//!
//! MSBuild runs as always, but starts etp in place of the compiler. So the key of an entry is not a guess at a project's
//! inputs: it is the compiler's real command line, with the content of every file that it names. A reference counts by
//! its reference assembly, so an edit inside a method's body leaves the dependants reusable.

pub(super) mod arguments;
mod compiler;
mod entries;

use std::collections::{BTreeMap, BTreeSet};

use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};

pub use self::{
    compiler::stand_in,
    entries::{Added, DEFAULT_CAPACITY, OutputStore},
};
use super::script;
use crate::{
    formats::build_outputs::{CANDIDATES, Compilation, MANIFEST, OutputManifest, OutputsSchema, ReuseMode},
    git::{Repository, TreeFile},
    model::{
        RepoPath,
        project::{Project, ProjectGraph, ReferenceKind},
    },
    msbuild::Dotnet,
    report,
    sys::{self, Digest, Error, IoContext, Result, TemporaryFolder},
};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Options {
    pub mode: ReuseMode,
    pub store: Utf8PathBuf,
}

/// Where a build takes place.
pub struct BuildPlace<'a> {
    pub dotnet: &'a Dotnet,
    pub repository: &'a Repository,
    pub graph: &'a ProjectGraph,
    pub run_root: &'a Utf8Path,
    /// MSBuild's `ArtifactsPath`, if etp chose it.
    pub outputs: Option<&'a Utf8Path>,
}

/// Reuse during one build stage.
pub struct Session {
    job: Job,
    folder: TemporaryFolder,
}

/// What each stand-in for the compiler is told.
#[derive(Serialize, Deserialize)]
struct Job {
    options: Options,
    dotnet: Utf8PathBuf,
    workspace: Utf8PathBuf,
    run_root: Utf8PathBuf,
    outputs: Option<Utf8PathBuf>,
    /// For each project, the hash of the files that a generator may read without their being named.
    surroundings: BTreeMap<RepoPath, Digest>,
}

const JOB: &str = "job.json";
const TARGETS: &str = "reuse.targets";
const RECORDS: &str = "compilations";

impl Session {
    pub fn begin(options: &Options, place: &BuildPlace) -> Result<Self> {
        let job = Job {
            options: Options { mode: options.mode, store: sys::absolute(&options.store)? },
            dotnet: place.dotnet.real_path(),
            workspace: place.repository.workspace().to_owned(),
            run_root: place.run_root.to_owned(),
            outputs: place.outputs.map(sys::absolute).transpose()?,
            surroundings: surroundings(place.repository, place.graph)?,
        };
        let folder = TemporaryFolder::new()?;
        let program = std::env::current_exe().doing("find", "etp")?;
        let program = Utf8PathBuf::try_from(program).map_err(|_| Error::usage("the path of etp is not Unicode"))?;
        sys::write_document(&folder.path().join(JOB), &job)?;
        sys::write_atomic(&folder.path().join(TARGETS), targets(&program, folder.path()).as_bytes())?;
        Ok(Self { job, folder })
    }

    /// The build property that turns reuse on.
    pub fn property(&self) -> (String, String) {
        (script::EXTRA_TARGETS.to_owned(), self.folder.path().join(TARGETS).into())
    }

    /// Writes the manifest into the run root.
    pub fn finish(self) -> Result<()> {
        let records = self.folder.path().join(RECORDS).read_dir_utf8().into_iter().flatten().flatten();
        let records = records.filter(|record| record.path().extension() == Some("json"));
        let mut compilations: Vec<Compilation> =
            records.map(|record| sys::read_document(record.path())).collect::<Result<_>>()?;
        compilations.sort_by_key(|compilation| (compilation.project.clone(), compilation.key));
        let Options { mode, store } = self.job.options;
        let manifest = OutputManifest { schema_version: OutputsSchema::Current, mode, store, compilations };
        report::tell(report::workflow::output_reuse(&manifest));
        sys::write_document(&self.job.run_root.join(MANIFEST), &manifest)
    }
}

fn candidate_name(key: Digest) -> String {
    format!("{CANDIDATES}/{key}.zip")
}

/// The files other than C# sources in a project's folder. With a generator of the repository's own, those anywhere.
fn surroundings(repository: &Repository, graph: &ProjectGraph) -> Result<BTreeMap<RepoPath, Digest>> {
    let sources = BTreeSet::from_iter(graph.projects.iter().flat_map(|project| &project.sources));
    let content = |file: &TreeFile| match &file.id {
        Some(id) => Some(id.to_string()),
        None => Digest::of_file(&file.path.under(repository.workspace())).ok().map(|digest| digest.to_string()),
    };
    let tree = repository.work_tree()?;
    let others = tree.files.iter().filter(|file| !sources.contains(&file.path));
    let others = BTreeMap::from_iter(others.map(|file| (file.path.as_str(), content(file))));
    let everywhere = Digest::of_value(&others);
    let of_project = |project: &Project| {
        let folder = project.path.folder();
        if folder.is_empty() || project.references.iter().any(|it| it.kind == ReferenceKind::Analyzer) {
            return everywhere;
        }
        let start = format!("{folder}/");
        let within = others.range(start.as_str()..).take_while(|(path, _)| path.starts_with(&start));
        Digest::of_value(&Vec::from_iter(within))
    };
    Ok(graph.projects.iter().map(|project| (project.path.clone(), of_project(project))).collect())
}

/// The stand-in serves `CoreCompile` alone: other targets call the compiler without passing its variables on.
fn targets(program: &Utf8Path, session: &Utf8Path) -> String {
    let folder = script::literal(program.parent().map_or("", Utf8Path::as_str));
    let name = script::literal(program.file_name().unwrap_or_default());
    let session = script::literal(session.as_str());
    let compiler::Variables { session: session_name, compiler, project, server } = compiler::VARIABLES;
    format!(
        r#"<Project>
  <PropertyGroup Condition="'$(IncludeSourceRevisionInInformationalVersion)' == 'false'">
    <EnableSourceLink>false</EnableSourceLink>
  </PropertyGroup>
  <Target Name="EtpBeginReuse" BeforeTargets="CoreCompile" Condition="'$(Language)' == 'C#' and '$(CscToolPath)$(CscToolExe)$(CscEnvironment)' == ''">
    <PropertyGroup>
      <EtpCompiler>$([MSBuild]::NormalizePath($(CSharpCoreTargetsPath), '..', 'bincore', 'csc.dll'))</EtpCompiler>
      <EtpServer Condition="'$(UseSharedCompilation)' != 'false'">$(SharedCompilationId)</EtpServer>
    </PropertyGroup>
    <PropertyGroup Condition="Exists('$(EtpCompiler)')">
      <EtpStandsIn>true</EtpStandsIn>
      <CscToolPath>{folder}</CscToolPath>
      <CscToolExe>{name}</CscToolExe>
      <CscEnvironment>{session_name}={session};{compiler}=$(EtpCompiler);{project}=$(MSBuildProjectFullPath);{server}=$(EtpServer)</CscEnvironment>
    </PropertyGroup>
  </Target>
  <Target Name="EtpEndReuse" AfterTargets="CoreCompile" Condition="'$(EtpStandsIn)' == 'true'">
    <PropertyGroup>
      <CscToolPath />
      <CscToolExe />
      <CscEnvironment />
    </PropertyGroup>
  </Target>
</Project>
"#
    )
}
