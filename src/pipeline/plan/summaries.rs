//! The summary of each source file, from the cache or from the parser.
//!
//! Each is keyed by git's id of the content, so a file that git knows to be unchanged is not even opened.

use std::{
    sync::{Arc, Mutex, OnceLock},
    time::Instant,
};

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{
    Survey,
    packs::{Key, Packs, Record},
    read_ahead::Decoded,
    written,
};
use crate::{
    formats::{
        index::{IndexProfile, ParsedFile},
        inputs::{Impact, OldSymbols},
        selection::AnalysisDepth,
    },
    git::{Diff, FileKind, ObjectId},
    graph::unit::Unit,
    model::{
        RepoPath,
        project::{Project, ProjectGraph, ProjectId},
    },
    report::progress::Progress,
    select::{self, ProjectCode, SourceFile},
    source,
    sys::{Cache, Result, quick_hash},
};

/// Summaries of other versions of a project's files, such as the base's, that its entry keeps.
const SPARE_RECORDS: usize = 64;

pub struct Summaries<'a> {
    diff: &'a Diff,
    graph: &'a ProjectGraph,
    packs: Packs,
    read_ahead: Decoded,
    /// What this process parsed.
    fresh: Mutex<FxHashMap<Key, (Arc<Unit>, ParsedFile)>>,
    progress: OnceLock<Progress>,
}

#[derive(Clone, Copy, PartialEq)]
enum Side {
    Base,
    Head,
}

enum Summary<'a> {
    Stored(Record<'a>),
    Fresh(Key, Arc<Unit>),
}

impl Summary<'_> {
    fn reads_outside(&self) -> bool {
        match self {
            Self::Stored(record) => record.reads_outside,
            Self::Fresh(_, unit) => select::reads_outside(unit),
        }
    }
}

impl<'a> Summaries<'a> {
    pub fn new(diff: &'a Diff, graph: &'a ProjectGraph, cache: &Cache) -> Self {
        let packs = Packs::new(cache);
        Self { diff, graph, packs, read_ahead: Decoded::default(), fresh: Mutex::default(), progress: OnceLock::new() }
    }

    pub fn of(survey: &'a Survey) -> Self {
        Self { read_ahead: survey.read_ahead.finish(), ..Self::new(&survey.diff, &survey.graph, &survey.cache) }
    }

    /// By project id, for the projects that the selection needs.
    pub fn code_for(&self, impact: &Impact) -> Result<Vec<ProjectCode>> {
        let certain = select::projects_to_read(self.graph, impact, |_| false);
        let mut code = self.load(&certain, impact)?;
        let reads_outside = |id: ProjectId| match &code[id.index()].head[..] {
            [] => self.reads_outside(id),
            files => files.iter().any(|file| select::reads_outside(&file.unit)),
        };
        let mut readers = select::projects_to_read(self.graph, impact, reads_outside);
        readers.retain(|id| code[id.index()].head.is_empty());
        self.load_into(&mut code, &readers, impact)?;
        Ok(code)
    }

    /// A file that cannot be read counts, and is reported when its project's code is loaded.
    pub fn reads_outside(&self, id: ProjectId) -> bool {
        self.visit(id, &[], None, |_, _, summary| summary.reads_outside()).map_or(true, |bits| bits.contains(&true))
    }

    /// By project id, for these projects.
    pub fn load(&self, wanted: &[ProjectId], impact: &Impact) -> Result<Vec<ProjectCode>> {
        let mut code = vec![ProjectCode::default(); self.graph.projects.len()];
        self.load_into(&mut code, wanted, impact)?;
        Ok(code)
    }

