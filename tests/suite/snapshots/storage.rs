//! Publishing and restoring snapshots, envelopes, and imported baselines.

use std::{fs, process::Stdio};

use camino::Utf8Path;
use etp::{
    build::carriers::Root,
    formats::{
        baseline::BaselineSource,
        carrier_index::{EvidenceVersion, Unusable},
        snapshot::{SnapshotMetadata, files},
    },
    reuse::{archive, snapshot::restore},
    sys::{self, ArtifactTable},
};
use serde_json::Value;

use super::{
    assert_reason, command, etp, flip_bytes, receipt,
    world::{Job, Run, STORE, World},
};
use crate::support::Outcome;

const PUBLISH: &str = "build-impact-snapshot publication publish";

fn full_run(world: &World) -> Run {
    world.run(&Job { complete: true, ..Job::default() })
}

fn restore(world: &World, flags: &str) -> Value {
    let _ = fs::remove_dir_all(world.repo.scratch("restored"));
    let line = format!("build-impact-snapshot restore {STORE} --expected-commit HEAD --output-root ~/restored {flags}");
    let found = receipt(etp(&world.repo, &line), 0);
    assert_eq!(world.repo.scratch("restored").exists(), found["status"] == "restored");
    found
}

fn contents(folder: &Utf8Path) -> ArtifactTable {
    ArtifactTable::scan(folder, &[""]).unwrap()
}

#[test]
fn equal_builds_give_equal_bytes() {
    let world = World::new();
    let (repo, object) = (&world.repo, world.land().1.object_root.unwrap());
    let (stored, run) = (contents(&object), full_run(&world));
    let prepare = format!("build-impact-snapshot publication prepare --repository acme/shop {}", run.flag());
    let staged = receipt(etp(repo, &format!("{prepare} --candidate-root ~/new --pointer-output ~/latest")), 0);
    assert!(staged["decision"] == "create" && staged["pointerEligible"] == true);
    assert_eq!((contents(&repo.scratch("new")), stored.len()), (stored.clone(), 3));
    assert_eq!(fs::read_to_string(repo.scratch("latest")).unwrap().trim(), world.head());
    let again = etp(repo, &format!("{prepare} --candidate-root ~/none --existing-object-root ~/new"));
    assert!(receipt(again, 0)["decision"] == "no-op" && !repo.scratch("none").exists());
}

#[test]
fn a_rebuild_never_overwrites_the_first_snapshot() {
    let world = World::new();
    let first = world.land().1.object_root.unwrap();
    let (stored, run) =
        (contents(&first), world.run(&Job { complete: true, framework: Some("other"), ..Job::default() }));
    let publish = format!("{PUBLISH} {STORE} {} --require-complete-workspace", run.flag());
    assert_reason(&receipt(etp(&world.repo, &publish), 2), "existing-object-differs");
    let kept = receipt(etp(&world.repo, &format!("{publish} --reuse-existing-snapshot")), 0);
    assert_reason(&kept, "existing-object-validated");
    assert!(kept["decision"] == "already-published" && contents(&first) == stored);
}

#[test]
fn a_branch_is_not_spared_by_a_job_with_other_settings() {
    let world = World::new();
    world.land();
    assert!(full_run(&world).tests.is_empty());
    let release = world.run(&Job { configuration: Some("Release"), ..Job::default() });
    assert_eq!((release.reasons()[0], release.tests.len()), ("snapshot-settings-mismatch", 3));
}

#[test]
fn a_run_that_compares_a_commit_with_itself_leaves_no_snapshot() {
    let world = World::new();
    world.change("a.txt", "bug");
    let run = world.run(&Job { base: Some("HEAD".into()), complete: true, ..Job::default() });
    let publish = format!("{PUBLISH} {STORE} {} --require-complete-workspace", run.flag());
    assert_reason(&receipt(etp(&world.repo, &publish), 2), "affected-tests-run-tested-nothing");
    assert!(run.is_green && !full_run(&world).is_green);
}

#[test]
fn a_run_from_a_base_that_may_be_red_leaves_no_snapshot() {
    let world = World::new();
    world.change("d.txt", "bug");
    world.change("a.txt", "fine");
    let run = world.run(&Job { base: Some("HEAD~1".into()), complete: true, ..Job::default() });
    let publish = format!("{PUBLISH} {STORE} {} --require-complete-workspace", run.flag());
    assert_reason(&receipt(etp(&world.repo, &publish), 2), "snapshot-base-unproven");
    assert!(run.is_green && !full_run(&world).is_green);
}

