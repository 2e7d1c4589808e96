//! Packages that compare a result with a file beside the test's source.

use crate::{
    graph::Fact,
    libraries::{
        Reference, Role,
        table::{Library, any_member_of, is_called, members, texts, types},
    },
};

pub const LIBRARY: Library = Library::of(&[
    // Verify and ApprovalTests.
    members(&["Verify*", "Throws", "ThrowsTask", "ThrowsValueTask"])
        .when(is_call_of_verifier)
        .cause(&[Fact::LeavesOutput, Fact::Reads]),
    members(&["Verify*", "Throws*"]).are(Role::SnapshotUnlessChained),
    members(&["Combination"]).when(is_called).cause(&[Fact::LeavesOutput, Fact::Reads]),
    any_member_of(&["CurrentFile", "AttributeReader"]).cause(&[Fact::LeavesOutput]),
    // Verify takes its snapshots out of the compilation in its package's own targets, which evaluation does not see.
    texts(&["*.verified", "*.approved"]).are(Role::SnapshotFile),
    // Snapshooter and Snapper.
    members(&["MatchSnapshot", "ShouldMatchSnapshot", "ShouldMatchChildSnapshot"]).cause(&[Fact::LeavesOutput]),
    members(&["Match"]).on(&["Snapshot"]).cause(&[Fact::LeavesOutput, Fact::Reads]),
    // Assent.
    members(&["Assent"]).when(is_called).cause(&[Fact::LeavesOutput, Fact::Reads]),
    // PublicApiGenerator.
    members(&["GeneratePublicApi"]).cause(&[Fact::Scans]),
    types(&["ApiGenerator"]).cause(&[Fact::Scans]),
]);

/// Mocks have methods of the same names, and those are called on the mock.
fn is_call_of_verifier(call: &Reference) -> bool {
    is_called(call) && (matches!(call.receiver, "" | "Verifier" | "Approver") || call.receiver.ends_with("Approvals"))
}
