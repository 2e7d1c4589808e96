//! Reason codes in words.

use crate::formats::{CodeReason, Reason, inputs::InputReason};

/// A line for each reason: "because", its words, and its code.
pub(super) fn because(reasons: &[Reason]) -> impl Iterator<Item = String> {
    reasons.iter().map(|&reason| match words(reason) {
        Some(words) => format!("because {words} [{reason}]"),
        None => format!("because of {reason}"),
    })
}

/// None for the kinds of changed file, which a plan describes beside the file's name.
fn words(reason: Reason) -> Option<&'static str> {
    Some(match reason {
        Reason::Code(reason) => of_code(reason),
        Reason::Input(InputReason::TestHook) => "its project hooks something onto `dotnet test`",
        Reason::Input(InputReason::ChangedDuringBuild) => "a file was saved after the plan was made",
        Reason::Input(InputReason::NoBase) => "there is no earlier commit to compare with",
        Reason::Input(InputReason::ForcedFull) => "it was asked for",
        Reason::Input(InputReason::NoGreenState) => "the store knows no passing commit to start from",
        Reason::Input(InputReason::FailedLastTime) => "it failed when it last ran here",
        Reason::Input(InputReason::TraceTouchesChange) => "it used what has changed when it was last recorded",
        Reason::Input(_) => return None,
    })
}

fn of_code(reason: CodeReason) -> &'static str {
    use CodeReason::*;
    match reason {
        ReferencedByTest => "it uses the changed code",
        ReachedThroughCaller => "it calls code that leads to the change",
        TestMethodSource => "the test itself changed",
        TestClassSource => "its class changed",
        ReachedByReflection => "reflection may lead it to the change",
        DataRead => "it may read a changed file",
        DocumentationRead => "it may read a changed documentation comment",
        SharedState => "it may read state that changed code writes",
        LineRead => "it may read a line number that moved",
        CliContract => "it runs a command that leads to the change",
        HttpContract => "it requests a route that leads to the change",
        MediatorMessage => "it sends a message whose handler leads to the change",
        MediatorStep
        | MediatorPolicy
        | MediatorRetryProvider
        | MediatorValidator
        | MediatorBranch
        | MediatorHelper
        | MediatorAdapter
        | MediatorDependency => "it runs a pipeline that leads to the change",
        MediatorAnchor => "its class is declared to test a pipeline that leads to the change",
        MediatorFallback => "it may test a pipeline that leads to the change",
        ProjectDepth => "the analysis was told to stop at projects",
        Unparsed => "a changed file does not parse",
        AssemblyAttribute => "an assembly attribute changed",
        OtherLanguage => "a project in another language can call the change",
        Woven => "a project that a weaver rewrites can call the change",
        UnlistedTests => "the source does not show all the tests",
    }
}