#[test]
fn an_incomplete_snapshot_moves_no_pointer_and_is_never_restored() {
    let world = World::new();
    receipt(etp(&world.repo, &format!("{PUBLISH} {STORE} {}", full_run(&world).flag())), 0);
    world.change("a.txt", "fine");
    let run = world.run(&Job { base: Some("HEAD~1".into()), ..Job::default() });
    let publish = format!("{PUBLISH} {STORE} {}", run.flag());
    let rejected = receipt(etp(&world.repo, &format!("{publish} --require-complete-workspace")), 2);
    assert_eq!(rejected["details"][0], "required-project-carrier-missing:BC.csproj");
    let published = receipt(etp(&world.repo, &publish), 0);
    assert!(published["pointerEligible"] == false && published["pointerPath"].is_null());
    assert_reason(&restore(&world, ""), "snapshot-incomplete");
}

#[test]
fn the_nearest_ancestor_is_restored_from_any_release_with_the_same_evidence_version() {
    let world = World::new();
    let oldest = world.head();
    world.land();
    let nearest = world.change("a.txt", "fine");
    let line = format!("{PUBLISH} {STORE} {} --etp-version 0.0.1-RC+1", full_run(&world).flag());
    let object = Utf8Path::new(receipt(etp(&world.repo, &line), 0)["objectRoot"].as_str().unwrap()).to_owned();
    world.change("b.txt", "fine");
    assert_reason(&restore(&world, ""), "snapshot-not-found");
    let found = restore(&world, "--max-ancestor-distance 5");
    assert!(
        found["commit"] == nearest && found["ancestorDistance"] == 1 && found["snapshotEtpVersion"] == "0.0.1-RC+1"
    );
    assert_reason(&found, "snapshot-compatible-version-restored");
    let again = format!("build-impact-snapshot restore {STORE} --expected-commit HEAD --output-root ~/restored");
    etp(&world.repo, &again).refuses_with("new or empty folder");

    let mut metadata: SnapshotMetadata = sys::read_document(&object.join(files::METADATA)).unwrap();
    metadata.evidence_compatibility_version = EvidenceVersion(0);
    sys::write_document(&object.join(files::METADATA), &metadata).unwrap();
    sys::write_document(&object.join(files::PROOF), &metadata.proof(&fs::read(object.join(files::METADATA)).unwrap()))
        .unwrap();
    assert_eq!(restore(&world, "--max-ancestor-distance 2")["commit"], oldest);
    let missed = restore(&world, "--max-ancestor-distance 1");
    assert_reason(&missed, "snapshot-evidence-compatibility-unproven");
    assert_reason(&missed, "snapshot-ancestor-not-found");
}

#[test]
fn a_snapshot_of_another_graph_is_restored_only_with_proof() {
    let world = World::new();
    let (old, partial) = (world.head(), "--max-ancestor-distance 3 --allow-partial-graph-reuse");
    world.land();
    world.change("Directory.Build.props", "<Project />");
    assert_reason(&restore(&world, "--max-ancestor-distance 3"), "snapshot-graph-fingerprint-changed");
    let found = restore(&world, partial);
    assert!(found["graphReuse"] == "partial" && found["commit"] == old, "{found:#}");
    assert!(Root::open(&world.repo.scratch("restored")).is_err());

    let run = full_run(&world);
    assert_eq!((run.baseline.source, &run.base), (BaselineSource::PartialSnapshot, &old));
    assert!(run.reasons().ends_with(&["snapshot-partial-reuse-invalidated", "build-impact-baseline-unavailable"]));
    let wrong_key = format!("--input-fingerprint {}", "1".repeat(64));
    etp(&world.repo, &format!("{PUBLISH} {STORE} {} {wrong_key}", run.flag())).succeeds();
    assert_reason(&restore(&world, "--allow-partial-graph-reuse"), "snapshot-partial-reuse-graph-unchanged");
    world.repo.write("Untracked.targets", "<Project />");
    assert_reason(&restore(&world, partial), "snapshot-partial-reuse-workspace-graph-unproven");
}

#[test]
fn no_flipped_byte_changes_what_is_restored() {
    let world = World::new();
    let object = world.land().1.object_root.unwrap();
    let (store, repository, key) = (&world.store, &world.git, world.key());
    let request = restore::SnapshotQuery {
        store,
        repository,
        key,
        max_distance: 0,
        partial: None,
        green_branch: None,
        settings: None,
    };
    flip_bytes(&object, 3, |place| assert!(restore::find(&request).is_err(), "{place}"));
    assert!(restore::find(&request).unwrap().1.is_some());

    fs::write(object.join(files::ARCHIVE), "").unwrap();
    let run = full_run(&world);
    assert_eq!((run.reasons()[0], run.tests.len()), ("snapshot-damaged", 3));
}

#[test]
fn of_eight_publishers_one_creates_the_snapshot() {
    let world = World::new();
    let line = format!("{PUBLISH} {STORE} {}", full_run(&world).flag());
    let publishers = [(); 8].map(|()| command(&world.repo, &line).stdout(Stdio::piped()).spawn().unwrap());
    let receipts = publishers.map(|publisher| receipt(Outcome::from(publisher.wait_with_output().unwrap()), 0));
    assert_eq!(receipts.iter().filter(|receipt| receipt["decision"] == "published").count(), 1);
    assert_eq!(restore(&world, "")["status"], "restored");
}

