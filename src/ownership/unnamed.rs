//! Builds that open a path with no fixed part, which may thus be any file's.

use std::{
    cell::RefCell,
    collections::{BTreeMap, BTreeSet},
};

use super::{OwnershipQuery, build_files::BuildFiles, kinds, ledger::Claim, scripts::Scripts, tools::named_by_targets};
use crate::{
    formats::inputs::InputReason,
    model::{RepoPath, project::ProjectId},
    sys::{Element, Result},
};

/// Their outputs are what the build has made, or what they were given.
const TASKS_WITH_KNOWN_OUTPUT: &[&str] = &[
    "AssignTargetPath",
    "CallTarget",
    "ConvertToAbsolutePath",
    "Copy",
    "CreateItem",
    "CreateProperty",
    "FindUnderPath",
    "GetFileHash",
    "MSBuild",
    "Move",
    "RemoveDuplicates",
    "WriteCodeFragment",
];

/// Elements of a target, each with the attribute that names a file to read.
const READING: &[(&str, &str)] = &[
    ("AdditionalFiles", "Include"),
    ("Content", "Include"),
    ("Copy", "SourceFiles"),
    ("EmbeddedResource", "Include"),
    ("GetFileHash", "Files"),
    ("None", "Include"),
    ("ReadLinesFromFile", "File"),
    ("Unzip", "SourceFiles"),
    ("XmlPeek", "XmlInputPath"),
    ("XslTransformation", "XmlInputPaths"),
    ("ZipDirectory", "SourceDirectory"),
];

/// The next word of a command is then a file that it reads.
const BEFORE_A_FILE: &[&str] =
    &["<", "bash", "cat", "copy", "cp", "get-content", "node", "pwsh", "python", "python3", "sh", "source", "type"];

/// How a script lists files.
const LISTINGS: &[&str] = &[
    ".iterdir(",
    "find . ",
    "find .. ",
    "get-childitem",
    "git ls-files",
    "git ls-tree",
    "os.listdir(",
    "os.scandir(",
    "os.walk(",
    "readdir(",
    "readdirsync(",
];

pub struct UnnamedReads<'a> {
    request: &'a OwnershipQuery<'a>,
    files: &'a BuildFiles<'a>,
    scripts: &'a Scripts,
    /// For each project that was asked about, what in its build reads such a path.
    readers: RefCell<BTreeMap<ProjectId, Option<String>>>,
}

impl<'a> UnnamedReads<'a> {
    pub fn new(request: &'a OwnershipQuery, files: &'a BuildFiles, scripts: &'a Scripts) -> Self {
        Self { request, files, scripts, readers: RefCell::default() }
    }

    pub fn claims(&self, path: &RepoPath) -> Result<Vec<Claim>> {
        let mut claims = Vec::new();
        if kinds::SOURCE_AND_BUILD.hold(path) && !path.has_extension("cs") {
            return Ok(claims);
        }
        let mut readers = self.readers.borrow_mut();
        for id in self.request.graph.ids() {
            let reader = match readers.get(&id) {
                Some(known) => known.clone(),
                None => self.reader_in(id)?,
            };
            let detail = reader.as_ref().map(|reader| format!("{reader} reads a path with no fixed part"));
            claims.extend(detail.map(|detail| Claim::new(id, InputReason::NamedInput, detail)));
            readers.insert(id, reader);
        }
        Ok(claims)
    }

    fn reader_in(&self, id: ProjectId) -> Result<Option<String>> {
        let scripts = self.scripts.texts_from(named_by_targets(&self.request.graph[id]));
        if let Some((script, _)) = scripts.iter().find(|(_, text)| text.lines().any(lists_any_file)) {
            return Ok(Some(script.to_string()));
        }
        let mut documents = Vec::new();
        for path in self.files.of(id) {
            documents.extend(self.files.get(path)?);
        }
        let targets = Vec::from_iter(documents.iter().flat_map(|root| &root.children).filter(|it| it.is("Target")));
        let open = open_names(&targets);
        let reader = targets.iter().find(|target| target.descendants().any(|step| reads_open_path(step, &open)));
        Ok(reader.map(|target| format!("the target {}", target.attribute("Name").unwrap_or_default())))
    }
}

/// A pattern such as `*.txt` is a fixed part, which is followed as any other computed name is.
fn lists_any_file(line: &str) -> bool {
    !line.trim_start().starts_with('#') && !line.contains("*.") && LISTINGS.iter().any(|word| line.contains(word))
}

