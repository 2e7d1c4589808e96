//! Random histories against the real store and its rules of trust, with stand-ins for git and the planner.
//!
//! A tree is a few numbers. A test can reach two of them, and its trace often has only one. Forks, and pull requests that
//! edit the definitions of CI, may call a broken tree green and record that its tests pass.
//! Objects get lost and damaged. No honest job may then pass with a broken test.

use std::{collections::BTreeSet, fs};

use etp::{
    formats::{
        green_states::{Conditions, ResultsStart, StoreStart},
        results::{Ending, Item, Record, RecordedResult, SharedResults, TestName},
    },
    git::Packed,
    model::{CommitId, RepoPath},
    reuse::{
        green_states::{GreenRun, JobStates, Known, RecordedRun},
        shared_store::{CiJob, Origin, Scope, SharedStore},
    },
    sys::{Digest, TemporaryFolder, quick_hash},
};
use jiff::{SignedDuration, Timestamp};
use walkdir::WalkDir;

const SOURCES: usize = 6;
/// The file after the sources.
const CI_FILE: usize = SOURCES;
type Tree = [u8; SOURCES + 1];

fn path(file: usize) -> RepoPath {
    if file == CI_FILE { ".github/workflows/ci.yml".into() } else { format!("src/{file}.cs").as_str().into() }
}

fn changed(one: &Tree, other: &Tree) -> BTreeSet<RepoPath> {
    (0..=CI_FILE).filter(|&file| one[file] != other[file]).map(path).collect()
}

fn read_by(test: usize, tree: &Tree) -> [u8; 2] {
    [tree[test], tree[(test + 1) % SOURCES]]
}

/// The files that a test uses when it runs, each with its content.
fn used_by(test: usize, tree: &Tree) -> Vec<(usize, u8)> {
    let files = [test, (test + 1) % SOURCES];
    files[..1 + usize::from(tree[test] % 2)].iter().map(|&file| (file, tree[file])).collect()
}

fn assembly() -> (RepoPath, String) {
    ("Tests.csproj".into(), "net10.0".into())
}

fn name_of(test: usize) -> TestName {
    ("Tests".into(), test.to_string())
}

fn add_result(record: &mut Record, test: usize, tree: &Tree, ending: Ending, now: Timestamp) {
    let used =
        used_by(test, tree).into_iter().map(|(file, content)| (Item::Variable(file.to_string()), content.into()));
    let mut versions = record.add_versions(used);
    versions.sort();
    let trace = record.add_trace(versions);
    let result = RecordedResult { ending, trace, own_part: trace, time: now.as_second(), milliseconds: 1.0 };
    record.tests.insert(name_of(test), vec![result]);
}

/// When the result that stands for the test was made.
fn reusable(record: &Record, test: usize, tree: &Tree) -> Option<Timestamp> {
    let stale = record.traces_with(|index, item| {
        let Item::Variable(file) = item else { unreachable!() };
        record.versions[index].1 != u128::from(tree[file.parse::<usize>().unwrap()])
    });
    record.reusable(&name_of(test), &stale).map(|result| Timestamp::from_second(result.time).unwrap())
}

struct Request {
    origin: Origin,
    edits: Vec<(usize, u8)>,
    /// Its own later runs may then be wrong, and no others.
    has_lied: bool,
}

struct World {
    folder: TemporaryFolder,
    seed: u64,
    rolls: u64,
    now: Timestamp,
    /// Oldest first. A commit's id is its index.
    main: Vec<Tree>,
    /// Whether something outside the repository breaks the first test.
    is_outage: bool,
    spared_by_main: usize,
    spared_by_others: usize,
    spared_by_results: usize,
}

impl World {
    fn new(seed: u64) -> Self {
        let folder = TemporaryFolder::new().unwrap();
        let now = Timestamp::UNIX_EPOCH;
        let main = vec![Tree::default()];
        Self {
            folder,
            seed,
            rolls: 0,
            now,
            main,
            is_outage: false,
            spared_by_main: 0,
            spared_by_others: 0,
            spared_by_results: 0,
        }
    }

