//! .slnx, .sln and .slnf files, reduced to what can change a build.

use std::collections::{BTreeMap, BTreeSet};

use super::solution_mapping::{self, Configuration, Rule};
use crate::{
    model::RepoPath,
    sys::{Element, decode_settings, decode_text},
};

/// Folders, solution items, names, ids and order are left out.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Solution {
    pub members: BTreeMap<RepoPath, Member>,
    /// Configurations, platforms and properties.
    pub settings: BTreeSet<String>,
    /// In the order of the file.
    pub configurations: Vec<Configuration>,
    /// For a filter, the solution that it picks from.
    pub filtered: Option<RepoPath>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Member {
    /// Its type, and how the solution's configurations map to its own.
    pub settings: BTreeSet<String>,
    pub build_dependencies: BTreeSet<RepoPath>,
    pub rules: Vec<Rule>,
}

/// Why a file is not understood.
type Parsed<T> = Result<T, String>;

impl Solution {
    pub fn is_solution(path: &RepoPath) -> bool {
        ["slnx", "sln", "slnf"].iter().any(|extension| path.has_extension(extension))
    }

    pub fn parse(path: &RepoPath, bytes: &[u8]) -> Parsed<Self> {
        if path.has_extension("slnx") {
            from_xml(path, &Element::parse(bytes).map_err(|error| error.to_string())?)
        } else if path.has_extension("slnf") {
            from_filter(path, bytes)
        } else {
            from_classic(path, &decode_text(bytes))
        }
    }

    fn add(&mut self, path: RepoPath, member: Member) -> Parsed<()> {
        match self.members.insert(path.clone(), member) {
            Some(_) => Err(format!("{path} is listed twice")),
            None => Ok(()),
        }
    }
}

fn member_path(solution: &RepoPath, written: Option<&str>) -> Parsed<RepoPath> {
    match written {
        None | Some("") => Err("an entry has no path".to_owned()),
        Some(path) if path.contains("$(") || path.contains(['*', '?']) => Err(format!("{path} is not a literal path")),
        Some(path) => Ok(RepoPath::new(&format!("{}/{path}", solution.folder()))),
    }
}

const SETTING_ELEMENTS: &[&str] = &[
    "Configurations",
    "BuildType",
    "Platform",
    "ProjectType",
    "Build",
    "Deploy",
    "BuildDependency",
    "Properties",
    "Property",
    "File",
];

fn from_xml(path: &RepoPath, root: &Element) -> Parsed<Solution> {
    if root.name != "Solution" {
        return Err(format!("the root is <{}>, not <Solution>", root.name));
    }
    for element in root.descendants() {
        if !SETTING_ELEMENTS.iter().chain(&["Solution", "Folder", "Project"]).any(|known| element.name == *known) {
            return Err(format!("<{}> is not a known element", element.name));
        } else if !element.text.trim().is_empty() {
            return Err(format!("<{}> holds text", element.name));
        }
    }
    let mut solution = Solution { configurations: solution_mapping::xml_configurations(root), ..Solution::default() };
    solution.settings.extend(root.attributes.iter().map(|attribute| format!("{attribute:?}")));
    let mut pending: Vec<&Element> = root.children.iter().collect();
    while let Some(element) = pending.pop() {
        match element.name.as_str() {
            "Folder" => pending.extend(&element.children),
            "File" => {}
            "Project" => {
                solution.add(member_path(path, element.attribute("Path"))?, xml_member(path, root, element)?)?
            }
            _ => drop(solution.settings.insert(setting(element))),
        }
    }
    Ok(solution)
}

fn xml_member(solution: &RepoPath, root: &Element, project: &Element) -> Parsed<Member> {
    let mut member = Member { rules: solution_mapping::xml_rules(root, project), ..Member::default() };
    let counts = |name: &str| !["Path", "Id", "DisplayName", "DefaultStartup"].contains(&name);
    let attributes = project.attributes.iter().filter(|(name, _)| counts(name));
    member.settings.extend(attributes.map(|attribute| format!("{attribute:?}")));
    // Of two mappings that match one configuration the later wins, so their order counts.
    let (dependencies, mappings): (Vec<_>, Vec<_>) =
        project.children.iter().partition(|child| child.is("BuildDependency"));
    member.settings.extend(mappings.iter().enumerate().map(|(index, child)| format!("{index} {}", setting(child))));
    for dependency in dependencies {
        member.build_dependencies.insert(member_path(solution, dependency.attribute("Project"))?);
    }
    Ok(member)
}

fn setting(element: &Element) -> String {
    let children: BTreeSet<String> = element.children.iter().map(setting).collect();
    let attributes: Vec<String> =
        element.attributes.iter().map(|(name, value)| format!("{name}={:?}", value.replace('\\', "/"))).collect();
    format!("{} {} ({})", element.name, attributes.join(" "), Vec::from_iter(children).join(" "))
}

