//! Small packages of which a row or two is known.

use crate::{
    graph::{Fact, unit::Grant},
    libraries::{
        Role,
        table::{Library, any_member_of, attributes, members, namespaces, texts, types},
    },
};

pub const LIBRARY: Library = Library::of(&[
    // JetBrains.Annotations.
    namespaces(&["JetBrains.Annotations"]).are(Role::Familiar),
    attributes(&["PublicAPI", "UsedImplicitly"]).are(Role::Inert),
    // Guard clauses put the text of their arguments in their messages.
    any_member_of(&["Guard", "Against", "Ensure", "Requires"]).cause_only(&[Fact::QuotesArguments]),
    // ThisAssembly holds values of the build, such as the project's folder.
    types(&["ThisAssembly"]).cause(&[Fact::LeavesOutput, Fact::IsGivenPath, Fact::ReadsAssembly]),
    // NLog and log4net name a logger after a type.
    members(&["GetLogger"]).grant(Grant::Mention),
    // Polly builds its pipelines with no host.
    types(&["ResiliencePipelineBuilder"]).are(Role::NoHost),
    texts(&["Retry", "Timeout", "CircuitBreaker", "Fallback", "Hedging"]).are(Role::PlainSetUp),
    // RazorLight.
    members(&["CompileRenderAsync"]).cause(&[Fact::RendersViews]),
    // Scriban makes the methods of an imported type callable from templates.
    members(&["Import"]).grant(Grant::Invoke),
    // DocXml.
    types(&["DocXmlReader"]).are(Role::ReadsDocumentationFile),
    // The MVVM Toolkit.
    attributes(&["ObservableProperty"]).are(Role::MarksNoTest),
]);
