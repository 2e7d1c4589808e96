//! Which projects read a path, by what their evaluation shows and by the conventions that it cannot show.

use super::{
    OwnershipQuery, Side,
    build_files::BuildFiles,
    kinds::{self, lies_in},
    ledger::{Claim, Reading},
    packed, tools,
};
use crate::{
    formats::inputs::InputReason as Reason,
    model::{
        ChangeKind, FileChange, Pattern, RepoPath,
        project::{Mention, MentionPlace, Project, ProjectId},
    },
    sys::Result,
};

/// Item types that no build reads as files, or that have a rule of their own here.
const INERT_ITEMS: &[&str] = &[
    "Folder",
    "Watch",
    "UpToDateCheckInput",
    "UpToDateCheckBuilt",
    "PotentialEditorConfigFiles",
    "Using",
    "InternalsVisibleTo",
    "PackageReference",
    "PackageVersion",
];

/// The detail of a claim on the settings of a package that computes versions.
pub const SETS_VERSION: &str = "sets the version of its assembly";

const CONFIG_ITEMS: &[&str] = &["EditorConfigFiles", "GlobalAnalyzerConfigFiles"];

/// Properties and metadata whose value is an output, a label, or an input of packing alone.
const INERT_NAMES: &[&str] = &[
    "PackageReadmeFile",
    "PackageLicenseFile",
    "PackageIcon",
    "PackagePath",
    "PackageTags",
    "NuspecFile",
    "DocumentationFile",
    "DefaultItemExcludes",
    "Link",
    "LinkBase",
    "TargetPath",
    "LogicalName",
    "DependentUpon",
    "LastGenOutput",
];

pub fn of(request: &OwnershipQuery, files: &BuildFiles, change: &FileChange) -> Result<Vec<Claim>> {
    let mut finder = Finder { request, files, change, kind: Kind::of(&change.path), claims: Vec::new() };
    let is_submodule = request.revisions.is_unlisted_submodule(&change.path);
    for id in request.graph.ids() {
        if is_submodule && reaches_into(&request.graph[id], &change.path) {
            finder.claim(id, Reason::ProjectInput, Reading::Bytes, "a submodule whose files cannot be compared");
        }
        finder.by_evaluation(id)?;
        finder.by_items(id)?;
        finder.by_mentions(id);
        finder.by_convention(id)?;
        finder.by_content_root(id)?;
    }
    Ok(finder.claims)
}

/// The conventions that a file's name falls under.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    FolderWide,
    AnalyzerConfig,
    LockFile,
    ToolManifest,
    LocalPackage,
    Assembly,
    /// Settings of the package whose id starts thus, for every project below them.
    PackageSettings(&'static str),
    Conventional,
    Markup,
    Other,
}

impl Kind {
    fn of(path: &RepoPath) -> Self {
        let kinds = [
            (kinds::FOLDER_WIDE.hold(path), Self::FolderWide),
            (kinds::ANALYZER_CONFIGS.hold(path), Self::AnalyzerConfig),
            (kinds::LOCK_FILES.hold(path), Self::LockFile),
            (path.file_name().eq_ignore_ascii_case("dotnet-tools.json"), Self::ToolManifest),
            (path.has_extension("nupkg"), Self::LocalPackage),
            (path.has_extension("dll"), Self::Assembly),
            (kinds::Names(&["version.json"]).hold(path), Self::PackageSettings("nerdbank.gitversioning")),
            (kinds::Names(&["gitversion.y*ml"]).hold(path), Self::PackageSettings("gitversion")),
            (kinds::BY_CONVENTION.hold(path), Self::Conventional),
            (kinds::MARKUP.hold(path), Self::Markup),
        ];
        kinds.into_iter().find_map(|(holds, kind)| holds.then_some(kind)).unwrap_or(Self::Other)
    }
}

