//! Brings the recorded units up to date, as MSBuild would.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::{self, File},
    io,
    time::{Instant, SystemTime},
};

use camino::{Utf8Path, Utf8PathBuf};
use rayon::prelude::*;

use super::{Command, Compilation, Doubt, Journal, Unit, outline::outline, premises::Watched};
use crate::{
    build::{Build, Way, diagnostics, servers::CompilerRequest},
    model::RepoPath,
    sys::{self, IoContext, Result, Stamp},
};

/// How far the outputs of the roots lag behind their inputs.
pub enum Progress {
    Current(Box<Build>),
    /// [`Journal::replay`] can try to catch up. These projects must be compiled, and others may have to be.
    Behind(BTreeSet<RepoPath>),
    Unknown(Doubt),
}

/// Why a replay ends early.
enum Stop {
    /// The compiler's messages.
    Failed(String),
    Doubt(Doubt),
    Fault(sys::Error),
}

impl From<sys::Error> for Stop {
    fn from(error: sys::Error) -> Self {
        Self::Fault(error)
    }
}

/// What has been done to one unit.
#[derive(Default)]
struct Work {
    compilation: Option<Compilation>,
    messages: String,
}

impl Journal<'_> {
    /// Looks at files, and starts nothing.
    pub fn progress(&self) -> Progress {
        let _span = tracing::debug_span!("check_build").entered();
        self.find_progress().unwrap_or_else(Progress::Unknown)
    }

    fn find_progress(&self) -> Result<Progress, Doubt> {
        let units = self.needed_units()?;
        self.check_premises(&units)?;
        let (to_compile, others): (Vec<&Unit>, Vec<&Unit>) = units.par_iter().partition(|unit| self.must_compile(unit));
        let mut lagging: Vec<_> = others.into_par_iter().filter(|unit| self.must_copy(unit)).collect();
        lagging.extend(&to_compile);
        if lagging.is_empty() {
            return Ok(Progress::Current(Box::new(self.build_of(&units, Way::Nothing))));
        }

        let reached = self.graph.dependants(lagging.iter().filter_map(|unit| self.graph.find(&unit.project)));
        for unit in &units {
            if let Some(bar) = &unit.bar_to_replay
                && self.graph.find(&unit.project).is_none_or(|id| reached.contains(&id))
            {
                return Err(format!("a change reaches {}, and {bar}", unit.project));
            }
        }
        if let Some(unit) = to_compile.iter().find(|unit| unit.compilation.command.is_none()) {
            return Err(no_command(unit));
        }
        Ok(Progress::Behind(to_compile.iter().map(|unit| unit.project.clone()).collect()))
    }

    /// Compiles and copies what lags behind. The log goes to `folder`. A doubt leaves the rest of the work to MSBuild.
    pub fn replay(&mut self, folder: &Utf8Path) -> Result<Result<Build, Doubt>> {
        let _span = tracing::debug_span!("replay_build").entered();
        let start = Instant::now();
        let folder = &sys::absolute(folder)?;
        fs::create_dir_all(folder).doing("create", folder)?;
        let waves = match self.needed_units().and_then(|units| waves(&units)) {
            Ok(waves) => waves,
            Err(doubt) => return Ok(Err(doubt)),
        };
        let mut compiled = BTreeSet::new();
        let mut log = String::new();
        let mut stops = Vec::new();
        for wave in waves {
            let advance = |key: &String| self.advance(&self.book.units[key], folder);
            let results: Vec<_> = wave.par_iter().with_max_len(1).map(advance).collect();
            for (key, result) in wave.iter().zip(results) {
                let unit = self.book.units.get_mut(key).expect("a wave holds keys of the book");
                match result {
                    Ok(Work { compilation: Some(compilation), messages }) => {
                        log += &format!("{messages}  {} -> {}\n", unit.project.file_stem(), unit.assembly);
                        compiled.insert(unit.project.clone());
                        unit.compilation = compilation;
                    }
                    Ok(_) => {}
                    Err(stop) => stops.push(stop),
                }
            }
            if !stops.is_empty() {
                break;
            }
        }
        if !compiled.is_empty() {
            self.save();
        }

        let mut failures = String::new();
        for stop in stops {
            match stop {
                Stop::Failed(messages) => failures += &messages,
                Stop::Doubt(doubt) => return Ok(Err(doubt)),
                Stop::Fault(error) => return Err(error),
            }
        }
        let log_file = folder.join("build.log");
        fs::write(&log_file, log + &failures).doing("write", &log_file)?;
        let build = self.conclude(&failures, Way::Replay(compiled));
        Ok(build.map(|build| Build { log: log_file, build_time: start.elapsed(), ..build }))
    }

    /// What was written may be an input of a target that etp does not run, so all is checked once more.
    fn conclude(&self, failures: &str, way: Way) -> Result<Build, Doubt> {
        let units = self.needed_units()?;
        self.check_premises(&units)?;
        if !failures.is_empty() {
            return Ok(Build { errors: diagnostics::errors_in(failures), ..self.build_of(&[], way) });
        }
        match units.par_iter().find_any(|unit| self.must_compile(unit) || self.must_copy(unit)) {
            Some(unit) => Err(format!("the files of {} changed again", unit.project)),
            None => Ok(self.build_of(&units, way)),
        }
    }

    fn needed_units(&self) -> Result<Vec<&Unit>, Doubt> {
        Ok(self.needed()?.into_iter().map(|key| &self.book.units[key]).collect())
    }

    fn check_premises(&self, units: &[&Unit]) -> Result<(), Doubt> {
        let all = units.iter().map(|unit| (&unit.project, &unit.premises, self.present.build_settings(&unit.project)));
        self.present.check(&Vec::from_iter(all))
    }

    fn must_compile(&self, unit: &Unit) -> bool {
        let Compilation { inputs, outputs, .. } = &unit.compilation;
        !inputs.iter().chain(outputs).all(|file| self.present.holds(file))
    }

    fn must_copy(&self, unit: &Unit) -> bool {
        unit.copies.iter().any(|(source, copy)| !self.present.is_copy(source, copy))
    }

    fn build_of(&self, units: &[&Unit], way: Way) -> Build {
        let mut assemblies = Vec::from_iter(units.iter().map(|unit| unit.as_assembly()));
        assemblies.sort();
        Build { assemblies, roots: self.roots.to_vec(), way, ..Build::default() }
    }

    fn advance(&self, unit: &Unit, folder: &Utf8Path) -> Result<Work, Stop> {
        let mut work = Work::default();
        if self.must_compile(unit) {
            work = self.compile(unit, folder)?;
            touch(unit.compile_marker.as_deref());
        }
        let mut has_copied = false;
        for (source, copy) in &unit.copies {
            if !self.present.is_copy(source, copy) {
                copy_file(source, copy).map_err(|error| Stop::Doubt(format!("{copy} cannot be written ({error})")))?;
                has_copied = true;
            }
        }
        if has_copied {
            touch(unit.copy_marker.as_deref());
        }
        Ok(work)
    }

    fn compile(&self, unit: &Unit, folder: &Utf8Path) -> Result<Work, Stop> {
        let earlier = &unit.compilation;
        let command: Option<Command> = earlier.command.and_then(|key| self.cache.get(&key));
        let command = command.ok_or_else(|| Stop::Doubt(no_command(unit)))?;
        let stamps = || Vec::from_iter(earlier.inputs.iter().map(|input| Stamp::of(&input.path)));
        let watch_anew =
            |files: &[Watched]| Vec::from_iter(files.iter().map(|it| self.present.watch(it.path.clone(), it.by)));
        let stamps_before = stamps();
        let inputs = watch_anew(&earlier.inputs);
        let is_new_or_gone = |(now, then): &(&Watched, &Watched)| now.state.is_some() != then.state.is_some();
        if let Some((file, _)) = inputs.iter().zip(&earlier.inputs).find(is_new_or_gone) {
            return Err(Stop::Doubt(format!("{} has come or gone", file.path)));
        }

        let name = format!("{}-{:08x}.rsp", unit.project.file_stem(), sys::quick_hash(&unit.assembly) as u32);
        let response_file = folder.join(name);
        fs::write(&response_file, format!("\u{feff}{}", command.arguments)).doing("write", &response_file)?;
        let project_file = unit.project.under(self.builder.workspace);
        let servers = self.builder.servers.filter(|_| command.uses_server);
        let request = CompilerRequest {
            dotnet: self.builder.dotnet,
            sdk: self.sdk,
            server: servers.map(|servers| servers.compiler.as_deref().or(command.server_name.as_deref())),
            folder: project_file.parent().unwrap_or(self.builder.workspace),
            response_file: &response_file,
        };
        let answer = tracing::info_span!("compile", project = %unit.project).in_scope(|| request.run())?;

        let assembly = &earlier.outputs[0].path;
        let doubt = if stamps() != stamps_before {
            "an input changed while it was compiled"
        } else if !answer.succeeded && self.is_sure_to_fail(unit, &answer.messages) {
            return Err(Stop::Failed(answer.messages));
        } else if !answer.succeeded {
            "the compiler failed"
        } else if command.may_be_fatal(&answer.messages) {
            "MSBuild may take one of its warnings for an error"
        } else if outline(assembly, earlier.runtime_references.as_deref()) != Some(earlier.outline) {
            "its assembly has other attributes or references"
        } else {
            let compilation = Compilation { inputs, outputs: watch_anew(&earlier.outputs), ..earlier.clone() };
            return Ok(Work { compilation: Some(compilation), messages: answer.messages });
        };
        // MSBuild would take what the compiler has just written for up to date, and never see its messages.
        if let Err(error) = fs::remove_file(assembly)
            && error.kind() != io::ErrorKind::NotFound
        {
            return Err(error).doing("delete", assembly).map_err(Stop::Fault);
        }
        Err(Stop::Doubt(format!("{}: {doubt}", unit.project)))
    }

    /// Whether MSBuild would fail as the compiler just has. It might not if the roots do not need the unit's framework,
    /// or if the compiler crashed and so named no error.
    fn is_sure_to_fail(&self, unit: &Unit, messages: &str) -> bool {
        let is_only_framework = self.graph.find(&unit.project).is_some_and(|id| self.graph[id].targets.len() == 1);
        let wanted = self.builder.frameworks.get(&unit.project);
        let is_asked_for = self.roots.contains(&unit.project) && wanted.is_none_or(|it| it.contains(&unit.framework));
        (is_only_framework || is_asked_for) && messages.contains("): error ")
    }
}