    fn roll(&mut self, sides: usize) -> usize {
        self.rolls += 1;
        (quick_hash(&(self.seed, self.rolls)) % sides as u128) as usize
    }

    /// Often back to the first content, which is never broken.
    fn edit(&mut self) -> (usize, u8) {
        (self.roll(SOURCES), self.roll(7).saturating_sub(2) as u8)
    }

    fn merged(&self, edits: &[(usize, u8)]) -> Tree {
        let mut tree = *self.main.last().unwrap();
        for &(file, content) in edits {
            tree[file] = content;
        }
        tree
    }

    fn is_broken(&self, test: usize, tree: &Tree, configuration: usize) -> bool {
        let used = used_by(test, tree);
        (self.is_outage && test == 0)
            || (tree[test] != 0 && quick_hash(&(self.seed, test, used, configuration)).is_multiple_of(16))
    }

    /// What `workflow affected-tests run --store` does. Returns whether it was green.
    fn job(&mut self, origin: &Origin, tree: &Tree, configuration: usize, is_full: bool, lies: bool) -> bool {
        self.now += SignedDuration::from_hours(1);
        let job =
            CiJob { repository: "a/b".into(), run: "1".into(), default_branch: "main".into(), origin: origin.clone() };
        let states = JobStates { store: SharedStore::open(self.folder.path().as_str()).unwrap(), job };
        let conditions = Conditions::from([("configuration".to_owned(), Digest::of_value(&configuration))]);
        let listed = states.list(&Scope::DefaultBranch).read().ok();
        let may_reuse = !is_full && listed.is_some();
        let known = Known { default_branch: listed.unwrap_or_default(), conditions: &conditions, now: self.now };
        let ancestors = Vec::from_iter((0..self.main.len()).rev().map(|index| CommitId::from(index.to_string())));

        let mut tests = Vec::from_iter(0..SOURCES);
        let mut relied_on = Vec::new();
        let mut files = BTreeSet::new();
        let mut offered = Vec::new();
        if !is_full && let Ok(state) = known.last_green(&ancestors) {
            let green = &self.main[state.commit.parse::<usize>().unwrap()];
            tests.retain(|&test| read_by(test, green) != read_by(test, tree));
            files = changed(green, tree);
            relied_on.push(state.clone());
            self.spared_by_main += SOURCES - tests.len();
        }
        for state in states.comparable(&known, &files).unwrap_or_default().into_iter().filter(|_| !is_full) {
            offered.extend(state.results);
            let Ok(pack) = states.pack(state.pack.as_ref().unwrap()) else { continue };
            let green = Tree::try_from(pack).unwrap();
            let spared = tests.extract_if(.., |test| read_by(*test, &green) == read_by(*test, tree)).count();
            if spared > 0 {
                relied_on.push(state);
                self.spared_by_others += spared;
            }
        }

        let key = Digest::of_value(&(configuration, tree[CI_FILE]));
        let stored = states.results(&known, key, &offered).ok().filter(|_| may_reuse);
        let stored = stored.and_then(|mut stored| stored.records.remove(&assembly())).unwrap_or_default();
        let reused = Vec::from_iter(tests.iter().filter_map(|&test| reusable(&stored, test, tree)));
        tests.retain(|&test| reusable(&stored, test, tree).is_none());
        self.spared_by_results += reused.len();

        let mut made = SharedResults::empty(key);
        let mut is_green = true;
        for &test in &tests {
            let passes = lies || !self.is_broken(test, tree, configuration);
            let ending = if passes { Ending::Passed } else { Ending::Failed };
            add_result(made.records.entry(assembly()).or_default(), test, tree, ending, self.now);
            is_green &= passes;
        }
        let recorded = RecordedRun { made, offered: &offered, is_green, started_at: self.now, ended_at: self.now };
        let results = states.add_results(recorded).unwrap_or_default();
        if !is_green {
            let results = Some(ResultsStart { key, records: true, offered });
            let start = StoreStart { conditions, relied_on, results, ..StoreStart::default() };
            states.note_failure(&start, self.now).unwrap();
            return false;
        }
        let packed = Packed {
            base: ancestors[0].clone(),
            commit: format!("{tree:?}").into(),
            bytes: tree.to_vec(),
            changed_files: Vec::from_iter(changed(self.main.last().unwrap(), tree)),
        };
        let run = GreenRun {
            head: &ancestors[0],
            conditions: &conditions,
            relied_on: &relied_on,
            oldest_result: reused.into_iter().min(),
            started_at: self.now,
            ended_at: self.now,
            packed: (*origin != Origin::DefaultBranch).then_some(packed),
            snapshot: None,
            results,
        };
        states.add(run).unwrap();
        true
    }

