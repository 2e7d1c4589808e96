//! What the items of a trace hash to now.

use std::{
    collections::BTreeMap,
    env, fs,
    io::{self, ErrorKind},
    sync::OnceLock,
    time::SystemTime,
};

use camino::{Utf8Path, Utf8PathBuf};
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};
use walkdir::WalkDir;

use super::{Sharing, Subject, built, machine};
use crate::{
    carrier,
    formats::results::{Item, Place},
    git::{Diff, FileKind, ObjectId},
    select::traced::{CodeDigests, Folders},
    sys::{self, Cache, Digest, FileHashes, Stamp, quick_hash},
};

/// Runners write their reports there.
const REPORTS: &str = "TestResults";

/// A shell sets these anew for each command or window, and the rest steer etp itself.
const PASSING_VARIABLES: [&str; 7] = ["_", "OLDPWD", "PWD", "SHLVL", "COLUMNS", "LINES", "ETP_LOG"];

/// What all test assemblies of one command share.
pub struct Setting<'a> {
    diff: &'a Diff,
    /// When `diff` was taken.
    planned_at: SystemTime,
    dotnet_root: Utf8PathBuf,
    /// The version that the workspace uses.
    sdk: String,
    pub(super) hashes: FileHashes,
    /// Where etp keeps the files of this run.
    run_folder: Option<&'a Utf8Path>,
    /// Mixed into the digest of whatever may be a secret. It never leaves this user's cache.
    secret: [u8; 16],
    /// Set if the results are those of a store. It then has the key, in place of `secret`.
    sharing: Option<&'a Sharing>,
    /// Those of all files of the workspace, and of all but source code.
    workspace_digests: OnceLock<Option<[u128; 2]>>,
}

impl<'a> Setting<'a> {
    pub fn new(
        diff: &'a Diff,
        planned_at: SystemTime,
        dotnet: &Utf8Path,
        sdk: String,
        run_folder: Option<&'a Utf8Path>,
        sharing: Option<&'a Sharing>,
    ) -> Self {
        let cache = Cache::of_user();
        let secret = cache.get(&"secret of results").unwrap_or_else(|| {
            let mut secret = [0; 16];
            getrandom::fill(&mut secret).expect("the system has a source of random numbers");
            cache.put(&"secret of results", &secret);
            secret
        });
        let dotnet_root = dotnet.with_file_name("");
        let hashes = FileHashes::open(cache.scoped(&("results", diff.workspace())));
        Self {
            diff,
            planned_at,
            dotnet_root,
            sdk,
            hashes,
            run_folder,
            secret,
            sharing,
            workspace_digests: OnceLock::new(),
        }
    }

    pub(super) fn folders(&self, output: &Utf8Path) -> Folders {
        let real = |path: &Utf8Path| sys::real_path(path).ok();
        let own = [real(&self.dotnet_root), self.run_folder.and_then(real), self.run_folder.map(Into::into)];
        let mut fleeting = Vec::from_iter(["/proc", "/sys", "/dev", "/run"].map(Utf8PathBuf::from));
        if let Ok(temporary) = Utf8PathBuf::try_from(env::temp_dir()) {
            fleeting.extend(real(&temporary));
            fleeting.push(temporary);
        }
        let workspace = self.diff.workspace().to_owned();
        let build_root = self.sharing.and_then(|sharing| sharing.build_root.clone());
        Folders {
            output: output.to_owned(),
            workspace,
            root: self.diff.root().to_owned(),
            own: own.into_iter().flatten().collect(),
            fleeting,
            build_root,
        }
    }

    /// Of something that holds the values of these variables. None if it cannot be kept from those who read a store.
    fn keyed<'n>(&self, value: &impl serde::Serialize, variables: impl IntoIterator<Item = &'n str>) -> Option<u128> {
        let key = match self.sharing {
            Some(sharing) => sharing.key_for(variables)?,
            None => &self.secret,
        };
        let bytes = postcard::to_stdvec(&(key, value)).expect("it is plain data");
        Some(narrow(Digest::of(bytes)))
    }

    fn variables(&self, is_wanted: impl Fn(&str) -> bool) -> Option<u128> {
        let lossy = |text: std::ffi::OsString| text.to_string_lossy().into_owned();
        let all = env::vars_os().map(|(name, value)| (lossy(name), lossy(value)));
        let wanted = BTreeMap::from_iter(all.filter(|(name, _)| is_wanted(name)));
        self.keyed(&wanted, wanted.keys().map(String::as_str))
    }

    fn all_variables(&self) -> Option<u128> {
        // Some variable of any job may be secret, and the user need not hear of each.
        if self.sharing.is_some_and(|sharing| sharing.key().is_none()) {
            return None;
        }
        self.variables(|name| !PASSING_VARIABLES.contains(&name))
    }

    /// The system, the SDK, and every runtime that a process with this runtimeconfig.json could pick.
    fn machine(&self, runtime_config: &Utf8Path) -> Option<u128> {
        let zone = jiff::tz::TimeZone::system();
        // A green state holds for any number of processors, and so do the results beside it.
        let processors = std::thread::available_parallelism().ok().filter(|_| self.sharing.is_none());
        let system = (env::consts::OS, env::consts::ARCH, processors, zone.iana_name());
        let runtimes = machine::runtimes(&self.dotnet_root, runtime_config);
        Some(quick_hash(&(system, &self.sdk, runtimes, self.variables(machine::is_for_runtime)?)))
    }

    /// None if a file that git has not recorded was saved after the plan.
    fn workspace_digests(&self) -> Option<[u128; 2]> {
        *self.workspace_digests.get_or_init(|| {
            let mut all = Vec::new();
            for file in &self.diff.head.files {
                let path = file.path.under(self.diff.workspace());
                let id = match &file.id {
                    Some(id) => id.clone(),
                    None if file.kind == FileKind::File => {
                        let bytes = sys::read(&path).ok()?;
                        is_untouched_since(&path, self.planned_at).then(|| ObjectId::of_blob(&bytes))?
                    }
                    None => ObjectId::of_blob(path.read_link_utf8().unwrap_or_default().as_str().as_bytes()),
                };
                all.push((&file.path, id, file.is_executable));
            }
            let data = Vec::from_iter(all.iter().filter(|(path, ..)| !path.ends_with(".cs")));
            Some([quick_hash(&all), quick_hash(&data)])
        })
    }
}

