//! The protocol as two steps of a CI job: `prepare` before the build, and `finalize` after the tests.

use std::{collections::BTreeMap, fs};

use camino::{Utf8Path, Utf8PathBuf};
use jiff::Timestamp;

use super::{
    authority::{self, Finalizer},
    inner,
    manifests::Manifests,
    native, protocol,
    records::{self, Found},
};
use crate::{
    formats::{
        green_tree::{
            Authority, AuthoritySchema, FinalStatus, Finalization, FinalizationSchema, LaneDraft, Obligation,
            ObligationDraft, ObligationDraftSchema, Policy, Preparation, PreparationSchema, SealPreparation, Source,
            layout,
        },
        selection::AnalysisDepth,
        trust::{Count, GitId, LaneOutcome, Name, Named, Objection, Refusal, Validity, Verdict},
        validation::{Contract, ContractSchema, Scope, ScopeSchema},
    },
    reuse::{
        judge::{Judged, read_stamped},
        stamp::stamped,
        store::Store,
    },
    sys::{self, Digest, Encoding, InnerPath, IoContext},
};

const BUILD: &str = "build";
const TESTS: &str = "tests";

/// What a run knows once it has a plan, before it builds.
#[derive(Clone, Debug)]
pub struct PlannedRun {
    pub repository: Name,
    pub tested_head: GitId,
    pub tested_tree: GitId,
    pub input: Input,
    pub coverage_base: GitId,
    pub coverage_mode: Name,
    pub analysis_depth: AnalysisDepth,
    pub workflow: Name,
    pub policy: Policy,
    pub external_inputs: Vec<(Name, String)>,
    pub artifact_root: Utf8PathBuf,
    pub trusted_store: Store,
}

#[derive(Clone, Debug)]
pub enum Input {
    Manifests { selection: Utf8PathBuf, partitions: Utf8PathBuf },
    RunRoot(Utf8PathBuf),
}

/// What the last job of a run knows when the others have ended.
#[derive(Clone, Debug)]
pub struct Ending {
    pub source: Source,
    pub protected_branch: Name,
    pub finalizer: Name,
    pub verifier: Name,
    pub protected_definitions_unchanged: bool,
    pub build: LaneOutcome,
    pub tests: LaneOutcome,
    pub run_root: Option<Utf8PathBuf>,
    pub valid_for_hours: Count,
}

/// Freezes the obligation under the artifact root, and a copy of the trusted record that settles it, if there is one.
/// `home` is the folder in which the preparation will be kept.
pub fn prepare(run: &PlannedRun, home: &Utf8Path, now: Timestamp) -> Judged<Preparation> {
    let root = sys::absolute(&run.artifact_root)?;
    let (obligation, native_plan_sha256) = run.freeze()?;
    let found = records::find(&run.trusted_store, &obligation.identity, now);
    // The store may have gained a record since an earlier try.
    if let Ok(found) = &found
        && Found::open(&root.join(layout::REUSED), &obligation.identity, now).is_err()
    {
        records::copy(&found.record, &found.folder, &root.join(layout::REUSED))?;
    }
    Ok(Preparation {
        schema_version: PreparationSchema::Current,
        decision: if found.is_ok() { Verdict::Reuse } else { Verdict::Execute },
        refusal: found.err(),
        obligation,
        artifact_root: root.strip_prefix(sys::absolute(home)?).unwrap_or(&root).as_str().into(),
        native_plan_sha256,
    })
}

/// Confirms a reuse, or leaves a record and its seal preparation in the artifact root.
pub fn finalize(preparation: &Utf8Path, root: &Utf8Path, ending: &Ending, now: Timestamp) -> Judged<Finalization> {
    // The seal of an earlier attempt must not be published if this attempt refuses.
    withdraw_seal(root)?;
    let preparation = read_preparation(preparation)?;
    let authority = ending.authority(&preparation.obligation);
    let refusal = match authority::check_standing(&authority, &preparation.obligation) {
        Err(refusal) if matches!(refusal.reason, Objection::Fork | Objection::DefinitionsChanged) => Some(refusal),
        Err(refusal) => return Err(refusal.into()),
        Ok(()) => None,
    };
    let (status, source, publication_key) = match preparation.decision {
        _ if refusal.is_some() => (FinalStatus::NotSealed, ending.pass_unsealed(&preparation)?, None),
        Verdict::Reuse => (FinalStatus::Reused, ending.reuse(&preparation, root, now)?, None),
        Verdict::Execute => {
            (FinalStatus::SealPrepared, ending.source.clone(), Some(ending.seal(&preparation, authority, root, now)?))
        }
    };
    let identity = preparation.obligation.identity;
    Ok(Finalization { schema_version: FinalizationSchema::Current, status, identity, source, publication_key, refusal })
}