fn from_filter(path: &RepoPath, bytes: &[u8]) -> Parsed<Solution> {
    #[derive(serde::Deserialize)]
    struct Filter {
        solution: Filtered,
    }
    #[derive(serde::Deserialize)]
    struct Filtered {
        path: String,
        projects: Vec<String>,
    }
    let Filter { solution: filtered } =
        decode_settings(path.file_name().into(), bytes).map_err(|error| error.to_string())?;
    let whole = member_path(path, Some(&filtered.path))?;
    let mut solution = Solution {
        settings: BTreeSet::from([whole.to_string()]),
        filtered: Some(whole.clone()),
        ..Solution::default()
    };
    for project in &filtered.projects {
        solution.members.insert(member_path(&whole, Some(project))?, Member::default());
    }
    Ok(solution)
}

const FOLDER_TYPE: &str = "{2150E333-8FDC-42A3-9474-1A3956D46DE8}";
const LAYOUT_SECTIONS: &[&str] = &["NestedProjects", "SolutionItems", "SolutionProperties", "ExtensibilityGlobals"];

/// A `key = value` line, with its section and the id of the entry that holds it.
struct ClassicLine<'a> {
    entry: Option<String>,
    section: &'a str,
    key: &'a str,
    value: &'a str,
}

fn from_classic(path: &RepoPath, text: &str) -> Parsed<Solution> {
    if !text.contains("Microsoft Visual Studio Solution File") {
        return Err("the header is missing".to_owned());
    }
    let mut solution = Solution::default();
    let mut paths = BTreeMap::new();
    let mut lines = Vec::new();
    let mut entry = None;
    let mut section = None;
    let text = text.replace("\r\n", "\n");
    for (index, line) in text.split(['\r', '\n']).map(str::trim).enumerate() {
        let quoted: Vec<&str> = line.split('"').skip(1).step_by(2).collect();
        let (word, rest) = line.split_once(['(', ' ']).unwrap_or((line, ""));
        match (word, section, &quoted[..]) {
            ("EndProjectSection" | "EndGlobalSection", Some(_), _) => section = None,
            (_, Some(section), _) if line.contains('=') => {
                let (key, value) = line.split_once('=').unwrap_or_default();
                lines.push(ClassicLine { entry: entry.clone(), section, key: key.trim(), value: value.trim() });
            }
            ("ProjectSection" | "GlobalSection", None, _) => section = rest.split(')').next(),
            ("Project", None, &[kind, _name, written, id]) if entry.is_none() => {
                entry = Some(id.to_uppercase());
                if !kind.eq_ignore_ascii_case(FOLDER_TYPE) {
                    let member = member_path(path, Some(written))?;
                    paths.insert(id.to_uppercase(), member.clone());
                    solution.add(member, Member::default())?;
                }
            }
            ("EndProject", None, _) => entry = None,
            ("" | "Microsoft" | "VisualStudioVersion" | "MinimumVisualStudioVersion" | "Global" | "EndGlobal", ..) => {}
            _ if line.starts_with('#') => {}
            _ => return Err(format!("line {} is not understood", index + 1)),
        }
    }
    if entry.is_some() || section.is_some() {
        return Err("the file ends inside an entry".to_owned());
    }
    lines.iter().for_each(|line| place_classic_line(&mut solution, &paths, line));
    Ok(solution)
}

fn place_classic_line(solution: &mut Solution, paths: &BTreeMap<String, RepoPath>, line: &ClassicLine) {
    let ClassicLine { section, key, value, .. } = *line;
    let (id, key) = match (section, key.split_once('.')) {
        ("ProjectConfigurationPlatforms", Some((id, mapping))) => (Some(id.to_uppercase()), mapping),
        _ => (line.entry.clone(), key),
    };
    let setting = format!("{section} {key}={value}");
    if section == "SolutionConfigurationPlatforms" {
        solution.configurations.push(Configuration::parse(key));
    }
    match (id.and_then(|id| solution.members.get_mut(paths.get(&id)?)), section) {
        (Some(member), "ProjectDependencies") => {
            member.build_dependencies.extend(paths.get(&key.to_uppercase()).cloned())
        }
        (Some(member), _) => {
            solution_mapping::add_classic_rule(&mut member.rules, key, value);
            member.settings.insert(setting);
        }
        // What a removed entry leaves behind maps nothing, and the imports of shared projects are the projects' own.
        (None, "ProjectConfigurationPlatforms" | "SharedMSBuildProjectFiles") => {}
        (None, _) if LAYOUT_SECTIONS.contains(&section) => {}
        (None, _) => drop(solution.settings.insert(setting)),
    }
}
