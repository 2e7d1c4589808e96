//! Works out, from the trace of one project, the premises of its restore and the units of its build.

use std::{collections::BTreeSet, fs, time::SystemTime};

use camino::{Utf8Path, Utf8PathBuf};
use serde::Deserialize;

use super::{
    Command, Compilation, Doubt, Journal, Subject, Unit,
    outline::outline,
    premises::{Aspect, Premises, Watched},
    response_file,
    trace::{ProjectTrace, Trace, UnitTrace, resolve},
    trust::{self, Judge, Verdict},
};
use crate::{
    build::{Servers, reuse::arguments},
    model::project::{MentionPlace, Project},
    sys::{Element, Stamp, quick_hash},
};

/// A restore or an evaluation looks for these in every folder above a project.
const SETTINGS_FILES: [&str; 8] = [
    "Directory.Build.props",
    "Directory.Build.rsp",
    "Directory.Build.targets",
    "Directory.Packages.props",
    "NuGet.Config",
    "NuGet.config",
    "global.json",
    "nuget.config",
];
/// A build looks for these in every folder above a source file.
const SOURCE_SETTINGS_FILES: [&str; 3] = [".editorconfig", ".gitignore", ".globalconfig"];
/// MSBuild rewrites these whenever a reference is newer, and nothing but its own speed depends on them.
const SCRATCH_ENDINGS: [&str; 2] = ["AssemblyReference.cache", "GenerateResource.cache"];
const COMPILE_MARKER: &str = "BuildWithSkipAnalyzers";
const COPY_MARKERS: [&str; 2] = ["Up2Date", "CopyComplete"];

/// One traced build, while it is turned into units.
pub(super) struct Recording<'a> {
    pub journal: &'a Journal<'a>,
    pub trace: &'a Trace,
    /// Where etp's own MSBuild files lie.
    pub scripts: &'a Utf8Path,
    pub packages: &'a [Utf8PathBuf],
    /// The folders that the build itself writes in.
    pub written_folders: BTreeSet<&'a Utf8Path>,
    pub started_at: SystemTime,
}

/// Files to watch, without duplicates.
type Files = BTreeSet<(Utf8PathBuf, Aspect)>;

