use super::*;
use crate::model::project::Package;

const CENTRAL: &str = "Directory.Packages.props";

fn package(id: &str, version: &str) -> Package {
    Package { id: id.to_owned(), version: version.to_owned(), central: true, metadata: Vec::new() }
}

/// Lib's package X goes from version 1 to 2. Other has a version of its own, and the test projects have only Y.
fn bumped() -> World {
    let mut world = World::new();
    for project in &mut world.graph.projects {
        project.imports.push(CENTRAL.into());
        project.packages.push(if project.is_test() { package("Y", "1") } else { package("x", "1") });
    }
    world.base_graph = world.graph.clone();
    world.project("Lib").packages = vec![package("x", "2")];
    world
}

/// Edits the central file, in which `#` stands for the version.
fn bump(world: &mut World, properties: &str, items: &str) -> Vec<String> {
    let text = format!("<Project><PropertyGroup>{properties}</PropertyGroup><ItemGroup>{items}</ItemGroup></Project>");
    world.edit(CENTRAL, &text.replace('#', "1"), &text.replace('#', "2"));
    world.affected()
}

const LITERAL: &str = r##"<PackageVersion Include="X" version="#" /><PackageVersion Include="Y" Version="1" />"##;
const BY_PROPERTY: &str = r#"<PackageVersion Include="X" Version="$(XVersion)" />"#;

#[test]
fn a_bump_affects_those_whose_version_changes_and_evaluates_only_the_users() {
    let mut world = bumped();
    assert_eq!(bump(&mut world, "", LITERAL), ["Lib central-package-consumer"]);
    assert_eq!(world.evaluated.get(), 2);
    let [change] = &world.resolve().report.central_package_changes[..] else { panic!("one package changed") };
    assert_eq!((change.base_version.as_deref(), change.head_version.as_deref()), (Some("1"), Some("2")));
    assert_eq!((&*change.package_id, &change.consumers[..]), ("X", &["src/Lib/Lib.csproj".into()][..]));
}

#[test]
fn a_user_whose_base_is_unknown_stays_affected() {
    let mut world = bumped();
    world.base_graph.projects.clear();
    assert_eq!(bump(&mut world, "", LITERAL), ["Lib central-package-consumer", "Other central-package-consumer"]);
}

#[test]
fn versions_are_followed_through_properties() {
    let mut world = bumped();
    let chain = "<Major Condition=\"'$(Major)' == ''\">#</Major><XVersion>$(major)</XVersion>";
    assert_eq!(bump(&mut world, chain, BY_PROPERTY), ["Lib central-package-consumer"]);
    assert_eq!(world.resolve().report.central_package_changes[0].head_version.as_deref(), Some("2"));
}

#[test]
fn a_version_that_is_used_for_more_affects_those_who_use_it() {
    for other_use in [
        r#"<AssemblyMetadata Include="X" Value="$(XVersion)" />"#,
        r#"<CompilerVisibleProperty Include="A;XVersion" />"#,
        r#"<AssemblyMetadata Include="@(PackageVersion)" />"#,
    ] {
        let mut world = bumped();
        world.file("src/Other/Other.csproj", &format!("<Project><ItemGroup>{other_use}</ItemGroup></Project>"));
        let affected = bump(&mut world, "<XVersion>#</XVersion>", BY_PROPERTY);
        assert_eq!(affected, ["Lib central-package-consumer", "Other central-package-property-value-unproven"]);
    }
}

#[test]
fn a_property_that_is_not_just_a_version_affects_every_importer() {
    for (properties, items) in [
        ("<NoWarn>CS#</NoWarn>", LITERAL),
        ("<Version>#</Version>", r#"<PackageVersion Include="X" Version="$(Version)" />"#),
        ("<XVersion>#</XVersion><Product>App $(XVersion)</Product>", BY_PROPERTY),
        ("<PublishAot>#</PublishAot>", r#"<PackageVersion Include="X" Version="1" Condition="$(PublishAot) > 1" />"#),
        ("", r##"<PackageVersion Include="$(Id)" Version="#" />"##),
    ] {
        let affected = bump(&mut bumped(), properties, items);
        assert_eq!(affected.iter().filter(|line| line.ends_with("change-unproven")).count(), 4, "{properties}{items}");
    }
}

#[test]
fn a_reference_that_no_evaluation_shows_is_a_consumer() {
    for late in ["Target Name='T'", "Choose><When Condition=\"'$(RuntimeIdentifier)' != ''\""] {
        let close = if late.starts_with("Target") { "</Target>" } else { "</When></Choose>" };
        let mut world = bumped();
        let text = format!("<Project><{late}><ItemGroup><PackageReference Include='x'/></ItemGroup>{close}</Project>");
        world.file("tests/Other.Tests/Other.Tests.csproj", &text);
        let affected = bump(&mut world, "", LITERAL);
        assert_eq!(affected, ["Lib central-package-consumer", "Other.Tests central-package-consumer"]);
    }
}

#[test]
fn an_entry_under_a_late_condition_is_not_cleared_by_evaluation() {
    let entry = r##"<PackageVersion Include="X" Version="#" Condition="'$(Configuration)' == 'Staging'" />"##;
    assert_eq!(bump(&mut bumped(), "", entry), ["Lib central-package-consumer", "Other central-package-consumer"]);
}

#[test]
fn under_pinning_a_project_consumes_packages_that_it_does_not_name() {
    let mut world = bumped();
    world.base_graph.projects[3].pinned_packages = vec![package("X", "1")];
    world.project("Other.Tests").pinned_packages = vec![package("X", "2")];
    let affected = bump(&mut world, "", LITERAL);
    assert_eq!(affected, ["Lib central-package-consumer", "Other.Tests central-package-transitive-pinning"]);
}

#[test]
fn a_removed_global_reference_affects_those_who_had_it() {
    let mut world = bumped();
    world.base_graph.projects[3].packages.push(package("G", "1"));
    let before = r#"<Project><ItemGroup><GlobalPackageReference Include="G" Version="1" /></ItemGroup></Project>"#;
    assert_eq!(world.affected_by(CENTRAL, before, "<Project />"), ["Other.Tests central-package-consumer"]);
}

#[test]
fn sorting_entries_changes_nothing_but_moving_one_past_an_import_may() {
    let mut world = bumped();
    let [x, y] = ["X", "Y"].map(|id| format!("<ItemGroup><PackageVersion Include='{id}' Version='1'/></ItemGroup>"));
    let file = |parts: [&str; 3]| format!("<Project>{}</Project>", parts.concat());
    let import = "<Import Project='a.props'/>";
    world.edit(CENTRAL, &file([&x, &y, import]), &file([&y, &x, import]));
    assert_eq!(world.resolve().report.input_outcomes[0].reasons, [InputReason::CentralPackageNoOp]);
    assert_eq!(world.evaluated.get(), 0);
    world.edit(CENTRAL, &file([&x, &y, import]), &file([&y, import, &x]));
    assert_eq!(world.affected(), ["Lib central-package-consumer"]);
}
