//! The part of a plan's summary that tells what green build it starts from.

use super::{
    count,
    markdown::{code, table},
};
use crate::formats::baseline::{BaselineRecord, BaselineSource, PartialReuse};

pub fn summary(record: &BaselineRecord, partial: Option<&PartialReuse>) -> String {
    let start = match record.source {
        BaselineSource::None => "There is none",
        BaselineSource::Supplied => "The carriers were given",
        BaselineSource::Snapshot => "The plan starts from a snapshot",
        BaselineSource::PartialSnapshot => "The plan starts from a snapshot of another build graph",
        BaselineSource::Checkpoint => "The plan starts from this pull request's last green push",
        BaselineSource::SourceOnly => "The plan starts from this pull request's last green push, without its carriers",
        BaselineSource::Local => "The plan starts from an imported baseline, and certifies nothing",
    };
    let commit = record.commit.as_ref().map(|commit| format!(", at {}", code(format_args!("{commit:.12}"))));
    let effect = if record.content_sha256.is_none() { " The build can narrow only edits inside bodies." } else { "" };
    let reasons = String::from_iter(record.reason_codes.iter().map(|reason| format!("- {}\n", code(reason))));
    let partial = partial.map(|reuse| {
        let rows = reuse.invalidated.iter().map(|(project, cause)| [code(project), code(cause)]);
        let invalidated = table("Partial compiler baseline reuse", ["Left out", "Why"], rows);
        format!("\nIt still describes {}.\n{invalidated}", count(reuse.reused.len(), "project"))
    });
    let commit = commit.unwrap_or_default();
    let partial = partial.unwrap_or_default();
    format!("\n### Compiler baseline\n\n{start}{commit}.{effect}\n\n{reasons}{partial}")
}
