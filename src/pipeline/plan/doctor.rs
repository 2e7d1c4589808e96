//! What keeps selections wide, with no diff.

use super::{Survey, inputs::records, summaries::Summaries};
use crate::{
    formats::{diagnosis::Diagnosis, inputs::Impact, selection::AnalysisDepth},
    select::{self, Analysis},
    sys::Result,
};

pub fn diagnose(survey: &Survey) -> Result<Diagnosis> {
    let (reviewed, _) = records::check(survey)?;
    let projects: Vec<_> = survey.graph.ids().collect();
    let code = Summaries::of(survey).load(&projects, &Impact::default())?;
    let analysis = Analysis::new(&survey.graph, &code, AnalysisDepth::Balanced);
    Ok(select::diagnose(&analysis, &reviewed, data_share(survey)?))
}

/// The share of the last commits that changed a file other than C#.
fn data_share(survey: &Survey) -> Result<f64> {
    let log = ["log", "-z", "--first-parent", "-m", "--max-count=30", "--name-only", "--format=%x01"];
    let listed = survey.diff.repository.git(&[&log[..], &[&survey.diff.head_commit.to_string(), "--"]].concat())?;
    let commits = Vec::from_iter(listed.split('\x01').skip(1));
    let is_data = |path: &str| !path.trim().is_empty() && !path.ends_with(".cs");
    let with_data = commits.iter().filter(|files| files.split('\0').any(is_data)).count();
    Ok(with_data as f64 / commits.len().max(1) as f64)
}