    fn load_into(&self, code: &mut [ProjectCode], wanted: &[ProjectId], impact: &Impact) -> Result<()> {
        let _span = tracing::debug_span!("read_sources", projects = wanted.len()).entered();
        // Parsing one edited file can take as long as loading all the rest, so it must not start last.
        let edited: FxHashSet<_> = impact.sources.iter().map(|source| source.project).collect();
        let mut wanted = wanted.to_vec();
        wanted.sort_by_key(|id| !edited.contains(id));
        let loaded: Vec<_> = wanted.par_iter().map(|&id| self.code(id, impact)).collect::<Result<_>>()?;
        wanted.iter().zip(loaded).for_each(|(id, loaded)| code[id.index()] = loaded);
        Ok(())
    }

    pub fn fill(&self) -> Result<()> {
        let ids: Vec<_> = self.graph.ids().collect();
        ids.into_par_iter().try_for_each(|id| self.visit(id, &[], None, |_, _, _| ()).map(drop))
    }

    pub fn profile(self, depth: AnalysisDepth) -> IndexProfile {
        let fresh = self.fresh.into_inner().expect("a panic ends the process");
        IndexProfile::new(depth, fresh.into_values().map(|(_, parsed)| parsed).collect())
    }

    fn code(&self, id: ProjectId, impact: &Impact) -> Result<ProjectCode> {
        let at_base = impact.sources.iter().filter(|source| source.project == id && source.at_base);
        let at_base: Vec<_> = at_base.map(|source| &source.file).collect();
        let old_symbols = impact.old_symbols.get(&id);
        let files = self.visit(id, &at_base, old_symbols, |side, path, summary| {
            let mut unit = self.unit(summary);
            // A summary joins the forms that all symbols give, so the two sides may look alike where they are not.
            if side == Side::Base && old_symbols.is_some_and(|old| old.files.contains(path)) {
                unit = Arc::new(Unit { scope_hash: !unit.scope_hash, ..Unit::clone(&unit) });
            }
            (side, SourceFile { path: path.clone(), unit })
        })?;
        let mut code = ProjectCode::default();
        for (side, file) in files {
            if side == Side::Head { &mut code.head } else { &mut code.base }.push(file);
        }
        let project = &self.graph[id];
        if project.is_csharp() {
            let mut unit = source::summarize_written(&project.usings, written::words(self.diff, self.graph, id)?);
            unit.generator_input_words = written::generator_input_words(self.diff, self.graph, id)?;
            code.head.push(SourceFile { path: project.path.clone(), unit: unit.into() });
        }
        Ok(code)
    }

    fn unit(&self, summary: &Summary) -> Arc<Unit> {
        match summary {
            Summary::Stored(record) => self.read_ahead.get(&record.key).cloned().unwrap_or_else(|| record.decode()),
            Summary::Fresh(_, unit) => unit.clone(),
        }
    }

    /// Goes over a project's files at the head, then over those of the base that are named.
    fn visit<T: Send>(
        &self,
        id: ProjectId,
        at_base: &[&RepoPath],
        old_symbols: Option<&OldSymbols>,
        take: impl Fn(Side, &RepoPath, &Summary) -> T + Sync,
    ) -> Result<Vec<T>> {
        let project = &self.graph[id];
        if !project.is_csharp() {
            return Ok(Vec::new());
        }
        let bytes = self.packs.read(&project.path);
        let records = self.packs.records(&bytes);
        let stored: FxHashMap<_, _> = records.iter().map(|record| (record.key, *record)).collect();

        let at_head = project.sources.iter().chain(&project.markup).map(|path| (Side::Head, path));
        let files: Vec<_> = at_head.chain(at_base.iter().map(|&path| (Side::Base, path))).collect();
        let before = old_symbols.map(|old| Project { symbol_sets: old.sets.clone(), ..project.clone() });
        let [at_base, at_head] = [before.as_ref().unwrap_or(project), project]
            .map(|project| (project, quick_hash(&(&project.symbol_sets, project.code_page()))));
        let found = files.par_iter().map(|&(side, path)| {
            let (project, symbols) = if side == Side::Base { at_base } else { at_head };
            let summary = self.summary(project, symbols, side, path, &stored)?;
            Ok((take(side, path, &summary), summary))
        });
        let (taken, summaries): (Vec<_>, Vec<_>) = found.collect::<Result<_>>()?;
        if self.packs.is_on() && summaries.iter().any(|summary| matches!(summary, Summary::Fresh(..))) {
            self.keep(project, &summaries, &records);
        }
        Ok(taken)
    }

