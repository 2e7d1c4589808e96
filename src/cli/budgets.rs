//! The flags that widen a large selection to whole test projects.

use clap::{Args, value_parser};

use crate::ownership::{Budgets, Guardrails};

#[derive(Args, Clone, Debug)]
pub struct BudgetArgs {
    /// Run the candidate test projects whole if more methods are selected
    #[arg(long = "max-selected-methods-before-fallback", value_name = "N", help_heading = BUDGETS)]
    methods: Option<u32>,
    /// The same, if more classes hold a selected test
    #[arg(long = "max-selected-classes-before-fallback", value_name = "N", help_heading = BUDGETS)]
    classes: Option<u32>,
    /// The same, if a larger share of their methods is selected
    #[arg(long = "max-selected-method-coverage-before-fallback", value_name = "0..1", value_parser = share, help_heading = BUDGETS)]
    method_coverage: Option<f64>,
    /// The same, if a larger share of their classes holds a selected test
    #[arg(long = "max-selected-class-coverage-before-fallback", value_name = "0..1", value_parser = share, help_heading = BUDGETS)]
    class_coverage: Option<f64>,
    #[command(flatten)]
    guardrails: GuardrailArgs,
}

const BUDGETS: &str = "Budgets";
const GUARDRAILS: &str = "Guardrails (any one of these flags turns them all on)";

#[derive(Args, Clone, Debug)]
struct GuardrailArgs {
    /// Signal if more files changed [default: 150]
    #[arg(long = "max-changed-files-before-project-fallback", value_name = "N", help_heading = GUARDRAILS)]
    changed_files: Option<u32>,
    /// Signal if more inputs of projects changed [default: 60]
    #[arg(long = "max-project-input-files-before-project-fallback", value_name = "N", help_heading = GUARDRAILS)]
    input_files: Option<u32>,
    /// Signal if at least this share of the projects' inputs changed [default: 0.25]
    #[arg(long = "max-project-input-file-ratio-before-project-fallback", value_name = "0..1", value_parser = share, help_heading = GUARDRAILS)]
    input_file_ratio: Option<f64>,
    /// Signal if more projects are affected [default: 20]
    #[arg(long = "max-affected-projects-before-project-fallback", value_name = "N", help_heading = GUARDRAILS)]
    affected_projects: Option<u32>,
    /// Signal if there are more candidate test projects [default: 10]
    #[arg(long = "max-candidate-test-projects-before-project-fallback", value_name = "N", help_heading = GUARDRAILS)]
    candidates: Option<u32>,
    /// Signal if there are more pairs of an affected project and a candidate that depends on it [default: 16]
    #[arg(long = "max-project-test-impact-edges-before-project-fallback", value_name = "N", help_heading = GUARDRAILS)]
    edges: Option<u32>,
    /// Signal if those are at least this share of all such pairs in the workspace
    #[arg(long = "max-project-test-impact-edge-ratio-before-project-fallback", value_name = "0..1", value_parser = share, help_heading = GUARDRAILS)]
    edge_ratio: Option<f64>,
    /// Signal if more candidates depend on one affected project [default: 5]
    #[arg(long = "max-tests-per-affected-project-before-project-fallback", value_name = "N", help_heading = GUARDRAILS)]
    tests_per_project: Option<u32>,
    /// Run the candidate test projects whole at this many signals [default: 2]
    #[arg(long = "project-impact-fallback-signal-threshold", value_name = "N", value_parser = value_parser!(u32).range(1..), help_heading = GUARDRAILS)]
    threshold: Option<u32>,
}

impl BudgetArgs {
    pub fn budgets(&self) -> Budgets {
        Budgets {
            methods: self.methods,
            classes: self.classes,
            method_coverage: self.method_coverage,
            class_coverage: self.class_coverage,
            guardrails: Guardrails {
                changed_files: self.guardrails.changed_files,
                input_files: self.guardrails.input_files,
                input_file_ratio: self.guardrails.input_file_ratio,
                affected_projects: self.guardrails.affected_projects,
                candidates: self.guardrails.candidates,
                edges: self.guardrails.edges,
                edge_ratio: self.guardrails.edge_ratio,
                tests_per_project: self.guardrails.tests_per_project,
                threshold: self.guardrails.threshold,
            },
        }
    }
}

fn share(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|share| (0.0..=1.0).contains(share)).ok_or("expected a number from 0 to 1, such as 0.6")
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::*;

    #[derive(Parser)]
    struct Flags {
        #[command(flatten)]
        budgets: BudgetArgs,
    }

    #[test]
    fn each_flag_sets_its_own_limit() {
        let line = "etp --max-selected-methods-before-fallback 1 --max-selected-classes-before-fallback 2
            --max-selected-method-coverage-before-fallback 0.1 --max-selected-class-coverage-before-fallback 0.2
            --max-changed-files-before-project-fallback 3 --max-project-input-files-before-project-fallback 4
            --max-project-input-file-ratio-before-project-fallback 0.3
            --max-affected-projects-before-project-fallback 5 --max-candidate-test-projects-before-project-fallback 6
            --max-project-test-impact-edges-before-project-fallback 7
            --max-project-test-impact-edge-ratio-before-project-fallback 0.4
            --max-tests-per-affected-project-before-project-fallback 8 --project-impact-fallback-signal-threshold 9";
        let expected = Budgets {
            methods: Some(1),
            classes: Some(2),
            method_coverage: Some(0.1),
            class_coverage: Some(0.2),
            guardrails: Guardrails {
                changed_files: Some(3),
                input_files: Some(4),
                input_file_ratio: Some(0.3),
                affected_projects: Some(5),
                candidates: Some(6),
                edges: Some(7),
                edge_ratio: Some(0.4),
                tests_per_project: Some(8),
                threshold: Some(9),
            },
        };
        assert_eq!(Flags::parse_from(line.split_whitespace()).budgets.budgets(), expected);
    }
}
