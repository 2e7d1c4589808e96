//! The parts of the page that show what happened when tests ran.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    Subject,
    markup::{Html, bar, classed, code, folded, section, table, tag, text, tiles},
};
use crate::{
    formats::{
        execution::{Attempt, ExecutionReceipt, Status, TestCounts},
        reuse::Cause,
        workflow_receipt::RunStatus,
    },
    report::{markdown::duration, reuse::standing, workflow::conclusion},
};

/// One attempt of one fragment, in milliseconds since the epoch.
struct Span<'a> {
    name: &'a str,
    attempt: &'a Attempt,
    start: i64,
    end: i64,
}

pub fn render(subject: &Subject) -> Html {
    let executions = &subject.executions;
    let total =
        |part: fn(TestCounts) -> usize| executions.iter().map(|it| part(it.test_counts())).sum::<usize>().to_string();
    let processes = || executions.iter().flat_map(ExecutionReceipt::fragments);
    let errors = subject.build_steps.iter().flat_map(|step| &step.errors).map(|error| [tag("pre", [text(error)])]);
    Html::from_iter([
        verdict(subject),
        tiles([
            (total(|counts| counts.passed), "passed"),
            (total(|counts| counts.failed), "failed"),
            (total(|counts| counts.skipped), "skipped"),
            (subject.reuse.reused.len().to_string(), "reused"),
            (processes().count().to_string(), "test processes"),
            (duration(processes().map(|fragment| fragment.elapsed_milliseconds).sum()), "in test processes"),
        ]),
        section("The build failed", "", table(["Error"], errors)),
        section("Failures", "", failures(executions)),
        section("Flaky tests", "They have both passed and failed on the same content.", flaky(subject)),
        section(
            "Timeline",
            "Each bar is one test process. Point at it for its outcome and time.",
            timeline(executions),
        ),
        section(
            "Reused results",
            "These tests did not run, since nothing that they use has changed.",
            table(["Test", "Result"], subject.reuse.reused.iter().map(|it| [code(&it.test), text(standing(it))])),
        ),
    ])
}

fn verdict(subject: &Subject) -> Html {
    let (status, words) = match (&subject.receipt, subject.executions.iter().map(|receipt| receipt.status).max()) {
        (Some(receipt), _) if receipt.status == RunStatus::Succeeded => (Status::Succeeded, conclusion(receipt)),
        (Some(receipt), _) => (Status::Failed, conclusion(receipt)),
        (None, Some(status)) => (status, format!("The test processes shown here: {status}.")),
        (None, None) if !subject.reuse.reused.is_empty() => {
            (Status::Succeeded, "A recorded result stands for every test of the plan.".to_owned())
        }
        (None, None) => (Status::Cancelled, "No test has run.".to_owned()),
    };
    classed("p", &format!("verdict {status}"), [text(words.trim_end())])
}

fn flaky(subject: &Subject) -> Html {
    let retried = subject.executions.iter().flat_map(ExecutionReceipt::flaky_tests).map(str::to_owned);
    let recorded = subject.reuse.causes.iter().filter(|(_, cause)| matches!(cause, Cause::Flaky));
    let names = BTreeSet::from_iter(retried.chain(recorded.map(|(test, _)| test.to_string())));
    table(["Test"], names.into_iter().map(|name| [code(name)]))
}

fn failures(executions: &[ExecutionReceipt]) -> Html {
    let mut rows = Vec::new();
    for fragment in executions.iter().flat_map(ExecutionReceipt::fragments).filter(|it| it.status == Status::Failed) {
        let Some(attempt) = fragment.attempts.last() else { continue };
        let mut add = |name: &str, detail: &str| {
            rows.push([folded([code(name)], tag("pre", [text(detail.trim())])), text(&fragment.id)])
        };
        attempt.failures.iter().for_each(|it| add(&it.name, &format!("{}\n{}", it.message, it.stack_trace)));
        if attempt.failures_truncated {
            let rest = attempt.tests.failed.saturating_sub(attempt.failures.len());
            add(&format!("and {rest} more"), "The runner's report has them all.");
        }
        attempt.detail.iter().for_each(|detail| add(attempt.outcome_reason.code(), detail));
    }
    table(["Test", "Process"], rows)
}

fn timeline(executions: &[ExecutionReceipt]) -> Html {
    let mut partitions = BTreeMap::<u32, Vec<Span>>::new();
    for partition in executions.iter().flat_map(|receipt| &receipt.partitions) {
        for fragment in &partition.fragments {
            partitions.entry(partition.index).or_default().extend(fragment.attempts.iter().map(|attempt| {
                let [start, end] =
                    [attempt.window.started_at_utc, attempt.window.completed_at_utc].map(|it| it.as_millisecond());
                Span { name: &fragment.id, attempt, start, end: end.max(start) }
            }));
        }
    }
    let bounds = partitions.values().flatten().map(|span| (span.start, span.end));
    let Some((first, last)) = bounds.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))) else { return Html::default() };
    let percent = |time: i64| 100.0 * time as f64 / (last - first).max(1) as f64;
    let draw = |Span { name, attempt, start, end }: Span| {
        let tip = format!("{name}: {} in {}", attempt.outcome_reason, duration(attempt.window.elapsed_milliseconds));
        bar(attempt.outcome_reason.status().code(), percent(start - first), percent(end - start), &tip, name)
    };
    let rows = partitions.into_iter().map(|(index, spans)| {
        [
            text(index),
            lanes(spans).into_iter().map(|lane| classed("div", "track", lane.into_iter().map(draw))).collect(),
        ]
    });
    let ticks = (0..=4).map(|quarter| tag("span", [text(duration((last - first) as u64 * quarter / 4))]));
    classed("div", "timeline", [table(["Partition", "Processes"], rows), classed("div", "axis", ticks)])
}

/// Spans that overlap go to different lanes.
fn lanes(mut spans: Vec<Span>) -> Vec<Vec<Span>> {
    spans.sort_by_key(|span| span.start);
    let mut lanes: Vec<Vec<Span>> = Vec::new();
    for span in spans {
        match lanes.iter_mut().find(|lane| lane.last().is_none_or(|last| last.end <= span.start)) {
            Some(lane) => lane.push(span),
            None => lanes.push(vec![span]),
        }
    }
    lanes
}
