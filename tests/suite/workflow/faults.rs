//! Whatever goes wrong, the next stage refuses or recovers, and the run does not end certified.

use std::{
    fs,
    io::{BufRead, BufReader},
    process::Stdio,
    thread,
    time::Duration,
};

use etp::{
    formats::{
        partitions::PartitionManifest,
        workflow::layout,
        workflow_receipt::Uncertified::{self, *},
    },
    reuse::run_root::RunRoot,
    sys::{ArtifactTable, Lock},
};

use super::{Checkout, RUN_ROOT, receipt};
use crate::support::Outcome;

impl Checkout<'_> {
    #[track_caller]
    fn verdict(&self) -> Vec<Uncertified> {
        Vec::from_iter(receipt(&self.stage("finalize")).reason_codes)
    }

    fn is_certified(&self) -> bool {
        RunRoot::open(&self.root()).and_then(|root| root.receipt()).is_ok_and(|receipt| receipt.certified)
    }

    /// Kills a stage a while after it has printed `sign`.
    fn kill(&self, words: &str, sign: &str, delay: Duration) {
        let mut child = self.stage_command(words).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(child.stderr.take().unwrap()).lines();
        assert!(sign.is_empty() || lines.any(|line| line.unwrap().contains(sign)), "{words} never printed {sign}");
        thread::sleep(delay);
        child.kill().and_then(|()| child.wait()).unwrap();
    }

    /// No file can grow, as on a full disk.
    fn without_space(&self, words: &str) -> Outcome {
        let script = format!("trap '' XFSZ; ulimit -f 0; etp workflow affected-tests {words} --run-root {RUN_ROOT}");
        Outcome::of(&mut self.shell(&script))
    }
}

