//! `etp green-tree`: the five steps of the protocol one at a time, and the two of `workflow` that bundle them.

use camino::{Utf8Path, Utf8PathBuf};
use jiff::Timestamp;

use super::{
    Answer,
    judging::{self, Places},
};
use crate::{
    formats::{
        green_tree::{ProposalDraft, TreeIdentity},
        trust::{Name, Objection, Refusal, Validity},
        workflow::Checked,
    },
    msbuild::Dotnet,
    reuse::{
        green_tree::{
            self,
            authority::Finalizer,
            workflow::{self, Ending, PlannedRun},
        },
        judge::{Judged, read_claim, read_stamped},
        stamp::stamped,
    },
    sys::{self, Result},
};

pub struct SealOptions {
    pub proposal: Utf8PathBuf,
    pub verification: Utf8PathBuf,
    /// The record that the store already holds for this obligation.
    pub existing_record: Option<Utf8PathBuf>,
    pub record_output: Utf8PathBuf,
}

/// Fixes what a run must build and test.
pub fn create_obligation(draft: &Utf8Path, places: &Places) -> Result<Answer> {
    let draft = sys::read_settings(draft)?;
    places.answer(green_tree::create_obligation(draft, &places.artifact_root).map(Checked::new))
}

/// Claims that a run met its obligation. The draft names the obligation by a path from its own folder.
pub fn propose(file: &Utf8Path, places: &Places) -> Result<Answer> {
    let draft: ProposalDraft = sys::read_settings(file)?;
    let attempt = || -> Judged<_> {
        let obligation = read_stamped(&file.with_file_name(&*draft.obligation))?;
        let validity = Validity::new(Timestamp::now(), draft.valid_for_hours);
        let proposal = green_tree::propose(obligation, draft.source, draft.lanes, validity, &places.artifact_root)?;
        Ok(Checked::new(proposal))
    };
    places.answer(attempt())
}

/// Checks a proposal against what the CI system says of this run.
pub fn verify(proposal: &Utf8Path, authority: &Utf8Path, finalizer: &Finalizer, places: &Places) -> Result<Answer> {
    let attempt = || -> Judged<_> {
        let proposal = read_stamped(proposal)?;
        let authority = read_claim(authority).map_err(as_breach)?;
        let verification =
            green_tree::verify(&proposal, authority, finalizer, &places.artifact_root, Timestamp::now())?;
        Ok(Checked::new(verification))
    };
    places.answer(attempt())
}

/// Writes the record of a verified proposal, and prints what to copy to the trusted store.
pub fn seal(options: &SealOptions, places: &Places) -> Result<Answer> {
    let attempt = || -> Judged<_> {
        let proposal = read_stamped(&options.proposal)?;
        let verification = read_stamped(&options.verification).map_err(as_breach)?;
        let existing = options.existing_record.as_deref();
        let seal = green_tree::seal(proposal, verification, existing, &places.artifact_root, Timestamp::now())?;
        sys::write_atomic(&options.record_output, &stamped(&seal.record))?;
        Ok(Checked::new(seal))
    };
    places.answer(attempt())
}

/// Tells whether the record stands for the expected run.
pub fn decide(record: &Utf8Path, expected: TreeIdentity, places: &Places) -> Result<Answer> {
    places.decide(green_tree::decide(record, &places.artifact_root, expected, Timestamp::now()))
}

/// Before the build, freezes the plan and answers `reuse` or `execute`.
pub fn prepare(mut run: PlannedRun, output: Option<&Utf8Path>) -> Result<Answer> {
    let sdk = Dotnet::locate().and_then(|dotnet| dotnet.sdk(".".as_ref()));
    let sdk_version = sdk.map_or("none".to_owned(), |sdk| sdk.version);
    run.external_inputs.push((Name::fixed("dotnetSdk"), sdk_version));
    // A preparation that is only printed is taken to be kept in the current folder.
    let home = output.map_or(".".into(), |file| file.with_file_name("."));
    let preparation = workflow::prepare(&run, &home, Timestamp::now());
    judging::answer(output, preparation.map(Checked::new))
}

/// After the tests, confirms a reuse or prepares a seal.
pub fn finalize(preparation: &Utf8Path, ending: &Ending, places: &Places) -> Result<Answer> {
    places.answer(workflow::finalize(preparation, &places.artifact_root, ending, Timestamp::now()))
}

/// A missing or damaged statement of authority counts as a breach, and not as evidence that is merely absent.
fn as_breach(refusal: Refusal) -> Refusal {
    Objection::AuthorityInvalid.because(refusal.detail)
}
