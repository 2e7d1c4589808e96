use super::*;
use crate::{formats::policy::InputPolicy, sys::decode_settings};

const EVERY_TEST: [&str; 2] = ["Lib.Tests TopLevelTestFallback", "Other.Tests TopLevelTestFallback"];

fn configured(policy: &str, rules: &str) -> World {
    let exceptions = format!(r#"{{"rules": [{rules}]}}"#);
    let settings = Settings {
        policy: decode_settings("policy.json".into(), policy.as_bytes()).unwrap(),
        exceptions: decode_settings("exceptions.json".into(), exceptions.as_bytes()).unwrap(),
    };
    World { settings, ..World::new() }
}

/// The files among these that the settings take out of the plan.
fn ignored(world: &mut World, paths: &[&str]) -> Vec<String> {
    paths.iter().for_each(|path| world.edit(path, "1", "2"));
    let Ownership { impact, report, .. } = world.resolve();
    assert!(impact.data.iter().all(|data| !report.ignored_inputs.contains(&data.file)));
    report.ignored_inputs.iter().map(RepoPath::to_string).collect()
}

#[test]
fn control_plane_paths_cover_only_scripts_and_settings_of_the_infrastructure() {
    let mut world = configured(r#"{"controlPlanePaths": ["**", "!eng/data/**", "eng/data/ci.yml"]}"#, "");
    let paths = ["eng/a.ps1", "eng/data/b.json", "eng/data/ci.yml", "eng/c.props", "src/d.json", ".etp/partition.json"];
    assert_eq!(ignored(&mut world, &paths), ["eng/a.ps1", "eng/data/ci.yml"]);
    assert_eq!(world.affected(), EVERY_TEST);
}

#[test]
fn neutral_files_keep_their_effect_on_a_build_and_on_a_declared_consumer() {
    let rule = r#"{"paths": ["docs/api.md"], "projects": ["other.tests"]}"#;
    let mut world = configured(r#"{"markdownAffectsTests": false, "ignoredPaths": ["package.json"]}"#, rule);
    world.item("Lib", "None", "help.md", true);
    let paths = ["README.md", "docs/api.md", "help.md", "package.json"];
    assert_eq!(ignored(&mut world, &paths), ["README.md", "package.json"]);
    assert_eq!(world.affected(), ["Lib project-input", "Other.Tests declared-input-consumer"]);
    assert_eq!(world.resolve().report.input_outcomes[3].rule.as_deref(), Some("ignoredPaths: package.json"));
}

#[test]
fn ignored_extensions_spare_copies_but_not_compiler_inputs_or_deletions() {
    let mut world = configured(r#"{"ignoredExtensions": [".MD"]}"#, "");
    world.item("Lib", "None", "copied.md", true);
    world.item("Other", "EmbeddedResource", "embedded.md", false);
    world.edit("gone.md", "1", "");
    assert_eq!(ignored(&mut world, &["copied.md", "embedded.md", "a.txt"]), ["copied.md"]);
    assert_eq!(world.affected(), ["Other project-input"]);
    world.settings = configured(r#"{"unevaluatedIgnoredExtensions": ["md"]}"#, "").settings;
    assert_eq!(ignored(&mut world, &[]), ["copied.md", "embedded.md", "gone.md"]);
    assert_eq!(world.affected(), NOTHING);
}

#[test]
fn bad_values_are_refused_on_their_line() {
    for (text, expected) in [
        ("{\n\"ignoredExtensions\": [\".cs\"]}", "line 2: `.cs` cannot be ignored"),
        ("{\"controlPlanePaths\": [\n\n\"!eng/[\"]}", "line 3: `eng/[` is not a valid glob"),
        ("{\n\"schemaVersion\": \"etp.ci-lane-policy.v2\"}", "line 2: unknown value"),
    ] {
        let message = decode_settings::<InputPolicy>("p.json".into(), text.as_bytes()).unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn test_settings_affect_every_test_project_unless_they_have_an_owner() {
    let rule = r#"{"paths": ["eng/other.runsettings"], "projects": ["tests/Other.Tests/*.csproj"]}"#;
    let mut world = configured(r#"{"testExecutionInputPaths": ["eng/compose.*"]}"#, rule);
    assert_eq!(world.affected_by("ci.RunSettings", "1", "2"), EVERY_TEST);
    assert_eq!(world.affected_by("eng/compose.yml", "1", "2"), EVERY_TEST);
    assert_eq!(world.affected_by("eng/compose.cs", "1", "2"), NOTHING);
    assert_eq!(world.affected_by("eng/other.runsettings", "1", "2"), ["Other.Tests declared-input-consumer"]);
    assert_eq!(world.affected_by("tests/Lib.Tests/testconfig.json", "1", ""), ["Lib.Tests test-execution-config"]);
}

#[test]
fn a_consumer_that_is_no_project_widens_and_is_reported() {
    let mut world = configured("{}", r#"{"paths": ["data/", "dta/*"], "projects": ["Renamed.Tests"]}"#);
    world.edit("data/a.csv", "1", "2");
    assert_eq!(world.affected().len(), 2);
    let notes = world.resolve().report.input_notes;
    assert!(notes[0].ends_with("dta/* matches no file") && notes[1].ends_with("Renamed.Tests matches no project"));
}
