//! Where a pull request's plan starts, and which runs earn a checkpoint.

use std::{fs, process::Stdio, thread, time::Duration};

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
fn a_push_starts_from_the_last_green_one() {
    let (world, green) = World::with_checkpoint();
    world.change("d.txt", "fine");
    let run = world.push();
    assert_eq!(run.base, green);
    assert_eq!(run.baseline.source, BaselineSource::Checkpoint);
    assert_eq!(run.tests, ["CD.csproj"]);
}

#[test]
fn a_job_with_other_settings_starts_from_main() {
    let (world, _) = World::with_checkpoint();
    world.change("d.txt", "fine");
    let run = world.run(&Job { pull_request: Some(7), configuration: Some("Release"), ..Job::default() });
    assert_eq!(run.base, world.repo.git(&["rev-parse", "main"]));
    assert_eq!(run.reasons(), ["checkpoint-settings-mismatch"]);
}

#[test]
fn another_pull_request_starts_from_main() {
    let (world, _) = World::with_checkpoint();
    world.change("d.txt", "fine");
    let run = world.run(&Job { pull_request: Some(8), ..Job::default() });
    assert_eq!(run.base, world.repo.git(&["rev-parse", "main"]));
}

#[test]
fn rewritten_history_starts_from_main_and_earns_a_new_checkpoint() {
    let (world, _) = World::with_checkpoint();
    world.change("d.txt", "fine");
    world.repo.git(&["reset", "--quiet", "--soft", "main"]);
    world.repo.commit("squashed");
    let run = world.push();
    assert_eq!(run.base, world.repo.git(&["rev-parse", "main"]));
    assert_eq!(run.reasons(), ["checkpoint-head-not-ancestor"]);
    assert_eq!(world.publish_checkpoint(&run, 7).decision.code(), "published");
}

#[test]
fn a_merge_from_main_keeps_the_head_and_drops_the_carriers_until_the_next_checkpoint() {
    let (world, green) = World::with_checkpoint();
    world.repo.git(&["switch", "--quiet", "main"]);
    world.change("d.txt", "fine");
    world.repo.git(&["switch", "--quiet", "topic"]);
    world.repo.git(&["merge", "--quiet", "--no-edit", "main"]);
    let run = world.push();
    assert_eq!(run.base, green);
    assert_eq!(run.baseline.source, BaselineSource::SourceOnly);
    assert_eq!(run.reasons()[0], "checkpoint-base-advanced");

    let seed = world.publish_checkpoint(&run, 7).checkpoint.unwrap();
    assert_eq!(seed.claim.base_snapshot_sha.as_str(), world.head());
    assert_eq!(world.push().baseline.source, BaselineSource::Checkpoint);
}

#[test]
fn another_graph_keeps_the_head_and_drops_the_carriers() {
    let (world, green) = World::with_checkpoint();
    world.change("Directory.Build.props", "<Project />");
    let run = world.push();
    assert_eq!(run.base, green);
    assert_eq!(run.baseline.source, BaselineSource::SourceOnly);
    assert_eq!(run.reasons()[0], "graph-fingerprint-mismatch");
}

/// Publishing the run is rejected, and pull request 7 keeps the checkpoint that it has.
#[track_caller]
fn assert_earns_nothing(world: &World, run: &Run, reason: &str) {
    let before = object(world);
    assert_refused(world.publish_checkpoint(run, 7), reason);
    assert_eq!(object(world), before);
}

/// A pull request with a checkpoint, and then a commit that passes its tests.
fn world_after_a_sound_change() -> World {
    let (world, _) = World::with_checkpoint();
    world.change("a.txt", "fine");
    world
}

#[test]
fn a_run_without_tests_leaves_the_checkpoint_as_it_is() {
    let (world, _) = World::with_checkpoint();
    let before = object(&world);
    let publication = world.publish_checkpoint(&world.push(), 7);
    assert_eq!(publication.decision.code(), "no-op");
    assert_eq!(publication.grounds.reason_codes[0].code(), "checkpoint-nothing-executed");
    assert_eq!(object(&world), before);
}

#[test]
fn a_red_run_earns_no_checkpoint() {
    let (world, _) = World::with_checkpoint();
    world.change("a.txt", "bug");
    assert_earns_nothing(&world, &world.push(), "affected-tests-run-not-green");
}

