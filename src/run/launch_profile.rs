//! The profile of launchSettings.json that `dotnet test` applies on Microsoft Testing Platform.

use std::{cell::RefCell, collections::BTreeMap, env};

use camino::Utf8Path;
use jsonc_parser::{CollectOptions, ParseOptions, common::Ranged};
use serde::Deserialize;

use super::command_line;
use crate::sys;

#[derive(Debug, Default, PartialEq)]
pub struct LaunchProfile {
    pub arguments: Vec<String>,
    pub variables: Vec<(String, String)>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Written {
    command_line_args: Option<String>,
    environment_variables: BTreeMap<String, String>,
}

impl LaunchProfile {
    /// Empty if the project has none. `dotnet test` only warns of a file that it cannot read, and the error says so.
    pub fn find(project: &Utf8Path, folder: Option<&str>) -> Result<Self, String> {
        Self::find_with(project, folder, |name| env::var(name).ok())
    }

    /// The variables whose values it takes in.
    pub fn named_variables(project: &Utf8Path, folder: Option<&str>) -> Vec<String> {
        let names = RefCell::new(Vec::new());
        let _ = Self::find_with(project, folder, |name| {
            names.borrow_mut().push(name.to_owned());
            env::var(name).ok()
        });
        names.into_inner()
    }

    fn find_with(
        project: &Utf8Path,
        folder: Option<&str>,
        variable: impl Fn(&str) -> Option<String>,
    ) -> Result<Self, String> {
        let usual = if project.extension() == Some("vbproj") { "My Project" } else { "Properties" };
        let folder = project.with_file_name(folder.unwrap_or(usual).replace('\\', "/"));
        let files = [folder.join("launchSettings.json"), project.with_extension("run.json")];
        let Some(file) = files.iter().find(|file| file.is_file()) else { return Ok(Self::default()) };
        let bytes = sys::read_settings_bytes(file).map_err(|error| error.to_string())?;
        Self::parse(&sys::decode_text(&bytes), variable).map_err(|problem| {
            format!("{file}: {problem}; as under `dotnet test`, the tests run without it until it is corrected")
        })
    }

    fn parse(text: &str, variable: impl Fn(&str) -> Option<String>) -> Result<Self, String> {
        let parsed = jsonc_parser::parse_to_ast(text, &CollectOptions::default(), &ParseOptions::default())
            .map_err(|error| format!("not valid JSON ({error})"))?;
        let root = parsed.value.as_ref().and_then(|root| root.as_object());
        let profiles = root.and_then(|root| root.get_object("profiles")).ok_or("it has no profiles")?;
        for profile in profiles.properties.iter().filter_map(|property| property.value.as_object()) {
            match profile.get_string("commandName").map(|name| name.value.as_ref()) {
                Some("Project") => {}
                // It is the first profile that the SDK knows, and gives tests nothing.
                Some("Executable") => break,
                _ => continue,
            }
            // The SDK allows comments and trailing commas around a profile, but not inside it.
            let written: Written = serde_json::from_str(&text[profile.start()..profile.end()])
                .map_err(|error| format!("its first profile is not plain JSON ({error} of the profile)"))?;
            let arguments = expand(&written.command_line_args.unwrap_or_default(), &variable);
            let variables = written.environment_variables.into_iter();
            return Ok(Self {
                arguments: command_line::split(&arguments),
                variables: variables.map(|(name, value)| (name, expand(&value, &variable))).collect(),
            });
        }
        Ok(Self::default())
    }
}

/// Replaces each `%NAME%` whose variable is set.
fn expand(text: &str, variable: impl Fn(&str) -> Option<String>) -> String {
    let mut expanded = String::new();
    let mut rest = text;
    while let Some((before, after)) = rest.split_once('%') {
        expanded.push_str(before);
        rest = after;
        if let Some((name, tail)) = after.split_once('%')
            && let Some(value) = variable(name)
        {
            expanded.push_str(&value);
            rest = tail;
        } else {
            expanded.push('%');
        }
    }
    expanded + rest
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(profiles: &str) -> Result<LaunchProfile, String> {
        let text = format!("{{ // Ours.\r\n\"profiles\": {{ {profiles}, }} }}");
        LaunchProfile::parse(&text, |name| (name == "SET").then(|| "é".to_owned()))
    }

    #[test]
    fn the_first_profile_that_the_sdk_knows_counts() {
        let project = r#""z": {"commandName": "Project", "commandLineArgs": "-a \"b %SET%\"",
                               "environmentVariables": {"A": "5%UNSET%SET%%"}}"#;
        let profile =
            parse(&format!(r#""y": {{"commandName": "Docker"}}, {project}, "a": {{"commandName": "Project"}}"#));
        let variables = vec![("A".to_owned(), "5%UNSETé%".to_owned())];
        assert_eq!(profile, Ok(LaunchProfile { arguments: vec!["-a".into(), "b é".into()], variables }));
        assert_eq!(parse(&format!(r#""y": {{"commandName": "Executable"}}, {project}"#)), Ok(LaunchProfile::default()));
        assert!(parse(r#""a": {"commandName": "Project",}"#).unwrap_err().contains("trailing comma"));
    }
}
