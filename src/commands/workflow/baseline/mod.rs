//! The green build that a plan starts from: one that the caller names, or the best that a store has.

mod lookup;

use std::env::consts::{ARCH, OS};

use camino::{Utf8Path, Utf8PathBuf};

pub use self::lookup::Lookup;
use super::{
    duration_store::age_in_days,
    plan::{Inputs, PlanStageOptions},
    store::conditions,
    work_tree::Uncommitted,
};
use crate::{
    build::carriers::Root,
    commands::ci::{self, plan::Planned},
    formats::{
        baseline::{
            BaselineReason as Reason, BaselineRecord, BaselineSource as Source, DurationsUse, LocalBaseline,
            PartialReuse, layout,
        },
        carrier_index::CarrierIndex,
        checkpoint::CheckpointPointer,
        ci::ImpactMode,
        delta::Overlay,
        partition_settings::TestEnvironment,
        selection::SelectionManifest,
        snapshot::{GraphReuse, RestoreReceipt, RestoreStatus, files},
    },
    model::{CommitId, RepoPath, project::ProjectGraph},
    pipeline::{
        Context, Events,
        plan::{Plan, PlanOptions, inputs::read_policy},
    },
    report,
    reuse::{
        checkpoint::{self, PullRequest, resolve::Object},
        local_baseline::Imported,
        overlay::Bundled,
        run_root::RunRoot,
        snapshot::{DEFAULT_SCOPE, restore},
    },
    sys::{self, Digest, Error, Result},
};

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// A carrier root of a commit whose tests passed.
    pub root: Option<Utf8PathBuf>,
    pub restore_receipt: Option<Utf8PathBuf>,
    pub overlay: Option<Utf8PathBuf>,
    pub prepare_manifest: Option<Utf8PathBuf>,
    pub parent_checkpoint: Option<Utf8PathBuf>,
    pub imported: Option<Utf8PathBuf>,
    pub lookup: Option<Lookup>,
    pub narrow_before_build: bool,
}

#[derive(Default)]
pub struct Baseline {
    record: BaselineRecord,
    carriers: Option<Root>,
    /// The carriers with those of the head laid over them.
    newest: Option<Root>,
    snapshot: Option<CarrierIndex>,
    partial: Option<PartialReuse>,
    /// The only commit that the plan may start from.
    required_base: Option<CommitId>,
}

impl Baseline {
    /// May move the base of `planning`, or make it a full run.
    pub fn find(
        stage: &PlanStageOptions,
        context: &mut Context,
        planning: &mut PlanOptions,
        inputs: &mut Inputs,
    ) -> Result<Self> {
        let options = &stage.baseline;
        let mut baseline = Self { record: record_of_settings(context, planning, stage)?, ..Self::default() };
        context.settings.values.enable_pre_build_refinement |= options.narrow_before_build;
        match &options.lookup {
            Some(_) if planning.force_full => {}
            Some(lookup) => baseline.look_up(lookup, context, planning)?,
            None => baseline.take_given(options, context, planning)?,
        }
        if let Some(path) = &options.imported {
            baseline.import(path, inputs, stage.duration_max_age_days, &context.events)?;
        }
        Ok(baseline)
    }

    /// The carriers of a green state that the plan starts from.
    pub fn take_snapshot(&mut self, root: Root) {
        self.record.source = Source::Snapshot;
        self.record.reason_codes.clear();
        self.carriers = Some(root);
    }

    /// The merge base of the pull request, if the plan starts from one of its checkpoints.
    pub fn checkpoint_base(&self) -> Option<&CommitId> {
        Some(&self.record.parent.as_ref()?.claim.position.base_or_merge_base_sha)
    }

    /// A checkpoint that was green under other settings says nothing of this run, and is not taken.
    fn take_checkpoint(&mut self, parent: CheckpointPointer, carriers: Option<Root>, snapshot: Option<CarrierIndex>) {
        if parent.claim.settings_fingerprint.is_some_and(|then| then != self.record.settings_fingerprint) {
            self.record.reason_codes.push(Reason::SettingsMismatch);
            return;
        }
        self.record.source = if carriers.is_some() { Source::Checkpoint } else { Source::SourceOnly };
        (self.required_base, self.carriers, self.snapshot) = (Some(parent.head().to_owned()), carriers, snapshot);
        self.record.parent = Some(parent);
    }

