//! The rules, on hand-built graphs. tests/suite/ownership.rs and the case files run them against real MSBuild.

mod budgets;
mod files;
mod mild;
mod packages;
mod records;
mod settings;
mod solutions;

use std::{cell::Cell, collections::BTreeMap};

use super::*;
use crate::model::{
    ChangeKind, Pattern,
    project::{
        Item, ItemGlob, Mention, MentionPlace, ProjectReference, ReferenceKind, Runner, Target, TestFramework,
        TestPlatform,
    },
};

/// Two libraries with a test project each, and the change that a test makes to them.
#[derive(Default)]
struct World {
    graph: ProjectGraph,
    base_graph: ProjectGraph,
    base: BTreeMap<RepoPath, String>,
    head: BTreeMap<RepoPath, String>,
    links: Vec<(&'static str, &'static str)>,
    settings: Settings,
    reads: Cell<usize>,
    evaluated: Cell<usize>,
}

impl World {
    fn new() -> Self {
        let mut world = Self::default();
        for name in ["Lib", "Other"] {
            let tests = format!("{name}.Tests");
            world.add_project("src", name);
            world.add_project("tests", &tests);
            world.reference(&tests, name, ReferenceKind::Assembly);
            let runner = Some(Runner { framework: TestFramework::XunitV3, platform: TestPlatform::Mtp });
            world.project(&tests).targets.push(Target { runner, ..Target::default() });
        }
        world
    }

    fn add_project(&mut self, parent: &str, name: &str) {
        let path = RepoPath::new(&format!("{parent}/{name}/{name}.csproj"));
        self.file(&path, "<Project />");
        self.graph.projects.push(Project { path, assembly_name: name.to_owned(), ..Project::default() });
        self.graph.projects.sort_by(|left, right| left.path.cmp(&right.path));
        self.glob(name, "Compile", &format!("{parent}/{name}/**/*.cs"), false);
        self.glob(name, "None", &format!("{parent}/{name}/**/*.txt"), false);
    }

    fn project(&mut self, name: &str) -> &mut Project {
        self.graph.projects.iter_mut().find(|project| project.path.file_stem() == name).unwrap()
    }

    fn reference(&mut self, from: &str, to: &str, kind: ReferenceKind) {
        let path = self.project(to).path.clone();
        self.project(from).references.push(ProjectReference { path, kind });
    }

    fn glob(&mut self, project: &str, item_type: &str, pattern: &str, copied: bool) {
        let include = vec![Pattern::new(pattern)];
        let copy = if copied { include.clone() } else { Vec::new() };
        self.project(project).globs.push(ItemGlob { item_type: item_type.into(), include, exclude: Vec::new(), copy });
    }

    fn item(&mut self, project: &str, item_type: &str, path: &str, copied: bool) {
        self.project(project).items.push(Item { item_type: item_type.into(), path: path.into(), copied });
    }

    fn mention(&mut self, project: &str, place: MentionPlace, name: &str, pattern: &str) {
        self.project(project).mentions.push(Mention { pattern: Pattern::new(pattern), place, name: name.into() });
    }

    /// A file that does not change.
    fn file(&mut self, path: &str, text: &str) {
        self.edit(path, text, text);
    }

    /// An empty text stands for an absent file.
    fn edit(&mut self, path: &str, before: &str, after: &str) {
        for (tree, text) in [(&mut self.base, before), (&mut self.head, after)] {
            tree.remove(path);
            tree.extend((!text.is_empty()).then(|| (path.into(), text.to_owned())));
        }
    }

    fn changes(&self) -> Vec<FileChange> {
        let paths: BTreeSet<_> = self.base.keys().chain(self.head.keys()).collect();
        let change = |path: &RepoPath| {
            let kind = match (self.base.get(path), self.head.get(path)) {
                (before, after) if before == after => return None,
                (None, _) => ChangeKind::Added,
                (_, None) => ChangeKind::Deleted,
                _ => ChangeKind::Modified,
            };
            Some(FileChange { path: path.clone(), kind })
        };
        paths.into_iter().filter_map(change).collect()
    }

    fn resolve(&self) -> Ownership {
        let graph = &self.graph;
        let changes = &self.changes();
        let settings = &self.settings;
        resolve(&OwnershipQuery { graph, changes, assumed: false, revisions: self, settings }).unwrap()
    }

    /// Each project that is affected as a whole, with the reason.
    fn affected(&self) -> Vec<String> {
        let line = |found: &crate::formats::inputs::ProjectImpact| {
            format!("{} {}", self.graph[found.project].path.file_stem(), found.reason)
        };
        self.resolve().impact.projects.iter().map(line).collect::<BTreeSet<_>>().into_iter().collect()
    }

    /// What an edit of one more file affects.
    fn affected_by(&mut self, path: &str, before: &str, after: &str) -> Vec<String> {
        let base = self.base.clone();
        let head = self.head.clone();
        self.edit(path, before, after);
        let affected = self.affected();
        (self.base, self.head) = (base, head);
        affected
    }

    fn tree(&self, side: Side) -> &BTreeMap<RepoPath, String> {
        if side == Side::Base { &self.base } else { &self.head }
    }
}

const NOTHING: [&str; 0] = [];

impl Revisions for World {
    fn read(&self, side: Side, path: &RepoPath) -> Result<Option<Vec<u8>>> {
        self.reads.update(|count| count + 1);
        Ok(self.tree(side).get(path).map(|text| text.clone().into_bytes()))
    }

    fn has_folder(&self, side: Side, folder: &str) -> bool {
        self.tree(side).keys().any(|path| kinds::lies_in(path, folder))
    }

    fn is_unlisted_submodule(&self, path: &str) -> bool {
        path == "vendor"
    }

    fn files(&self) -> Vec<RepoPath> {
        self.head.keys().cloned().collect()
    }

    fn links(&self, _: Side) -> Result<Vec<Link>> {
        Ok(self.links.iter().map(|&(path, target)| Link { path: path.into(), target: target.into() }).collect())
    }

    fn evaluate_base(&self, projects: &[RepoPath]) -> Result<Vec<Project>> {
        self.evaluated.set(projects.len());
        Ok(self.base_graph.projects.iter().filter(|project| projects.contains(&project.path)).cloned().collect())
    }
}
