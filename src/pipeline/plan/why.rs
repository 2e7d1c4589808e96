//! Which tests reach a piece of code, with no diff.

use camino::Utf8Path;

use super::{Survey, inputs, summaries::Summaries};
use crate::{
    formats::{inputs::Impact, selection::SelectionManifest},
    pipeline::Context,
    select::{self, Analysis, Target},
    sys::{Error, Result},
};

/// `target` is `FILE`, `FILE:LINE` or the end of a dotted name.
pub fn why(context: &Context, target: &str) -> Result<SelectionManifest> {
    let survey = Survey::of_head(context)?;
    let parsed = parse(target, survey.diff.repository.workspace())?;
    let projects: Vec<_> = survey.graph.ids().collect();
    let code = Summaries::of(&survey).load(&projects, &Impact::default())?;
    let mut manifest = SelectionManifest::default();
    manifest.inputs.changes_assumed = true;
    if select::select_reaching(&Analysis::new(&survey.graph, &code, manifest.analysis_depth), &parsed, &mut manifest) {
        return Ok(manifest);
    }
    Err(Error::usage(match parsed {
        Target::File { .. } => format!(
            "no C# project declares anything at {target}; for a file of another kind, run `etp plan --assume-changed`"
        ),
        Target::Symbol(_) => {
            format!("no file, type or member is named {target}; check the spelling and the letter case")
        }
    }))
}

fn parse(target: &str, workspace: &Utf8Path) -> Result<Target> {
    let numbered = target.rsplit_once(':').and_then(|(file, line)| Some((file, Some(line.parse().ok()?))));
    let (file, line) = numbered.unwrap_or((target, None));
    let found = inputs::locate(file.into(), workspace);
    if line.is_none() && !found.is_file() && !file.contains(['/', '\\']) {
        return Ok(Target::Symbol(target.to_owned()));
    }
    Ok(Target::File { path: inputs::in_workspace(&found, workspace)?, line })
}