/// A world whose `origin` seems to lie on a server. git leads that address, which holds a password, to a folder.
fn world_with_origin() -> World {
    let world = World::new();
    let address = "https://user:secret@forge.invalid/acme/shop.git";
    let folder = world.repo.scratch("origin");
    world.repo.git(&["init", "--quiet", "--bare", folder.as_str()]);
    world.repo.git(&["remote", "add", "origin", address]);
    world.repo.git(&["config", &format!("url.{folder}.insteadOf"), address]);
    world
}

/// Publishes a run with the variables of a push to main, of which `changed` overrides some.
#[track_caller]
fn promote(world: &World, run: &Run, provider: &str, changed: &[(&str, &str)]) -> Outcome {
    let head = world.head();
    let variables = match provider {
        "gitlab-ci" => vec![
            ("GITLAB_CI", "true"),
            ("CI_PIPELINE_SOURCE", "push"),
            ("CI_PROJECT_PATH", "acme/shop"),
            ("CI_COMMIT_BRANCH", "main"),
            ("CI_COMMIT_REF_NAME", "main"),
            ("CI_COMMIT_SHA", &head),
            ("CI_PIPELINE_ID", "5"),
            ("CI_SERVER_URL", "https://forge.invalid"),
        ],
        _ => vec![
            ("GITHUB_ACTIONS", "true"),
            ("GITHUB_EVENT_NAME", "push"),
            ("GITHUB_REPOSITORY", "Acme/Shop"),
            ("GITHUB_REF", "refs/heads/main"),
            ("GITHUB_SHA", &head),
            ("GITHUB_RUN_ID", "5"),
            ("GITHUB_SERVER_URL", "https://forge.invalid"),
        ],
    };
    let line = format!(
        "{PUBLISH} {STORE} {} --require-complete-workspace --green-branch main --green-promotion-provider {provider}",
        run.flag()
    );
    let outcome = Outcome::of(command(&world.repo, &line).envs(variables).envs(changed.iter().copied()));
    assert!(!outcome.stdout.contains("secret") && !outcome.stderr.contains("secret"), "{outcome:#?}");
    outcome
}

/// The content of the two pointers that a promotion's receipt names.
fn pointers(promotion: &Value) -> [Vec<u8>; 2] {
    ["pointerPath", "greenPointerPath"].map(|name| fs::read(promotion[name].as_str().unwrap()).unwrap())
}

#[test]
fn a_commit_that_the_origin_lacks_moves_no_green_pointer() {
    let world = world_with_origin();
    let refused = promote(&world, &full_run(&world), "github-actions", &[]);
    assert_reason(&receipt(refused, 2), "snapshot-green-promotion-unproven");
    assert!(!world.store.root().exists());
}

#[test]
fn only_a_push_to_the_branch_moves_its_green_pointer() {
    let world = world_with_origin();
    let parent = world.head();
    world.change("a.txt", "fine");
    world.repo.git(&["push", "--quiet", "origin", "main"]);
    let run = full_run(&world);
    for (provider, changed) in [
        ("github-actions", ("GITHUB_EVENT_NAME", "pull_request")),
        ("github-actions", ("GITHUB_REPOSITORY", "fork/shop")),
        ("github-actions", ("GITHUB_SHA", parent.as_str())),
        ("github-actions", ("GITHUB_SERVER_URL", "https://other.invalid")),
        ("gitlab-ci", ("CI_PIPELINE_SOURCE", "web")),
        ("gitlab-ci", ("CI_COMMIT_BRANCH", "topic")),
    ] {
        assert_reason(&receipt(promote(&world, &run, provider, &[changed]), 2), "snapshot-green-promotion-unproven");
    }
    assert!(!world.store.root().exists());
    assert!(receipt(promote(&world, &run, "gitlab-ci", &[]), 0)["greenPointerPath"].is_string());
}

#[test]
fn a_green_pointer_never_moves_back() {
    let world = world_with_origin();
    let older = full_run(&world);
    world.change("a.txt", "fine");
    world.repo.git(&["push", "--quiet", "origin", "main"]);
    let promotion = receipt(promote(&world, &full_run(&world), "github-actions", &[]), 0);
    let before = pointers(&promotion);

    world.repo.git(&["reset", "--quiet", "--hard", "HEAD~1"]);
    assert_reason(&receipt(promote(&world, &older, "github-actions", &[]), 0), "snapshot-green-pointer-newer");
    assert_eq!(pointers(&promotion), before);
}