    fn summary<'r>(
        &self,
        project: &Project,
        symbols: u128,
        side: Side,
        path: &RepoPath,
        stored: &FxHashMap<Key, Record<'r>>,
    ) -> Result<Summary<'r>> {
        let key_of = |id: &ObjectId| quick_hash(&(id.as_str(), path, symbols));
        let known = |key| {
            stored
                .get(&key)
                .copied()
                .map(Summary::Stored)
                .or_else(|| Some(Summary::Fresh(key, self.fresh().get(&key)?.0.clone())))
        };
        let tree = if side == Side::Head { &self.diff.head } else { &self.diff.base };
        let listed = tree.get(path).filter(|file| file.kind == FileKind::File).and_then(|file| file.id.as_ref());
        if let Some(summary) = listed.and_then(|id| known(key_of(id))) {
            return Ok(summary);
        }
        let bytes =
            if side == Side::Head { self.diff.read_head(path) } else { self.diff.read_base(path) }?.unwrap_or_default();
        let bytes = if side == Side::Head { self.as_committed(path, bytes, listed) } else { bytes };
        let key = key_of(&ObjectId::of_blob(&bytes));
        Ok(known(key).unwrap_or_else(|| Summary::Fresh(key, self.parse(project, path, &bytes, key))))
    }

    /// Undoes git's conversion of line ends, so that a string of several lines equals the base's.
    fn as_committed(&self, path: &RepoPath, bytes: Vec<u8>, listed: Option<&ObjectId>) -> Vec<u8> {
        if !bytes.contains(&b'\r') {
            return bytes;
        }
        let with_lf: Vec<u8> = bytes.iter().copied().filter(|&byte| byte != b'\r').collect();
        let recorded = listed.or_else(|| self.diff.edited_id(path));
        if recorded == Some(&ObjectId::of_blob(&with_lf)) { with_lf } else { bytes }
    }

    fn parse(&self, project: &Project, path: &RepoPath, bytes: &[u8], key: Key) -> Arc<Unit> {
        self.progress.get_or_init(|| Progress::start("Reading code"));
        let start = Instant::now();
        let unit = Arc::new(source::summarize(path, bytes, &project.symbol_sets, project.code_page()));
        let elapsed_ms = start.elapsed().as_secs_f64() * 1000.0;
        let parsed = ParsedFile {
            project_path: project.path.clone(),
            path: path.clone(),
            bytes: bytes.len() as u64,
            elapsed_ms,
        };
        self.fresh().insert(key, (unit.clone(), parsed));
        unit
    }

    fn fresh(&self) -> impl std::ops::DerefMut<Target = FxHashMap<Key, (Arc<Unit>, ParsedFile)>> {
        self.fresh.lock().expect("a panic ends the process")
    }

    fn keep(&self, project: &Project, used: &[Summary], older: &[Record]) {
        let encode = |summary: &Summary| match summary {
            Summary::Stored(_) => Vec::new(),
            Summary::Fresh(_, unit) => postcard::to_stdvec(unit).expect("summaries are plain data"),
        };
        let encoded: Vec<_> = used.par_iter().map(encode).collect();
        let mut records: Vec<_> = (used.iter().zip(&encoded))
            .map(|(summary, unit)| match *summary {
                Summary::Stored(record) => record,
                Summary::Fresh(key, _) => Record { key, reads_outside: summary.reads_outside(), unit },
            })
            .collect();
        let keys: FxHashSet<_> = records.iter().map(|record| record.key).collect();
        records.extend(older.iter().filter(|record| !keys.contains(&record.key)).take(SPARE_RECORDS));
        self.packs.write(&project.path, records);
    }
}
