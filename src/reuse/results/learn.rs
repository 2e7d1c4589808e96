//! Adds to a record what a run has shown.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::SystemTime,
};

use rayon::prelude::*;
use walkdir::WalkDir;

use super::{Checked, Records, Subject, built, present::Present};
use crate::{
    carrier,
    formats::{
        probes::Observation,
        results::{Ending, Item, Place, RecordedResult, Roster, TestName},
        trace::Trace,
    },
    model::test_result::TestResult,
    run::recorder::Recorded,
    select::traced::{Credits, Folders, Package, Surroundings},
};

/// One test process that ran to its end.
pub struct Ran<'a> {
    pub rows: &'a [TestResult],
    pub recorded: Option<&'a Recorded>,
    pub has_passed: bool,
    /// Whether it had no filter.
    pub is_whole: bool,
    pub began: SystemTime,
}

impl Subject<'_> {
    /// Returns the tests that have now both passed and failed on the same content.
    pub fn learn(&self, records: &Records, ran: &Ran) -> Vec<TestName> {
        let _span = tracing::debug_span!("learn_results", module = %self.module()).entered();
        let present = Present::of(self, Some(ran.began));
        if !present.has_same_code() || ran.rows.iter().any(|row| row.class.is_empty()) {
            return Vec::new();
        }
        let mut rows: BTreeMap<TestName, Vec<&TestResult>> = BTreeMap::new();
        for row in ran.rows {
            rows.entry((row.class.clone(), row.method.clone())).or_default().push(row);
        }
        let tests = Vec::from_iter(rows.keys().cloned());
        let mut credits = match ran.recorded.and_then(|recorded| recorded.trace.as_ref()) {
            Some(trace) => self.analysed().credit(trace, &self.surroundings(trace), &tests),
            None => Credits::untraced(tests.len()),
        };
        let everything = credits.items.len() as u32;
        credits.items.push(Item::Everything);
        let endings = Vec::from_iter(rows.values().map(|rows| Ending::of(rows.iter().map(|row| row.outcome))));
        let disturbed = ran.recorded.into_iter().flat_map(|recorded| &recorded.disturbed);
        let disturbed = BTreeSet::from_iter(disturbed.map(|row| (row.class.clone(), row.method.clone())));
        for ((test, credit), ending) in tests.iter().zip(&mut credits.tests).zip(&endings) {
            let is_traced = credit.has_scope || *ending == Ending::Skipped && !credit.items.is_empty();
            if !is_traced || disturbed.contains(test) {
                credit.items.push(everything);
            }
        }
        if credits.roster.items.is_empty() {
            credits.roster.items.push(everything);
        }

        // It is read again, since a run in another worktree may have added to it.
        let assembly = &self.output.assembly;
        let record = records.load(&assembly.project, &assembly.framework);
        let mut is_used = vec![false; credits.items.len()];
        credits
            .tests
            .iter()
            .chain([&credits.roster])
            .flat_map(|it| &it.items)
            .for_each(|&it| is_used[it as usize] = true);
        let used = Vec::from_iter((0..is_used.len()).filter(|&index| is_used[index]));
        let items = record.versions.iter().map(|(item, _)| item).chain(used.iter().map(|&index| &credits.items[index]));
        let mut digests = present.digests(&Vec::from_iter(items));
        let new_digests = digests.split_off(record.versions.len());
        let Checked { mut record, stale, .. } = Checked::of(record, &digests);

        let mut known =
            Vec::from_iter(used.into_iter().zip(new_digests).filter_map(|(it, digest)| Some((it, digest?))));
        // Items of one type then lie together, and so traces share more blocks.
        known.sort_by_key(|&(index, _)| &credits.items[index]);
        let added = record.add_versions(known.iter().map(|&(index, digest)| (credits.items[index].clone(), digest)));
        let mut version_of = vec![None; credits.items.len()];
        known.iter().zip(added).for_each(|(&(index, _), version)| version_of[index] = Some(version));
        let versions = |items: &[u32]| -> Option<Vec<usize>> {
            let mut versions = items.iter().map(|&item| version_of[item as usize]).collect::<Option<Vec<_>>>()?;
            versions.sort_unstable();
            Some(versions)
        };
        let traces: Vec<_> =
            credits.tests.par_iter().map(|it| versions(&it.items).zip(versions(&it.own_part))).collect();

        record.favour_holding(&stale);
        let time = jiff::Timestamp::now().as_second();
        let may_be_partial = ran.recorded.is_none_or(|recorded| recorded.may_be_partial);
        let failures = credits.tests.iter().zip(&endings).filter(|(_, ending)| !ending.is_green());
        let used_by_failures = BTreeSet::from_iter(failures.flat_map(|(credit, _)| &credit.items));
        let mut flaky = Vec::new();
        for (index, ((test, rows), trace)) in rows.into_iter().zip(traces).enumerate() {
            let ending = endings[index];
            let credit = &credits.tests[index];
            // It may be what broke another test, which must then not run again without it.
            let may_be_culprit = credit.written.iter().any(|item| used_by_failures.contains(item));
            let is_in_doubt = may_be_partial || credit.has_unfinished_set_up || may_be_culprit;
            let may_hide_failure = !ran.has_passed && is_in_doubt && ending.is_green();
            let Some((all, own)) = trace.filter(|_| !may_hide_failure) else { continue };
            let milliseconds = rows.iter().map(|row| row.milliseconds).sum();
            let (trace, own_part) = (record.add_trace(all), record.add_trace(own));
            let result = RecordedResult { ending, trace, own_part, time, milliseconds };
            if record.add_result(test.clone(), result, &stale) == Ending::Flaky {
                flaky.push(test);
            }
        }
        if let Some(trace) =
            versions(&credits.roster.items).filter(|_| ran.is_whole && (ran.has_passed || !may_be_partial))
        {
            record.roster = Some(Roster { tests, trace: record.add_trace(trace) });
        }
        record.compact();
        records.save(&assembly.project, &assembly.framework, record);
        flaky
    }

    fn surroundings(&self, trace: &Trace) -> Surroundings {
        let folders = self.setting.folders(&self.output.folder);
        let loaded = trace.observed.iter().filter(|observed| observed.kind == Observation::LoadsAssembly);
        let mut paths = BTreeSet::from_iter(loaded.map(|observed| observed.subject.as_str()));
        let satellite = |name: &str| format!("{name}.resources.dll");
        for probed in &self.output.probed {
            paths.retain(|path| *path != probed.path && !path.ends_with(&satellite(&probed.anatomy.name)));
        }
        let native = native_libraries(&folders);
        let package = |path: &str| {
            let place = folders.place(path)?;
            let outline = built::read(path.into()).and_then(|bytes| carrier::outline(&bytes).ok()).unwrap_or_default();
            let is_shipped = |library: &String| native.contains(&bare_name(library));
            Some(Package { place, brings_native_code: outline.native_libraries.iter().any(is_shipped), outline })
        };
        let packages = paths.into_par_iter().filter_map(package).collect();
        Surroundings { folders, packages }
    }
}

/// The bare names of the native libraries that the output folder has for any system.
fn native_libraries(folders: &Folders) -> BTreeSet<String> {
    let runtimes = WalkDir::new(folders.path(&Place::Output("runtimes".into()))).into_iter();
    let files = runtimes.chain(WalkDir::new(&folders.output).max_depth(1)).flatten();
    let is_native = |path: &std::path::Path| {
        path.iter().any(|part| part == "native") || path.extension().is_some_and(|it| it == "so" || it == "dylib")
    };
    files.filter(|file| is_native(file.path())).map(|file| bare_name(&file.file_name().to_string_lossy())).collect()
}

/// `libe_sqlite3.so` is imported as `e_sqlite3`.
fn bare_name(library: &str) -> String {
    let stem = library.split('.').next().unwrap_or(library).to_lowercase();
    stem.strip_prefix("lib").unwrap_or(&stem).to_owned()
}