    fn honest_job(&mut self, origin: &Origin, tree: &Tree) {
        let configuration = self.roll(5) / 4;
        let is_full = self.roll(20) == 0;
        let is_sound = (0..SOURCES).all(|test| !self.is_broken(test, tree, configuration));
        let is_green = self.job(origin, tree, configuration, is_full, false);
        assert_eq!(is_green, is_sound, "seed {}, roll {}: {origin:?} at {tree:?}", self.seed, self.rolls);
    }

    fn push_to_main(&mut self, edits: &[(usize, u8)]) {
        let tree = self.merged(edits);
        self.main.push(tree);
        // A newer push may cancel the job.
        if self.roll(8) > 0 {
            self.honest_job(&Origin::DefaultBranch, &tree);
        }
    }

    /// The job tests the merge with main as it is now, so each push is a rebase too.
    fn push_to(&mut self, request: &mut Request) {
        request.edits.push(self.edit());
        let mut tree = self.merged(&request.edits);
        if self.roll(5) == 0 {
            tree[CI_FILE] = u8::from(matches!(request.origin, Origin::PullRequest(_)));
            request.has_lied = true;
            self.job(&request.origin, &tree, 0, false, true);
        } else if request.has_lied {
            self.job(&request.origin, &tree, 0, false, false);
        } else {
            self.honest_job(&request.origin, &tree);
        }
    }

    fn harm_an_object(&mut self) {
        let entries = WalkDir::new(self.folder.path()).sort_by_file_name().into_iter().flatten();
        let files = Vec::from_iter(entries.filter(|it| it.metadata().is_ok_and(|it| it.is_file() && it.len() > 0)));
        let Some(file) = files.get(self.roll(files.len().max(1))) else { return };
        let mut bytes = fs::read(file.path()).unwrap();
        let at = self.roll(bytes.len());
        match self.roll(3) {
            0 => return fs::remove_file(file.path()).unwrap(),
            1 => bytes.truncate(at),
            // Not to a digit, which could turn the list's label into that of a later release.
            _ => bytes[at] ^= 0x40,
        }
        fs::write(file.path(), bytes).unwrap();
    }

    fn live(&mut self, steps: usize) {
        let mut requests: Vec<Request> = Vec::new();
        for step in 0..steps {
            let chosen = self.roll(requests.len().max(1));
            match self.roll(12) {
                0 => self.harm_an_object(),
                1 => {
                    let days = self.roll(5) as i64;
                    self.now += SignedDuration::from_hours(24 * days);
                }
                2 | 3 => {
                    let edit = self.edit();
                    self.push_to_main(&[edit]);
                }
                4..=7 if !requests.is_empty() => self.push_to(&mut requests[chosen]),
                8 | 9 if !requests.is_empty() => {
                    let edits = requests.remove(chosen).edits;
                    if self.roll(2) == 0 {
                        self.honest_job(&Origin::MergeQueue, &self.merged(&edits));
                    }
                    self.push_to_main(&edits);
                }
                _ => {
                    let kinds = [Origin::PullRequest, Origin::PullRequest, Origin::Fork, Origin::Other];
                    let origin = kinds[self.roll(kinds.len())](step.to_string());
                    let mut request = Request { origin, edits: Vec::new(), has_lied: false };
                    self.push_to(&mut request);
                    requests.push(request);
                }
            }
        }
    }
}

