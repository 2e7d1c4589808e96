//! What earlier releases stored must still open. fixtures/stored/README.md describes the samples.

use std::{collections::BTreeSet, fs, io::Read};

use camino::{Utf8Path, Utf8PathBuf};
use etp::{
    build::carriers::Root,
    formats::{carrier_index::EvidenceVersion, green_tree::TrustedRecord, snapshot::GreenPointer},
    reuse::{
        checkpoint::{self, resolve::Object},
        green_states::{Blob, StateList},
        green_tree::records,
        shared_store::{Scope, SharedStore},
        snapshot::Snapshot,
        stamp,
        store::Store,
    },
    sys::{self, ZipLimits, ZipReader},
};
use serde_json::{Value, json};

use crate::support::{Outcome, Repo, copy_folder};

pub const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/stored");
const FORMATS: &str = include_str!("../../docs/formats.md");

// The commits and the hashes of 0.1.0-stores.
const MAIN: &str = "7ea2cb6116aa9bef848bff3d79c52c58f0dca824";
const TOPIC: &str = "817520816140bb0961bb38400544d1784bfd9f49";
const TOPIC_TREE: &str = "1801d4926cfc24c5c2edd7f0ded1ca92a71b5efc";
const GRAPH: &str = "e9471684de5acb08b2695572dfa016885812b6f870387f795a2a67a1f8c680ef";
const CARRIERS: &str = "099b045828405118be0ac551794ee037f72261f00e8791ed51b059089540a903";
const PROJECTS: [&str; 4] = [
    "src/Lib/Lib.csproj",
    "src/Other/Other.csproj",
    "tests/Lib.Tests/Lib.Tests.csproj",
    "tests/Other.Tests/Other.Tests.csproj",
];

/// The repository that the samples of 0.1.0-stores describe, on branch main, with a copy of the samples beside it.
struct Samples {
    repo: Repo,
}

impl Samples {
    fn unpack() -> Self {
        let repo = Repo::empty();
        copy_folder(&Utf8Path::new(FIXTURES).join("0.1.0-stores"), &repo.scratch(""));
        for name in ["snapshots", "trusted"] {
            let mut zip = ZipReader::open(&repo.scratch(&format!("{name}.zip")), ZipLimits::default()).unwrap();
            let paths: Vec<String> = zip.names().map(str::to_owned).collect();
            for path in paths {
                sys::write_new(&repo.scratch(name).join(&path), &zip.read(&path).unwrap()).unwrap();
            }
        }
        repo.git(&["fetch", "--quiet", "--update-head-ok", "../repository.bundle", "main:main", "topic:topic"]);
        repo.git(&["reset", "--quiet", "--hard"]);
        Self { repo }
    }

    /// Runs a command line whose words hold no space. It must succeed.
    #[track_caller]
    fn etp(&self, line: &str) -> Outcome {
        Outcome::of(self.repo.command().args(line.split_whitespace())).succeeds()
    }

    #[track_caller]
    fn receipt_of(&self, line: &str) -> Value {
        serde_json::from_str(&self.etp(line).stdout).unwrap()
    }

    fn json(&self, path: &str) -> Value {
        sys::read_document(&self.repo.scratch(path)).unwrap()
    }

    /// Whether this machine is like the one that wrote the samples. Elsewhere etp is right to pass some of them over.
    fn has_their_toolchain(&self) -> bool {
        let is_same_system = cfg!(all(target_os = "linux", target_arch = "x86_64"));
        is_same_system && self.repo.dotnet(&["--version"]).stdout.trim() == "10.0.401"
    }
}

fn files_under(folder: &Utf8Path) -> Vec<Utf8PathBuf> {
    let entries = walkdir::WalkDir::new(folder).into_iter().map(Result::unwrap);
    entries.filter(|entry| entry.file_type().is_file()).map(|entry| entry.into_path().try_into().unwrap()).collect()
}