pub struct Present<'p, 'a> {
    subject: &'p Subject<'a>,
    pub folders: Folders,
    /// When the tests began, if they have run. What has changed since may not be what they saw, and has no digest.
    tests_began: Option<SystemTime>,
}

impl<'p, 'a> Present<'p, 'a> {
    pub fn of(subject: &'p Subject<'a>, tests_began: Option<SystemTime>) -> Self {
        Self { subject, folders: subject.setting.folders(&subject.output.folder), tests_began }
    }

    /// One for each item. None where it cannot be told, which no recorded digest equals.
    pub fn digests(&self, items: &[&Item]) -> Vec<Option<u128>> {
        if items.is_empty() {
            return Vec::new();
        }
        let (code, others) = rayon::join(
            || {
                let code = CodeDigests::of(self.subject.analysed());
                Vec::from_iter(items.iter().map(|item| code.digest(item)))
            },
            || {
                let distinct: FxHashSet<_> = items.iter().copied().filter(|item| !item.is_code()).collect();
                distinct.into_par_iter().map(|item| (item, self.digest(item))).collect::<FxHashMap<_, _>>()
            },
        );
        items.iter().zip(code).map(|(item, code)| code.or_else(|| others[item])).collect()
    }

    /// Whether the assemblies are still those that the probes were planned for.
    pub fn has_same_code(&self) -> bool {
        self.subject.output.probed.iter().all(|probed| self.content(&probed.path) == Some(probed.content))
    }

    fn digest(&self, item: &Item) -> Option<u128> {
        let setting = self.subject.setting;
        let path = |place| self.folders.path(place);
        Some(match item {
            Item::File(place) => {
                let digest = quick_hash(&(self.presence(place)?, self.content(&path(place))?));
                match setting.sharing.filter(|_| self.may_hold_secret(place)) {
                    Some(sharing) => narrow(Digest::of([sharing.key()?, &digest.to_le_bytes()[..]].concat())),
                    None => digest,
                }
            }
            Item::Presence(place) => quick_hash(&self.presence(place)?),
            Item::Listing(place) => quick_hash(&(self.presence(place)?, self.listing(&path(place))?)),
            Item::Variable(name) if PASSING_VARIABLES.contains(&name.as_str()) => 0,
            Item::Variable(name) => {
                setting.keyed(&env::var_os(name).map(|value| value.into_encoded_bytes()), [name.as_str()])?
            }
            Item::AllVariables => setting.all_variables()?,
            Item::Translation { base_name, language } => self.translation(base_name, language)?,
            Item::Conditions => self.conditions()?,
            Item::AllCode => {
                let with_symbols =
                    |probed: &built::Probed| (probed.content, self.content(&probed.path.with_extension("pdb")));
                quick_hash(&Vec::from_iter(self.subject.output.probed.iter().map(with_symbols)))
            }
            Item::AllData => quick_hash(&(setting.workspace_digests()?[1], self.output_files(false)?)),
            Item::Everything => quick_hash(&(
                setting.all_variables()?,
                setting.workspace_digests()?[0],
                self.output_files(true)?,
                self.conditions()?,
            )),
            _ => return None,
        })
    }

    fn conditions(&self) -> Option<u128> {
        let Subject { output, setting, conditions, .. } = self.subject;
        let mut assemblies = names_in(&output.folder).ok()?;
        assemblies.retain(|name| name.ends_with(".dll"));
        let runtime_config = output.assembly.path.with_extension("runtimeconfig.json");
        let start = setting.keyed(&conditions.text, conditions.variables.iter().map(String::as_str))?;
        Some(quick_hash(&(setting.machine(&runtime_config)?, start, assemblies, self.content(&runtime_config)?)))
    }

