//! `etp ci refine-post-build`: the narrow stage alone, on a selection and carriers that earlier commands wrote.

use std::time::Instant;

use camino::Utf8PathBuf;

use crate::{
    build::carriers::Root,
    commands::output,
    formats::{
        inputs::Outcome,
        partition_settings::SettingsKind,
        partitions::PartitionManifest,
        refinement::{Decision, RefinementReason, Stage},
        selection::{AnalysisDepth, SelectionManifest},
    },
    git::Range,
    model::RepoPath,
    pipeline::{
        self, Context, ContextOptions, Events, durations,
        narrow::{Carriers, Narrowing, Refinement},
        partition::repartition,
        plan::{Plan, PlanOptions, inputs, suite},
    },
    report,
    reuse::overlay::{OverlayOptions, check_prepared},
    run::settings::Lookup,
    sys::{self, Error, Result},
};

pub struct RefineOptions {
    pub context: ContextOptions,
    pub inputs: inputs::Options,
    pub settings: Lookup,
    /// The selection's own base, if none.
    pub base_ref: Option<String>,
    pub head_ref: Option<String>,
    pub prepare_manifest: Option<Utf8PathBuf>,
    pub history: Option<Utf8PathBuf>,
    pub selection: Rewrite,
    pub partitions: Option<Rewrite>,
    pub receipt: Option<Utf8PathBuf>,
    pub carrier_root: Utf8PathBuf,
    /// Oldest first.
    pub predecessor_roots: Vec<Utf8PathBuf>,
    pub overlay: OverlayOptions,
    pub allow_retained_forced_full: bool,
}

/// A document's file before narrowing, and after.
pub struct Rewrite {
    pub from: Utf8PathBuf,
    pub to: Utf8PathBuf,
}

pub fn refine(options: &RefineOptions) -> Result<Decision> {
    let selection: SelectionManifest = sys::read_document(&options.selection.from)?;
    let partitions: Option<PartitionManifest> =
        options.partitions.as_ref().map(|files| sys::read_document(&files.from)).transpose()?;
    let mut context = Context::open(&options.context, Events::to_ci_log("ci-refine-post-build"))?;
    let now = options.plan_again(&context, &selection)?;

    let mut refinement = if describes_checkout(&selection, partitions.as_ref(), &now.manifest) {
        options.narrow(&context, &selection, &now)?
    } else {
        Refinement::unchanged(&selection, Decision::Rejected, RefinementReason::EvidenceMismatch)
    };
    let decision = refinement.receipt.decision;
    if decision != Decision::Rejected {
        if let Some((files, mut partitions)) = options.partitions.as_ref().zip(partitions) {
            if decision == Decision::Narrowed {
                let start = Instant::now();
                partitions = options.partition_again(&mut context, &refinement.manifest, &partitions)?;
                refinement.receipt.stage_timings.insert(Stage::Partitioning, start.elapsed().as_millis() as u64);
            }
            sys::write_document(&files.to, &partitions)?;
        }
        sys::write_document(&options.selection.to, &refinement.manifest)?;
    }
    output::write(options.receipt.as_deref(), &refinement.receipt)?;
    report::print(report::refinement::verdict(&refinement.receipt))?;
    Ok(decision)
}

impl RefineOptions {
    /// A plan to check the stored selection against. It is not kept as the checkout's last plan.
    fn plan_again(&self, context: &Context, selection: &SelectionManifest) -> Result<Plan> {
        let base_ref = self.base_ref.clone().unwrap_or_else(|| selection.base_commit.to_string());
        let options = PlanOptions {
            range: Range { base_ref: Some(base_ref), head_ref: self.head_ref.clone(), ..Range::default() },
            // A commit pins the files, so code is read again only if some are not committed.
            depth: if selection.dirty { selection.analysis_depth } else { AnalysisDepth::FastProject },
            inputs: self.inputs.clone(),
            ..PlanOptions::default()
        };
        let plan = pipeline::plan(context, &options)?;
        if !plan.diff.head_is_checked_out() {
            return Err(Error::usage(
                "a build is refined in its checkout, and --head-ref names another commit; check it out first",
            ));
        }
        check_prepared(self.prepare_manifest.as_deref(), Some(&plan.manifest.base_commit), &plan.manifest.head_commit)?;
        Ok(plan)
    }

