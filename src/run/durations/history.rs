//! Reads `--history`: a baseline, an `etp.history.v1` file or a test report.

use camino::Utf8Path;

use super::{DEFAULT_ALPHA, Observer, merge};
use crate::{
    formats::durations::{Average, Durations, DurationsSchema, History, HistoryRow},
    model::{RepoPath, TestId},
    run::results,
    sys::{self, Error, Result},
};

const SIZE_LIMIT: u64 = 256 << 20;

pub fn read_history(path: &Utf8Path) -> Result<Durations> {
    let bytes = sys::read_at_most(path, SIZE_LIMIT)?;
    let start = sys::decode_text(&bytes[..bytes.len().min(1024)]);
    if start.contains(DurationsSchema::Current.code()) || bytes.starts_with(sys::MESSAGE_PACK_START) {
        return sys::decode_document(path, &bytes);
    }
    let mut durations = Durations::default();
    if start.trim_start().starts_with('<') || path.extension() == Some("trx") {
        let mut observer = Observer::default();
        observer.tests(&RepoPath::default(), &results::read(path)?, false);
        durations = observer.finish();
    } else {
        for (row, number) in sys::decode_settings::<History>(path, &bytes)?.tests.into_iter().zip(1..) {
            add(&mut durations, row)
                .map_err(|fault| Error::file(path, format!("entry {number} of Tests {fault}; correct it")))?;
        }
    }
    Ok(merge(Durations::default(), durations, DEFAULT_ALPHA))
}

fn add(durations: &mut Durations, row: HistoryRow) -> Result<(), &'static str> {
    if row.duration_milliseconds.is_some_and(|time| time < 0.0) {
        return Err("has a negative duration");
    }
    // The rows of a parameterised test come one by one.
    let sum = |so_far: Option<Average>| {
        let time = row.duration_milliseconds.map(|time| time + so_far.map_or(0.0, |average| average.milliseconds));
        time.map(Average::once).or(so_far)
    };
    let path = RepoPath::new(text(&row.project_path).unwrap_or_default());
    let project = durations.projects.entry(path.clone()).or_default();
    match (text(&row.fully_qualified_name).map(results::split_name), text(&row.class_name)) {
        (Some((class, method)), named) => {
            let test = durations.test_mut(TestId::new(&path, named.unwrap_or(class), method));
            test.duration = sum(test.duration);
            test.recent_failure |= row.recent_failure;
            test.flaky |= row.flaky;
            test.exclusive_group = row.exclusive_group.or(test.exclusive_group.take());
        }
        _ if row.exclusive_group.is_some() => return Err("has an ExclusiveGroup but no FullyQualifiedName"),
        (None, Some(class)) => {
            let class = project.classes.entry(class.to_owned()).or_default();
            class.process = sum(class.process);
        }
        (None, None) if text(&row.project_path).is_some() => project.runner = sum(project.runner),
        (None, None) => return Err("names no test, class or project"),
    }
    Ok(())
}

fn text(field: &Option<String>) -> Option<&str> {
    field.as_deref().map(str::trim).filter(|text| !text.is_empty())
}
