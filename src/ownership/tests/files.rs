use super::*;
use crate::{formats::inputs::Outcome, model::project::Package};

#[test]
fn an_edit_of_csharp_reads_only_neutral_resources_and_evaluates_nothing() {
    let mut world = World::new();
    for path in ["src/Lib/Texts.resx", "src/Lib/Texts.fr.resx", "eng/release.sh"] {
        world.file(path, "text");
    }
    world.edit("src/Lib/Sums.cs", "1", "2");
    let Ownership { impact, report, recompile } = world.resolve();
    assert_eq!((impact.projects.len(), impact.sources.len(), impact.data.len()), (0, 1, 1));
    assert_eq!(report.input_outcomes[0].outcome, Outcome::Code);
    assert_eq!((world.reads.get(), world.evaluated.get(), recompile.len()), (1, 0, 0));
}

#[test]
fn a_moved_source_leaves_one_project_and_joins_another() {
    let mut world = World::new();
    world.edit("src/Lib/Job.cs", "job", "");
    world.edit("src/Other/Job.cs", "", "job");
    let sources = world.resolve().impact.sources;
    let sides = sources.iter().map(|found| (world.graph[found.project].path.file_stem(), found.at_base, found.at_head));
    assert_eq!(Vec::from_iter(sides), [("Lib", true, false), ("Other", false, true)]);
}

#[test]
fn a_file_that_no_build_reads_goes_to_the_readers_alone() {
    let mut world = World::new();
    world.item("Lib", "None", "README.md", false);
    world.mention("Lib", MentionPlace::Property, "PackageReadmeFile", "README.md");
    world.project("Lib").probes.push(Pattern::new("README.md"));
    for path in ["README.md", "src/Lib/notes.txt", ".github/workflows/ci.yml", ".config/dotnet-tools.json"] {
        world.edit(path, "1", "2");
    }
    let Ownership { impact, report, .. } = world.resolve();
    assert_eq!((impact.projects.len(), impact.data.len()), (0, 4));
    assert!(report.input_outcomes.iter().all(|input| input.outcome == Outcome::Readers));
    assert_eq!(report.input_outcomes[1].reasons, [InputReason::Workflow, InputReason::NoKnownConsumer]);
}