pub(super) fn read_preparation(file: &Utf8Path) -> Result<Preparation, Refusal> {
    let preparation: Preparation = read_stamped(file)?;
    protocol::check_obligation(&preparation.obligation)?;
    Ok(preparation)
}

/// Opens and checks the record that a preparation reuses. A preparation that only says `reuse` is not believed.
pub(super) fn reused_record(preparation: &Preparation, root: &Utf8Path, now: Timestamp) -> Result<Found, Refusal> {
    let Obligation { identity, selection_manifest, partition_manifest, .. } = &preparation.obligation;
    Objection::Obligation.unless_equal("preparation's decision", &preparation.decision, &Verdict::Reuse)?;
    selection_manifest.verify(root)?;
    partition_manifest.verify(root)?;
    Found::open(&inner(layout::REUSED).find(root)?, identity, now)
}

fn withdraw_seal(root: &Utf8Path) -> sys::Result<()> {
    let file = root.join(layout::SEAL);
    let is_ours = read_stamped::<SealPreparation>(&file).is_ok();
    if is_ours { fs::remove_file(&file).doing("delete", &file) } else { Ok(()) }
}

impl PlannedRun {
    fn freeze(&self) -> Judged<(Obligation, Option<Digest>)> {
        let mut inputs = BTreeMap::from(
            [
                ("etpVersion", env!("CARGO_PKG_VERSION").to_owned()),
                ("platform", format!("{}-{}", std::env::consts::OS, std::env::consts::ARCH)),
                ("analysisDepth", self.analysis_depth.to_string()),
            ]
            .map(|(name, value)| (Name::fixed(name), value)),
        );
        let (manifests, encodings, plan_sha256) = match &self.input {
            Input::Manifests { selection, partitions } => {
                (Manifests::read(selection, partitions)?, [selection, partitions].map(|it| Encoding::of(it)), None)
            }
            Input::RunRoot(folder) => {
                let plan = native::Plan::open(folder, &self.tested_tree, &self.coverage_base)?;
                inputs.extend(plan.inputs);
                (plan.manifests, [Encoding::MessagePack; 2], Some(plan.sha256))
            }
        };
        for (name, value) in &self.external_inputs {
            if inputs.insert(name.clone(), value.clone()).is_some() {
                return Err(sys::Error::usage(format!("the external input {name} is set already; rename it")).into());
            }
        }
        manifests.check(&self.tested_head, &self.coverage_base, self.analysis_depth)?;
        let draft = self.draft(manifests, encodings, Named(inputs))?;
        Ok((protocol::create_obligation(draft, &self.artifact_root)?, plan_sha256))
    }

    /// Drafts the obligation, and writes the two manifests that it names into the artifact root.
    fn draft(&self, manifests: Manifests, encodings: [Encoding; 2], inputs: Named<String>) -> Judged<ObligationDraft> {
        let (selection_count, partition_count) = manifests.counts();
        let [selection, partitions] = manifests.portable(encodings);
        let scope = Scope {
            schema_version: ScopeSchema::Current,
            coverage_mode: self.coverage_mode.clone(),
            coverage_base: self.coverage_base.clone(),
            selection_sha256: Digest::of(&selection.1).into(),
            partition_sha256: Digest::of(&partitions.1).into(),
            selection_count: Count(selection_count),
            partition_count: Count(partition_count),
            lanes: [BUILD, TESTS].map(Name::fixed).into(),
        };
        let frozen = |name: &str| inner(&format!("{}/{name}", layout::OBLIGATION));
        let selection_manifest = frozen(selection.0);
        let partition_manifest = frozen(partitions.0);
        records::freeze(&self.artifact_root.join(layout::OBLIGATION), &[selection, partitions])?;
        Ok(ObligationDraft {
            schema_version: ObligationDraftSchema::Current,
            repository: self.repository.clone(),
            tested_head: self.tested_head.clone(),
            tested_tree: self.tested_tree.clone(),
            contract: Contract {
                schema_version: ContractSchema::Current,
                workflow: self.workflow.clone(),
                external_inputs: inputs,
                limits: Named(BTreeMap::new()),
            },
            scope,
            policy: self.policy.clone(),
            selection_manifest,
            partition_manifest,
        })
    }
}

