use std::fmt;

use serde::{Deserialize, Serialize};

use super::inputs::InputReason;
use crate::model::codes;

/// Why tests were selected, or why a selection is wider than a method.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Reason {
    Code(CodeReason),
    Input(InputReason),
}

codes! {
    /// Reasons that come from reading code.
    pub enum CodeReason {
        ReferencedByTest = "ChangedSymbolReferencedByTest",
        ReachedThroughCaller = "ChangedMemberReachedThroughCaller",
        TestMethodSource = "ChangedTestMethodSource",
        TestClassSource = "ChangedTestClassSource",
        ReachedByReflection = "ChangedSymbolReachedByReflection",
        DataRead = "ChangedFileReadByTest",
        DocumentationRead = "ChangedDocumentationReadByTest",
        SharedState = "ChangedSharedStateReadByTest",
        LineRead = "ChangedLineNumberReadByTest",
        CliContract = "ChangedCliCommandContractUsedByTest",
        HttpContract = "ChangedHttpRouteRequestedByTest",
        MediatorMessage = "ChangedHandlerOfMessageSentByTest",
        MediatorStep = "ChangedMediatorStepSelectedPipelineTests",
        MediatorPolicy = "ChangedMediatorPolicySelectedStepTests",
        MediatorRetryProvider = "ChangedMediatorRetryProviderSelectedPipelineTests",
        MediatorValidator = "ChangedMediatorValidatorSelectedPipelineTests",
        MediatorBranch = "ChangedMediatorBranchStepSelectedBranchTests",
        MediatorHelper = "ChangedMediatorPureHelperSelectedPipelineTests",
        MediatorAdapter = "ChangedMediatorInfrastructureAdapterSelectedPipelineTests",
        MediatorDependency = "ChangedMediatorWorkflowDependencySelectedPipelineTests",
        MediatorAnchor = "GeneratePipelineTestBaseAnchoredPipelineSelection",
        MediatorFallback = "MediatorImpactGraphFallback",
        ProjectDepth = "analysis-depth-fast-project",
        Unparsed = "source-does-not-parse",
        AssemblyAttribute = "assembly-attribute-changed",
        OtherLanguage = "reached-through-other-language",
        Woven = "reached-through-weaver",
        UnlistedTests = "tests-cannot-be-listed",
    }
}

impl From<CodeReason> for Reason {
    fn from(reason: CodeReason) -> Self {
        Self::Code(reason)
    }
}

impl From<InputReason> for Reason {
    fn from(reason: InputReason) -> Self {
        Self::Input(reason)
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Code(reason) => reason.fmt(f),
            Self::Input(reason) => reason.fmt(f),
        }
    }
}