    fn take_restored(&mut self, receipt: &RestoreReceipt, root: Option<Root>) {
        self.record.reason_codes.extend(&receipt.grounds.reason_codes);
        let Some(root) = root else { return };
        let is_partial = receipt.graph_reuse == Some(GraphReuse::Partial);
        self.record.source = if is_partial { Source::PartialSnapshot } else { Source::Snapshot };
        self.record.reason_codes.extend((receipt.ancestor_distance > Some(0)).then_some(Reason::Ancestor));
        self.snapshot = (!is_partial).then(|| root.index.clone());
        (self.required_base, self.carriers) = (receipt.commit.clone(), Some(root));
    }

    fn take_given(&mut self, options: &Options, context: &Context, planning: &mut PlanOptions) -> Result<()> {
        match (&options.restore_receipt, &options.root) {
            (Some(file), root) => {
                let receipt: RestoreReceipt = sys::read_document(file)?;
                self.take_restored(&receipt, restored_root(file, &receipt, root.as_deref())?);
            }
            (None, Some(folder)) if folder.join(files::PARTIAL_INDEX).exists() => {
                return Err(Error::file(folder, "is of another build graph; pass --build-impact-restore-receipt too"));
            }
            (None, Some(folder)) => (self.record.source, self.carriers) = (Source::Supplied, Some(Root::open(folder)?)),
            (None, None) => self.record.reason_codes.push(Reason::NotSupplied),
        }
        if self.record.source == Source::PartialSnapshot
            && (options.overlay.is_some() || options.parent_checkpoint.is_some())
        {
            return Err(Error::usage(
                "a snapshot of another build graph takes no overlay or checkpoint; leave them out",
            ));
        }
        let base = self.carriers.clone();
        let mut overlaid = None;
        if let Some(file) = &options.overlay {
            let head = context.repository()?.commit("HEAD")?;
            let properties = Digest::of_value(&context.properties);
            let overlay = Bundled::<Overlay>::read_for(file, &head, properties, options.prepare_manifest.as_deref())?;
            let layers = overlay.layers(base.as_ref())?;
            if overlay.document.certified.is_some() {
                (self.record.source, self.required_base) = (Source::Supplied, layers.green.index.commit.clone());
            }
            (self.carriers, self.newest) = (Some(layers.green), Some(layers.newest));
            overlaid = overlay.document.checkpoint_fingerprint;
        }
        let Some(manifest) = &options.parent_checkpoint else { return Ok(()) };
        self.take_parent(manifest, base, overlaid, context, planning)
    }

    fn take_parent(
        &mut self,
        manifest: &Utf8Path,
        base: Option<Root>,
        overlaid: Option<Digest>,
        context: &Context,
        planning: &mut PlanOptions,
    ) -> Result<()> {
        let repository = context.repository()?;
        let checkpoint = Object::new(manifest, None).open()?;
        let pointer = checkpoint.document.pointer();
        let carriers = checkpoint.root(base.as_ref())?;
        if overlaid.is_some_and(|fingerprint| fingerprint != pointer.checkpoint_fingerprint) {
            return Err(Error::file(manifest, "is not the checkpoint of the overlay; materialize the overlay again"));
        }
        let then = pointer.claim.position.clone();
        let pull_request =
            PullRequest { repository: then.lineage.repository.clone(), number: then.lineage.pull_request_number };
        let fingerprints = ci::baseline::fingerprints(repository.workspace(), context.dotnet()?)?;
        let now = pull_request.at(repository, Some(&then.base_or_merge_base_sha), "HEAD", fingerprints)?;
        let doubts = checkpoint::standing(repository, &then, &now)?;
        let carriers = doubts.reason_codes.is_empty().then_some(carriers);
        let snapshot = base.filter(|_| carriers.is_some() && pointer.claim.base_content_sha256.is_some());
        self.record.reason_codes = doubts.reason_codes;
        self.take_checkpoint(pointer, carriers, snapshot.map(|snapshot| snapshot.index));
        if self.record.parent.is_none() {
            *self = Self { record: BaselineRecord { source: Source::None, ..self.record.clone() }, ..Self::default() };
            planning.range.base_ref = Some(then.base_or_merge_base_sha.to_string());
        }
        Ok(())
    }