#[test]
fn a_run_of_the_last_commit_alone_earns_no_checkpoint() {
    let (world, _) = World::with_checkpoint();
    let broken = world.change("a.txt", "bug");
    world.change("d.txt", "fine");
    let run = world.run(&Job { base: Some(broken), ..Job::default() });
    assert_earns_nothing(&world, &run, "checkpoint-plan-base-unproven");
}

#[test]
fn a_dirty_run_earns_no_checkpoint() {
    let world = world_after_a_sound_change();
    let run = world.run(&Job { pull_request: Some(7), dirty: true, ..Job::default() });
    assert_earns_nothing(&world, &run, "affected-tests-workspace-dirty");
}

#[test]
fn a_local_run_earns_no_checkpoint() {
    let world = world_after_a_sound_change();
    let run = world.run(&Job { pull_request: Some(7), local: true, ..Job::default() });
    assert_earns_nothing(&world, &run, "local-incremental-not-certifiable");
}

#[test]
fn a_run_earns_no_checkpoint_for_another_pull_request() {
    let world = world_after_a_sound_change();
    assert_refused(world.publish_checkpoint(&world.push(), 8), "checkpoint-pull-request-mismatch");
}

#[test]
fn a_checkout_that_was_edited_after_the_run_earns_no_checkpoint() {
    let world = world_after_a_sound_change();
    let run = world.push();
    world.repo.write("b.txt", "edited");
    assert_earns_nothing(&world, &run, "checkout-not-tested-commit");
}

#[test]
fn an_altered_run_root_earns_no_checkpoint() {
    let world = world_after_a_sound_change();
    let run = world.push();
    fs::write(run.root.join("build/selection.mpack"), "").unwrap();
    assert_earns_nothing(&world, &run, "affected-tests-run-invalid");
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
fn a_transported_checkpoint_is_valid_only_for_its_own_pull_request_and_tools() {
    let (world, green) = World::with_checkpoint();
    let repo = &world.repo;
    let main = repo.git(&["rev-parse", "main"]);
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
}

#[test]
fn a_resolution_uses_as_much_of_a_checkpoint_as_could_be_fetched() {
    let (world, green) = World::with_checkpoint();
    let repo = &world.repo;
    let main = repo.git(&["rev-parse", "main"]);
    let manifest = format!("--manifest {}/checkpoint.mpack", object(&world));
    world.change("d.txt", "fine");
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

/// Runs the pull request, and prepares its checkpoint in the folder `new` of this place.
fn stage_candidate(world: &World, place: &str) -> Outcome {
    let line = format!(
        "build-impact-delta publication prepare {STORE} --pull-request-number 7 {} --publication-root ~/ \
         --candidate-root {place}/new --pointer-output {place}/pointer.json",
        world.push().flag()
    );
    etp(&world.repo, &line)
}

#[test]
fn a_host_stages_a_candidate_outside_the_store() {
    let world = world_after_a_sound_change();
    let stored = || ArtifactTable::scan(&world.repo.scratch("store"), &[""]).unwrap();
    let before = stored();
    stage_candidate(&world, "~/store").refuses_with("overlaps");
    let staged = receipt(stage_candidate(&world, "~/staged"), 0);
    assert!(staged["decision"] == "publish" && staged["existingPointerSha256"].is_string(), "{staged:#}");
    assert_eq!(stored(), before);
}

#[test]
fn a_candidate_may_replace_only_its_parent() {
    let world = world_after_a_sound_change();
    stage_candidate(&world, "~/staged").succeeds();
    let parent = format!("{}/checkpoint.mpack", object(&world));
    let child = "~/staged/new/checkpoint.mpack";
    let decide = |flags: &str, code| {
        let line = format!("build-impact-delta publication decide {PULL_REQUEST} --candidate-manifest {flags}");
        receipt(etp(&world.repo, &line), code)
    };
    assert_eq!(decide(&format!("{child} --existing-manifest {parent}"), 0)["decision"], "publish");
    assert_eq!(decide(&format!("{child} --existing-manifest {child}"), 0)["decision"], "no-op");
    assert_reason(&decide(child, 2), "checkpoint-parent-mismatch");
    let late = format!("{parent} --existing-manifest {child}");
    assert_reason(&decide(&late, 2), "checkpoint-head-not-current");
    assert_reason(&decide(&format!("{late} --current-head HEAD~1"), 2), "checkpoint-superseded");
}
