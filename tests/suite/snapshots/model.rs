//! Random histories of main and of one pull request, with CI runs that fail, are skipped, or publish late.

use std::collections::BTreeSet;

use etp::formats::baseline::BaselineSource;
use proptest::{
    prelude::Rng,
    test_runner::{RngAlgorithm, TestRng},
};

use super::world::{FILES, Job, Run, TESTS, World};
use crate::support::Outcome;

const STEPS: usize = 40;

struct History {
    world: World,
    random: TestRng,
    /// Runs whose publication has not happened yet, with their heads.
    late: Vec<(String, Run)>,
    sources: BTreeSet<BaselineSource>,
    spared: usize,
}

#[test]
fn no_test_that_a_change_breaks_is_ever_skipped() {
    let (mut sources, mut spared) = (BTreeSet::new(), 0);
    for seed in [1, 2, 3] {
        let (world, random) = (World::with_checkpoint().0, TestRng::from_seed(RngAlgorithm::ChaCha, &[seed; 32]));
        let mut history = History { world, random, late: Vec::new(), sources, spared };
        (0..STEPS).for_each(|step| history.step(&format!("seed {seed}, step {step}")));
        (sources, spared) = (history.sources, history.spared);
    }
    let expected =
        [BaselineSource::None, BaselineSource::Snapshot, BaselineSource::Checkpoint, BaselineSource::SourceOnly];
    assert!(
        sources.is_superset(&expected.into()) && spared > 0,
        "the histories show too little: {sources:?}, {spared}"
    );
}

impl History {
    fn below(&mut self, limit: usize) -> usize {
        self.random.next_u32() as usize % limit
    }

    fn git(&self, line: &str) {
        self.world.repo.git(&Vec::from_iter(line.split(' ')));
    }

    fn step(&mut self, place: &str) {
        match self.below(12) {
            0 | 1 => self.advance_main(place),
            2 => self.git("merge --quiet --no-edit --strategy-option=ours main"),
            3 => self.rebase(),
            4 if self.world.head() != self.merge_base() => self.git("reset --quiet --hard HEAD~1"),
            5 => self.publish_late(),
            6 => self.run_from_a_wrong_base(),
            _ => self.edit(),
        }
        let run = self.world.push();
        let can_break = self.world.affected_since(&self.merge_base());
        for test in can_break.iter().filter(|test| !run.tests.contains(test)) {
            assert!(!self.world.fails(test), "{place}: {test} fails, and a plan from {:?} skips it", run.baseline);
            self.spared += 1;
        }
        self.sources.insert(run.baseline.source);
        match self.below(5) {
            0 => self.late.push((self.world.head(), run)),
            _ => drop(self.world.publish_checkpoint(&run, 7)),
        }
    }

    fn merge_base(&self) -> String {
        self.world.repo.git(&["merge-base", "main", "HEAD"])
    }

    /// Mends a bug as often as not, so that histories do not stay red.
    fn edit(&mut self) {
        let broken = FILES.into_iter().find(|file| self.world.repo.read(file).contains("bug"));
        match (broken, self.below(8), FILES[self.below(FILES.len())]) {
            (Some(file), 0..4, _) | (_, 6, file) => self.world.repo.write(file, "fine").commit("restore"),
            (_, 7, file) | (None, 0, file) => self.world.change(file, "bug"),
            (_, _, file) => self.world.change(file, "fine"),
        };
    }

    fn advance_main(&mut self, place: &str) {
        self.git("switch --quiet main");
        self.edit();
        if self.below(4) > 0 {
            let (run, publication) = self.world.land();
            let is_sound = TESTS.iter().all(|(test, _)| !self.world.fails(test));
            assert_eq!((run.is_green, publication.pointer_eligible), (is_sound, is_sound), "{place}");
        }
        self.git("switch --quiet topic");
    }

    fn rebase(&self) {
        let mut git = self.world.repo.isolate(std::process::Command::new("git"));
        Outcome::of(git.args(["rebase", "--quiet", "--strategy-option=theirs", "main"])).succeeds();
    }

    fn publish_late(&mut self) {
        let Some((head, run)) = self.late.pop() else { return };
        self.git(&format!("switch --quiet --detach {head}"));
        self.world.publish_checkpoint(&run, 7);
        self.git("switch --quiet topic");
    }

    /// A job that tests the last commit alone, which hides a bug, must earn no checkpoint.
    fn run_from_a_wrong_base(&mut self) {
        let base = Some(self.world.change("a.txt", "bug"));
        self.world.change("d.txt", "fine");
        self.world.publish_checkpoint(&self.world.run(&Job { base, ..Job::default() }), 7);
    }
}
