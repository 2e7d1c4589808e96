//! Ownership of files that are not C#, against real git and MSBuild.

use std::collections::BTreeSet;

use etp::formats::{
    inputs::{InputOutcome, InputReason, RecordFault},
    selection::SelectionManifest,
};

use crate::support::{Outcome, Repo, selected};

const LIB: &str = "src/Lib/Lib.csproj";
const OTHER: &str = "src/Other/Other.csproj";
const CENTRAL: &str = "Directory.Packages.props";

/// The sample, with these files added to its base.
fn repo_with(files: &str) -> Repo {
    let repo = Repo::sample();
    repo.lay_out(files).commit("more");
    repo
}

/// For each changed file, the projects that it reaches directly.
fn owners(manifest: &SelectionManifest) -> Vec<String> {
    let row = |input: &InputOutcome| {
        let projects: Vec<_> = input.projects.iter().map(|path| path.file_stem()).collect();
        format!("{}: {}", input.path, projects.join(" ")).trim_end().to_owned()
    };
    manifest.inputs.input_outcomes.iter().map(row).collect()
}

/// Plans the change, and then takes it back.
fn owners_after(repo: &Repo, change: &str) -> Vec<String> {
    let found = owners(&repo.lay_out(change).plan(&[]));
    repo.git(&["stash", "--include-untracked"]);
    found
}

const INPUTS: &str = include_str!("../../fixtures/ownership/inputs.txt");
const PACKAGES: &str = include_str!("../../fixtures/ownership/packages.txt");

/// The fixture lists each file with its owners, and must get that answer whether the files change, go or come.
#[test]
fn inputs_reach_the_projects_that_read_them() {
    let expected: Vec<&str> = INPUTS.lines().filter_map(|line| line.strip_prefix("> ")).collect();
    let paths: Vec<&str> = expected.iter().map(|row| row.split(':').next().unwrap()).collect();
    let repo = Repo::sample();
    repo.lay_out(INPUTS);
    let write_all = |version: u8| {
        for path in &paths {
            repo.write(path, format!("<Project><PropertyGroup><V>{version}</V></PropertyGroup></Project>"));
        }
    };
    let sorted = |rows: &[&str]| rows.iter().map(ToString::to_string).collect::<BTreeSet<_>>();
    let assert_owners = |when| assert_eq!(BTreeSet::from_iter(owners(&repo.plan(&[]))), sorted(&expected), "{when}");

    write_all(1);
    repo.commit("inputs");
    write_all(2);
    assert_owners("edited");
    for path in &paths {
        repo.delete(path);
    }
    assert_owners("deleted");
    repo.commit("no inputs");
    write_all(1);
    assert_owners("added");
}

#[test]
fn package_versions_reach_their_consumers() {
    let repo = repo_with(PACKAGES);
    let bump = |file: &str, old: &str| owners_after(&repo, &format!("-- edit {file} --\n- {old}\n+ 9.9.9\n"));
    assert_eq!(bump("eng/Versions.props", "1.0.1"), ["eng/Versions.props: Lib"], "through a property");
    assert_eq!(bump(CENTRAL, "1.0.2"), ["Directory.Packages.props: Lib"], "a nested file overrides it");
    assert_eq!(bump(CENTRAL, "1.0.3"), ["Directory.Packages.props:"], "for another framework");
    assert_eq!(bump(CENTRAL, "1.0.4"), ["Directory.Packages.props: Other"], "referenced in Release");

    let manifest = repo.edit("eng/Versions.props", "1.0.1", "2.0.0").plan(&[]);
    let [change] = &manifest.inputs.central_package_changes[..] else { panic!("{:?}", manifest.inputs) };
    assert_eq!((change.base_version.as_deref(), change.head_version.as_deref()), (Some("1.0.1"), Some("2.0.0")));
    assert_eq!(selected(&manifest), ["project:tests/Lib.Tests/Lib.Tests.csproj"]);
    assert!(repo.etp(&["plan"]).stdout.contains("ByProperty 1.0.1 -> 2.0.0: affects Lib"));
}

