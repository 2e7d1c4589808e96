//! What `etp test` knows beyond the project graph, with which a build can do less than MSBuild alone would.

use std::{collections::BTreeMap, sync::Arc};

use crate::{
    build::{Servers, Shutdown, freshness::Inputs},
    formats::inputs::InputReason,
    git::Tree,
    model::{
        RepoPath,
        project::{MentionPlace, ReferenceKind},
    },
    msbuild::Sdk,
    pipeline::{Context, plan::Plan},
    sys::{self, FileHashes, ProcessScope, Result, quick_hash},
};

pub(super) struct Shortcuts<'a> {
    pub sdk: Sdk,
    /// The files that git does not ignore.
    pub tree: &'a Tree,
    /// None in CI, where each build has servers of its own.
    pub servers: Option<Servers>,
    /// For each project that the plan asks to clean, the hash of the changed files for which it does.
    pub causes_to_clean: BTreeMap<RepoPath, u128>,
    /// Of the compiler server that holds an earlier form of the repository's generators.
    pub shutdown: Option<Arc<Shutdown>>,
}

impl<'a> Shortcuts<'a> {
    /// None without a cache, since all of them rest on what earlier runs have noted.
    pub fn prepare(context: &Context, plan: &'a Plan, hashes: &FileHashes) -> Result<Option<Self>> {
        if !context.cache.is_on() {
            return Ok(None);
        }
        let dotnet = context.dotnet()?;
        let sdk = dotnet.remembered_sdk(&context.workspace)?;
        let servers = sys::ci_variable().is_none().then(|| servers(context, plan, &sdk, hashes));

        let key = ("compiler server", &context.workspace);
        let name = servers.as_ref().and_then(|servers| servers.compiler.clone());
        let earlier: Option<String> = context.cache.get(&key).flatten();
        let mut shutdown = None;
        if earlier != name {
            context.cache.put(&key, &name);
            if let Some(earlier) = earlier {
                shutdown = Some(Arc::new(Shutdown::begin(dotnet, ProcessScope::new()?, &sdk.directory, &earlier)));
            }
        }
        let causes_to_clean = causes_to_clean(context, plan, hashes);
        Ok(Some(Self { sdk, tree: &plan.diff.head, servers, causes_to_clean, shutdown }))
    }
}

/// A server keeps the code that it has loaded. So each form of the repository's own generators gets a compiler server
/// of its own, and a repository with MSBuild tasks of its own gets new nodes for every build.
fn servers(context: &Context, plan: &Plan, sdk: &Sdk, hashes: &FileHashes) -> Servers {
    let graph = &plan.graph;
    let workspace = &context.workspace;
    let items = graph.projects.iter().flat_map(|project| &project.items);
    let named =
        Vec::from_iter(items.filter(|item| item.item_type == "Analyzer").map(|item| item.path.under(workspace)));
    // An analyzer that is named by its path may be the output of any project that is built first.
    let may_be_loaded =
        |kind| kind == ReferenceKind::Analyzer || (kind == ReferenceKind::BuildOrder && !named.is_empty());
    let references = graph.ids().flat_map(|id| graph.references(id));
    let generators = graph.closure(references.filter(|&(_, kind)| may_be_loaded(kind)).map(|(id, _)| id));
    let built = generators.into_iter().map(|id| Inputs::read(&graph[id], workspace, hashes).hash());
    let loaded = Vec::from_iter(built.chain(named.iter().map(|file| hashes.of(file).unwrap_or_default())));
    let place = (workspace, &sdk.directory, &context.properties, &context.settings.values.configuration);
    let mut mentions = graph.projects.iter().flat_map(|project| &project.mentions);
    Servers {
        compiler: (!loaded.is_empty())
            .then(|| format!("{}{:016x}", Servers::OWN_PREFIX, quick_hash(&(place, loaded)) as u64)),
        reuses_nodes: !mentions.any(|mention| mention.place == MentionPlace::UsingTask),
    }
}

fn causes_to_clean(context: &Context, plan: &Plan, hashes: &FileHashes) -> BTreeMap<RepoPath, u128> {
    use InputReason::{MarkupSource, OtherLanguageSource, Source};
    let mut causes: BTreeMap<&RepoPath, Vec<_>> = BTreeMap::new();
    for input in &plan.manifest.inputs.input_outcomes {
        if input.reasons.iter().all(|reason| matches!(reason, Source | MarkupSource | OtherLanguageSource)) {
            continue;
        }
        for project in input.projects.iter().filter(|project| plan.manifest.recompile_projects.contains(project)) {
            causes.entry(project).or_default().push((&input.path, hashes.of(&input.path.under(&context.workspace))));
        }
    }
    causes.into_iter().map(|(project, files)| (project.clone(), quick_hash(&files))).collect()
}