impl Recording<'_> {
    pub fn judge(&self, judge: &mut Judge, project: &Project, traced: &ProjectTrace) -> Verdict {
        let mut verdict = judge.judge(traced, !project.markup.is_empty());
        let closure = self.journal.closure_of(&project.path);
        let is_expected =
            |file: &Utf8Path| self.is_installed(file) || closure.contains(&&self.journal.project_of(file));
        let stranger = traced.calls.iter().find(|file| !is_expected(file));
        let doubt = match stranger {
            Some(file) => Some(format!("it builds {file}, which it does not reference")),
            None if project.failure.is_some() || project.reads_unnamed_files => {
                Some("what its evaluation reads is not known".to_owned())
            }
            None => None,
        };
        if doubt.is_some() {
            verdict.bar_to_skipping_restore = doubt.clone();
            verdict.bar_to_skipping = doubt;
        }
        verdict
    }

    fn traced_units<'t>(&'t self, traced: &'t ProjectTrace) -> impl Iterator<Item = &'t UnitTrace> {
        self.trace.units.iter().filter(|unit| unit.project == traced.file)
    }

    /// What the project's restore rests on. `traced` is none for a project that the build did not enter, since it is
    /// referenced only under other properties.
    pub fn restore(&self, project: &Project, traced: Option<(&ProjectTrace, &Verdict)>) -> Result<Premises, Doubt> {
        let mut files = Files::new();
        if let Some((traced, verdict)) = traced {
            if let Some(doubt) = &verdict.bar_to_skipping_restore {
                return Err(doubt.clone());
            }
            self.add_evaluated(traced, &mut files);
            let own_folder = traced.file.parent().unwrap_or(&traced.file);
            let own_lock_file = format!("packages.{}.lock.json", project.path.file_stem());
            for name in ["packages.lock.json", &own_lock_file] {
                self.add(&mut files, own_folder.join(name));
            }
            for unit in self.traced_units(traced) {
                self.add_restored(unit, &mut files).ok_or("NuGet left no account of it")?;
            }
        }
        let present = &self.journal.present;
        Ok(Premises {
            settings: present.restore_settings(&project.path).ok_or("it is not among the subjects")?,
            environment: present.environment,
            git: None,
            files: self.watch(files)?,
            listings: Vec::new(),
        })
    }

    /// The files that evaluation read or looked for, and the folders that show what the installation holds.
    fn add_evaluated(&self, traced: &ProjectTrace, files: &mut Files) {
        for file in traced.imports.iter().chain([&traced.file]) {
            self.add(files, file.clone());
        }
        for folder in traced.file.ancestors().skip(1) {
            files.extend(SETTINGS_FILES.map(|name| (folder.join(name), Aspect::Content)));
        }
        let sdk = self.journal.sdk;
        files.insert((sdk.directory.join("MSBuild.dll"), Aspect::Stamp));
        let installed = ["packs", "packs/Microsoft.NETCore.App.Ref", "sdk-manifests"];
        files.extend(installed.map(|folder| (sdk.dotnet_root().join(folder), Aspect::Stamp)));
    }

    /// Adds the files that NuGet itself checks before it calls a restore needless. None unless NuGet has recorded a
    /// restore that succeeded.
    fn add_restored(&self, unit: &UnitTrace, files: &mut Files) -> Option<()> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Account {
            success: bool,
            expected_package_files: Vec<Utf8PathBuf>,
        }
        let assets = unit.assets_file.as_ref()?;
        let account: Account =
            serde_json::from_slice(&fs::read(assets.with_file_name("project.nuget.cache")).ok()?).ok()?;
        let request = assets.with_file_name(format!("{}.nuget.dgspec.json", unit.project.file_name()?));
        let request: serde_json::Value = serde_json::from_slice(&fs::read(request).ok()?).ok()?;
        let settings = request["projects"][unit.project.as_str()]["restore"]["configFilePaths"].as_array()?;
        let settings = settings.iter().filter_map(|file| file.as_str().map(Utf8PathBuf::from));
        for file in settings.chain(account.expected_package_files).chain([assets.clone()]).chain(unit.lock_file.clone())
        {
            self.add(files, file);
        }
        account.success.then_some(())
    }

    pub fn units(&self, subject: &Subject, traced: Option<(&ProjectTrace, &Verdict)>) -> Result<Vec<Unit>, Doubt> {
        let Some((traced, verdict)) = traced else { return Ok(Vec::new()) };
        if let Some(doubt) = &verdict.bar_to_skipping {
            return Err(doubt.clone());
        }
        let units = Vec::from_iter(self.traced_units(traced));
        if units.is_empty() && traced.targets.iter().any(|target| target.has_started && !target.in_restore) {
            return Err("it took part in the build, and named no assembly".to_owned());
        }
        let outputs = BTreeSet::from_iter(units.iter().map(|unit| unit.outputs.first()));
        let assemblies = BTreeSet::from_iter(units.iter().map(|unit| &unit.assembly));
        if outputs.len() < units.len() || assemblies.len() < units.len() {
            return Err("it was built twice into one place".to_owned());
        }
        units.into_iter().map(|unit| self.unit(subject, traced, verdict, unit)).collect()
    }

    fn unit(
        &self,
        subject: &Subject,
        traced: &ProjectTrace,
        verdict: &Verdict,
        unit: &UnitTrace,
    ) -> Result<Unit, Doubt> {
        let project = subject.inputs.project;
        let present = &self.journal.present;
        let mut files = Files::new();
        self.add_evaluated(traced, &mut files);
        files.extend(unit.assets_file.clone().map(|file| (file, Aspect::Content)));
        let copies = self.sort_copies(unit, &mut files);
        self.add_written(unit, &mut files);
        let git = if verdict.reads_git {
            Some(present.git(&project.path).ok_or("it reads git, which etp cannot")?)
        } else {
            None
        };
        let settings = present.build_settings(&project.path).ok_or("it is not among the subjects")?;
        let contents = files.iter().filter(|(_, by)| *by == Aspect::Content);
        let contents = Vec::from_iter(contents.map(|(file, _)| (file, present.hashes.of(file))));
        let shape = quick_hash(&(settings, present.environment, git, contents, &copies));

        self.add_resources(unit, &mut files);
        let sources = unit.inputs.iter().filter(|file| !self.is_installed(file) && !self.is_in_package(file));
        for folder in BTreeSet::from_iter(sources.flat_map(|file| file.ancestors().skip(1))) {
            files.extend(SOURCE_SETTINGS_FILES.map(|name| (folder.join(name), Aspect::Content)));
        }
        files.extend(verdict.guards.iter().map(|file| (file.clone(), Aspect::Stamp)));
        for file in &verdict.sdk_guards {
            self.add(&mut files, file.clone());
        }
        let mut listings = Vec::new();
        let mentions = project.mentions.iter().filter(|it| verdict.has_own_targets && it.place == MentionPlace::Target);
        for pattern in BTreeSet::from_iter(mentions.map(|mention| &mention.pattern)) {
            match pattern.literal() {
                Some(path) => drop(files.insert((path.under(self.journal.builder.workspace), Aspect::Existence))),
                None => listings.push((pattern.clone(), present.listing(pattern))),
            }
        }
        let premises =
            Premises { settings, environment: present.environment, git, files: self.watch(files)?, listings };

        let command = if verdict.bar_to_replay.is_none() { self.command(traced, unit, &premises) } else { None };
        let compilation = self.compilation(subject, unit, command)?;
        let marker = |kinds: &[&str]| unit.written.iter().find(|file| has_extension(file, kinds)).cloned();
        Ok(Unit {
            project: project.path.clone(),
            framework: unit.framework.clone(),
            assembly: unit.assembly.clone(),
            premises,
            shape: quick_hash(&(shape, compilation.outline)),
            bar_to_replay: verdict.bar_to_replay.clone(),
            compilation,
            copies,
            compile_marker: marker(&[COMPILE_MARKER]),
            copy_marker: marker(&COPY_MARKERS),
        })
    }

    /// Returns the copies that a replay may renew. The others become premises: those of packages' files, and those that
    /// the build did not leave equal to their source.
    fn sort_copies(&self, unit: &UnitTrace, files: &mut Files) -> Vec<(Utf8PathBuf, Utf8PathBuf)> {
        let mut copies = Vec::new();
        for (source, copy) in unit.copies.iter().filter(|(source, copy)| source != copy) {
            if self.is_in_package(source) || self.is_installed(source) {
                self.add(files, source.clone());
                files.insert((copy.clone(), Aspect::Stamp));
            } else if self.journal.present.is_copy(source, copy) {
                copies.push((source.clone(), copy.clone()));
            } else {
                files.extend([source, copy].map(|file| (file.clone(), Aspect::Content)));
            }
        }
        copies
    }

    /// The other files that the build wrote. One that is named like an output of a compiler may be a copy that the
    /// trace does not show, so that output must stay as it is too.
    fn add_written(&self, unit: &UnitTrace, files: &mut Files) {
        let copied = unit.copies.iter().flat_map(|(source, copy)| [source, copy]);
        let known = BTreeSet::from_iter(copied.chain(&unit.outputs));
        for file in unit.written.iter().filter(|file| !known.contains(file) && !is_scratch(file)) {
            files.insert((file.clone(), Aspect::Content));
            let outputs = self.trace.units.iter().flat_map(|other| &other.outputs);
            let namesakes = outputs.filter(|output| output.file_name() == file.file_name());
            files.extend(namesakes.map(|output| (output.clone(), Aspect::Content)));
        }
    }

    fn add_resources(&self, unit: &UnitTrace, files: &mut Files) {
        for (resource, naming_source) in &unit.resources {
            for file in linked_files(resource).into_iter().chain([resource.clone(), naming_source.clone()]) {
                self.add(files, file);
            }
        }
    }

    /// The command of this build or, if the unit was up to date, that of the last one under the same premises.
    fn command(&self, traced: &ProjectTrace, unit: &UnitTrace, premises: &Premises) -> Option<Command> {
        let journal = self.journal;
        let folder = unit.project.parent()?;
        let compiler = journal.sdk.directory.join("Roslyn/bincore/csc").as_str().replace('\\', "/");
        let mut own = Vec::new();
        for line in &traced.commands {
            let (program, arguments) = line.split_once(" /noconfig ")?;
            let words = arguments::words(arguments).ok()?;
            let output = words.iter().find_map(|word| word.strip_prefix("/out:"))?;
            if Some(&resolve(folder, output)) == unit.outputs.first() {
                let is_plain = program.replace('\\', "/").contains(&compiler) && !arguments.contains('\n');
                own.push(is_plain.then_some(arguments));
            }
        }
        if own.is_empty() {
            let earlier = journal.book.units.get(unit.assembly.as_str())?;
            let Premises { settings, environment, git, files, .. } = &earlier.premises;
            let is_same = (*settings, *environment, *git) == (premises.settings, premises.environment, premises.git)
                && files.iter().all(|file| file.by != Aspect::Content || journal.present.holds(file));
            return journal.cache.get(&earlier.compilation.command.filter(|_| is_same)?);
        }
        let [Some(arguments)] = own[..] else { return None };
        let solution = journal.builder.solution_of(journal.roots);
        // A response file can hold -warnAsError, which no property shows.
        let has_switches = response_file(journal.builder, solution.as_ref(), journal.roots).is_some();
        (!unit.sets_compiler_variables).then(|| Command {
            arguments: arguments.to_owned(),
            uses_server: !unit.avoids_server,
            server_name: unit.server_name.clone().filter(|name| !name.starts_with(Servers::OWN_PREFIX)),
            fatal_warnings: (!unit.are_all_warnings_fatal && !has_switches).then(|| unit.fatal_warnings.clone()),
        })
    }

    fn compilation(&self, subject: &Subject, unit: &UnitTrace, command: Option<Command>) -> Result<Compilation, Doubt> {
        let journal = self.journal;
        let outputs = Vec::from_iter(unit.outputs.iter().filter(|file| file.is_file()));
        let sources = subject.inputs.sources().into_iter().map(|source| source.under(journal.builder.workspace));
        let mut inputs = Files::new();
        for file in unit.inputs.iter().cloned().chain(sources).filter(|file| !is_scratch(file)) {
            self.add(&mut inputs, resolve(Utf8Path::new(""), file.as_str()));
        }

        let mut key = None;
        if let Some(command) = command
            && let Some(named) = named_inputs(&command, unit, &outputs)
        {
            for file in named {
                self.add(&mut inputs, file);
            }
            let hash = quick_hash(&command);
            journal.cache.put(&hash, &command);
            key = Some(hash);
        }

        let is_of_runtime = |file: &&Utf8PathBuf| {
            file.file_name() == Some("System.Runtime.dll")
                && file.iter().any(|step| step.eq_ignore_ascii_case("Microsoft.NETCore.App.Ref"))
        };
        let runtime_references = unit.inputs.iter().find(is_of_runtime).and_then(|file| file.parent());
        let assembly = unit.outputs.first().ok_or("it has no assembly")?;
        Ok(Compilation {
            inputs: self.watch(inputs)?,
            outputs: outputs.iter().map(|&file| journal.present.watch(file.clone(), Aspect::Content)).collect(),
            command: key,
            outline: outline(assembly, runtime_references).ok_or_else(|| format!("{assembly} cannot be read"))?,
            runtime_references: runtime_references.map(Utf8Path::to_owned),
        })
    }

    fn is_installed(&self, file: &Utf8Path) -> bool {
        trust::is_installed(self.journal.sdk.dotnet_root(), file)
    }

    fn is_in_package(&self, file: &Utf8Path) -> bool {
        self.packages.iter().any(|folder| file.starts_with(folder))
    }

    /// Adds a file by the aspect that suits its place. The SDK's files change only with its version.
    fn add(&self, files: &mut Files, file: Utf8PathBuf) {
        if self.is_in_package(&file) {
            files.insert((file, Aspect::Stamp));
        } else if !self.is_installed(&file) && !file.starts_with(self.scripts) && !is_scratch(&file) {
            files.insert((file, Aspect::Content));
        }
    }

    /// Fails if someone else wrote one of the files during the build, which may then have read it as it was before.
    fn watch(&self, files: Files) -> Result<Vec<Watched>, Doubt> {
        let mut watched = Vec::new();
        for (file, by) in files {
            let file = self.journal.present.watch(file, by);
            let during_build = self.started_at..=SystemTime::now();
            if by != Aspect::Existence
                && file.state.is_some()
                && Stamp::of(&file.path).is_none_or(|stamp| during_build.contains(&stamp.touched()))
                && !file.path.ancestors().any(|folder| self.written_folders.contains(folder))
            {
                return Err(format!("{} was written during the build", file.path));
            }
            watched.push(file);
        }
        Ok(watched)
    }
}