#[test]
fn comments_and_layout_of_build_files_affect_nothing() {
    let mut world = World::new();
    let project = "<Project><PropertyGroup><A>1</A></PropertyGroup></Project>";
    let tidied =
        "<Project>\r\n <!-- a -->\r\n <PropertyGroup Label='x'> <A>1</A> </PropertyGroup><ItemGroup/></Project>";
    for (path, before, after) in [
        ("src/Lib/Lib.csproj", project, tidied),
        ("global.json", r#"{"sdk":{"version":"1"}}"#, "// pinned\n{ \"sdk\": { \"version\": \"1\" } }"),
        ("NuGet.Config", "<configuration/>", "<configuration>\n<!-- none -->\n</configuration>"),
        (".editorconfig", "[*]\na = b", "# style\n[*]\n\n  a = b\n"),
        ("Directory.Build.rsp", "-m", "# faster\r\n-m\r\n"),
    ] {
        assert_eq!(world.affected_by(path, before, after), NOTHING, "{path}");
        assert_ne!(world.affected_by(path, before, &format!("{after}\nx")), NOTHING, "{path}");
    }
}

#[test]
fn a_comment_counts_where_the_build_file_is_also_a_resource() {
    let mut world = World::new();
    world.item("Other", "EmbeddedResource", "src/Lib/Lib.csproj", false);
    let affected = world.affected_by("src/Lib/Lib.csproj", "<Project />", "<Project /><!-- a -->");
    assert_eq!(affected, ["Other project-input"]);
}

#[test]
fn malformed_xml_affects_its_readers_and_says_why() {
    let mut world = World::new();
    world.project("Lib").imports.push("eng/a.props".into());
    world.edit("eng/a.props", "<Project />", "<Project>\n<A></Project>");
    let Ownership { impact, report, recompile } = world.resolve();
    assert!(impact.projects[0].detail.contains("malformed XML at line 2"), "{:?}", impact.projects);
    assert!(report.input_outcomes[0].reasons.contains(&InputReason::BuildFileMalformed));
    assert_eq!(recompile, [RepoPath::new("src/Lib/Lib.csproj")]);
}

#[test]
fn folder_wide_files_affect_the_projects_below_them() {
    let mut world = World::new();
    assert_eq!(world.affected_by("src/nuget.config", "", "<a/>"), ["Lib global-build-file", "Other global-build-file"]);
    assert_eq!(world.affected_by("../global.json", "{}", "").len(), 4);
    assert_eq!(world.affected_by("samples/global.json", "{}", ""), NOTHING);
    world.project("Other").sources.push("common/Linked.cs".into());
    assert_eq!(world.affected_by("common/.editorconfig", "a", "b"), ["Other analyzer-config"]);
}

#[test]
fn a_probe_counts_when_its_file_or_folder_comes_or_goes() {
    let mut world = World::new();
    world.project("Lib").probes.extend(["eng/x.props", "plugins"].map(Pattern::new));
    assert_eq!(world.affected_by("eng/x.props", "<Project />", ""), ["Lib build-import"]);
    assert_eq!(world.affected_by("plugins/first.bin", "", "1"), ["Lib build-import"]);
    world.file("plugins/first.bin", "1");
    assert_eq!(world.affected_by("plugins/second.bin", "", "2"), NOTHING);
}

#[test]
fn a_file_that_a_property_function_reads_is_an_input() {
    let mut world = World::new();
    world.project("Lib").probes.push(Pattern::new("VERSION"));
    assert_eq!(world.affected_by("VERSION", "1", "2"), NOTHING);
    world.file("src/Lib/Lib.csproj", "<Project><V>$([System.IO.File]::ReadAllText('../../VERSION'))</V></Project>");
    assert_eq!(world.affected_by("VERSION", "1", "2"), ["Lib named-build-input"]);
    assert_eq!(world.affected_by("notes.txt", "1", "2"), NOTHING);
    world.project("Lib").reads_unnamed_files = true;
    assert_eq!(world.affected_by("notes.txt", "1", "2"), ["Lib named-build-input"]);
    assert_eq!(world.affected_by("src/Lib/Sums.cs", "1", "2"), NOTHING);
}

#[test]
fn a_target_reads_the_files_and_folders_that_it_names_but_not_the_whole_repository() {
    let mut world = World::new();
    for pattern in ["", "src", "src/Lib", "schemas", "data/*.csv"] {
        world.mention("Lib", MentionPlace::Target, "Generate", pattern);
    }
    assert_eq!(world.affected_by("schemas/v1/a.json", "1", "2"), ["Lib named-build-input"]);
    assert_eq!(world.affected_by("data/a.csv", "1", ""), ["Lib named-build-input"]);
    assert_eq!(world.affected_by("src/Other/Words.cs", "1", "2"), NOTHING);
}

#[test]
fn files_named_by_other_inputs_are_followed_to_any_depth() {
    let mut world = World::new();
    world.item("Lib", "Protobuf", "protos/api.proto", false);
    world.file("protos/api.proto", r#"import "shared/money.proto";"#);
    world.file("shared/money.proto", r#"import "shared/unit.proto"; import "protos/api.proto";"#);
    world.file("scripts/unused.sh", "cat 'Read Me.md'");
    assert_eq!(world.affected_by("shared/unit.proto", "1", "2"), ["Lib named-build-input"]);
    assert_eq!(world.affected_by("Read Me.md", "1", "2"), NOTHING);
    world.mention("Other", MentionPlace::Target, "Stamp", "scripts/unused.sh");
    assert_eq!(world.affected_by("Read Me.md", "1", "2"), ["Other named-build-input"]);
}

#[test]
fn a_script_that_a_target_runs_may_read_a_compiled_source() {
    let mut world = World::new();
    world.file("eng/bind.sh", "grep const src/Lib/Sums.cs");
    assert_eq!(world.affected_by("src/Lib/Sums.cs", "1", "2"), NOTHING);
    world.mention("Other", MentionPlace::Target, "Bind", "eng/bind.sh");
    assert_eq!(world.affected_by("src/Lib/Sums.cs", "1", "2"), ["Other named-build-input"]);
}

#[test]
fn a_change_below_a_tool_affects_those_built_with_it() {
    let ways: [fn(&mut World); 4] = [
        |world| world.reference("Lib", "Gen", ReferenceKind::Analyzer),
        |world| world.mention("Lib", MentionPlace::UsingTask, "Stamp", "artifacts/bin/Gen/debug/Gen.dll"),
        |world| world.mention("Lib", MentionPlace::Target, "Run", "tools/Gen"),
        |world| world.item("Lib", "Analyzer", "tools/Gen/bin/Debug/Gen.dll", false),
    ];
    for use_tool in ways {
        let mut world = World::new();
        world.add_project("tools", "Gen");
        world.reference("Gen", "Other", ReferenceKind::Assembly);
        use_tool(&mut world);
        assert_eq!(world.affected_by("src/Other/Words.cs", "1", "2"), ["Lib build-tool"]);
        assert_eq!(world.affected_by("src/Lib/Sums.cs", "1", "2"), NOTHING);
    }
}

#[test]
fn a_file_that_a_build_tool_opens_affects_those_built_with_it() {
    let mut world = World::new();
    world.add_project("tools", "Gen");
    world.reference("Lib", "Gen", ReferenceKind::BuildOrder);
    world.project("Gen").sources.push("tools/Gen/Program.cs".into());
    world.file("tools/Gen/Program.cs", r#"File.ReadAllText("../../data/units.csv")"#);
    assert_eq!(world.affected_by("data/units.csv", "1", "2"), ["Gen named-build-input", "Lib build-tool"]);
}

#[test]
fn links_to_files_folders_and_links_are_followed() {
    let mut world = World::new();
    world.glob("Lib", "None", "src/Lib/data/**/*.json", true);
    world.links = vec![("src/Lib/data", "current"), ("current", "schemas/v2"), ("schemas/v2/loop", "schemas/v2")];
    assert_eq!(world.affected_by("schemas/v2/order.json", "1", "2"), ["Lib symbolic-link"]);
    assert_eq!(world.affected_by("schemas/v1/order.json", "1", "2"), NOTHING);
}

#[test]
fn a_link_that_is_redirected_or_deleted_affects_those_who_read_through_it() {
    let mut world = World::new();
    world.glob("Lib", "None", "src/Lib/data/**/*.json", true);
    world.file("schemas/v2/order.json", "{}");
    world.links = vec![("src/Lib/data", "schemas/v2")];
    assert_eq!(world.affected_by("src/Lib/data", "v1", "v2"), ["Lib symbolic-link"]);
    assert_eq!(world.affected_by("src/Lib/data", "v2", ""), ["Lib symbolic-link"]);
}

#[test]
fn a_broken_project_is_affected_unless_nothing_suggests_that_it_is_built() {
    let mut world = World::new();
    world.add_project("db", "Db");
    world.project("Db").failure = Some("no such import".to_owned());
    assert_eq!(world.affected(), NOTHING);
    assert_eq!(world.affected_by("db/Db/a.sql", "1", "2"), ["Db project-evaluation-failed"]);
    world.edit("README.md", "1", "2");
    assert_eq!(world.affected(), NOTHING);
    assert!(world.resolve().report.input_notes[0].contains("no such import"));
    world.file("App.slnx", r#"<Solution><Project Path="db\Db\Db.csproj" /></Solution>"#);
    assert_eq!(world.affected(), ["Db project-evaluation-failed"]);
}

#[test]
fn a_what_if_takes_files_folders_globs_and_project_names() {
    let mut world = World::new();
    world.file("src/Lib/Sums.cs", "1");
    let assume = |word: &str, here| {
        let changes = assumed_changes(&[word.to_owned()], here, &world.files(), &world.graph)?;
        Result::<Vec<String>>::Ok(changes.iter().map(|change| change.path.file_name().to_owned()).collect())
    };
    assert_eq!(assume(r"src\lib\sums.cs", "").unwrap(), ["Sums.cs"]);
    assert_eq!(assume("Sums.cs", "src/Lib").unwrap(), ["Sums.cs"]);
    assert_eq!(assume("src/Lib/", "tests").unwrap(), ["Lib.csproj", "Sums.cs"]);
    assert_eq!(assume("**/*.cs", "").unwrap(), ["Sums.cs"]);
    assert_eq!(assume("Other.Tests", "").unwrap(), ["Other.Tests.csproj"]);
    assert!(assume("**/.Tests.csproj", "").unwrap_err().to_string().contains("`**/.Tests.csproj` matches no"));
}

#[test]
fn a_program_that_a_build_runs_may_read_the_projects_folder() {
    let mut world = World::new();
    world.file("src/Lib/Lib.csproj", "<Project><Target><Exec Command='dotnet make' /></Target></Project>");
    assert_eq!(world.affected_by("src/Lib/words.txt", "1", "2"), ["Lib named-build-input"]);
    assert_eq!(world.affected_by(".config/dotnet-tools.json", "1", "2"), ["Lib build-tool"]);
}

#[test]
fn a_submodule_that_cannot_be_listed_affects_those_who_reach_into_it() {
    let mut world = World::new();
    world.glob("Other", "Compile", "vendor/src/*.cs", false);
    assert_eq!(world.affected_by("vendor", "1", "2"), ["Other project-input"]);
}

#[test]
fn an_assembly_copied_by_hand_counts_only_for_a_project_that_tests_need() {
    let mut world = World::new();
    world.add_project("fuzz", "Fuzz");
    world.item("Fuzz", "Reference", "fuzz/Fuzz/Lib.dll", false);
    world.item("Other", "Reference", "src/Other/Lib.dll", false);
    assert_eq!(world.affected_by("src/Lib/Sums.cs", "1", "2"), ["Other build-tool"]);
}

#[test]
fn a_packages_settings_affect_its_users() {
    let mut world = World::new();
    world.project("Lib").packages.push(Package { id: "Nerdbank.GitVersioning".to_owned(), ..Package::default() });
    assert_eq!(world.affected_by("version.json", "1", "2"), ["Lib convention-input"]);
}

#[test]
fn a_content_root_spares_documents_unless_the_application_names_them() {
    let mut world = World::new();
    world.project("Lib").properties.insert("UsingMicrosoftNETSdkWeb".into(), "true".into());
    world.glob("Lib", "None", "src/Lib/**/*.md", false);
    for path in ["src/Lib/Pages/rate.md", "src/Lib/Data/license-tiers.txt"] {
        assert_eq!(world.affected_by(path, "1", "2"), ["Lib convention-input"], "{path}");
    }
    let named = ["src/Lib/Terms.md", "src/Lib/docs/intro.md", "src/Lib/.data/seed.json"];
    for path in named {
        assert_eq!(world.affected_by(path, "1", "2"), NOTHING, "{path}");
    }
    world.project("Lib").sources.push("src/Lib/Program.cs".into());
    world.file("src/Lib/Program.cs", r#"Read($"{root}/{page}.md"); Link("https://example.org/README.md");"#);
    world.file("src/Lib/appsettings.json", r#"{ "Seed": ".data/seed.json" }"#);
    for path in named {
        assert_eq!(world.affected_by(path, "1", "2"), ["Lib convention-input"], "{path}");
    }
    for path in ["src/Lib/README.md", "src/Lib/Pages/README.md", "src/Lib/LICENSE.txt", "src/Lib/.vscode/tasks.json"] {
        assert_eq!(world.affected_by(path, "1", "2"), NOTHING, "{path}");
    }
}

#[test]
fn analyzer_settings_apply_to_additional_files() {
    let mut world = World::new();
    world.item("Lib", "AdditionalFiles", "texts/a.txt", false);
    world.glob("Other", "AdditionalFiles", "texts/**/*.csv", false);
    assert_eq!(world.affected_by("texts/.editorconfig", "a", "b"), ["Lib analyzer-config", "Other analyzer-config"]);
    assert_eq!(world.affected_by("texts/fr/.editorconfig", "a", "b"), ["Other analyzer-config"]);
}

#[test]
fn git_attributes_affect_those_whose_files_they_convert() {
    let mut world = World::new();
    world.item("Lib", "EmbeddedResource", "texts/a.sql", false);
    world.file("texts/a.sql", "1");
    world.file("README.md", "1");
    let mut affected_by = |added| world.affected_by(".gitattributes", "* text=auto", &format!("* text=auto\n{added}"));
    assert_eq!(affected_by("*.sql eol=crlf"), ["Lib convention-input"]);
    assert_eq!(affected_by("*.sql linguist-vendored\n*.md eol=lf"), NOTHING);
}

#[test]
fn an_attribute_that_holds_the_root_makes_every_file_but_sources_an_input() {
    let mut world = World::new();
    world.mention("Lib.Tests", MentionPlace::Attribute, "RootAttribute", ".");
    assert_eq!(world.affected_by("data/rate.txt", "1", "2"), ["Lib.Tests named-build-input"]);
    assert_eq!(world.affected_by("src/Other/Words.cs", "1", "2"), NOTHING);
}
