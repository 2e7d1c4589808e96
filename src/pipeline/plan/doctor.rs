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
    let code = Summaries::new(&survey.diff, &survey.graph, &survey.cache).load(&projects, &Impact::default())?;
    Ok(select::diagnose(&Analysis::new(&survey.graph, &code, AnalysisDepth::Balanced), &reviewed))
}