    fn narrow(&self, context: &Context, selection: &SelectionManifest, now: &Plan) -> Result<Refinement> {
        // Such a run needs no evidence, and its job may have written none.
        if self.allow_retained_forced_full && suite::is_forced_full(selection) {
            let narrowing = Narrowing { checkout: now.checkout(), selection, sources: &[], allow_gaps: true };
            return pipeline::narrow(context, &narrowing);
        }
        let mut roots = self.predecessor_roots.iter().map(|folder| Root::open(folder)).collect::<Result<Vec<_>>>()?;
        let layers = self.overlay.layers(roots.first(), selection, &context.properties)?;
        let (green, newest) = layers.map(|layers| (layers.green, layers.newest)).unzip();
        roots.extend(green);
        let base = roots.iter().rfind(|root| root.index.commit.as_ref() == Some(&selection.base_commit)).cloned();
        roots.extend(newest);
        roots.push(Root::open(&self.carrier_root)?);
        let mut head = Root::compose(roots);
        // Narrowing checks only the carriers that it uses, and for a forced selection it uses none.
        if suite::is_forced_full(selection) {
            head = head.checked(now.checkout());
        }

        let narrowing = Narrowing {
            checkout: now.checkout(),
            selection,
            sources: &[&Carriers::Stored { head: &head, base: base.as_ref() }],
            allow_gaps: self.allow_retained_forced_full,
        };
        let mut refinement = pipeline::narrow(context, &narrowing)?;
        if !self.predecessor_roots.is_empty() {
            refinement.receipt.reason_codes.insert(RefinementReason::PredecessorComposed);
        }
        Ok(refinement)
    }

    /// With the settings file and the flags that `before` records.
    fn partition_again(
        &self,
        context: &mut Context,
        selection: &SelectionManifest,
        before: &PartitionManifest,
    ) -> Result<PartitionManifest> {
        let recorded = before.partition_settings_source.as_ref();
        let mut lookup = self.settings.clone();
        match recorded {
            Some(source) if source.kind == SettingsKind::Disabled => lookup.disabled = true,
            Some(source) if source.kind == SettingsKind::Explicit && lookup.explicit.is_none() => {
                lookup.explicit = source.path.as_ref().map(|path| path.under(&context.workspace));
            }
            _ => {}
        }
        context.load_settings(&lookup, &before.settings_overrides)?;
        let found = context.settings.source.as_ref();
        if found.and_then(|source| source.sha256) != recorded.and_then(|source| source.sha256) {
            return Err(Error::usage(
                "the partitions were made with other settings; name that file with --partition-settings",
            ));
        }
        let history = durations::read(context, self.history.as_deref()).unwrap_or_default();
        repartition(context, selection, &history, before)
    }
}

/// Whether a stored selection and its partitions are for the same change as `now`, a plan just made in the checkout.
fn describes_checkout(
    stored: &SelectionManifest,
    partitions: Option<&PartitionManifest>,
    now: &SelectionManifest,
) -> bool {
    let commits = (&stored.base_commit, &stored.head_commit);
    if commits != (&now.base_commit, &now.head_commit)
        || partitions.is_some_and(|partitions| commits != (&partitions.base_commit, &partitions.head_commit))
    {
        return false;
    }
    // A forced selection holds every test, whichever files have changed.
    if suite::is_forced_full(stored) {
        return true;
    }
    let policy = |plan: &SelectionManifest| plan.inputs.input_policy.as_ref().map(|policy| policy.sha256);
    let same_edits = !stored.dirty || stored.changed_symbols == now.changed_symbols;
    policy(stored) == policy(now) && changed_inputs(stored) == changed_inputs(now) && same_edits
}

/// The changed files that some project takes in. A build may leave others behind that git does not ignore.
fn changed_inputs(plan: &SelectionManifest) -> Vec<&RepoPath> {
    let inputs = plan.inputs.input_outcomes.iter().filter(|input| input.outcome >= Outcome::Code);
    inputs.map(|input| &input.path).collect()
}
