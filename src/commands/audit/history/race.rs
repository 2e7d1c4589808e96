//! `etp evaluate --last --run`: builds and tests each commit in order, with `etp test` and with `dotnet test`.

use super::{
    compare::{Judge, times},
    dotnet_test::DotnetTest,
    etp_test::EtpTest,
    past::{Past, PastCommit},
    side::Side,
};
use crate::{
    commands::audit::evaluate::summarize,
    formats::evaluation::{Evaluation, Mode, Trial, TrialOutcome},
    pipeline::{Context, plan::PlanOptions},
    report::{self, count},
    sys::{self, Error, Result},
};

/// How often `dotnet test` is repeated to see whether a failure that etp does not have is flaky.
const MOST_REPEATS: usize = 2;

struct Race {
    etp: EtpTest,
    suite: DotnetTest,
    judge: Judge,
}

pub fn run(original: &Context, planning: &PlanOptions, past: &Past, shared_cache: Option<&str>) -> Result<Evaluation> {
    let repository = original.repository()?;
    let mut race = Race {
        etp: EtpTest::new(Side::new(repository, past)?, original, planning, shared_cache)?,
        suite: DotnetTest::new(Side::new(repository, past)?, original)?,
        judge: Judge::default(),
    };
    let total = past.steps().count();
    let first = &past.commits[0];
    report::tell(format!(
        "Warming up two copies on {:.8}, and then testing {} in each",
        first.id,
        count(total, "commit")
    ));
    let warm_up = race.try_out(None, first)?;
    report::tell(report::evaluation::progress("Warm-up", &warm_up));

    let mut trials = Vec::new();
    for ((parent, commit), number) in past.steps().zip(1..) {
        let trial = race.try_out(Some(parent), commit)?;
        report::tell(report::evaluation::progress(&format!("{number} of {total}"), &trial));
        trials.push(trial);
    }
    trials.reverse();
    if trials.iter().all(|trial| matches!(trial.outcome, TrialOutcome::NotPlanned | TrialOutcome::NotBuilt)) {
        return Err(Error::usage(format!(
            "no commit could be built and tested in a copy; mend that, or pass what it needs with -p:\n  {}",
            trials[0].notes.join("\n  ")
        )));
    }
    Ok(Evaluation { warm_up_time: warm_up.time, ..summarize(Mode::HistoryRun, trials) })
}

impl Race {
    /// Without a parent, etp runs every test.
    fn try_out(&mut self, parent: Option<&PastCommit>, commit: &PastCommit) -> Result<Trial> {
        self.etp.side.switch_to(commit)?;
        self.suite.side.switch_to(commit)?;
        let entries = match self.suite.entries() {
            Ok(entries) if !entries.is_empty() => entries,
            _ if sys::interrupted() => return Err(Error::Interrupted),
            unusable => {
                let cause = unusable.err().map_or("it has no test project".to_owned(), |error| error.to_string());
                return Ok(commit.label(Trial {
                    outcome: TrialOutcome::NotPlanned,
                    notes: vec![cause],
                    ..Trial::default()
                }));
            }
        };
        // etp goes first, so it is the one that waits for the download of a new package.
        let etp = self.etp.run(parent)?;
        let suite = self.suite.run(&entries)?;

        let mut comparison = self.judge.compare(&etp, &suite);
        for _ in 0..MOST_REPEATS {
            if comparison.has_suspects() {
                self.judge.add_repeat(&mut comparison, &self.suite.run(&entries)?);
            }
        }
        let trial = comparison.into_trial();
        let is_timed = trial.run.is_some();
        Ok(commit.label(Trial { time: is_timed.then(|| times(&etp, &suite)), widenings: etp.widenings, ..trial }))
    }
}
