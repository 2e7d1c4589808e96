//! Where a pull request's plan starts, and which runs earn a checkpoint.

use std::{fs, process::Stdio, thread, time::Duration};

use camino::Utf8PathBuf;
use etp::{
    formats::{
        baseline::BaselineSource,
        checkpoint::{CheckpointPublication, ResolutionMode},
    },
    reuse::{
        checkpoint::{self, resolve::Resolver},
        snapshot::Snapshot,
    },
    sys::ArtifactTable,
};

use super::{
    assert_reason, command, etp, flip_bytes, receipt,
    world::{Job, Run, STORE, World, pull_request},
};
use crate::support::Outcome;

const LINEAGE: &str = "store/acme%2fshop/pull-requests/7";
const PULL_REQUEST: &str = "--repository acme/shop --pull-request-number 7";

#[track_caller]
fn assert_refused(publication: CheckpointPublication, reason: &str) {
    let reasons = Vec::from_iter(publication.grounds.reason_codes.iter().map(|reason| reason.code()));
    assert_eq!((publication.decision.code(), &reasons[..]), ("reject", &[reason][..]));
}

/// The folder of the current checkpoint, as `super::etp` reads it.
fn object(world: &World) -> String {
    let pointer = checkpoint::read_pointer(&world.repo.scratch(LINEAGE).join("current.json")).unwrap();
    format!("~/{LINEAGE}/objects/{}", pointer.checkpoint_fingerprint)
}

fn publish_line(run: &Run) -> String {
    format!("build-impact-delta publication publish {STORE} --pull-request-number 7 {}", run.flag())
}

#[test]
fn a_push_starts_from_the_last_green_one_until_history_is_rewritten() {
    let (world, green) = World::with_checkpoint();
    let main = world.repo.git(&["rev-parse", "main"]);
    world.change("d.txt", "fine");
    let run = world.push();
    assert_eq!(
        (&run.base, run.baseline.source, &run.tests[..]),
        (&green, BaselineSource::Checkpoint, &["CD.csproj"][..])
    );

    let other_settings = world.run(&Job { pull_request: Some(7), configuration: Some("Release"), ..Job::default() });
    assert_eq!((&other_settings.base, other_settings.reasons()), (&main, vec!["checkpoint-settings-mismatch"]));
    assert_eq!(world.run(&Job { pull_request: Some(8), ..Job::default() }).base, main);

    world.repo.git(&["reset", "--quiet", "--soft", "main"]);
    world.repo.commit("squashed");
    let run = world.push();
    assert_eq!((&run.base, run.reasons()), (&main, vec!["checkpoint-head-not-ancestor"]));
    assert_eq!(world.publish_checkpoint(&run, 7).decision.code(), "published");
}

#[test]
fn a_merge_from_main_or_another_graph_keeps_the_head_and_drops_the_carriers() {
    let (world, green) = World::with_checkpoint();
    world.repo.git(&["switch", "--quiet", "main"]);
    world.change("d.txt", "fine");
    world.repo.git(&["switch", "--quiet", "topic"]);
    world.repo.git(&["merge", "--quiet", "--no-edit", "main"]);
    let run = world.push();
    assert_eq!(
        (&run.base, run.baseline.source, run.reasons()[0]),
        (&green, BaselineSource::SourceOnly, "checkpoint-base-advanced")
    );
    let seed = world.publish_checkpoint(&run, 7).checkpoint.unwrap();
    assert_eq!(seed.claim.base_snapshot_sha.as_str(), world.head());
    assert_eq!(world.push().baseline.source, BaselineSource::Checkpoint);

    world.change("Directory.Build.props", "<Project />");
    let run = world.push();
    assert_eq!((&*run.base, run.reasons()[0]), (seed.head().as_str(), "graph-fingerprint-mismatch"));
}

