//! `etp.build-certification.v1`: a named verifier's word that a tree built into these files.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    schema,
    trust::{GitId, Name},
};
use crate::sys::ArtifactTable;

schema!(pub BuildProposalSchema = "etp.build-certification-proposal.v1");
schema!(pub CertificationSchema = "etp.build-certification.v1");

/// The builder writes it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct BuildProposal {
    #[schemars(with = "String")]
    pub schema_version: BuildProposalSchema,
    /// Text that no other proposal has.
    pub nonce: Name,
    pub repository: Name,
    pub built_head: GitId,
    pub built_tree: GitId,
    /// Who may seal it.
    pub verifier_identity: Name,
    #[schemars(with = "String")]
    pub expires_at_utc: Timestamp,
    /// The `path`, `size` and `sha256` of every file in the artifact root.
    #[schemars(with = "Vec<serde_json::Map<String, serde_json::Value>>")]
    pub artifacts: ArtifactTable,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Certification {
    pub schema_version: CertificationSchema,
    pub proposal: BuildProposal,
    pub sealed_at_utc: Timestamp,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct BuildIdentity {
    pub repository: Name,
    pub tree: GitId,
    pub verifier_identity: Name,
}

impl BuildProposal {
    pub fn identity(&self) -> BuildIdentity {
        BuildIdentity {
            repository: self.repository.clone(),
            tree: self.built_tree.clone(),
            verifier_identity: self.verifier_identity.clone(),
        }
    }
}
