//! Which tests reach a piece of code, with no diff.

use camino::Utf8Path;

use super::{Options, Survey, inputs, summaries::Summaries};
use crate::{
    formats::{inputs::Impact, selection::SelectionManifest},
    select::{self, Analysis, Target},
    sys::{Error, Result},
};

/// `target` is `FILE`, `FILE:LINE` or the end of a dotted name.
pub fn why(options: &Options, target: &str) -> Result<(SelectionManifest, Survey)> {
    let survey = Survey::of_head(options)?;
    let parsed = parse(target, survey.diff.repository.workspace())?;
    let projects: Vec<_> = survey.graph.ids().collect();
    let code = Summaries::new(&survey.diff, &survey.graph, &survey.cache).load(&projects, &Impact::default())?;
    let mut manifest = SelectionManifest { analysis_depth: options.depth, ..SelectionManifest::default() };
    manifest.inputs.changes_assumed = true;
    if select::select_reaching(&Analysis::new(&survey.graph, &code, options.depth), &parsed, &mut manifest) {
        return Ok((manifest, survey));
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
