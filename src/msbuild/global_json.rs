//! What global.json says beyond the SDK's version, which `dotnet` is asked for.

use camino::{Utf8Path, Utf8PathBuf};
use serde_json::Value;

use crate::sys::{self, Result};

const NAME: &str = "global.json";

#[derive(Default)]
pub struct GlobalJson {
    pub file: Option<Utf8PathBuf>,
    /// Whether `sdk.paths` lets the SDK come from another installation than that of `dotnet`.
    pub has_sdk_paths: bool,
    /// Whether `dotnet test` starts test programs by itself, and not through MSBuild's `VSTest` target.
    pub selects_testing_platform: bool,
}

impl GlobalJson {
    /// The folder of the one that applies to a project or in a folder.
    pub fn folder_of_nearest(path: &Utf8Path) -> Option<&Utf8Path> {
        path.ancestors().find(|folder| folder.join(NAME).is_file())
    }

    /// The one that applies in a folder. Malformed JSON is an error, since `dotnet test` does not work with it.
    pub fn nearest(folder: &Utf8Path) -> Result<Self> {
        let Some(file) = Self::folder_of_nearest(folder).map(|folder| folder.join(NAME)) else {
            return Ok(Self::default());
        };
        let json: Value = sys::read_settings(&file)?;
        let runner = json["test"]["runner"].as_str().unwrap_or_default();
        Ok(Self {
            has_sdk_paths: json["sdk"]["paths"].is_array(),
            selects_testing_platform: runner.eq_ignore_ascii_case("Microsoft.Testing.Platform"),
            file: Some(file),
        })
    }
}