struct Finder<'a> {
    request: &'a OwnershipQuery<'a>,
    files: &'a BuildFiles<'a>,
    change: &'a FileChange,
    kind: Kind,
    claims: Vec<Claim>,
}

impl<'a> Finder<'a> {
    fn subjects(&self, id: ProjectId) -> (&'a Project, &'a RepoPath) {
        (&self.request.graph[id], &self.change.path)
    }

    fn claim(&mut self, id: ProjectId, reason: Reason, reading: Reading, detail: impl Into<String>) {
        self.claims.push(Claim::new(id, reason, detail).read_as(reading));
    }

    fn by_evaluation(&mut self, id: ProjectId) -> Result<()> {
        let (project, path) = self.subjects(id);
        let is_path = |other: &RepoPath| other.eq_ignore_ascii_case(path);
        let comes_or_goes = self.change.kind != ChangeKind::Modified;
        if is_path(&project.path) {
            self.claim(id, Reason::ProjectFile, Reading::Parsed, "the project file");
        } else if project.imports.iter().any(is_path) {
            self.claim(id, import_reason(path), Reading::Parsed, "imported");
        } else if comes_or_goes && project.references.iter().any(|reference| is_path(&reference.path)) {
            self.claim(id, Reason::ProjectReference, Reading::Bytes, "a referenced project");
        } else if comes_or_goes && project.probes.iter().any(|probe| self.appears_or_vanishes(probe)) {
            self.claim(id, import_reason(path), Reading::Bytes, "evaluation looks for it");
        }
        self.by_property_functions(id)
    }

    fn by_property_functions(&mut self, id: ProjectId) -> Result<()> {
        let (project, path) = self.subjects(id);
        // A computed path may be any file's, but is taken for a source's only if its name is spelled.
        let unnamed =
            project.reads_unnamed_files && (!path.has_extension("cs") || self.files.spell(id, path.file_name())?);
        let probed = unnamed || project.probes.iter().any(|probe| probe.matches(path));
        if unnamed && self.change.kind != ChangeKind::Modified || probed && self.files.read_files_in_evaluation(id)? {
            self.claim(id, Reason::NamedInput, Reading::Bytes, "a property function may read it");
        }
        Ok(())
    }

    /// Whether the probe is for this file, or for a folder that it is the first or last file of.
    fn appears_or_vanishes(&self, probe: &Pattern) -> bool {
        let exists = |side, folder| self.request.revisions.has_folder(side, folder);
        let folder = probe.literal().filter(|folder| lies_in(&self.change.path, folder));
        probe.matches(&self.change.path)
            || folder.is_some_and(|folder| exists(Side::Base, folder) != exists(Side::Head, folder))
    }

    fn by_items(&mut self, id: ProjectId) -> Result<()> {
        let (project, path) = self.subjects(id);
        for (item_type, copied) in project.items_of(path) {
            let is = |name: &&str| item_type.eq_ignore_ascii_case(name);
            if copied {
                self.claim(id, Reason::ProjectInput, Reading::RunTime, "copied to the output folder");
            }
            if is(&"Compile") && project.is_csharp() {
                self.claim(id, Reason::Source, Reading::Bytes, "compiled");
            } else if is(&"Compile") {
                self.claim(id, Reason::OtherLanguageSource, Reading::Bytes, "compiled, and not C#");
            } else if is(&"None") {
                self.by_unused_item(id)?;
            } else if is(&"ProjectReference") {
                if self.change.kind != ChangeKind::Modified {
                    self.claim(id, Reason::ProjectReference, Reading::Bytes, "a referenced project");
                }
            } else if CONFIG_ITEMS.iter().any(is) {
                self.claim(id, Reason::AnalyzerConfig, Reading::Parsed, "configures its analyzers and generators");
            } else if self.kind == Kind::Markup {
                self.claim(id, Reason::MarkupSource, Reading::Bytes, "Razor markup");
            } else if !INERT_ITEMS.iter().any(is) {
                let reading = if is(&"Content") { Reading::RunTime } else { Reading::Bytes };
                self.claim(id, Reason::ProjectInput, reading, format!("an item of type {item_type}"));
            }
        }
        Ok(())
    }

