//! What a name suggests, whichever library it belongs to.

use crate::{
    graph::{Fact, unit::Grant},
    libraries::{
        Reference, Role,
        table::{Library, attributes, is_called, members, types},
    },
};

pub const LIBRARY: Library = Library::of(&[
    members(&["ToJson", "Dump"]).cause(&[Fact::Reads]),
    members(&["*Equivalent*"]).grant(Grant::Reflect),
    members(&["GetRepositoryRoot"]).cause(&[Fact::LeavesOutput]),
    members(&["Handle*", "Consume*"]).are(Role::MayHandleMessages),
    attributes(&["*Test", "*Spec", "*Scenario", "*Property", "*Example", "*Feature"]).are(Role::MayMarkTest),
    types(&["*Test", "*Tests", "*Spec", "*Specs", "*Specification", "*Suite", "*Facts"]).are(Role::NamedLikeTests),
    types(&["*TestBase*", "*TestsBase*"]).are(Role::NamedLikeTestBase),
]);

/// What a member probably does, unless a row says that it is fully known.
pub fn guess(member: &Reference) -> Option<Fact> {
    let name = member.name;
    if name.contains("Serializ") || name.contains("Equivalent") || name.contains("AsJson") {
        return Some(Fact::Reads);
    }
    if !is_called(member) {
        return None;
    }
    if name.contains("Assembl") && !name.starts_with("Get") {
        return Some(Fact::Scans);
    }
    sets_up_package(member).then_some(Fact::SetsUpPackage)
}

/// Whether the call is like `services.AddX()` or `app.UseX()`, for an `X` that no table calls plain.
fn sets_up_package(call: &Reference) -> bool {
    let Some(feature) = after_verb(call.name, &["Add", "Use", "Map", "Register"]) else { return false };
    let feature = feature.trim_start_matches("Keyed");
    !feature.is_empty() && !Role::PlainSetUp.fits(feature) && may_be_host(call.receiver)
}

pub fn may_be_host(receiver: &str) -> bool {
    const WORDS: &[&str] = &["service", "builder", "host", "app", "container", "endpoint", "collection"];
    // In a chain such as `AddA().AddB()`, the receiver is the call before.
    let is_chained = after_verb(receiver, &["Add", "Use", "Map"]).is_some();
    let receiver = receiver.to_ascii_lowercase();
    is_chained || receiver == "s" || WORDS.iter().any(|word| receiver.contains(word))
}

/// The words of the name that follow one of the verbs.
fn after_verb<'a>(name: &'a str, verbs: &[&str]) -> Option<&'a str> {
    verbs.iter().find_map(|verb| name.strip_prefix(verb)).filter(|rest| rest.starts_with(char::is_uppercase))
}
