//! etp as MSBuild starts it in place of the C# compiler.

use std::{collections::BTreeSet, env, fs, process::Stdio};

use camino::{Utf8Path, Utf8PathBuf};
use rayon::prelude::*;

use super::{
    JOB, Job, RECORDS,
    arguments::{self, Invocation},
    candidate_name,
    entries::{Entry, OutputStore},
};
use crate::{
    formats::build_outputs::{Compilation, CompileOutcome, EntrySchema, ReuseMode},
    model::RepoPath,
    msbuild::Dotnet,
    report,
    sys::{self, Artifact, Digest, Error, InnerPath, IoContext, Result},
};

pub(super) struct Variables {
    pub session: &'static str,
    pub compiler: &'static str,
    pub project: &'static str,
    pub server: &'static str,
}

pub(super) const VARIABLES: Variables = Variables {
    session: "ETP_REUSE_SESSION",
    compiler: "ETP_REUSE_COMPILER",
    project: "ETP_REUSE_PROJECT",
    server: "ETP_REUSE_SERVER",
};

/// What the outputs call the folder that they are built in, which is another one in every run.
const OUTPUTS_ALIAS: &str = "/_etp/out";

const MISMATCH: &str = "reuse-invalidated-output-mismatch";

struct Call {
    job: Job,
    /// csc.dll.
    compiler: Utf8PathBuf,
    project: RepoPath,
    arguments: Vec<String>,
}

/// None unless MSBuild started this process as its compiler. Else whether the compilation succeeded.
pub fn stand_in() -> Option<Result<bool>> {
    env::var(VARIABLES.session).ok().map(|session| serve(session.as_ref()))
}

fn serve(session: &Utf8Path) -> Result<bool> {
    let job: Job = sys::read_document(&session.join(JOB))?;
    let variable = |name| Utf8PathBuf::from(env::var(name).unwrap_or_default());
    let project = RepoPath::between(&job.workspace, &variable(VARIABLES.project));
    let call = Call { job, compiler: variable(VARIABLES.compiler), project, arguments: env::args().skip(1).collect() };
    let compilation = match call.identify() {
        Ok((key, invocation)) => call.settle(key, &invocation)?,
        Err(cause) if call.compile()?.is_some() => call.not_reusable(cause),
        Err(_) => call.record(CompileOutcome::Failed),
    };
    let name = Digest::of_value(&(&call.project, &call.arguments, std::process::id()));
    sys::write_document(&session.join(RECORDS).join(format!("{name}.json")), &compilation)?;
    Ok(!matches!(compilation.outcome, CompileOutcome::Failed | CompileOutcome::Mismatch))
}

impl Call {
    /// The hash of all that goes into the compilation, or the reason why there is none.
    fn identify(&self) -> Result<(Digest, Invocation), String> {
        let surroundings = self.job.surroundings.get(&self.project).ok_or("the project is not in the plan's graph")?;
        let words = self.words()?;
        let invocation = arguments::read(&words, |file| Utf8Path::new(file).is_file())?;
        let hash = |file: &Utf8PathBuf| Ok((self.aliased(file.as_str()), Digest::of_file(file)?));
        let contents = self.files_read(&invocation)?.par_iter().map(hash).collect::<Result<Vec<_>>>();
        let contents = BTreeSet::from_iter(contents.map_err(|error| error.to_string())?);
        let words = Vec::from_iter(words.iter().map(|word| self.aliased(word)));
        let place = (&self.job.workspace, &self.project, env::consts::OS);
        Ok((Digest::of_value(&(EntrySchema::Current, place, words, contents, surroundings)), invocation))
    }

    fn words(&self) -> Result<Vec<String>, String> {
        let mut words = Vec::new();
        for argument in &self.arguments {
            match argument.strip_prefix('@').map(|file| sys::read(file.as_ref())) {
                Some(bytes) => words.extend(arguments::words(&sys::decode_text(&bytes.map_err(|it| it.to_string())?))?),
                None => words.push(argument.clone()),
            }
        }
        Ok(words)
    }

