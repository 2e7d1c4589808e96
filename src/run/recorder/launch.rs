//! Runs a fragment with probes, and again without them if they may be why it failed.

use std::{fs, mem};

use super::{Recorded, TRACES_FOLDER, collect, own_hooks};
use crate::{
    formats::execution::{Attempt, Outcome},
    model::test_result::TestOutcome,
    report::run_events::RunEvent,
    run::{
        attempt::{Bench, Task, Tried},
        dialect::Launch,
        prepare::Unrunnable,
        retry,
        watch::Watch,
    },
    sys::{IoContext, Result},
};

impl Bench<'_> {
    pub(in crate::run) fn launch_recorded(
        &self,
        task: &Task,
        launch: &Launch,
        watch: &Watch,
        tried: &mut Tried,
    ) -> Result<Result<(), Unrunnable>> {
        let recorder = self.executor.recorder;
        let Some((recorder, (kit, plan))) = recorder.and_then(|it| Some((it, it.plan(launch.module)?))) else {
            return self.launch(task, launch, watch, tried);
        };
        let traces = launch.folder.join(TRACES_FOLDER);
        let Ok(probes) = kit.variables(&plan, &traces, own_hooks(&self.command(launch)?)) else {
            return self.launch(task, launch, watch, tried);
        };
        let verdict = self.launch(task, &Launch { probes, ..launch.clone() }, watch, tried)?;
        let may_be_partial = verdict.is_err() && retry::may_stop_early(self, task.fragment, launch.module, tried);
        let mut recorded = Recorded { trace: collect(&traces, &plan), disturbed: Vec::new(), may_be_partial };
        let has_crashed = matches!(&verdict, Err((_, detail)) if !detail.is_empty());
        let is_in_doubt = match &verdict {
            Err((Outcome::TestsFailed, _)) => {
                has_crashed || recorder.may_have_disturbed(launch.module, recorded.trace.as_ref(), &tried.results)
            }
            Err((outcome, _)) => matches!(outcome, Outcome::RunnerFailed | Outcome::NoReport | Outcome::TimedOut),
            Ok(()) => false,
        };
        if !is_in_doubt {
            tried.recorded = Some(recorded);
            return Ok(verdict);
        }

        let text = format!("{} runs again without probes, in case they made it fail", task.fragment.id);
        (self.executor.events)(&RunEvent::Warning { text: &text });
        recorded.disturbed = mem::take(&mut tried.results);
        recorded.disturbed.retain(|row| row.outcome == TestOutcome::Failed);
        if recorded.disturbed.is_empty() || may_be_partial || has_crashed {
            recorded.trace = None;
        }
        // Nothing that the first run wrote may pass for a report of the second.
        let kept = launch.folder.with_extension("probed");
        fs::rename(launch.folder, &kept).doing("move", launch.folder)?;
        fs::create_dir(launch.folder).doing("create", launch.folder)?;
        if let Some(name) = launch.run_settings.as_ref().and_then(|file| file.strip_prefix(launch.folder).ok()) {
            fs::copy(kept.join(name), launch.folder.join(name)).doing("copy", kept.join(name))?;
        }
        let evidence_directory = tried.attempt.evidence_directory.clone();
        tried.attempt = Attempt { evidence_directory, ..Attempt::default() };
        tried.recorded = Some(recorded);
        self.launch(task, launch, watch, tried)
    }
}
