use super::*;
use crate::model::project::Package;

const LIB: &str = "src/Lib/Lib.csproj";
const WHOLE: [&str; 1] = ["Lib project-file"];

fn with_properties(properties: &str, rest: &str) -> String {
    format!("<Project><PropertyGroup>{properties}</PropertyGroup>{rest}</Project>")
}

fn package(id: &str) -> Package {
    Package { id: id.to_owned(), ..Package::default() }
}

fn rebuilt(world: &World) -> Vec<String> {
    let found = world.resolve().impact.rebuilt;
    found.iter().map(|it| format!("{} {}", world.graph[it.project].path.file_stem(), it.reason)).collect()
}

#[test]
fn warnings_and_packed_files_only_rebuild() {
    let mut world = World::new();
    let packed = "<ItemGroup><None Include='icon.png' Pack='true' PackagePath='/'/></ItemGroup>";
    world.edit(LIB, "<Project/>", &with_properties("<NoWarn>$(NoWarn);CS1591</NoWarn>", packed));
    assert_eq!(world.affected(), NOTHING);
    assert_eq!(rebuilt(&world), ["Lib diagnostics-or-packaging"]);
    let copied = with_properties("", &packed.replace("Pack=", "CopyToOutputDirectory='Always' Pack="));
    assert_eq!(world.affected_by(LIB, "<Project/>", &copied), WHOLE);
    assert_eq!(world.affected_by(LIB, "<Project/>", &with_properties("<Optimize>true</Optimize>", "")), WHOLE);
}

#[test]
fn a_version_is_mild_unless_it_falls_or_is_read() {
    let bump = |to: &str, rest: &str| {
        let project = |version: &str| with_properties(&format!("<VersionPrefix>{version}</VersionPrefix>"), rest);
        World::new().affected_by(LIB, &project("1.9.0"), &project(to))
    };
    assert_eq!(bump("1.10.0", ""), NOTHING);
    assert_eq!(bump("1.8.0", ""), WHOLE);
    for reader in [
        "<ItemGroup><PackageReference Include='Sibling' Version='$(Version)'/></ItemGroup>",
        "<ItemGroup><CompilerVisibleProperty Include='Version'/></ItemGroup>",
        "<PropertyGroup><AssemblyName>Lib$(VersionPrefix)</AssemblyName></PropertyGroup>",
        "<Target Name='Stamp'><WriteLinesToFile Lines='$(FileVersion)'/></Target>",
    ] {
        assert_eq!(bump("1.10.0", reader), WHOLE, "{reader}");
    }
}

#[test]
fn an_extension_affects_its_users_only_if_it_may_generate() {
    const ANALYZER: &str = "class Rule : DiagnosticAnalyzer {}";
    const GENERATOR: &str = "[Generator] class Maker {} class Rule : DiagnosticAnalyzer {}";
    let mut world = World::new();
    world.add_project("src", "Rules");
    world.reference("Lib", "Rules", ReferenceKind::Analyzer);
    world.project("Rules").sources.push("src/Rules/Rule.cs".into());
    assert_eq!(world.affected_by("src/Rules/Rule.cs", GENERATOR, ANALYZER), ["Lib build-tool"]);
    world.edit("src/Rules/Rule.cs", "class Old : DiagnosticAnalyzer {}", ANALYZER);
    assert_eq!(world.affected(), NOTHING);
    assert_eq!(rebuilt(&world), ["Lib diagnostics-or-packaging"]);

    let style =
        |world: &mut World, line: &str| world.affected_by("src/Lib/.editorconfig", "[*]", &format!("[*]\n{line}"));
    assert_eq!(style(&mut world, "indent_size = 2"), NOTHING);
    assert_eq!(style(&mut world, "prefix = api"), ["Lib analyzer-config"]);
    world.file("src/Rules/Rule.cs", GENERATOR);
    assert_eq!(style(&mut world, "indent_size = 2"), ["Lib analyzer-config"]);
}

#[test]
fn an_analyzer_beside_a_generator_only_reports_unless_the_generator_uses_it() {
    let mut world = World::new();
    world.add_project("src", "Rules");
    world.reference("Lib", "Rules", ReferenceKind::Analyzer);
    world.project("Rules").packages.push(package("Microsoft.CodeAnalysis.CSharp"));
    world.project("Rules").sources.extend(["src/Rules/Maker.cs".into(), "src/Rules/Rule.cs".into()]);
    world.edit("src/Rules/Rule.cs", "class Rule : DiagnosticAnalyzer {}", "class Rule : DiagnosticAnalyzer { int a; }");
    world.file("src/Rules/Maker.cs", "[Generator] class Maker { string kind = typeof(Rule).FullName; }");
    assert_eq!(world.affected(), NOTHING);
    assert_eq!(rebuilt(&world), ["Lib diagnostics-or-packaging"]);
    world.file("src/Rules/Maker.cs", "[Generator] class Maker { bool fits = Rule.Fits(); }");
    assert_eq!(world.affected(), ["Lib build-tool"]);
}

#[test]
fn a_version_file_is_mild_if_only_its_version_rises() {
    let mut world = World::new();
    world.project("Lib").packages.push(package("Nerdbank.GitVersioning"));
    let mut change_to = |text| world.affected_by("version.json", r#"{"version": "1.9"}"#, text);
    assert_eq!(change_to(r#"{"version": "1.10-beta"}"#), NOTHING);
    assert_eq!(change_to(r#"{"version": "1.8"}"#), ["Lib convention-input"]);
    assert_eq!(change_to(r#"{"version": "2.0", "assemblyVersion": "1.0"}"#), ["Lib convention-input"]);
}

#[test]
fn content_that_is_not_copied_is_only_packed() {
    let mut world = World::new();
    world.item("Lib", "Content", "assets/guide.html", false);
    assert_eq!(world.affected_by("assets/guide.html", "a", "b"), NOTHING);
    let of_net_standard = [("UsingMicrosoftNETSdk", "true"), ("TargetPlatformIdentifier", "Windows")];
    world.project("Lib").properties.extend(of_net_standard.map(|(name, value)| (name.into(), value.into())));
    assert_eq!(world.affected_by("assets/guide.html", "a", "b"), NOTHING);
    world.project("Lib").properties.insert("UsingMicrosoftNETSdkRazor".into(), "true".into());
    assert_eq!(world.affected_by("assets/guide.html", "a", "b"), ["Lib project-input"]);
}