#[test]
fn a_green_pointer_does_not_follow_a_rewritten_branch() {
    let world = world_with_origin();
    world.change("a.txt", "fine");
    world.repo.git(&["push", "--quiet", "origin", "main"]);
    let promotion = receipt(promote(&world, &full_run(&world), "github-actions", &[]), 0);
    let before = pointers(&promotion);

    world.repo.git(&["reset", "--quiet", "--hard", "HEAD~1"]);
    world.change("b.txt", "fine");
    world.repo.git(&["push", "--quiet", "--force", "origin", "main"]);
    let rewritten = promote(&world, &full_run(&world), "github-actions", &[]);
    assert_reason(&receipt(rewritten, 2), "snapshot-green-pointer-lineage-unrelated");
    assert_eq!(pointers(&promotion), before);
}

#[test]
fn an_envelope_carries_usable_fragments_unchanged() {
    let world = World::new();
    let (repo, mut second) = (&world.repo, world.compile(&["BC.csproj", "CD.csproj"]));
    second.index.projects.get_mut("CD.csproj").unwrap().problem = Some(Unusable::PdbMissing.because("none"));
    world.compile(&["AB.csproj"]).write_to(&repo.scratch("fragments/one")).unwrap();
    second.write_to(&repo.scratch("fragments/two")).unwrap();
    let pack = |flags: &str| etp(repo, &format!("build-impact-delta archive pack --fragment-root ~/fragments {flags}"));
    pack("--output-envelope ~/envelope").refuses_with("--promotable-only");
    let packed = receipt(pack("--output-envelope ~/envelope --promotable-only"), 0);
    assert!(packed["fragmentCount"] == 2 && packed["excludedFragments"][0] == "CD.csproj");
    pack("--output-envelope ~/copy --promotable-only").succeeds();
    assert_eq!(contents(&repo.scratch("copy")), contents(&repo.scratch("envelope")));
    pack("--output-envelope ~/repo --promotable-only").refuses_with("holds other files");

    etp(repo, "build-impact-delta archive unpack --envelope ~/envelope --output-root ~/out").succeeds();
    assert_eq!(Root::open(&repo.scratch("out")).unwrap().index, world.compile(&["AB.csproj", "BC.csproj"]).index);
    let (envelope, never) = (repo.scratch("envelope"), repo.scratch("never"));
    flip_bytes(&envelope, 5, |place| {
        assert!(archive::unpack(&envelope, &never).is_err() && !never.exists(), "{place}")
    });
    second.write_to(&repo.scratch("fragments/twice")).unwrap();
    pack("--output-envelope ~/copy --promotable-only").refuses_with("as another root does");
}

#[test]
fn a_baseline_is_imported_once_and_only_from_a_sound_zip() {
    let (world, _) = World::with_checkpoint();
    let (repo, run) = (&world.repo, world.push());
    let read = |name: &str| (name.to_owned(), fs::read(run.root.join(name)).unwrap());
    let entries = Vec::from_iter(contents(&run.root).iter().map(|artifact| read(&artifact.path)));
    let import = |zip: &[u8], flags: &str| {
        fs::write(repo.scratch("run.zip"), zip).unwrap();
        etp(repo, &format!("local import-baseline --evidence-zip ~/run.zip {flags}"))
    };
    let sound = sys::write_zip(entries.clone()).unwrap();
    let renamed = |to: &str| {
        let mut bytes =
            sys::write_zip(entries.iter().cloned().chain([archive::file("xx/selection.mpack", vec![])])).unwrap();
        let places = Vec::from_iter((0..bytes.len()).filter(|&at| bytes[at..].starts_with(b"xx/selection.mpack")));
        places.into_iter().for_each(|at| bytes[at..at + to.len()].copy_from_slice(to.as_bytes()));
        bytes
    };
    let swap = |(name, bytes): &(String, Vec<u8>)| {
        (name.clone(), if name.contains("base/carriers") { vec![0] } else { bytes.clone() })
    };
    let swapped = sys::write_zip(entries.iter().map(swap)).unwrap();
    for bad in [&sound[..sound.len() / 2], &renamed("../"), &renamed("PLAN/GRAPH.MPACK/x"), &swapped] {
        assert_eq!(import(bad, "").code, 2);
    }
    assert_eq!(import(&sound, "--expected-commit main").code, 2);
    let folder = import(&sound, "--expected-commit HEAD").succeeds().stdout;
    assert_eq!(import(&sound, "").succeeds().stdout, folder);
    let index = Utf8Path::new(folder.trim()).join(Root::INDEX_FILE);
    assert_eq!(Root::open(index.parent().unwrap()).unwrap().index.commit, Some(world.head().into()));
    fs::write(index, "{}").unwrap();
    let damaged = import(&sound, "");
    assert!(damaged.code == 2 && damaged.stderr.contains(&format!("delete {}", folder.trim())), "{damaged:#?}");
}