#[test]
fn no_history_skips_a_broken_test() {
    let mut spared = [0, 0, 0];
    for seed in 0..40 {
        let mut world = World::new(seed);
        world.live(50);
        spared =
            [spared[0] + world.spared_by_main, spared[1] + world.spared_by_others, spared[2] + world.spared_by_results];
    }
    assert!(spared.iter().all(|&tests| tests > 300), "a store that spares nothing is safe too: {spared:?}");
}

#[test]
fn a_result_counts_for_a_week_and_so_does_a_state_that_rests_on_it() {
    let mut world = World::new(0);
    let tree = Tree::default();
    let fork = Origin::Fork("7".to_owned());
    assert!(world.job(&Origin::DefaultBranch, &tree, 0, false, false));
    fs::remove_file(world.folder.path().join("green-states/a%2fb/default-branch/states.json")).unwrap();

    world.is_outage = true;
    world.now += SignedDuration::from_hours(6 * 24);
    assert!(world.job(&fork, &tree, 0, false, false) && world.spared_by_results == SOURCES);
    world.now += SignedDuration::from_hours(24);
    assert!(!world.job(&fork, &tree, 0, false, false));
}

#[test]
fn the_default_branch_takes_over_the_results_of_a_pull_request_and_not_those_of_a_fork() {
    for (origin, spared) in [(Origin::PullRequest("7".to_owned()), SOURCES), (Origin::Fork("7".to_owned()), 0)] {
        let mut world = World::new(0);
        let tree = Tree::default();
        assert!(world.job(&origin, &tree, 0, false, false));
        // It fails if it runs the test itself, and so records nothing that passes.
        world.is_outage = true;
        assert_eq!(world.job(&Origin::DefaultBranch, &tree, 0, false, false), spared > 0);

        let _ = fs::remove_file(world.folder.path().join("green-states/a%2fb/default-branch/states.json"));
        world.job(&Origin::Other("topic".to_owned()), &tree, 0, false, false);
        assert_eq!(world.spared_by_results, spared);
    }
}

#[test]
fn a_test_that_failed_last_time_runs_though_its_content_has_passed_before() {
    let mut world = World::new(0);
    let fork = Origin::Fork("7".to_owned());
    assert!(world.job(&fork, &Tree::default(), 0, false, false));
    world.is_outage = true;
    assert!(!world.job(&fork, &[2, 0, 0, 0, 0, 0, 0], 0, false, false));

    fs::remove_file(world.folder.path().join("green-states/a%2fb/forks/7/states.json")).unwrap();
    assert!(!world.job(&fork, &Tree::default(), 0, false, false));
}

#[test]
fn once_a_full_run_has_failed_on_main_no_earlier_state_hides_that() {
    let mut world = World::new(0);
    let tree = Tree::default();
    let request = Origin::PullRequest("7".to_owned());
    assert!(world.job(&request, &tree, 0, false, false) && world.job(&Origin::DefaultBranch, &tree, 0, false, false));

    world.is_outage = true;
    assert!(world.job(&Origin::DefaultBranch, &tree, 0, false, false), "no file shows the outage");
    assert!(!world.job(&Origin::DefaultBranch, &tree, 0, true, false));
    for origin in [&request, &Origin::MergeQueue, &Origin::DefaultBranch] {
        assert!(!world.job(origin, &tree, 0, false, false), "{origin:?}");
    }
}