#[test]
fn only_a_certified_run_that_covers_the_pull_request_earns_a_checkpoint() {
    let (world, _) = World::with_checkpoint();
    let (before, job) = (object(&world), Job { pull_request: Some(7), ..Job::default() });
    let idle = world.publish_checkpoint(&world.push(), 7);
    assert_eq!((idle.decision.code(), idle.grounds.reason_codes[0].code()), ("no-op", "checkpoint-nothing-executed"));

    let broken = world.change("a.txt", "bug");
    assert_refused(world.publish_checkpoint(&world.push(), 7), "affected-tests-run-not-green");
    world.change("d.txt", "fine");
    let last_commit_alone = world.run(&Job { base: Some(broken), ..Job::default() });
    assert_refused(world.publish_checkpoint(&last_commit_alone, 7), "checkpoint-plan-base-unproven");

    world.change("a.txt", "fine");
    let [dirty, local] = [Job { dirty: true, ..job.clone() }, Job { local: true, ..job }].map(|job| world.run(&job));
    assert_refused(world.publish_checkpoint(&dirty, 7), "affected-tests-workspace-dirty");
    assert_refused(world.publish_checkpoint(&local, 7), "local-incremental-not-certifiable");
    let good = world.push();
    assert_refused(world.publish_checkpoint(&good, 8), "checkpoint-pull-request-mismatch");
    world.repo.write("b.txt", "edited");
    assert_refused(world.publish_checkpoint(&good, 7), "checkout-not-tested-commit");
    world.repo.git(&["restore", "b.txt"]);
    fs::write(good.root.join("build/selection.mpack"), "").unwrap();
    assert_refused(world.publish_checkpoint(&good, 7), "affected-tests-run-invalid");
    assert_eq!(object(&world), before);
}

#[test]
fn a_late_run_leaves_a_newer_pointer_alone() {
    let (world, _) = World::with_checkpoint();
    let (early_head, early) =
        (world.change("b.txt", "fine"), world.run(&Job { base: Some("main".into()), ..Job::default() }));
    for rewrite in [false, true] {
        world.repo.git(&["switch", "--quiet", "topic"]);
        if rewrite {
            world.repo.git(&["reset", "--quiet", "--hard", "main"]);
        }
        world.change("c.txt", "fine");
        assert_eq!(world.publish_checkpoint(&world.push(), 7).decision.code(), "published");
        world.repo.git(&["switch", "--quiet", "--detach", &early_head]);
        assert_refused(world.publish_checkpoint(&early, 7), "checkpoint-superseded");
    }
}

#[test]
fn no_flipped_byte_changes_what_a_plan_starts_from() {
    let world = World::new();
    let snapshot = Snapshot::open(&world.land().1.object_root.unwrap()).unwrap().root().unwrap();
    world.repo.git(&["switch", "--quiet", "--create", "topic"]);
    world.change("a.txt", "fine");
    world.publish_checkpoint(&world.push(), 7);
    let now = pull_request(7).at(&world.git, Some("main"), "HEAD", world.fingerprints()).unwrap();
    let resolve =
        || Resolver { repository: &world.git, now: &now }.in_store(&world.store, |_| Some(snapshot.clone())).unwrap();
    let (whole, mut noticed) = (resolve(), 0);
    assert_eq!(whole.receipt.mode, ResolutionMode::Checkpoint);
    flip_bytes(&world.repo.scratch(LINEAGE), 11, |place| match resolve() {
        found if found.receipt.mode == ResolutionMode::Fallback => noticed += 1,
        found => assert!(
            found.receipt == whole.receipt && found.carriers.unwrap().index == whole.carriers.as_ref().unwrap().index,
            "{place}"
        ),
    });
    assert!(noticed > 300, "{noticed}");
}

#[test]
fn killed_and_racing_publishers_leave_one_whole_checkpoint() {
    let (world, green) = World::with_checkpoint();
    let head = world.change("d.txt", "fine");
    let (run, pointer) = (world.push(), world.repo.scratch(LINEAGE).join("current.json"));
    let (line, old_pointer) = (publish_line(&run), fs::read(&pointer).unwrap());
    let start = || command(&world.repo, &line).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    for milliseconds in [5, 20, 40, 80] {
        let mut publisher = start();
        thread::sleep(Duration::from_millis(milliseconds));
        publisher.kill().and_then(|()| publisher.wait()).unwrap();
        let next = world.push();
        assert!(next.baseline.source == BaselineSource::Checkpoint && [&green, &head].contains(&&next.base));
    }
    // The one step that a timer is unlikely to hit: the object is there, and the pointer has not moved.
    etp(&world.repo, &line).succeeds();
    fs::write(&pointer, old_pointer).unwrap();
    let publishers = [(); 8].map(|()| start());
    let receipts = publishers.map(|publisher| receipt(Outcome::from(publisher.wait_with_output().unwrap()), 0));
    assert_eq!(receipts.iter().filter(|receipt| receipt["decision"] == "published").count(), 1);
    assert_eq!(world.push().base, head);
}