impl Command {
    fn may_be_fatal(&self, messages: &str) -> bool {
        let messages = messages.trim().to_uppercase();
        match &self.fatal_warnings {
            Some(codes) => codes.iter().any(|code| messages.contains(&format!("{code}:"))),
            None => !messages.is_empty(),
        }
    }
}

fn no_command(unit: &Unit) -> Doubt {
    format!("no command that compiles {} is on record", unit.project)
}

/// Groups the units' keys so that each comes after those whose files it reads.
fn waves(units: &[&Unit]) -> Result<Vec<Vec<String>>, Doubt> {
    let mut writers: BTreeMap<&str, Vec<usize>> = BTreeMap::new();
    for (index, unit) in units.iter().enumerate() {
        for product in unit.products() {
            writers.entry(product.as_str()).or_default().push(index);
        }
    }
    let needs = |(index, unit): (usize, &&Unit)| {
        let inputs = unit.compilation.inputs.iter().map(|input| &input.path);
        let read: Vec<&Utf8PathBuf> = inputs.chain(unit.copies.iter().map(|(source, _)| source)).collect();
        let others = read.into_iter().filter_map(|file| writers.get(file.as_str())).flatten();
        (index, BTreeSet::from_iter(others.copied().filter(|&other| other != index)))
    };
    let mut waiting = Vec::from_iter(units.iter().enumerate().map(needs));
    let mut done = BTreeSet::new();
    let mut waves = Vec::new();
    while !waiting.is_empty() {
        let ready = Vec::from_iter(waiting.extract_if(.., |(_, needs)| needs.is_subset(&done)).map(|(index, _)| index));
        if ready.is_empty() {
            return Err("projects write each other's inputs".to_owned());
        }
        waves.push(ready.iter().map(|&index| units[index].assembly.to_string()).collect());
        done.extend(ready);
    }
    Ok(waves)
}

/// The copy gets the time of its source, as in MSBuild. It replaces the old file, which a running program may have
/// mapped.
fn copy_file(source: &Utf8Path, copy: &Utf8Path) -> io::Result<()> {
    let mut original = File::open(source)?;
    let found = original.metadata()?;
    let mut staged = sys::stage(copy).map_err(io::Error::other)?;
    io::copy(&mut original, staged.as_file_mut())?;
    staged.as_file().set_modified(found.modified()?)?;
    #[cfg(unix)]
    staged.as_file().set_permissions(found.permissions())?;
    staged.persist(copy)?;
    Ok(())
}

/// A marker that cannot be touched costs a later build some time, and nothing else.
fn touch(marker: Option<&Utf8Path>) {
    if let Some(marker) = marker {
        let _ =
            File::options().append(true).create(true).open(marker).and_then(|it| it.set_modified(SystemTime::now()));
    }
}
