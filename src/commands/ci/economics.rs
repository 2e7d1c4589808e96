//! Whether a selection saves enough to be worth having. It can only widen a plan.

use crate::{
    formats::{
        ci::{CostEvidence, EconomicDecision, Estimate},
        durations::{Average, Durations, ProjectDurations},
        inputs::InputReason,
        partition_settings::PartitionSettings,
        selection::SelectionManifest,
    },
    partition::partition,
    pipeline::{build::roots, plan::suite},
    sys::Result,
};

#[derive(Clone, Debug, Default, serde::Serialize)]
pub struct Economics {
    /// Every test runs unless selecting saves this much.
    pub economic_min_saving_ms: Option<u32>,
    /// What planning costs, which is taken off the saving.
    pub planner_p95_ms: u32,
    /// What starting one test process costs. It reaches the estimates through the settings.
    pub economic_process_startup_ms: Option<u64>,
}

impl Economics {
    pub fn weigh(
        &self,
        selection: &SelectionManifest,
        settings: &PartitionSettings,
        history: &Durations,
    ) -> Result<CostEvidence> {
        let broad_estimate = estimate(&suite::whole(selection, InputReason::EconomicFallback), settings, history)?;
        let selected_estimate = estimate(selection, settings, history)?;
        let saving = broad_estimate.zip(selected_estimate).map(|(broad, selected)| {
            broad.total().checked_signed_diff(selected.total().saturating_add(self.planner_p95_ms.into())).unwrap_or(0)
        });
        let economic_decision = match (self.economic_min_saving_ms, saving) {
            (None, _) => EconomicDecision::NotAsked,
            (_, None) => EconomicDecision::NoEvidence,
            (Some(least), Some(saving)) if saving < least.into() && !selection.selections.is_empty() => {
                EconomicDecision::RunAll
            }
            _ => EconomicDecision::Select,
        };
        Ok(CostEvidence {
            economic_decision,
            broad_estimate,
            selected_estimate,
            expected_net_saving_milliseconds: saving,
            ..CostEvidence::default()
        })
    }
}

fn estimate(
    selection: &SelectionManifest,
    settings: &PartitionSettings,
    history: &Durations,
) -> Result<Option<Estimate>> {
    if history.projects.is_empty() {
        return Ok(None);
    }
    let mut settings = settings.clone();
    settings.lift_command_limits();
    let partitions = partition(selection, &settings, history, 1)?;
    let roots = roots(selection);
    let sum = |part: fn(&ProjectDurations) -> Option<Average>| {
        let shares = roots.iter().filter_map(|root| part(history.projects.get(root)?));
        shares.map(|share| share.milliseconds).sum::<f64>() as u64
    };
    let weight = partitions.accounting.weight;
    Ok(weight.is_duration().then(|| Estimate {
        restore_milliseconds: sum(|project| project.restore),
        build_milliseconds: sum(|project| project.build),
        test_milliseconds: weight.total(),
    }))
}
