//! Reason codes in words.

use crate::formats::{CodeReason, Reason, inputs::InputReason};

/// A line for each reason: "because", its words, and its code.
pub(super) fn because(reasons: &[Reason]) -> impl Iterator<Item = String> {
    reasons.iter().map(|&reason| match words(reason) {
        Some(words) => format!("because {words} [{reason}]"),
        None => format!("because of {reason}"),
    })
}

/// None where a whole project is affected, since the plan has a sentence of its own for each such cause.
fn words(reason: Reason) -> Option<&'static str> {
    match reason {
        Reason::Code(reason) => of_code(reason),
        Reason::Input(InputReason::FailedLastTime) => Some("it failed when it last ran here"),
        Reason::Input(InputReason::TraceTouchesChange) => Some("it used what has changed when it was last recorded"),
        Reason::Input(_) => None,
    }
}

fn of_code(reason: CodeReason) -> Option<&'static str> {
    use CodeReason::*;
    Some(match reason {
        ReferencedByTest => "it uses the changed code",
        ReachedThroughCaller => "it calls code that leads to the change",
        TestMethodSource => "its own code changed",
        TestClassSource => "code of the test class changed",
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
        UnlistedTests => "the source does not show all the tests",
        ProjectDepth | Unparsed | AssemblyAttribute | OtherLanguage | Woven => return None,
    })
}