/// `judge` holds a certified run of three partitions, and holds it again afterwards.
pub fn at_finalization(judge: &Checkout) {
    let listed = RunRoot::open(&judge.root()).unwrap().receipt().unwrap().artifacts;
    let inputs = listed.iter().map(|file| &*file.path).filter(|name| *name != layout::DURATIONS);
    for file in inputs.chain([layout::STATE]).map(|name| judge.root().join(name)) {
        let original = fs::read(&file).unwrap();
        let edited = match str::from_utf8(&original) {
            Ok(text) if text.contains("ContentSha256") => text.replace(r#"Id": "2"#, r#"Id": "3"#).into_bytes(),
            _ => [&original[..], b" "].concat(),
        };
        fs::write(&file, edited).unwrap();
        judge.stage("finalize").refuses_with(&format!("{file}: has changed"));
        fs::remove_file(&file).unwrap();
        assert_ne!(judge.stage("finalize").code, 0, "{file}");
        assert!(!judge.is_certified(), "{file}");
        fs::write(&file, original).unwrap();
    }

    judge.sh("touch etp-run/plan/extra");
    judge.stage("finalize").refuses_with("extra: was not recorded");
    judge.sh("rm etp-run/plan/extra; mv etp-run/test/partition-2 ../lost");
    assert_eq!(judge.verdict(), [CoverageIncomplete]);
    judge.sh("cp -R etp-run/test/partition-1 etp-run/test/partition-2");
    assert_eq!(judge.verdict(), [CoverageIncomplete, PartitionDuplicated]);
    judge.sh("mv ../lost etp-run/test/found");
    assert_eq!(judge.verdict(), [PartitionDuplicated]);
    judge.sh("rm -r etp-run/test/partition-2; mv etp-run/test ../results");
    let unstarted = receipt(&judge.stage("finalize --upstream-failure 'Start the database'"));
    assert_eq!(Vec::from_iter(unstarted.reason_codes), [TestsNotStarted]);
    assert_eq!(unstarted.upstream_failure.as_deref(), Some("Start the database"));

    judge.sh("mv ../results etp-run/test; git commit --quiet --allow-empty --message moved");
    for stage in ["build", "test", "finalize"] {
        judge.stage(stage).refuses_with("check out the planned commit");
    }
    judge.sh("git reset --quiet --hard HEAD~1");
    judge.without_space("finalize").refuses_with("cannot write");
    assert!(!judge.is_certified());
    let other_job = Lock::try_acquire(&judge.root().join(".etp-stage.lock")).unwrap();
    judge.stage("finalize").refuses_with("a run root of its own");
    drop(other_job);
    (0..8).for_each(|step| judge.kill("finalize", "", Duration::from_millis(step * 8)));
    assert_eq!(judge.verdict(), []);
    judge.stage("test").refuses_with("has been finalized");
}

/// `tester` holds a built run, with the results of partition 1.
pub fn while_testing(tester: &Checkout) {
    let root = RunRoot::open(&tester.root()).unwrap();
    let partitions: PartitionManifest = root.read(layout::PARTITIONS).unwrap();
    let moody = partitions.partitions.iter().find(|it| it.fragments[0].id.starts_with("Moody")).unwrap();
    let test = format!("test --partition {}", moody.index);
    let modules: ArtifactTable = root.read(layout::MODULES).unwrap();
    let library = root.path.join(moody.fragments[0].test_module.as_ref().unwrap().with_file_name("Lib.dll"));
    assert!(modules.iter().any(|file| root.path.join(&*file.path) == library));
    let original = fs::read(&library).unwrap();
    fs::write(&library, "other").unwrap();
    tester.stage(&test).refuses_with("Lib.dll: has changed");
    fs::write(&library, original).unwrap();
    tester.stage("test --partition 4").refuses_with("partitions 1 to 3");

    let finalized = || {
        let state = fs::read(root.path.join(layout::STATE)).unwrap();
        let receipt = receipt(&tester.stage("finalize"));
        fs::write(root.path.join(layout::STATE), state).unwrap();
        receipt
    };
    assert_eq!(tester.stage(&format!("{test} --test-environment MOOD=fail")).code, 1);
    let failed = finalized();
    assert_eq!(Vec::from_iter(failed.reason_codes), [CoverageIncomplete, PartitionFailed]);
    assert_eq!(failed.unplanned_test_environments.len(), 1);
    assert!(
        failed.failures[0].message.contains("told to fail") && root.path.join(&*failed.failures[0].evidence).is_file()
    );

    tester.kill(&format!("{test} --test-environment MOOD=hang"), "fragment-start", Duration::from_millis(200));
    assert!(finalized().partition_coverage.missing.contains(&moody.index));
    tester.without_space(&test).refuses_with("cannot write");

    tester.sh("echo '// edited' >>src/Lib/Prices.cs");
    tester.stage("test").succeeds();
    assert_eq!(tester.verdict(), [Dirty]);
}

pub fn while_planning_and_building(checkout: &Checkout) {
    checkout.sh("echo 'class Broken { int }' >src/Other/Broken.cs; git add --all; git commit --quiet --message broken");
    for delay in [0, 2, 6] {
        checkout.kill("plan", "plan-publication", Duration::from_millis(delay));
        assert_ne!(checkout.stage("finalize").code, 0);
    }
    checkout.without_space("plan").refuses_with("cannot write");
    checkout.stage("plan").succeeds();
    checkout.stage("test").refuses_with("has not been built");
    checkout.sh("touch src/Other/New.cs unrelated.log");
    checkout.stage("build").refuses_with("src/Other/New.cs has changed since the plan");
    checkout.sh("rm src/Other/New.cs");

    checkout.kill("build", "selected-build", Duration::ZERO);
    checkout.stage("test").refuses_with("has the status started");
    assert!(checkout.verdict().contains(&BuildIncomplete));
    let failed = checkout.stage("build");
    assert!(failed.code == 1 && failed.stderr.contains("Broken.cs(1,"), "{failed:#?}");
    assert!(checkout.root().join("build/1-selected-build/build.log").is_file());
    let summary = checkout.stage("finalize --summary");
    assert!(summary.code == 1 && summary.stdout.contains("error CS1519"), "{summary:#?}");
}