/// The files that a command reads. None unless it is understood in full, and writes just `outputs`.
fn named_inputs(command: &Command, unit: &UnitTrace, outputs: &[&Utf8PathBuf]) -> Option<Vec<Utf8PathBuf>> {
    let folder = unit.project.parent()?;
    let words = arguments::words(&command.arguments).ok()?;
    let invocation = arguments::read(&words, |file| folder.join(file).is_file());
    let invocation =
        invocation.inspect_err(|doubt| tracing::info!("{} is left to MSBuild: {doubt}", unit.project)).ok()?;
    let written = BTreeSet::from_iter(invocation.outputs.values().map(|file| resolve(folder, file.as_str())));
    let inputs = invocation.inputs.iter().map(|(_, file)| resolve(folder, file.as_str()));
    (BTreeSet::from_iter(&written) == BTreeSet::from_iter(outputs.iter().copied())).then(|| inputs.collect())
}

fn has_extension(file: &Utf8Path, extensions: &[&str]) -> bool {
    file.extension().is_some_and(|own| extensions.contains(&own))
}

fn is_scratch(file: &Utf8Path) -> bool {
    let is_marker = has_extension(file, &COPY_MARKERS) || has_extension(file, &[COMPILE_MARKER]);
    is_marker || SCRATCH_ENDINGS.iter().any(|ending| file.as_str().ends_with(ending))
}

/// The files that a .resx file takes resources from. Such a value starts with the path, in quotes if it has a
/// semicolon.
fn linked_files(resource: &Utf8Path) -> Vec<Utf8PathBuf> {
    let is_resx = resource.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("resx"));
    let root = is_resx.then(|| Element::parse(&fs::read(resource).ok()?).ok()).flatten().unwrap_or_default();
    let link = |data: &Element| {
        let value =
            data.child("value").filter(|_| data.attribute("type").is_some_and(|it| it.contains("ResXFileRef")))?;
        let text = value.text.trim();
        let path = text.strip_prefix('"').map_or_else(|| text.split(';').next(), |quoted| quoted.split('"').next())?;
        Some(resolve(resource.parent()?, path))
    };
    root.children.iter().filter_map(link).collect()
}
