//! Packages that compare a result with a file beside the test's source.

use crate::{
    graph::Fact,
    libraries::{
        Reference, Role,
        table::{Library, any_member_of, is_called, members, texts, types},
    },
};

pub const SNAPSHOT: &[Fact] = &[Fact::LeavesOutput, Fact::TakesSnapshot];
const SERIALIZED_SNAPSHOT: &[Fact] = &[Fact::LeavesOutput, Fact::TakesSnapshot, Fact::Reads];

pub const LIBRARY: Library = Library::of(&[
    // Verify and ApprovalTests.
    members(&["Verify*", "Throws", "ThrowsTask", "ThrowsValueTask"])
        .when(is_call_of_verifier)
        .cause(SERIALIZED_SNAPSHOT),
    members(&["Verify*", "Throws*"]).are(Role::SnapshotUnlessChained),
    members(&["Combination"]).when(is_called).cause(SERIALIZED_SNAPSHOT),
    any_member_of(&["CurrentFile", "AttributeReader"]).cause(&[Fact::LeavesOutput]),
    // Verify takes its snapshots out of the compilation in its package's own targets, which evaluation does not see.
    texts(&["*.verified", "*.approved"]).are(Role::SnapshotFile),
    texts(&["*verified*", "*approved*", "*snap*"]).are(Role::SnapshotPath),
    members(&["VerifyDirectory"]).cause(&[Fact::ReadsAnyFile]),
    any_member_of(&["VerifyChecks"]).cause(&[Fact::LeavesOutput, Fact::ReadsAnyFile]),
    // These let a test name its snapshots as it likes.
    members(&["WithFilenameGenerator", "UseNamer"]).cause(&[Fact::ReadsAnyFile]),
    types(&["IApprovalNamer", "UnitTestFrameworkNamer"]).cause(&[Fact::ReadsAnyFile]),
    // Snapshooter and Snapper.
    members(&["MatchSnapshot", "ShouldMatchSnapshot", "ShouldMatchChildSnapshot"]).cause(SNAPSHOT),
    members(&["Match"]).on(&["Snapshot"]).cause(SERIALIZED_SNAPSHOT),
    // Assent.
    members(&["Assent"]).when(is_called).cause(SERIALIZED_SNAPSHOT),
    // PublicApiGenerator.
    members(&["GeneratePublicApi"]).cause(&[Fact::Scans]),
    types(&["ApiGenerator"]).cause(&[Fact::Scans]),
]);

/// Mocks have methods of the same names, and those are called on the mock.
fn is_call_of_verifier(call: &Reference) -> bool {
    is_called(call) && (matches!(call.receiver, "" | "Verifier" | "Approver") || call.receiver.ends_with("Approvals"))
}
