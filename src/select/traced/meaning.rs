//! What an observation in a test process says about the things that a test depends on.

use camino::{Utf8Path, Utf8PathBuf};

use super::program::{Program, TEST_ASSEMBLY};
use crate::{
    carrier::anatomy::Outline,
    formats::{
        probes::Observation,
        results::{Item, Part, Place},
        trace::Observed,
    },
    libraries::recording,
    model::RepoPath,
};

/// The real paths of the folders that decide how a path is recorded.
pub struct Folders {
    pub output: Utf8PathBuf,
    pub workspace: Utf8PathBuf,
    /// That of the repository, which may hold more than the workspace.
    pub root: Utf8PathBuf,
    /// Nothing in these counts: they hold etp's own files, or the runtime, which the context of a record covers.
    pub own: Vec<Utf8PathBuf>,
    /// Nothing in these counts unless it is in the workspace: they hold what lasts for one process.
    pub fleeting: Vec<Utf8PathBuf>,
    /// The outputs of a build outside the checkout. They count, though they may lie in one of those.
    pub build_root: Option<Utf8PathBuf>,
}

/// An assembly that was loaded and has no probes.
pub struct Package {
    pub place: Place,
    pub outline: Outline,
    /// Whether it calls a native library that lies in the output folder.
    pub brings_native_code: bool,
}

pub struct Surroundings {
    pub folders: Folders,
    pub packages: Vec<Package>,
}

pub(super) enum Meaning {
    Nothing,
    Uses(Item),
    /// The same, unless it is the test framework that looks: it does so for every test, and decides no outcome by it.
    UsesUnlessFramework(Item),
    ReflectsOn(u32),
    Writes(Place),
    Loads(Place),
    /// It gets results from the scope with this method and class.
    Borrows {
        method: Option<u32>,
        class: String,
    },
}

impl Folders {
    pub fn place(&self, path: &str) -> Option<Place> {
        let path = Utf8Path::new(path);
        let below = |folder: &Utf8Path| {
            let parts = Vec::from_iter(path.strip_prefix(folder).ok()?);
            Some(parts.join("/"))
        };
        if let Some(inner) = below(&self.output) {
            return Some(Place::Output(inner));
        }
        if self.own.iter().any(|folder| path.starts_with(folder) && !self.workspace.starts_with(folder)) {
            return None;
        }
        // By its full path, a file of another run or checkout could later stand in for this one's.
        if self.build_root.as_ref().is_some_and(|root| path.starts_with(root)) {
            return Some(Place::Output(RepoPath::between(&self.output, path).to_string()));
        }
        if let Some(inner) = below(&self.workspace) {
            return Some(Place::Workspace(inner));
        }
        if path.starts_with(&self.root) {
            return Some(Place::Workspace(RepoPath::between(&self.workspace, path).to_string()));
        }
        (!self.fleeting.iter().any(|folder| path.starts_with(folder))).then(|| Place::Absolute(path.to_string()))
    }

    pub fn path(&self, place: &Place) -> Utf8PathBuf {
        match place {
            Place::Output(path) => self.output.join(path),
            Place::Workspace(path) => self.workspace.join(path),
            Place::Absolute(path) => path.into(),
        }
    }
}