/// Collects the label of a document, or those of the documents in a ZIP file.
fn collect_labels(bytes: &[u8], labels: &mut BTreeSet<String>) {
    if let Ok(mut zip) = zip::ZipArchive::new(std::io::Cursor::new(bytes)) {
        for index in 0..zip.len() {
            let mut member = Vec::new();
            zip.by_index(index).unwrap().read_to_end(&mut member).unwrap();
            collect_labels(&member, labels);
        }
        return;
    }
    let mut plain = Vec::new();
    if flate2::read::GzDecoder::new(bytes).read_to_end(&mut plain).is_err() {
        plain = bytes.to_vec();
    }
    // In JSON and in MessagePack alike, a document's own label is the first text in it that starts so.
    let text = String::from_utf8_lossy(&plain);
    let Some((_, label)) = text.split_once("etp.") else { return };
    let Some((name, rest)) = label.split_once(".v") else { return };
    let version: String = rest.chars().take_while(char::is_ascii_digit).collect();
    labels.insert(format!("etp.{name}.v{version}"));
}

#[test]
fn every_stored_format_has_a_sample() {
    let mut sampled = BTreeSet::new();
    for file in files_under(FIXTURES.into()) {
        collect_labels(&fs::read(file).unwrap(), &mut sampled);
    }
    let rows = FORMATS.lines().filter_map(|line| line.split_once("| Stored |"));
    let documented: Vec<&str> = rows.flat_map(|(labels, _)| labels.split('`').skip(1).step_by(2)).collect();
    assert!(documented.len() >= 14, "{documented:?}");
    let missing: Vec<&str> = documented.into_iter().filter(|label| !sampled.contains(*label)).collect();
    assert!(missing.is_empty(), "fixtures/stored has no sample of {missing:?}");
}

#[test]
fn every_lone_snapshot_and_checkpoint_still_opens() {
    let entries = Utf8Path::new(FIXTURES).read_dir_utf8().unwrap().map(|entry| entry.unwrap().into_path());
    let releases: Vec<_> = entries.filter(|path| path.join("snapshot").is_dir()).collect();
    assert!(!releases.is_empty());
    for release in releases {
        let snapshot = Snapshot::open(&release.join("snapshot")).unwrap();
        let pointer = checkpoint::read_pointer(&release.join("current.json")).unwrap();
        let checkpoint = Object::in_folder(&release.join("checkpoint")).open().unwrap();
        assert_eq!(checkpoint.document.pointer(), pointer);
        assert_eq!(pointer.claim.base_snapshot_sha, snapshot.metadata.key.commit);

        let root = checkpoint.root(Some(&snapshot.root().unwrap())).unwrap();
        assert_eq!(root.index.commit.as_ref(), Some(pointer.head()));
        assert_eq!(root.index.projects.len(), 4);
        let is_current = snapshot.metadata.evidence_compatibility_version == EvidenceVersion::CURRENT;
        for digest in root.index.carriers() {
            root.carrier_bytes(digest).unwrap();
            assert!(
                !is_current || root.carrier(digest).is_ok(),
                "{release}: carriers have changed; raise EvidenceVersion"
            );
        }
    }
}

#[test]
fn green_states_open_with_their_packs() {
    let store = SharedStore::open(&format!("{FIXTURES}/green-states-v1")).unwrap();
    let list = |scope| StateList::new(&store, "acme/shop", &scope);
    let main = list(Scope::DefaultBranch).read().unwrap().states.remove(0);
    let proposed = list(Scope::Proposed).read().unwrap().states.remove(0);
    let pack = proposed.pack.unwrap();

    assert_eq!((&pack.base, &proposed.conditions), (&main.commit, &main.conditions));
    assert!(list(Scope::Proposed).blob(Blob::Pack(pack.sha256)).unwrap().starts_with(b"PACK"));
}

#[test]
fn a_duration_baseline_keeps_its_times() {
    let samples = Samples::unpack();
    let pointer = samples.json("durations/acme/shop/latest.json");
    let baseline = pointer["Payload"]["path"].as_str().unwrap();
    let summary = samples.etp(&format!("durations summarize --input ../durations/acme/shop/{baseline}")).stdout;
    for text in ["Tests: 3,", "Process startup: 1208 ms", "3.4 s", "95 ms  Lib.Tests.PricesTests.Halves"] {
        assert!(summary.contains(text), "no {text:?} in {summary}");
    }
}