    /// The SDK makes a `None` item of every other file in the project's folder, and does nothing with it.
    fn by_unused_item(&mut self, id: ProjectId) -> Result<()> {
        let (project, path) = self.subjects(id);
        if path.has_extension("cs") {
            return Ok(());
        }
        let may_be_read = !kinds::is_for_people_and_tools(path, project.path.folder());
        if may_be_read && self.files.run_programs(id, "")? {
            self.claim(id, Reason::NamedInput, Reading::Bytes, "its build runs a program in its folder");
        } else if may_be_read && project.enables("UsingMicrosoftNETSdkWeb") {
            self.claim(id, Reason::ConventionInput, Reading::RunTime, "lies in the application's content root");
        } else if self.files.use_none_items(id)? {
            self.claim(id, Reason::NamedInput, Reading::Bytes, "the build uses its None items");
        } else if may_be_read && !path.file_name().contains('.') && self.files.spell(id, path.file_name())? {
            // With no dot and no slash, the name is not among the project's mentions.
            self.claim(id, Reason::NamedInput, Reading::Bytes, "the build spells its name");
        } else if may_be_read && let Some(package) = packed::may_take(self.request.graph, id, path) {
            self.claim(id, Reason::ConventionInput, Reading::Bytes, format!("the targets of {package} may read it"));
        }
        Ok(())
    }

    /// A web application may serve even a document or a file in a hidden folder, if its code or its settings say so.
    fn by_content_root(&mut self, id: ProjectId) -> Result<()> {
        let (project, path) = self.subjects(id);
        let folder = project.path.folder();
        if !project.enables("UsingMicrosoftNETSdkWeb") || !lies_in(path, folder) {
            return Ok(());
        }
        let below = path.folder().get(folder.len()..).unwrap_or_default();
        let hidden = below.split('/').find(|name| name.starts_with('.') && *name != "..");
        let is_page = path.has_extension("md") && !path.file_stem().eq_ignore_ascii_case("readme");
        let names = match hidden {
            Some(name) => vec![name],
            None if is_page => vec![path.file_name(), "*.md", ".md"],
            None if kinds::is_for_people_and_tools(path, folder) => vec![path.file_name()],
            None => return Ok(()),
        };
        if self.files.quoted.hold_any(self.request, id, &names)? {
            self.claim(id, Reason::ConventionInput, Reading::RunTime, "the application names it in its content root");
        }
        Ok(())
    }

    fn by_mentions(&mut self, id: ProjectId) {
        let (project, path) = self.subjects(id);
        if let Some(Mention { place, name, .. }) = project.mentions.iter().find(|found| names(project, found, path)) {
            self.claim(id, Reason::NamedInput, Reading::Bytes, format!("named by the {place} {name}"));
        }
    }

    fn by_convention(&mut self, id: ProjectId) -> Result<()> {
        let (project, path) = self.subjects(id);
        let governs = lies_in(&project.path, path.folder());
        let inside = lies_in(path, project.path.folder());
        match self.kind {
            Kind::FolderWide if governs => {
                self.claim(id, Reason::GlobalBuildFile, Reading::Parsed, "applies to every project below it");
            }
            Kind::AnalyzerConfig if governs || analyzes_in(project, path.folder()) => {
                self.claim(id, Reason::AnalyzerConfig, Reading::Parsed, "configures its analyzers and generators");
            }
            Kind::LockFile if governs && inside => {
                self.claim(id, Reason::ConventionInput, Reading::Parsed, "fixes its packages");
            }
            Kind::LocalPackage if !project.packages.is_empty() => {
                self.claim(id, Reason::ConventionInput, Reading::Bytes, "a package that it may restore");
            }
            Kind::Assembly if may_resolve_to(project, path) => {
                self.claim(id, Reason::ProjectInput, Reading::Bytes, "a reference may bring it along");
            }
            Kind::PackageSettings(start)
                if governs && project.packages.iter().any(|found| found.id.to_lowercase().starts_with(start)) =>
            {
                self.claim(id, Reason::ConventionInput, Reading::Bytes, SETS_VERSION);
            }
            Kind::Conventional if inside => {
                self.claim(id, Reason::ConventionInput, Reading::Bytes, "read by convention");
            }
            Kind::Markup if inside => self.claim(id, Reason::MarkupSource, Reading::Bytes, "Razor markup"),
            Kind::ToolManifest if self.files.run_programs(id, "dotnet")? => {
                self.claim(id, Reason::BuildTool, Reading::Parsed, "lists tools that its build may run");
            }
            _ => {}
        }
        Ok(())
    }
}

