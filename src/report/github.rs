//! Step outputs for GitHub Actions.

use std::{fs::File, io::Write};

use camino::Utf8Path;

use crate::{
    formats::{ci::CiPlan, partitions::Matrix},
    sys::{Digest, IoContext, Result},
};

pub type Outputs = Vec<(&'static str, String)>;

pub fn of_plan(plan: &CiPlan) -> Outputs {
    let decision = [
        ("base-commit", plan.base_commit.to_string()),
        ("head-commit", plan.head_commit.to_string()),
        ("outcome", plan.outcome.to_string()),
        ("has-build", (!plan.build_roots.is_empty()).to_string()),
    ];
    decision.into_iter().chain(of_work(plan.selected_test_count, &plan.github_matrix)).collect()
}

pub fn of_work(selected: usize, matrix: &Matrix) -> Outputs {
    vec![
        ("has-tests", (!matrix.include.is_empty()).to_string()),
        ("selected-count", selected.to_string()),
        ("partition-count", matrix.include.len().to_string()),
        ("matrix", serde_json::to_string(matrix).expect("a matrix is plain data")),
    ]
}

/// Adds to the file, if there is one: the runner owns it, and other commands of the step write to it too.
pub fn append(file: Option<&Utf8Path>, outputs: &[(&str, String)]) -> Result<()> {
    let Some(path) = file else { return Ok(()) };
    let text: String = outputs.iter().map(|(name, value)| entry(name, value)).collect();
    let created = path.parent().map_or(Ok(()), std::fs::create_dir_all);
    let file = created.and_then(|()| File::options().create(true).append(true).open(path));
    file.and_then(|mut file| file.write_all(text.as_bytes())).doing("write", path)
}

fn entry(name: &str, value: &str) -> String {
    if !value.contains(['\n', '\r']) {
        return format!("{name}={value}\n");
    }
    // No value can hold its own hash.
    let end = Digest::of(value);
    format!("{name}<<{end}\n{value}\n{end}\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_break_cannot_start_another_output() {
        let end = Digest::of("a\ncertified=true");
        assert_eq!(entry("run-root", "a\ncertified=true"), format!("run-root<<{end}\na\ncertified=true\n{end}\n"));
    }
}