#[test]
fn saving_build_files_in_another_form_selects_nothing() {
    let repo = Repo::sample();
    for path in [LIB, CENTRAL, "Directory.Build.props"] {
        let text = format!("\u{feff}<!-- tidied -->\n{}", repo.read(path)).replace('\n', "\r\n").replace("  ", "\t");
        repo.write(path, text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    }
    let manifest = repo.plan(&[]);
    assert_eq!((manifest.changed_files.len(), manifest.affected_projects.len(), manifest.selections.len()), (3, 0, 0));
}

#[test]
fn a_moved_project_affects_itself_and_those_who_referenced_it() {
    let repo = Repo::sample();
    repo.git(&["mv", "src/Other", "src/Moved"]);
    let manifest = repo.plan(&[]);
    assert!(owners(&manifest).contains(&format!("{OTHER}: Other.Tests")), "{:?}", owners(&manifest));
    assert_eq!(selected(&manifest), ["project:tests/Other.Tests/Other.Tests.csproj"]);
}

#[cfg(unix)]
#[test]
fn a_file_behind_a_linked_folder_reaches_the_project_that_copies_it() {
    let repo = repo_with("-- schemas/order.json --\n{}\n");
    let copying = r#"<ItemGroup><None Update="Schemas/*.json" CopyToOutputDirectory="Always" /></ItemGroup></Project>"#;
    std::os::unix::fs::symlink("../../schemas", repo.path().join("src/Lib/Schemas")).unwrap();
    repo.edit(LIB, "</Project>", copying).commit("link");
    assert_eq!(owners_after(&repo, "-- schemas/refund.json --\n{}\n"), ["schemas/refund.json: Lib"]);
    assert_eq!(owners_after(&repo, "-- delete src/Lib/Schemas --\n"), ["src/Lib/Schemas: Lib"]);
}

#[test]
fn the_manual_has_every_reason_code() {
    let manual = concat!(
        include_str!("../../docs/selection.md"),
        include_str!("../../docs/settings.md"),
        include_str!("../../docs/results.md")
    );
    let codes =
        InputReason::ALL.iter().map(|reason| reason.code()).chain(RecordFault::ALL.iter().map(|fault| fault.code()));
    let missing: Vec<_> = codes.filter(|code| !manual.contains(&format!("`{code}`"))).collect();
    assert_eq!(missing, [""; 0]);
}

#[test]
fn settings_are_read_as_editors_save_them_and_refused_with_a_line() {
    let repo = repo_with("-- docs/api.md --\n1\n-- eng/deploy.sh --\n1\n");
    let policy =
        "\u{feff}// ours\r\n{\"ControlPlanePaths\": [\"eng\\\\**\", \"ci/**\",], \"MARKDOWNAFFECTSTESTS\": false}";
    std::fs::write(repo.scratch("policy.json"), policy).unwrap();
    let exceptions = "\u{feff}{\"Rules\": [{\"Paths\": [\"DOCS/\"], \"Projects\": [\"other.tests\"]}, /* more */]}";
    let wide: Vec<u8> = exceptions.encode_utf16().flat_map(u16::to_be_bytes).collect();
    repo.write("eng/etp-input-exceptions.json", wide).commit("exceptions");
    repo.write("docs/api.md", "2").write("eng/deploy.sh", "2").write("NOTES.md", "new");

    let flags = ["--input-policy", "../policy.json"];
    let manifest = repo.plan(&flags);
    assert_eq!(selected(&manifest), ["project:tests/Other.Tests/Other.Tests.csproj"]);
    assert_eq!(manifest.inputs.ignored_inputs, ["NOTES.md".into(), "eng/deploy.sh".into()]);
    assert_eq!(manifest.inputs.input_policy.unwrap().sha256, etp::sys::Digest::of(policy));
    let summary = repo.etp(&["plan", flags[0], flags[1]]).succeeds().stdout;
    assert!(summary.contains(r"ignored by controlPlanePaths: eng\**") && summary.contains("ci/** matches no file"));

    std::fs::write(repo.scratch("policy.json"), "{\n\"ignoredPath\": []}").unwrap();
    repo.etp(&["prepare", flags[0], flags[1]]).refuses_with("policy.json: line 2: unknown key `ignoredPath`");
    repo.write("eng/etp-input-exceptions.json", "{\"rules\": [\n{\"paths\": [\"a/[\"], \"projects\": []}]}");
    repo.etp(&["plan"]).refuses_with("eng/etp-input-exceptions.json: line 2: `a/[` is not a valid glob");
}

const READER: &str = r#"-- data/rates.csv --
1
-- tests/Lib.Tests/RatesTests.cs --
public class RatesTests
{
    [Fact] public void HasRates() => Assert.NotEmpty(File.ReadAllText("../../../../../data/rates.csv"));
}
"#;

#[test]
fn a_reviewed_record_narrows_a_reader_until_it_is_stale() {
    const RECORDS: &str = "eng/etp-input-ownership.json";
    let (repo, reader) = (repo_with(READER), ["method:RatesTests.HasRates()"]);
    let draft = repo.etp(&["ownership", "draft", "tests/Lib.Tests/RatesTests.cs"]).succeeds().stdout;
    repo.write(RECORDS, format!("{{\"Records\": [{draft},]}}"));
    assert_eq!(repo.etp(&["ownership", "check"]).code, 1, "a draft is not a review");

    repo.edit(RECORDS, "\"inputs\": []", "\"inputs\": [\"data/\"]").edit(
        RECORDS,
        "\"reason\": \"",
        "\"reason\": \"read",
    );
    repo.edit(RECORDS, "Lib.Tests/RatesTests.cs", r"lib.tests\\ratestests.cs");
    repo.edit(RECORDS, "\"emptyEnv\": []", "\"emptyEnv\": [\"RATES\"]").commit("reviewed");
    repo.etp(&["ownership", "check"]).succeeds();
    assert_eq!(Outcome::of(repo.command().args(["ownership", "check"]).env("RATES", "x")).code, 1);
    repo.write(".etp/partition-settings.json", r#"{"testEnvironmentVariables": {"RATES": "x"}}"#);
    assert!(repo.etp(&["ownership", "check"]).stdout.contains("partition-settings.json may set RATES"));
    repo.git(&["clean", "--quiet", "--force", ".etp"]);
    let manifest = repo.write("README.md", "new").plan(&[]);
    assert_eq!((selected(&manifest).len(), manifest.inputs.checked_input_owners.len()), (0, 1));
    assert_eq!(selected(&repo.write("data/new.csv", "2").plan(&[])), reader);

    repo.edit("tests/Lib.Tests/RatesTests.cs", "data/rates.csv", "README.md").commit("reads more");
    let manifest = repo.write("README.md", "newer").plan(&[]);
    assert_eq!(selected(&manifest), reader);
    assert_eq!(manifest.inputs.rejected_input_owners[0].reason, RecordFault::StaleSources);

    let manifest = repo.write(RECORDS, "{\n\"record\": []}").plan(&[]);
    assert_eq!(selected(&manifest), reader);
    assert!(manifest.inputs.rejected_input_owners[0].detail.contains("line 2: unknown key `record`"));
    repo.etp(&["ownership", "check"]).refuses_with("line 2: unknown key `record`");
    repo.etp(&["ownership", "draft", "README.md"]).refuses_with("no project compiles README.md");
}

#[test]
fn a_what_if_needs_no_diff_and_a_budget_only_widens() {
    let repo = Repo::sample();
    repo.write("src/Other/Greeter.cs", "// a real change, which a what-if leaves out");
    let what_if = ["--assume-changed", "src/Lib/Prices.cs"];
    let manifest = repo.plan(&what_if);
    assert!(manifest.inputs.changes_assumed);
    assert_eq!(selected(&manifest), ["method:Lib.Tests.PricesTests.Halves()", "method:Lib.Tests.PricesTests.Taxes()"]);
    let manifest = repo.plan(&[what_if[0], what_if[1], "--max-selected-methods-before-fallback", "1"]);
    assert_eq!(selected(&manifest), ["project:tests/Lib.Tests/Lib.Tests.csproj"]);
    repo.etp(&["plan", "--assume-changed", "Lib", "Libb"]).refuses_with("`Libb` matches no file");
}

#[test]
fn project_lists_are_what_dotnet_takes() {
    let repo = Repo::sample();
    repo.write("App.slnx", format!(r#"<Solution><Project Path="{LIB}" /><Project Path="{OTHER}" /></Solution>"#));
    let list =
        |flags: &[&str]| repo.etp(&[&["plan", "--assume-changed", "Lib", "--format"], flags].concat()).succeeds();
    assert_eq!(list(&["text"]).stdout, format!("{LIB}\ntests/Lib.Tests/Lib.Tests.csproj\n"));
    let rows: serde_json::Value = serde_json::from_str(&list(&["json"]).stdout).unwrap();
    assert_eq!((&rows[1]["Name"], &rows[1]["HasSelectedTests"]), (&"Lib.Tests".into(), &true.into()));

    list(&["traversal", "--output", "out/affected.proj"]);
    assert!(repo.read("out/affected.proj").contains(r#"<ProjectReference Include="../src/Lib/Lib.csproj" />"#));
    assert!(list(&["slnf", "--output", "out/affected.slnf"]).stderr.contains("Lib.Tests.csproj"));
    repo.dotnet(&["restore", "out/affected.slnf"]).succeeds();
    assert!(repo.path().join("src/Lib/obj").exists() && !repo.path().join("src/Other/obj").exists());
}