#[test]
fn the_single_commands_judge_a_transported_checkpoint() {
    let (world, green) = World::with_checkpoint();
    let (repo, main) = (&world.repo, world.repo.git(&["rev-parse", "main"]));
    let manifest = format!("--manifest {}/checkpoint.mpack", object(&world));
    world.change("d.txt", "fine");
    let validate = |flags: &str| etp(repo, &format!("build-impact-delta validate {manifest} {flags}"));
    assert_eq!(receipt(validate(PULL_REQUEST), 0)["certifiedHeadSha"], green);
    let other = format!("sha256:{}", "1".repeat(64));
    for (flags, reason) in [
        ("--repository acme/other --pull-request-number 7".to_owned(), "checkpoint-repository-mismatch"),
        ("--repository acme/shop --pull-request-number 8".to_owned(), "checkpoint-pull-request-mismatch"),
        (format!("{PULL_REQUEST} --head-ref main"), "checkpoint-head-not-ancestor"),
        (format!("{PULL_REQUEST} --schema-fingerprint {other}"), "checkpoint-schema-mismatch"),
        (format!("{PULL_REQUEST} --tool-fingerprint {other}"), "checkpoint-tool-mismatch"),
        (format!("{PULL_REQUEST} --compiler-fingerprint {other}"), "checkpoint-compiler-mismatch"),
    ] {
        let fallback = receipt(validate(&flags), 2);
        assert_reason(&fallback, reason);
        assert_eq!(fallback["fallbackTargetSha"], main);
    }

    let pointer = format!("--pointer ~/{LINEAGE}/current.json");
    etp(repo, &format!("build-impact-snapshot restore {STORE} --expected-commit main --output-root ~/base")).succeeds();
    for (flags, mode, base) in [
        (format!("decide {pointer} {manifest} --base-snapshot-root ~/base"), "checkpoint", &green),
        (format!("decide {pointer} {manifest}"), "source-only", &green),
        (format!("decide --pointer ~/none {manifest}"), "fallback", &main),
        (format!("unavailable --reason checkpoint-object-unavailable {pointer}"), "source-only", &green),
        ("unavailable --reason checkpoint-not-found".to_owned(), "fallback", &main),
    ] {
        let resolution = receipt(etp(repo, &format!("build-impact-delta resolution {flags} {PULL_REQUEST}")), 0);
        assert!(resolution["mode"] == mode && resolution["baseRef"] == **base, "{flags}: {resolution:#}");
    }
}

#[test]
fn a_host_stages_a_candidate_and_asks_whether_it_may_be_published() {
    let (world, _) = World::with_checkpoint();
    let (repo, current) = (&world.repo, format!("{}/checkpoint.mpack", object(&world)));
    world.change("d.txt", "fine");
    let (run, store): (_, Utf8PathBuf) = (world.push(), repo.scratch("store"));
    let before = ArtifactTable::scan(&store, &[""]).unwrap();
    let prepare = |places: &str| {
        let outputs = format!("--candidate-root {places}/new --pointer-output {places}/pointer.json");
        etp(
            repo,
            &format!(
                "build-impact-delta publication prepare {STORE} --pull-request-number 7 {} {outputs} --publication-root ~/",
                run.flag()
            ),
        )
    };
    prepare("~/store").refuses_with("overlaps");
    let staged = receipt(prepare("~/staged"), 0);
    assert!(staged["decision"] == "publish" && staged["existingPointerSha256"].is_string(), "{staged:#}");
    assert_eq!(ArtifactTable::scan(&store, &[""]).unwrap(), before);

    let decide = |flags: String| etp(repo, &format!("build-impact-delta publication decide {PULL_REQUEST} {flags}"));
    let new = "~/staged/new/checkpoint.mpack";
    assert_eq!(
        receipt(decide(format!("--candidate-manifest {new} --existing-manifest {current}")), 0)["decision"],
        "publish"
    );
    assert_eq!(
        receipt(decide(format!("--candidate-manifest {new} --existing-manifest {new}")), 0)["decision"],
        "no-op"
    );
    assert_reason(&receipt(decide(format!("--candidate-manifest {new}")), 2), "checkpoint-parent-mismatch");
    let late = format!("--candidate-manifest {current} --existing-manifest {new}");
    assert_reason(&receipt(decide(late.clone()), 2), "checkpoint-head-not-current");
    assert_reason(&receipt(decide(late + " --current-head HEAD~1"), 2), "checkpoint-superseded");
}
