//! One self-contained page. It has no script: long lists fold away in `<details>`, which a browser searches too.

mod evaluation;
mod graph;
mod markup;
mod plan;
mod run;
mod style;

use markup::Html;

use crate::formats::{
    evaluation::Evaluation, execution::ExecutionReceipt, reuse::Reuse, selection::SelectionManifest,
    workflow::BuildStep, workflow_receipt::WorkflowReceipt,
};

/// The page shows the parts that are there.
#[derive(Default)]
pub struct Subject {
    pub selection: Option<SelectionManifest>,
    pub build_steps: Vec<BuildStep>,
    pub executions: Vec<ExecutionReceipt>,
    /// What recorded results did for the executions.
    pub reuse: Reuse,
    pub receipt: Option<WorkflowReceipt>,
    pub evaluation: Option<Evaluation>,
}

pub fn render(subject: &Subject) -> String {
    let has_run = !subject.executions.is_empty()
        || !subject.build_steps.is_empty()
        || subject.receipt.is_some()
        || !subject.reuse.reused.is_empty();
    let title = match subject.selection {
        _ if has_run => "Test run",
        Some(_) => "Test plan",
        None => "Evaluation",
    };
    let body = Html::from_iter([
        subject.selection.iter().map(plan::heading).collect(),
        if has_run { run::render(subject) } else { Html::default() },
        subject.selection.iter().map(plan::render).collect(),
        subject.evaluation.iter().map(evaluation::render).collect::<Html>(),
    ]);
    format!(
        r#"<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>etp: {title}</title>
<style>{}</style>
</head>
<body><main><h1>{title}</h1>{body}</main></body>
</html>
"#,
        style::STYLE
    )
}
