//! Finds the projects that one build would build more than once into the same folder, where parallel nodes race.

use camino::Utf8Path;
use serde::Deserialize;

use super::{Dotnet, Given, Properties, Solution, host};
use crate::{
    model::RepoPath,
    sys::{self, ProcessScope, Result, TemporaryFolder},
};

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct SharedOutput {
    pub project: String,
    pub folder: String,
    /// The names of the global properties in which its builds differ.
    pub properties: Vec<String>,
}

#[derive(Deserialize)]
enum Line {
    SharedOutputs(Vec<SharedOutput>),
}

/// Among `roots` and all that they reference. None if MSBuild cannot evaluate them, and `log` then says why.
pub fn shared_outputs(
    dotnet: &Dotnet,
    workspace: &Utf8Path,
    properties: &Properties,
    roots: &[RepoPath],
    log: &Utf8Path,
) -> Result<Option<Vec<SharedOutput>>> {
    let sdk = dotnet.sdk(workspace)?;
    let folder = TemporaryFolder::new()?;
    let solution = Solution::find(workspace, properties);
    let given = roots.iter().map(|root| Given::of(workspace, solution.as_ref(), root, properties)).collect();
    let request =
        host::HostInput { workspace, root: workspace, dotnet_root: sdk.dotnet_root(), projects: roots, given };
    let command = host::command(dotnet, &sdk, "shared-outputs", &request, folder.path())?;
    ProcessScope::new()?.finish("MSBuild", command, log)?;
    let answer = sys::decode_text(&sys::read(log)?).lines().find_map(|line| serde_json::from_str(line).ok());
    Ok(answer.map(|Line::SharedOutputs(found)| found))
}
