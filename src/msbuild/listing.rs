//! Expands item globs against the disk, so that ignored and generated files count as they do in a build.

use camino::Utf8Path;
use walkdir::WalkDir;

use super::evaluation::sorted;
use crate::model::{Pattern, RepoPath, project::Project};

const MARKUP: [&str; 2] = [".razor", ".cshtml"];

/// The files that a project compiles, and its markup. Both sorted.
pub fn code_files(project: &Project, workspace: &Utf8Path) -> (Vec<RepoPath>, Vec<RepoPath>) {
    let is_markup = |path: &str| MARKUP.iter().any(|ending| path.to_ascii_lowercase().ends_with(ending));
    let files = |wanted: &dyn Fn(&str, &str) -> bool| {
        let named =
            project.items.iter().filter(|item| wanted(&item.item_type, &item.path)).map(|item| item.path.clone());
        let matched = project.globs.iter().flat_map(|glob| {
            let includes = glob.include.iter().filter(|include| wanted(&glob.item_type, include.as_str()));
            includes.flat_map(|include| matches(include, &glob.exclude, workspace))
        });
        sorted(named.filter(|path| path.under(workspace).is_file()).chain(matched))
    };
    let sources = files(&|item_type, _| item_type == "Compile");
    // Packages declare the items of XAML, so it is found by its code-behind file.
    let xaml = sources.iter().filter_map(|path| path.strip_suffix(".cs")).filter(|path| path.ends_with("xaml"));
    let xaml = xaml.map(RepoPath::new).filter(|path| path.under(workspace).is_file());
    let markup = sorted(files(&|item_type, path| item_type != "None" && is_markup(path)).into_iter().chain(xaml));
    (sources, markup)
}

/// In no particular order.
pub fn matches(include: &Pattern, exclude: &[Pattern], workspace: &Utf8Path) -> Vec<RepoPath> {
    let root = RepoPath::new(include.root()).under(workspace);
    let path_of = |entry: &walkdir::DirEntry| {
        let rest = entry.path().to_str()?.strip_prefix(root.as_str())?;
        Some(RepoPath::new(&format!("{}/{rest}", include.root())))
    };
    let segments = include.as_str()[include.root().len()..].trim_start_matches('/').split('/');
    let depth = if segments.clone().any(|segment| segment == "**") { usize::MAX } else { segments.count() };
    let is_pruned = |entry: &walkdir::DirEntry| {
        entry.file_type().is_dir()
            && (entry.file_name() == ".git"
                || path_of(entry).is_none_or(|folder| exclude.iter().any(|pattern| pattern.covers(&folder))))
    };
    (WalkDir::new(&root).follow_links(true).min_depth(1).max_depth(depth).into_iter())
        .filter_entry(|entry| !is_pruned(entry))
        .flatten()
        .filter(|entry| entry.file_type().is_file())
        .filter_map(|entry| path_of(&entry))
        .filter(|path| include.matches(path) && !exclude.iter().any(|pattern| pattern.matches(path)))
        .collect()
}

/// Every file that evaluation shows a project to be built from, sorted. Some may not exist.
pub fn input_files(project: &Project, workspace: &Utf8Path) -> Vec<RepoPath> {
    let matched = project.globs.iter().flat_map(|glob| {
        let found = glob.include.iter().flat_map(|include| matches(include, &glob.exclude, workspace));
        found.filter(|path| glob.item_type != "None" || glob.copy.iter().any(|copy| copy.matches(path)))
    });
    let items = project.items.iter().filter(|item| item.item_type != "None" || item.copied).map(|item| &item.path);
    let named = items.chain(&project.imports).chain(project.probes.iter().filter_map(Pattern::literal));
    sorted(named.chain([&project.path]).cloned().chain(matched))
}