    /// Uses a baseline of `etp local import-baseline`, unless there is another.
    fn import(&mut self, path: &Utf8Path, inputs: &mut Inputs, max_age_days: u64, events: &Events) -> Result<()> {
        if self.carriers.is_some() {
            events.milestone("local-baseline-unused", &[]);
            return Ok(());
        }
        let imported = Imported::open(path)?;
        let created = imported.receipt.durations_generated_at.filter(|created| age_in_days(*created) < max_age_days);
        let durations_use = match imported.durations()? {
            None => DurationsUse::Absent,
            Some(_) if inputs.history.is_some() => DurationsUse::Superseded,
            Some(_) if created.is_none() => {
                events.milestone("local-baseline-durations-ignored", &[("maxAgeDays", &max_age_days)]);
                DurationsUse::StaleIgnored
            }
            durations => {
                (inputs.history, inputs.history_created) = (durations, created);
                DurationsUse::PartitionOnly
            }
        };
        self.record.local_baseline = Some(LocalBaseline { zip_sha256: imported.receipt.zip_sha256, durations_use });
        (self.record.source, self.record.reason_codes) = (Source::Local, Vec::new());
        (self.required_base, self.carriers) = (Some(imported.receipt.commit), Some(Root::open(&imported.folder)?));
        Ok(())
    }

    /// Holds the baseline against the plan that was made, and returns the carriers for the build stage to compare with.
    pub fn bind(
        &mut self,
        plan: &SelectionManifest,
        graph: &ProjectGraph,
        uncommitted: &Uncommitted,
    ) -> Result<Option<Root>> {
        let base = &plan.base_commit;
        if let Some(required) = self.required_base.as_ref().filter(|required| *required != base) {
            return Err(Error::usage(format!(
                "the baseline is of commit {required:.12}, but the plan starts at {base:.12}; pass --base-ref {required}"
            )));
        }
        self.record.commit = self.carriers.as_ref().and_then(|root| root.index.commit.clone());
        if let Some(root) = self.carriers.as_mut().filter(|_| self.record.source == Source::PartialSnapshot) {
            self.partial = Some(ci::baseline::prune(&mut root.index, graph, &plan.changed_files, uncommitted.keys()));
            if root.index.projects.is_empty() {
                self.carriers = None;
                self.record.reason_codes.push(Reason::PartialInvalidated);
            }
        }
        self.record.content_sha256 = self.carriers.as_ref().map(|root| Digest::of_value(&root.index));
        self.record.reason_codes.extend(self.carriers.is_none().then_some(Reason::Unavailable));
        Ok(self.carriers.clone())
    }

    /// Narrows the plan by those carriers that already describe its head.
    pub fn narrow(&mut self, options: &Options, context: &Context, plan: &mut Plan) -> Result<ImpactMode> {
        let newest = self.newest.as_ref().or(self.carriers.as_ref()).filter(|_| options.narrow_before_build);
        let Some(newest) = newest else {
            if options.narrow_before_build && !plan.manifest.selections.is_empty() {
                context.events.warn(
                    "--precompile-narrowing needs the carriers of a green build, and this plan has none; they come \
                     from --store, --store-root or --build-impact-root",
                );
            }
            return Ok(ImpactMode::PlannerOnly);
        };
        let mode = ci::plan::narrow_before_build(context, plan, newest, self.carriers.as_ref())?;
        self.record.reason_codes.extend((mode != ImpactMode::PlannerOnly).then_some(Reason::PrecompileNarrowed));
        Ok(if self.newest.is_some() { ImpactMode::SnapshotOverlay } else { mode })
    }