    /// A short file that comes from neither git, a build nor the system could be guessed from its hash.
    fn may_hold_secret(&self, place: &Place) -> bool {
        const LONGEST_SECRET: u64 = 4096;
        let path = self.folders.path(place);
        let is_foreign = match place {
            Place::Output(_) => false,
            Place::Workspace(inner) => {
                self.subject.setting.diff.head.get(inner).is_none()
                    && !inner.split('/').any(|step| step == "bin" || step == "obj")
            }
            Place::Absolute(_) => !path.starts_with("/etc") && !path.starts_with("/usr"),
        };
        is_foreign && path.metadata().is_ok_and(|found| found.is_file() && found.len() < LONGEST_SECRET)
    }

    fn is_settled(&self, path: &Utf8Path) -> bool {
        self.tests_began.is_none_or(|began| is_untouched_since(path, began))
    }

    /// Whether it is a folder, if it exists.
    fn presence(&self, place: &Place) -> Option<Option<bool>> {
        let path = self.folders.path(place);
        match path.metadata() {
            Ok(found) => (found.is_dir() || self.is_settled(&path)).then_some(Some(found.is_dir())),
            // Only people delete files while tests run, and only in the workspace.
            Err(_) if matches!(place, Place::Workspace(_)) => {
                let nearest = path.ancestors().find(|folder| folder.exists())?;
                let was_there =
                    matches!(place, Place::Workspace(it) if self.subject.setting.diff.head.get(it).is_some());
                (self.is_settled(nearest) || !was_there).then_some(None)
            }
            Err(_) => Some(None),
        }
    }

    /// Zero where there is no file.
    fn content(&self, path: &Utf8Path) -> Option<u128> {
        if !path.is_file() {
            return Some(0);
        }
        self.subject.setting.hashes.of(path).filter(|_| self.is_settled(path))
    }

    fn listing(&self, folder: &Utf8Path) -> Option<Vec<String>> {
        match names_in(folder) {
            Ok(names) => self.is_settled(folder).then_some(names),
            Err(error) => matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory).then(Vec::new),
        }
    }

    /// The neutral resources, and the satellites of every culture of the language.
    fn translation(&self, base_name: &str, language: &str) -> Option<u128> {
        let output = self.subject.output;
        let is_wanted = |(name, _): &(String, u128)| name.starts_with(base_name);
        let embedded = output.probed.iter().flat_map(|probed| &probed.anatomy.resources);
        let mut found = Vec::from_iter(embedded.filter(|&resource| is_wanted(resource)).cloned());
        // An assembly without neutral resources may fall back on any satellite.
        let takes_any = language == "*" || found.is_empty();
        for culture in names_in(&output.folder).ok()? {
            let Some(culture) = culture.strip_suffix('/') else { continue };
            if !takes_any && !culture.split('-').next().is_some_and(|own| own.eq_ignore_ascii_case(language)) {
                continue;
            }
            for probed in &output.probed {
                let satellite = output.folder.join(culture).join(format!("{}.resources.dll", probed.anatomy.name));
                if satellite.is_file() {
                    self.content(&satellite)?;
                    found.extend(carrier::resources(&built::read(&satellite)?).ok()?.into_iter().filter(is_wanted));
                }
            }
        }
        Some(quick_hash(&found))
    }

    fn output_files(&self, with_own_code: bool) -> Option<u128> {
        let output = self.subject.output;
        let is_own =
            |path: &Utf8Path| output.probed.iter().any(|it| it.path.with_extension("") == path.with_extension(""));
        let walk = WalkDir::new(&output.folder).follow_links(true).sort_by_file_name().into_iter();
        let mut files = Vec::new();
        for entry in walk.filter_entry(|entry| entry.file_name() != REPORTS) {
            let path = Utf8PathBuf::try_from(entry.ok()?.into_path()).ok()?;
            if with_own_code || !is_own(&path) {
                files.push(path);
            }
        }
        let named =
            |path: &Utf8PathBuf| Some((path.strip_prefix(&output.folder).ok()?.to_owned(), self.content(path)?));
        files.par_iter().map(named).collect::<Option<Vec<_>>>().map(|files| quick_hash(&files))
    }
}

fn narrow(digest: Digest) -> u128 {
    u128::from_le_bytes(*digest.0.first_chunk().expect("a digest has 32 bytes"))
}

/// Sorted, and with a slash after each folder.
pub fn names_in(folder: &Utf8Path) -> io::Result<Vec<String>> {
    let mut names = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let end = if entry.file_type()?.is_dir() { "/" } else { "" };
        if entry.file_name() != REPORTS {
            names.push(format!("{}{end}", entry.file_name().display()));
        }
    }
    names.sort();
    Ok(names)
}

fn is_untouched_since(path: &Utf8Path, moment: SystemTime) -> bool {
    Stamp::of(path).is_some_and(|stamp| stamp.touched() < moment)
}