/// Whether the compiler is given a file below the folder.
fn analyzes_in(project: &Project, folder: &str) -> bool {
    let named = project.items.iter().filter(|item| item.item_type == "AdditionalFiles").map(|item| &item.path);
    let mut wildcards =
        project.globs.iter().filter(|glob| glob.item_type == "AdditionalFiles").flat_map(|glob| &glob.include);
    project.sources.iter().chain(&project.markup).chain(named).any(|file| lies_in(file, folder))
        || wildcards.any(|pattern| lies_in(pattern.as_str(), folder) || lies_in(folder, pattern.root()))
}

/// A `Reference` is also looked up by its name, and takes what it depends on from its own folder.
fn may_resolve_to(project: &Project, assembly: &RepoPath) -> bool {
    let mut references = project.items.iter().filter(|item| item.item_type.eq_ignore_ascii_case("Reference"));
    references.any(|reference| {
        let name = reference.path.file_name().split(',').next().unwrap_or_default();
        reference.path.folder().eq_ignore_ascii_case(assembly.folder())
            || name.eq_ignore_ascii_case(assembly.file_name())
            || name.eq_ignore_ascii_case(assembly.file_stem())
    })
}

fn reaches_into(project: &Project, folder: &str) -> bool {
    let files = project.sources.iter().chain(&project.imports).chain([&project.path]);
    let named = project.references.iter().map(|found| &found.path).chain(project.items.iter().map(|item| &item.path));
    let globs = project.globs.iter().flat_map(|glob| &glob.include);
    let patterns = globs.chain(&project.probes).chain(project.mentions.iter().map(|mention| &mention.pattern));
    lies_in(folder, project.path.folder())
        || files
            .chain(named)
            .map(RepoPath::as_str)
            .chain(patterns.map(Pattern::as_str))
            .any(|path| lies_in(path, folder))
}

fn import_reason(path: &RepoPath) -> Reason {
    if kinds::CENTRAL_PACKAGES.hold(path) {
        Reason::CentralPackageUnproven
    } else if kinds::GLOBAL_IMPORTS.hold(path) || kinds::FOLDER_WIDE.hold(path) {
        Reason::GlobalBuildFile
    } else {
        Reason::BuildImport
    }
}

/// A target may read what it names, and all that is in a folder that it names, unless that is just a folder of the
/// project. A property or a piece of metadata counts only if it names the very file, and one that is not imported anyway.
fn names(project: &Project, mention: &Mention, path: &RepoPath) -> bool {
    let literal = mention.pattern.literal();
    match mention.place {
        MentionPlace::Target | MentionPlace::UsingTask => tools::covers(project, &mention.pattern, path),
        MentionPlace::Property | MentionPlace::Metadata | MentionPlace::Attribute => {
            let name = mention.name.rsplit('.').next().unwrap_or_default();
            literal.is_some_and(|file| file.eq_ignore_ascii_case(path))
                && *path != project.path
                && !project.imports.contains(path)
                && !INERT_NAMES.iter().any(|inert| name.eq_ignore_ascii_case(inert))
        }
    }
}
