//! Whether a selection saves enough to be worth having. It can only widen a plan.

use super::plan::whole_suite;
use crate::{
    commands::test::roots,
    formats::{
        ci::{CostEvidence, EconomicDecision, Estimate},
        durations::{Average, Durations, ProjectDurations},
        inputs::InputReason,
        partition_settings::PartitionSettings,
        selection::SelectionManifest,
    },
    partition::partition,
    sys::Result,
};

#[derive(Clone, Debug, Default, serde::Serialize, clap::Args)]
#[command(about = None, long_about = None, next_help_heading = "Economics")]
pub struct Economics {
    /// Run every test unless the baseline shows that selecting saves this much
    #[arg(long, value_name = "MS")]
    pub economic_min_saving_ms: Option<u32>,
    /// What planning costs, which is taken off the saving
    #[arg(long, value_name = "MS", default_value_t = 0)]
    pub planner_p95_ms: u32,
    /// What starting one test process costs [default: the partition settings, else what the baseline measured]
    #[arg(long, value_name = "MS")]
    pub economic_process_startup_ms: Option<u64>,
}

impl Economics {
    pub fn weigh(
        &self,
        selection: &SelectionManifest,
        settings: &PartitionSettings,
        history: &Durations,
    ) -> Result<CostEvidence> {
        let broad_estimate = estimate(&whole_suite(selection, InputReason::EconomicFallback), settings, history)?;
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
    let (roots, partitions) =
        (roots(selection), partition(selection, &settings.clone().without_command_limits(), history, 1)?);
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