#[test]
fn a_duration_pointer_leads_a_plan_to_its_baseline() {
    let samples = Samples::unpack();
    samples.etp(
        "workflow affected-tests plan --run-root ../run --force-full --duration-baseline-store-root ../durations \
         --duration-baseline-repository acme/shop --duration-baseline-max-age-days 99999",
    );
    let history = etp::formats::workflow::layout::HISTORY;
    let summary = samples.etp(&format!("durations summarize --input ../run/{history}")).stdout;
    assert!(summary.contains("57 ms  Other.Tests.GreeterTests.Greets"), "{summary}");
}

#[test]
fn a_carrier_root_keeps_its_members() {
    let root = Root::open(&Utf8Path::new(FIXTURES).join("0.1.0-stores/carriers")).unwrap();
    assert_eq!(root.index.commit.as_deref(), Some(MAIN));
    assert!(root.index.projects.keys().map(|path| path.as_str()).eq(PROJECTS));
    let carrier = root.carrier(root.index.projects[PROJECTS[0]].targets[0].carrier).unwrap();
    for name in ["Taxed", "Halved"] {
        assert!(carrier.member_names.iter().any(|member| member.name == name), "{name}");
    }
}

/// This pins the hash of each project's inputs.
#[test]
fn a_carrier_root_still_describes_its_commit() {
    let samples = Samples::unpack();
    let inspection = samples.receipt_of("build-index --root ../carriers --inspect-only --require-complete-workspace");
    assert_eq!(inspection["CompleteWorkspace"], true, "{inspection:#}");
}

#[test]
fn an_envelope_unpacks_to_the_root_that_was_packed() {
    let samples = Samples::unpack();
    let receipt = samples.receipt_of("build-impact-delta archive unpack --envelope ../envelope --output-root ../out");
    assert_eq!(receipt["fragmentCount"], 4);
    assert_eq!(samples.json("out/index.json"), samples.json("carriers/index.json"));
}

#[test]
fn a_snapshot_is_found_in_its_store_and_restored() {
    let samples = Samples::unpack();
    let receipt = samples.receipt_of(&format!(
        "build-impact-snapshot restore --store-root ../snapshots --repository acme/shop --expected-commit main \
         --input-fingerprint {GRAPH} --output-root ../out"
    ));
    assert_eq!(receipt["status"], "restored", "{receipt:#}");
    assert_eq!(receipt["contentSha256"], CARRIERS);
    assert_eq!(samples.json("out/index.json"), samples.json("carriers/index.json"));
}

#[test]
fn a_green_pointer_names_its_snapshot() {
    let samples = Samples::unpack();
    let shelf = samples.repo.scratch("snapshots/acme%2fshop/etp-0.1.0");
    let pointer: GreenPointer = stamp::read_checked(&shelf.join("green-branches/main.json"), "").unwrap();
    assert_eq!(pointer.branch, "main");
    let snapshot = Snapshot::open(&shelf.join(format!("{GRAPH}/repository/commits/{MAIN}"))).unwrap();
    assert_eq!(pointer.key, snapshot.metadata.key);
    assert_eq!(pointer.metadata_sha256, snapshot.metadata_sha256);
}

