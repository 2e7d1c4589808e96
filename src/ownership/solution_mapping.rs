//! How a solution's configuration decides those of its projects.

use crate::sys::Element;

pub const ANY_CPU: &str = "AnyCPU";
const ANY: &str = "*";

/// A pair such as `Debug|x64`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Configuration {
    pub build_type: String,
    pub platform: String,
}

/// What a solution does with one project, in one of its own configurations.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mapping {
    pub configuration: Configuration,
    pub is_built: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rule {
    /// Either part may be `*`.
    when: Configuration,
    then: Effect,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Effect {
    BuildType(String),
    Platform(String),
    Build(bool),
}

impl Configuration {
    pub fn new(build_type: &str, platform: &str) -> Self {
        Self { build_type: build_type.trim().to_owned(), platform: platform_name(platform) }
    }

    pub(super) fn parse(text: &str) -> Self {
        let (build_type, platform) = text.split_once('|').unwrap_or((text, ANY));
        Self::new(build_type, platform)
    }

    /// The one that MSBuild takes from a solution's list. None if the list lacks what was asked for.
    pub fn choose<'a>(all: &'a [Self], build_type: Option<&str>, platform: Option<&str>) -> Option<&'a Self> {
        let usual_type = all.iter().find(|it| it.build_type.eq_ignore_ascii_case("Debug")).or(all.first())?;
        let with_platform = |name: &str| all.iter().find(|it| it.platform.eq_ignore_ascii_case(name));
        let usual_platform = with_platform("Mixed Platforms").or(with_platform(ANY_CPU)).or(all.first())?;
        let wanted =
            Self::new(build_type.unwrap_or(&usual_type.build_type), platform.unwrap_or(&usual_platform.platform));
        all.iter().find(|it| wanted.covers(it))
    }

    fn covers(&self, other: &Self) -> bool {
        let fits = |own: &str, other: &str| own == ANY || own.eq_ignore_ascii_case(other);
        fits(&self.build_type, &other.build_type) && fits(&self.platform, &other.platform)
    }

    /// Of two rules that apply, the later wins.
    pub fn map(&self, rules: &[Rule]) -> Mapping {
        let mut mapping = Mapping { configuration: Self::new(&self.build_type, ANY_CPU), is_built: true };
        let own_or = |value: &String, own: &String| if value == ANY { own.clone() } else { value.clone() };
        for rule in rules.iter().filter(|rule| rule.when.covers(self)) {
            match &rule.then {
                Effect::BuildType(name) => mapping.configuration.build_type = own_or(name, &self.build_type),
                Effect::Platform(name) => mapping.configuration.platform = own_or(name, &self.platform),
                Effect::Build(is_built) => mapping.is_built = *is_built,
            }
        }
        mapping
    }
}

/// Solutions write with a space what projects write without one.
fn platform_name(written: &str) -> String {
    let written = written.trim();
    if written.eq_ignore_ascii_case("Any CPU") { ANY_CPU } else { written }.to_owned()
}

/// The configurations of a .slnx file, which leaves out the usual ones.
pub(super) fn xml_configurations(root: &Element) -> Vec<Configuration> {
    let names = |kind: &str, usual: &[&str]| {
        let listed = root.child("Configurations").into_iter().flat_map(|list| &list.children);
        let names = Vec::from_iter(listed.filter(|it| it.is(kind)).filter_map(|it| it.attribute("Name")));
        Vec::from_iter(if names.is_empty() { usual } else { &names[..] }.iter().map(|&name| name.to_owned()))
    };
    let mut configurations = Vec::new();
    for build_type in names("BuildType", &["Debug", "Release"]) {
        for platform in names("Platform", &[ANY_CPU]) {
            configurations.push(Configuration::new(&build_type, &platform));
        }
    }
    configurations
}