/// The properties and item types, in lower case, that may hold any text: a task's output, or a copy of one.
fn open_names(targets: &[&Element]) -> BTreeSet<String> {
    let steps = || targets.iter().flat_map(|target| &target.children);
    let mut open = BTreeSet::new();
    for task in steps().filter(|task| !has_known_output(task)) {
        let outputs = task.children.iter().filter(|child| child.is("Output"));
        let names = outputs.filter_map(|output| output.attribute("PropertyName").or(output.attribute("ItemName")));
        open.extend(names.map(str::to_ascii_lowercase));
    }
    let groups = steps().filter(|group| group.is("PropertyGroup") || group.is("ItemGroup"));
    let definitions = Vec::from_iter(groups.flat_map(|group| &group.children));
    while let Some(copy) = definitions.iter().find(|it| {
        !open.contains(&it.name.to_ascii_lowercase()) && is_open(it.attribute("Include").unwrap_or(&it.text), &open)
    }) {
        open.insert(copy.name.to_ascii_lowercase());
    }
    open
}

/// The names in a list that a target reads are followed one by one.
fn has_known_output(task: &Element) -> bool {
    let reads_list = task.attribute("File").is_some_and(|file| kinds::LISTS.hold(&RepoPath::new(file)));
    task.is("ReadLinesFromFile") && reads_list || TASKS_WITH_KNOWN_OUTPUT.iter().any(|known| task.is(known))
}

fn reads_open_path(step: &Element, open: &BTreeSet<String>) -> bool {
    let mut named = READING.iter().filter(|(name, _)| step.is(name)).filter_map(|(_, path)| step.attribute(path));
    let command = step.attribute("Command").unwrap_or_default().to_ascii_lowercase();
    let words = Vec::from_iter(command.split_whitespace().filter(|word| !word.starts_with('-')));
    let texts = step.attributes.iter().map(|(_, value)| value).chain([&step.text]);
    let mut arguments = texts.flat_map(|text| text.split("::ReadAll").skip(1)).filter_map(|call| call.split_once('('));
    named.any(|path| is_open(path, open))
        || words.windows(2).any(|pair| BEFORE_A_FILE.contains(&pair[0]) && is_open(pair[1], open))
        || arguments.any(|(_, argument)| is_open(argument, open))
}

/// Whether any path of the list starts with an open name, and spells nothing after it.
fn is_open(paths: &str, open: &BTreeSet<String>) -> bool {
    paths.split(';').any(|path| {
        let mut parts = path.split(['$', '@', '%']);
        let spells_start = parts.next().is_some_and(|start| start.contains(char::is_alphanumeric));
        let mut references = parts.map(|part| {
            let (inside, rest) = part.trim_start_matches('(').rsplit_once(')').unwrap_or((part, ""));
            let name = inside.split(['.', '-', ',', ')']).next().unwrap_or_default();
            open.contains(&name.trim().to_ascii_lowercase()) && !rest.contains(char::is_alphanumeric)
        });
        !spells_start && references.next() == Some(true) && references.all(|is_open| is_open)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reads(steps: &str) -> bool {
        let output = "<Exec Command='pick'><Output TaskParameter='ConsoleOutput' PropertyName='Out'/></Exec>";
        let target = Element::parse(format!("<Target>{output}{steps}</Target>").as_bytes()).unwrap();
        let open = open_names(&[&target]);
        target.descendants().any(|step| reads_open_path(step, &open))
    }

    #[test]
    fn an_output_counts_only_where_it_is_a_whole_path_that_is_read() {
        for steps in [
            "<ReadLinesFromFile File='$(Out)'/>",
            "<ItemGroup><Picked Include='$(Out.Trim())'/></ItemGroup><Copy SourceFiles='@(Picked)'/>",
            "<Exec Command='cat \"$(Out)\" > all.txt'/>",
            "<PropertyGroup><Text>$([System.IO.File]::ReadAllText('$(Out)'))</Text></PropertyGroup>",
        ] {
            assert!(reads(steps), "{steps}");
        }
        for steps in [
            "<ReadLinesFromFile File='$(Out)/edition.txt'/>",
            "<Copy SourceFiles='data/$(Out)' DestinationFolder='$(Out)'/>",
            "<Exec Command='stamp --commit $(Out)'/>",
            "<ReadLinesFromFile File='$(Other)'/>",
        ] {
            assert!(!reads(steps), "{steps}");
        }
    }
}