#[test]
fn a_checkpoint_is_valid_for_its_pull_request() {
    let samples = Samples::unpack();
    let folder = "snapshots/acme%2fshop/pull-requests/7";
    let pointer = samples.json(&format!("{folder}/current.json"));
    let hash = |name: &str| pointer[format!("{name}Fingerprint")].as_str().unwrap();
    samples.etp(&format!(
        "build-impact-snapshot restore --store-root ../snapshots --repository acme/shop --expected-commit main \
         --input-fingerprint {GRAPH} --output-root ../base"
    ));
    let resolution = samples.receipt_of(&format!(
        "build-impact-delta resolution decide --repository acme/shop --pull-request-number 7 --base-ref main \
         --head-ref topic --pointer ../{folder}/current.json --manifest ../{folder}/objects/{}/checkpoint.mpack \
         --base-snapshot-root ../base --graph-fingerprint {GRAPH} --tool-fingerprint {} --compiler-fingerprint {}",
        hash("checkpoint"),
        hash("tool"),
        hash("compiler"),
    ));
    assert_eq!(resolution["mode"], "checkpoint", "{resolution:#}");
    assert_eq!(resolution["baseRef"], TOPIC);
}

/// This pins the hashes of the build graph, the compiler and the settings, by which a plan finds and trusts a baseline.
#[test]
fn a_plan_starts_from_the_stored_baselines() {
    let samples = Samples::unpack();
    samples.repo.git(&["switch", "--quiet", "topic"]);
    samples.repo.commit("one more push");
    let start_of = |flags: &str| {
        samples.etp(&format!(
            "workflow affected-tests plan --run-root ../run --store-root ../snapshots --repository acme/shop \
             --base-ref main {flags}"
        ));
        let record = samples.json("run/inputs/baseline-restore.json");
        json!([record["source"], record["commit"]])
    };
    let snapshot = json!(["snapshot", MAIN]);
    let checkpoint = json!(["checkpoint", TOPIC]);
    if !samples.has_their_toolchain() {
        assert_ne!(start_of("--pull-request-number 7"), checkpoint);
        return;
    }
    assert_eq!(start_of(""), snapshot);
    // A checkpoint serves only the release that wrote it.
    let expected = if env!("CARGO_PKG_VERSION") == "0.1.0" { checkpoint } else { snapshot };
    assert_eq!(start_of("--pull-request-number 7"), expected);
}

/// This asks the library, because the record has expired by the clock that the program reads.
#[test]
fn a_green_tree_record_settles_its_obligation() {
    let samples = Samples::unpack();
    let trusted = samples.repo.scratch("trusted");
    let file = files_under(&trusted).into_iter().find(|file| file.ends_with("trusted-record.json")).unwrap();
    let record: TrustedRecord = stamp::read_checked(&file, "").unwrap();
    let identity = &record.proposal.obligation.identity;
    assert_eq!(&*identity.tested_tree, TOPIC_TREE);
    let found = records::find(&Store::at(trusted), identity, record.proposal.validity.from_utc).unwrap();
    assert_eq!(found.record, record);
}

#[test]
fn a_validation_receipt_is_reused() {
    let samples = Samples::unpack();
    let decision = samples.receipt_of(&format!(
        "validation-receipt decide --receipt ../validation/receipt.json --artifact-root ../validation/artifacts \
         --expected-repository acme/shop --expected-tree {TOPIC_TREE} \
         --expected-validation-fingerprint sha256:6dc76c382beca2a6f0c0e9435cf6e015d04995ec5b505ec12a9fb9dc04ce279c \
         --expected-scope-fingerprint sha256:7b9821ede194eb2b5793670d330a43b076afc2a5a3999cea825507d21bd37665"
    ));
    assert_eq!(decision["decision"], "reuse", "{decision:#}");
}

#[test]
fn a_build_certification_is_reused() {
    let samples = Samples::unpack();
    let decision = samples.receipt_of(&format!(
        "build-certification decide --certification ../certification/certification.json \
         --artifact-root ../certification/built --nonce-store ../certification/nonces --verifier-identity release \
         --expected-repository acme/shop --expected-tree {TOPIC_TREE}"
    ));
    assert_eq!(decision["decision"], "reuse", "{decision:#}");
}

#[test]
fn a_build_output_entry_is_intact() {
    let samples = Samples::unpack();
    let inventory = samples.receipt_of("build-output-store inspect --store ../outputs");
    // An entry that is damaged, or filed under another key, is listed without its project.
    assert_eq!(inventory["Entries"][0]["Project"], PROJECTS[0], "{inventory:#}");
}