/// The rules of a project in a .slnx file: those of its `ProjectType`, and then its own.
pub(super) fn xml_rules(root: &Element, project: &Element) -> Vec<Rule> {
    let extension = project.attribute("Path").and_then(|path| path.rsplit_once('.')).map(|(_, extension)| extension);
    let is_its_type = |element: &&Element| {
        let (written, own) = match project.attribute("Type") {
            Some(name) => (element.attribute("Name"), Some(name)),
            None => (element.attribute("Extension").map(|it| it.trim_start_matches('.')), extension),
        };
        element.is("ProjectType") && written.zip(own).is_some_and(|(written, own)| written.eq_ignore_ascii_case(own))
    };
    let types = root.child("Configurations").into_iter().flat_map(|list| &list.children).filter(is_its_type);
    let mut rules = Vec::new();
    for holder in types.chain([project]) {
        if holder.attribute("IsBuildable").is_some_and(|value| value.eq_ignore_ascii_case("false")) {
            rules.push(Rule { when: Configuration::parse(ANY), then: Effect::Build(false) });
        }
        for child in &holder.children {
            let then = match (child.name.as_str(), child.attribute("Project")) {
                ("BuildType", Some(name)) => Effect::BuildType(name.to_owned()),
                ("Platform", Some(name)) => Effect::Platform(platform_name(name)),
                ("Build", value) => Effect::Build(!value.is_some_and(|value| value.eq_ignore_ascii_case("false"))),
                _ => continue,
            };
            rules.push(Rule { when: Configuration::parse(child.attribute("Solution").unwrap_or(ANY)), then });
        }
    }
    rules
}

/// Adds a line of a .sln file, such as `Debug|Any CPU.ActiveCfg = Debug|x64`, to a project's rules.
pub(super) fn add_classic_rule(rules: &mut Vec<Rule>, key: &str, value: &str) {
    if let Some(when) = key.strip_suffix(".ActiveCfg") {
        let Configuration { build_type, platform } = Configuration::parse(value);
        for then in [Effect::BuildType(build_type), Effect::Platform(platform), Effect::Build(false)] {
            rules.push(Rule { when: Configuration::parse(when), then });
        }
    } else if let Some(when) = key.strip_suffix(".Build.0") {
        rules.push(Rule { when: Configuration::parse(when), then: Effect::Build(true) });
    }
    // The order of the lines means nothing, and this one puts `Build(true)` after `Build(false)`.
    rules.sort();
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ownership::Solution;

    fn mapped(file: &str, text: &str, build_type: Option<&str>, platform: Option<&str>) -> Option<String> {
        let solution = Solution::parse(&file.into(), text.as_bytes()).unwrap();
        let chosen = Configuration::choose(&solution.configurations, build_type, platform)?;
        let Mapping { configuration, is_built } = chosen.map(&solution.members["A.csproj"].rules);
        Some(format!("{}|{} {is_built}", configuration.build_type, configuration.platform))
    }

    #[test]
    fn the_later_rule_of_a_slnx_file_wins() {
        let text = r#"<Solution>
            <Configurations><Platform Name="x64" /><Platform Name="Any CPU" /></Configurations>
            <Project Path="A.csproj">
              <Platform Solution="*|x64" Project="x64" /><BuildType Solution="Release|*" Project="Ship" />
              <Build Project="false" /><Build Solution="Release|x64" />
            </Project></Solution>"#;
        assert_eq!(mapped("S.slnx", text, None, None).unwrap(), "Debug|AnyCPU false");
        assert_eq!(mapped("S.slnx", text, Some("release"), Some("X64")).unwrap(), "Ship|x64 true");
        assert_eq!(mapped("S.slnx", text, Some("Staging"), None), None);
    }

    #[test]
    fn a_sln_file_builds_what_has_a_build_line() {
        let text = r#"Microsoft Visual Studio Solution File, Format Version 12.00
            Project("{9A19103F-16F7-4668-BE54-9A1E7A4F7556}") = "A", "A.csproj", "{0A}"
            EndProject
            Global
            GlobalSection(SolutionConfigurationPlatforms) = preSolution
            Release|x86 = Release|x86
            Debug|x86 = Debug|x86
            EndGlobalSection
            GlobalSection(ProjectConfigurationPlatforms) = postSolution
            {0A}.Debug|x86.Build.0 = Checked|Any CPU
            {0A}.Debug|x86.ActiveCfg = Checked|Any CPU
            {0A}.Release|x86.ActiveCfg = Release|x86
            EndGlobalSection
            EndGlobal"#;
        assert_eq!(mapped("S.sln", text, None, None).unwrap(), "Checked|AnyCPU true");
        assert_eq!(mapped("S.sln", text, Some("Release"), None).unwrap(), "Release|x86 false");
    }
}
