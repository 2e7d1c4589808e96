use super::*;

const LIB: &str = r#"<Project Path="src/Lib/Lib.csproj" />"#;
const TESTS: &str = r#"<Project Path="tests\Lib.Tests\Lib.Tests.csproj" />"#;
const OTHER: &str = r#"<Project Path="src/other/other.csproj" />"#;
const MEMBERS: [&str; 2] = ["Lib solution-member-impact", "Lib.Tests solution-member-impact"];

/// What it affects to turn a solution of Lib and its tests into this one.
fn after(entries: &[&str]) -> Vec<String> {
    let solution = |entries: &[&str]| format!("<Solution>{}</Solution>", entries.concat());
    World::new().affected_by("App.slnx", &solution(&[LIB, TESTS]), &solution(entries))
}

#[test]
fn folders_items_and_order_affect_nothing() {
    assert_eq!(after(&["<Folder Name='/t/'>", TESTS, "</Folder><!-- c -->", LIB]), NOTHING);
    assert_eq!(after(&[LIB, TESTS, "<Folder Name='/i/'><File Path='a.md'/></Folder>"]), NOTHING);
}

#[test]
fn an_entry_affects_its_own_project() {
    assert_eq!(after(&[LIB, TESTS, OTHER]), ["Other solution-entry-added"]);
    assert_eq!(after(&[TESTS]), ["Lib solution-entry-removed"]);
    assert_eq!(after(&[LIB]), NOTHING);
}

#[test]
fn settings_affect_the_members() {
    assert_eq!(after(&[LIB, TESTS, "<Configurations><Platform Name='x64'/></Configurations>"]), MEMBERS);
    assert_eq!(after(&[TESTS, &LIB.replace("/>", "><Build Project='false'/></Project>")]), MEMBERS);
    assert_eq!(after(&[LIB, TESTS, "<Project Path='native/a.vcxproj'/>"]).len(), 2);
}

#[test]
fn what_is_not_understood_affects_every_project() {
    for odd in ["<Future/>", "text", LIB, "<Project Path='$(Root)/a.csproj'/>", "<Folder>"] {
        let affected = after(&[LIB, TESTS, odd]);
        assert_eq!(affected.iter().filter(|line| line.ends_with("evaluation-incomplete")).count(), 4, "{odd}");
    }
}

const CLASSIC: &str = "\u{feff}\r\nMicrosoft Visual Studio Solution File, Format Version 12.00\r\n# Visual Studio Version 17\r\n\
VisualStudioVersion = 17.0\r\n\
Project(\"{FAE04EC0}\") = \"Lib\", \"src\\Lib\\Lib.csproj\", \"{a1}\"\r\nEndProject\r\n\
Project(\"{FAE04EC0}\") = \"Lib.Tests\", \"tests\\Lib.Tests\\Lib.Tests.csproj\", \"{A2}\"\r\nEndProject\r\n\
Global\r\n\tGlobalSection(ProjectConfigurationPlatforms) = postSolution\r\n\
\t\t{A1}.Debug|Any CPU.ActiveCfg = Debug|Any CPU\r\n\tEndGlobalSection\r\nEndGlobal\r\n";

#[test]
fn a_classic_solution_is_read_entry_by_entry() {
    let edited = |old: &str, new: &str| World::new().affected_by("App.sln", CLASSIC, &CLASSIC.replacen(old, new, 1));
    let folder = "Project(\"{2150E333-8FDC-42A3-9474-1A3956D46DE8}\") = \"src\", \"src\", \"{F}\"\nEndProject\n\
                  Global\nGlobalSection(NestedProjects) = preSolution\n{A1} = {F}\nEndGlobalSection\n";
    let other = "Project(\"{F}\") = \"Other\", \"src\\Other\\Other.csproj\", \"{A3}\"\nEndProject\nGlobal\n";
    let dependency = "ProjectSection(ProjectDependencies) = postProject\n{A2} = {A2}\nEndProjectSection\nEndProject";
    assert_eq!(edited("Global\r\n", folder), NOTHING);
    assert_eq!(edited("= 17.0", "= 18.0"), NOTHING);
    assert_eq!(edited("Global\r\n", other), ["Other solution-entry-added"]);
    assert_eq!(edited("= Debug|Any CPU", "= Release|Any CPU"), MEMBERS);
    assert_eq!(edited("EndProject", dependency), MEMBERS);
    assert_eq!(edited("Global\r\n", "<<<<<<< HEAD\nGlobal\n").len(), 4);
}

#[test]
fn a_filter_names_projects_from_its_solution() {
    let filter = |projects: &str| format!(r#"{{"Solution": {{"path": "..\\App.slnx", "projects": [{projects}]}}}}"#);
    let affected = World::new().affected_by("ci/App.slnf", &filter(""), &filter(r#""src\\Lib\\Lib.csproj","#));
    assert_eq!(affected, ["Lib solution-entry-added"]);
}

#[test]
fn each_entry_is_reported() {
    let mut world = World::new();
    world.edit("App.slnx", &format!("<Solution>{TESTS}</Solution>"), &format!("<Solution>{LIB}</Solution>"));
    let changes = world.resolve().report.solution_changes;
    let rows =
        changes.iter().map(|row| (row.entry.as_ref().unwrap().file_stem(), row.classification, row.projects.len()));
    let expected = [("Lib", InputReason::SolutionEntryAdded, 1), ("Lib.Tests", InputReason::SolutionEntryRemoved, 0)];
    assert_eq!(Vec::from_iter(rows), expected);
}