    /// Writes its files into the run root, and returns its part of the plan's summary.
    pub fn write(&self, root: &Utf8Path) -> Result<String> {
        if let Some(index) = &self.snapshot {
            sys::write_document(&root.join(layout::SNAPSHOT_INDEX), index)?;
        }
        if let Some(reuse) = &self.partial {
            sys::write_document(&root.join(layout::PARTIAL_REUSE), reuse)?;
        }
        sys::write_document(&root.join(layout::RECORD), &self.record)?;
        Ok(report::baseline::summary(&self.record, self.partial.as_ref()))
    }

    pub fn imported_zip(&self) -> Option<Digest> {
        self.record.local_baseline.as_ref().map(|local| local.zip_sha256)
    }

    pub fn tell(&self, events: &Events, Planned { plan, receipt, .. }: &Planned) {
        let reasons = Vec::from_iter(self.record.reason_codes.iter().map(|reason| reason.code())).join(",");
        let estimate =
            receipt.cost_evidence.selected_estimate.map_or("unknown".to_owned(), |it| it.total().to_string());
        events.milestone(
            if self.carriers.is_some() { "baseline" } else { "baseline-unavailable" },
            &[
                ("source", &self.record.source),
                ("baseCommit", &plan.manifest.base_commit),
                ("reasonCodes", &reasons),
                ("selectedTests", &receipt.selected_test_count),
                ("inventoryTestProjects", &plan.manifest.test_projects.len()),
                ("historicalMilliseconds", &estimate),
            ],
        );
    }
}

/// Hashes all that makes two green runs comparable. Checkpoints and snapshots store the fingerprint, so that of the usual
/// run must never change.
fn record_of_settings(context: &Context, planning: &PlanOptions, stage: &PlanStageOptions) -> Result<BaselineRecord> {
    let policy = planning.inputs.policy.as_deref().map(|file| read_policy(file, &context.workspace)).transpose()?;
    let policy = policy.map(|(_, evidence)| evidence.sha256);
    let place = (OS, ARCH, RepoPath::between(context.repository()?.root(), &context.workspace));
    let usual = Digest::of_value(&(place, &context.properties, policy, &context.settings.values));

    let variables = conditions::of_build_variables();
    let scope = stage.scope.as_deref().filter(|&scope| scope != DEFAULT_SCOPE);
    if variables.is_empty() && scope.is_none() && stage.test_environment.is_empty() {
        return Ok(BaselineRecord { settings_fingerprint: usual, ..BaselineRecord::default() });
    }
    Ok(BaselineRecord {
        settings_fingerprint: Digest::of_value(&(usual, &variables, scope, &stage.test_environment)),
        conditions: Some(Digest::of_value(&(&variables, scope, &stage.test_environment))),
        test_environment: (!stage.test_environment.is_empty()).then(|| Digest::of_value(&stage.test_environment)),
        ..BaselineRecord::default()
    })
}

/// The hash of a test job's variables, if they are not the plan's. It is an error if the plan left out tests that have
/// passed only with its own.
pub fn unplanned_environment(root: &RunRoot, variables: &TestEnvironment) -> Result<Option<Digest>> {
    let record: BaselineRecord = root.read(layout::RECORD)?;
    let given = Digest::of_value(variables);
    if given == record.test_environment.unwrap_or_else(|| Digest::of_value(&TestEnvironment::default())) {
        return Ok(None);
    }
    let starts_at_own_snapshot =
        record.source == Source::Snapshot && record.commit == Some(root.state.run.head_commit.clone());
    if record.parent.is_some() || record.reason_codes.contains(&Reason::Ancestor) || starts_at_own_snapshot {
        return Err(Error::usage(
            "this plan leaves out tests that passed with another --test-environment; give `plan` the same one",
        ));
    }
    Ok(Some(given))
}

/// None if the receipt says that nothing was restored.
fn restored_root(file: &Utf8Path, receipt: &RestoreReceipt, given: Option<&Utf8Path>) -> Result<Option<Root>> {
    let Some(folder) = receipt.output_root.as_ref().filter(|_| receipt.status == RestoreStatus::Restored) else {
        return Ok(None);
    };
    if given.map(sys::real_path).transpose()?.is_some_and(|given| given != *folder) {
        return Err(Error::file(file, format!("is the receipt of {folder}; pass that as --build-impact-root")));
    }
    restore::open_restored(folder, receipt).map(Some)
}