impl Ending {
    fn authority(&self, Obligation { identity, .. }: &Obligation) -> Authority {
        Authority {
            schema_version: AuthoritySchema::Current,
            authority_kind: Name::fixed(authority::SAME_DAG),
            run_status: Name::fixed(authority::IN_PROGRESS),
            repository: identity.repository.clone(),
            tested_head: identity.tested_head.clone(),
            source: self.source.clone(),
            protected_branch: self.protected_branch.clone(),
            finalizer: self.finalizer.clone(),
            protected_definitions_unchanged: self.protected_definitions_unchanged,
            needs: Named([(Name::fixed(BUILD), self.build), (Name::fixed(TESTS), self.tests)].into()),
        }
    }

    /// A job that ran after all and did not pass outweighs any record.
    fn require_outcomes(&self, allowed: &[LaneOutcome]) -> Result<(), Refusal> {
        for (lane, outcome) in [(BUILD, self.build), (TESTS, self.tests)] {
            Objection::NeedsNotMet.unless(allowed.contains(&outcome), format_args!("{lane} ended with {outcome}"))?;
        }
        Ok(())
    }

    /// A fork, or a change of the definitions, may neither seal nor reuse. It is green if it ran its own tests.
    fn pass_unsealed(&self, preparation: &Preparation) -> Result<Source, Refusal> {
        self.require_outcomes(&[LaneOutcome::Success])?;
        if let Some(folder) = &self.run_root {
            native::check_unspoilt(folder, preparation)?;
        }
        Ok(self.source.clone())
    }

    /// Confirms the reuse, and returns the run in which the tests did run.
    fn reuse(&self, preparation: &Preparation, root: &Utf8Path, now: Timestamp) -> Result<Source, Refusal> {
        self.require_outcomes(&[LaneOutcome::Success, LaneOutcome::Skipped])?;
        if let Some(folder) = &self.run_root {
            native::check_unspoilt(folder, preparation)?;
        }
        Ok(reused_record(preparation, root, now)?.record.proposal.source)
    }

    /// Proposes, verifies and seals in one go, and returns the key to publish the record under.
    fn seal(&self, preparation: &Preparation, authority: Authority, root: &Utf8Path, now: Timestamp) -> Judged<String> {
        self.require_outcomes(&[LaneOutcome::Success])?;
        let obligation = preparation.obligation.clone();
        let (built, tested) = native::freeze_terminal(self.run_root.as_deref(), preparation, root)?;
        let lane = |name, artifacts: Vec<InnerPath>| {
            let tested_head = obligation.identity.tested_head.clone();
            let tested_tree = obligation.identity.tested_tree.clone();
            (Name::fixed(name), LaneDraft { outcome: LaneOutcome::Success, tested_head, tested_tree, artifacts })
        };
        let lanes = Named([lane(BUILD, built), lane(TESTS, tested)].into());
        let validity = Validity::new(now, self.valid_for_hours);
        let proposal = protocol::propose(obligation, self.source.clone(), lanes, validity, root)?;
        let finalizer = Finalizer {
            workflow: self.source.workflow.clone(),
            protected_branch: self.protected_branch.clone(),
            job: self.finalizer.clone(),
            run_id: self.source.run_id.clone(),
            run_attempt: self.source.run_attempt,
            verifier: self.verifier.clone(),
        };
        let verification = protocol::verify(&proposal, authority, &finalizer, root, now)?;
        let seal = protocol::seal(proposal, verification, None, root, now)?;
        sys::write_atomic(&root.join(layout::RECORD), &stamped(&seal.record))?;
        sys::write_atomic(&root.join(layout::SEAL), &stamped(&seal))?;
        Ok(seal.publication_key)
    }
}