pub(super) fn meaning(program: &Program, folders: &Folders, observed: &Observed) -> Meaning {
    use Meaning::*;
    let subject = &observed.subject;
    match observed.kind {
        Observation::ReadsVariable if recording::names_machine_or_user(subject) => {
            UsesUnlessFramework(Item::Variable(subject.clone()))
        }
        Observation::ReadsVariable => Uses(Item::Variable(subject.clone())),
        Observation::ReadsAllVariables => UsesUnlessFramework(Item::AllVariables),
        Observation::ReadsLineNumbers => UsesUnlessFramework(Item::AllCode),
        Observation::StartsProcess | Observation::MakesSocket | Observation::UsesSocket => {
            UsesUnlessFramework(Item::Everything)
        }
        Observation::ReadsTranslation if recording::is_class_library(subject.trim_start_matches("FxResources.")) => {
            Nothing
        }
        Observation::ReadsTranslation => {
            let language = observed.detail.split('-').next().unwrap_or_default().to_lowercase();
            Uses(Item::Translation { base_name: subject.clone(), language })
        }
        Observation::Borrows => Borrows { method: subject.parse().ok(), class: observed.detail.clone() },
        Observation::FindsType => {
            // What follows is a list of type arguments, or the assembly.
            let name = subject.split(['[', ',']).next().unwrap_or_default().trim();
            UsesUnlessFramework(Item::TypeNamed(name.to_owned()))
        }
        _ => folders.place(subject).map_or(Nothing, |place| of_file(program, folders, observed, place)),
    }
}

fn of_file(program: &Program, folders: &Folders, observed: &Observed, place: Place) -> Meaning {
    use Meaning::*;
    let in_output = match &place {
        Place::Output(path) => Some(path.as_str()),
        _ => None,
    };
    // Runners look for adapters and symbols among the assemblies and in the folders above, and make one for reports.
    let concerns_runner = in_output
        .is_some_and(|path| [".dll", ".exe", ".pdb", ".deps.json"].iter().any(|end| path.ends_with(end)))
        || observed.subject.contains("TestResults")
        || folders.output.starts_with(&observed.subject);
    let uses = if concerns_runner { UsesUnlessFramework } else { Uses };
    let own_assembly = |suffix| program.assembly_named(in_output?.rsplit('/').next()?.strip_suffix(suffix)?);
    let is_own_satellite = own_assembly(".resources.dll").is_some();
    let probed = own_assembly(".dll").filter(|_| in_output.is_some_and(|path| !path.contains('/')));

    match (observed.kind, probed) {
        (Observation::OpensFile, _) => uses(Item::File(place)),
        (Observation::ChecksPath, _) => uses(Item::Presence(place)),
        (Observation::ListsFolder, _) => uses(Item::Listing(place)),
        (Observation::WritesFile, _) => Writes(place),
        (Observation::ReadsCode, _) => UsesUnlessFramework(Item::File(place)),
        (_, Some(assembly)) => of_assembly(program, observed, assembly),
        // A resource manager's lookups are seen by themselves.
        (Observation::ReadsResource, None) if is_own_satellite && !observed.detail.ends_with(".resources") => {
            Uses(Item::File(place))
        }
        (_, None) if is_own_satellite => Nothing,
        (Observation::LoadsAssembly, None) => Loads(place),
        (_, None) => UsesUnlessFramework(Item::File(place)),
    }
}

fn of_assembly(program: &Program, observed: &Observed, assembly: u32) -> Meaning {
    use Meaning::*;
    let own = &program.assemblies[assembly as usize];
    let part = |part| Item::Assembly(own.anatomy.name.clone(), part);
    match observed.kind {
        Observation::ReadsResource => {
            Uses(Item::Resource { assembly: own.anatomy.name.clone(), name: observed.detail.clone() })
        }
        Observation::ListsResources => Uses(part(Part::ResourceNames)),
        Observation::DescribesAssembly => UsesUnlessFramework(part(Part::Identity)),
        Observation::ScansAssembly if assembly == TEST_ASSEMBLY => UsesUnlessFramework(part(Part::Declarations)),
        Observation::ScansAssembly => Uses(part(Part::Declarations)),
        Observation::ReflectsOnType => {
            let row = observed.detail.parse::<u32>().map_or(0, |token| token & 0x00ff_ffff);
            let found = own.anatomy.types.binary_search_by_key(&row, |ty| ty.row);
            // A type that the compiler made belongs to the members that use it.
            found.map_or(Nothing, |index| ReflectsOn(own.types.start + index as u32))
        }
        _ => Nothing,
    }
}