    fn files_read(&self, invocation: &Invocation) -> Result<BTreeSet<Utf8PathBuf>, String> {
        let mut files = BTreeSet::from([self.compiler.clone(), self.compiler.with_extension("deps.json")]);
        let mut analyzer_folders = BTreeSet::new();
        for (option, file) in &invocation.inputs {
            match option.as_str() {
                "analyzer" => analyzer_folders.extend(sys::absolute(file).map(|file| file.with_file_name(""))),
                "ruleset" if fs::read(file).is_ok_and(|bytes| sys::decode_text(&bytes).contains("<Include ")) => {
                    return Err(format!("{file} includes other rule sets"));
                }
                _ => {}
            }
            files.insert(file.clone());
        }
        // An analyzer loads the libraries beside it.
        let beside = analyzer_folders.iter().flat_map(|folder| folder.read_dir_utf8().into_iter().flatten().flatten());
        files.extend(beside.map(|entry| entry.into_path()).filter(|file| file.extension() == Some("dll")));
        Ok(files)
    }

    fn aliased(&self, text: &str) -> String {
        self.job.outputs.as_ref().map_or(text.to_owned(), |outputs| text.replace(outputs.as_str(), OUTPUTS_ALIAS))
    }

    fn settle(&self, key: Digest, invocation: &Invocation) -> Result<Compilation> {
        let store = OutputStore::at(&self.job.options.store);
        let keyed = |outcome| Compilation { key: Some(key), ..self.record(outcome) };
        let stored = store.get(key).filter(|entry| entry.fits(&invocation.outputs));
        if let Some(entry) = &stored
            && self.job.options.mode == ReuseMode::On
        {
            entry.restore(&invocation.outputs)?;
            report::print_exactly(entry.header.messages.as_ref())?;
            return Ok(keyed(CompileOutcome::Reused));
        }
        let Some(messages) = self.compile()? else { return Ok(keyed(CompileOutcome::Failed)) };
        let fresh = Entry::gather(key, &self.project, &invocation.outputs, messages)?;
        Ok(match stored {
            Some(entry) if entry.header.files == fresh.header.files => keyed(CompileOutcome::Verified),
            Some(_) => {
                report::print(format!(
                    "CSC : error ETP0001: the same inputs gave other outputs than those in the store, so the entry {key} \
                     is quarantined; look for a generator that reads the clock, the environment or unlisted files [{MISMATCH}]\n"
                ))?;
                store.quarantine(key)?;
                keyed(CompileOutcome::Mismatch)
            }
            None => match self.objection(&fresh, &store) {
                Some(cause) => self.not_reusable(cause.to_owned()),
                None => Compilation { candidate: Some(self.stage(&fresh)?), ..keyed(CompileOutcome::Compiled) },
            },
        })
    }

    fn objection(&self, fresh: &Entry, store: &OutputStore) -> Option<&'static str> {
        let key = fresh.header.key;
        if store.is_quarantined(key) {
            Some("these inputs have given two different outputs")
        } else if self.job.outputs.as_ref().is_some_and(|outputs| fresh.mentions(outputs.as_str())) {
            Some("the outputs hold the path of this run's folder")
        } else if self.identify().ok().map(|(again, _)| again) != Some(key) {
            Some("an input changed while it was compiled")
        } else {
            None
        }
    }

    /// A later step of the build may rewrite the outputs, so they are kept as the compiler left them.
    fn stage(&self, entry: &Entry) -> Result<Artifact> {
        let name = candidate_name(entry.header.key);
        let bytes = entry.to_zip()?;
        sys::write_atomic(&self.job.run_root.join(&name), &bytes)?;
        Ok(Artifact::of(InnerPath::new(&name).map_err(Error::usage)?, &bytes))
    }

    /// Runs the real compiler. Returns its messages if it succeeded.
    fn compile(&self) -> Result<Option<String>> {
        let mut command = Dotnet::at(self.job.dotnet.clone()).command();
        command.arg("exec").arg(&self.compiler).args(&self.arguments).env_remove(VARIABLES.session);
        command.args(env::var(VARIABLES.server).ok().filter(|it| !it.is_empty()).map(|it| format!("/shared:{it}")));
        if let Some(outputs) = &self.job.outputs {
            let escaped = outputs.as_str().replace(',', ",,").replace('=', "==");
            command.arg(format!("/pathmap:{escaped}={OUTPUTS_ALIAS}"));
        }
        let output = sys::output(command.stderr(Stdio::inherit())).doing("run", &self.compiler)?;
        report::print_exactly(&output.stdout)?;
        Ok(output.status.success().then(|| String::from_utf8_lossy(&output.stdout).into_owned()))
    }

    fn record(&self, outcome: CompileOutcome) -> Compilation {
        Compilation { project: self.project.clone(), outcome, key: None, detail: None, candidate: None }
    }

    fn not_reusable(&self, cause: String) -> Compilation {
        Compilation { detail: Some(cause), ..self.record(CompileOutcome::NotReusable) }
    }
}
