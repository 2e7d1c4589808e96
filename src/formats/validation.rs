//! `etp.validation-receipt.v1`, and the contract and scope that say how and what a run validated.

use std::collections::BTreeSet;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, de::Error};

use super::{
    schema,
    trust::{Count, Fingerprint, GitId, LaneOutcome, Name, Named, Number, Validity},
};
use crate::sys::{ArtifactTable, InnerPath};

schema!(pub ContractSchema = "etp.validation-contract.v1");
schema!(pub ScopeSchema = "etp.validation-scope.v1");
schema!(pub DraftSchema = "etp.validation-receipt-draft.v1");
schema!(pub ValidationSchema = "etp.validation-receipt.v1");

/// How a tree is validated: all that bears on the outcome and is not in the tree.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Contract {
    #[schemars(with = "String")]
    pub schema_version: ContractSchema,
    pub workflow: Name,
    /// Tools, images, package sources, arguments and properties. At least one.
    #[serde(deserialize_with = "some_inputs")]
    pub external_inputs: Named<String>,
    /// Thresholds and budgets.
    pub limits: Named<Number>,
}

/// What is validated.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Scope {
    #[schemars(with = "String")]
    pub schema_version: ScopeSchema,
    /// How the tests were chosen, such as `diff-affected-tests`.
    pub coverage_mode: Name,
    /// The commit whose results stand for the tests that were left out.
    pub coverage_base: GitId,
    pub selection_sha256: Fingerprint,
    pub partition_sha256: Fingerprint,
    pub selection_count: Count,
    pub partition_count: Count,
    /// The jobs that must succeed. At least one.
    #[serde(deserialize_with = "some_lanes")]
    pub lanes: BTreeSet<Name>,
}

/// Declares a document about one finished run. `#[serde(flatten)]` would hide these keys from the reader of drafts.
macro_rules! about_a_run {
    ($(#[$meta:meta])* pub struct $name:ident { $(#[$label_meta:meta])* pub schema_version: $label:ty, $($rest:tt)* }) => {
        $(#[$meta])*
        pub struct $name {
            $(#[$label_meta])*
            pub schema_version: $label,
            pub repository: Name,
            pub tested_head: GitId,
            pub tested_tree: GitId,
            pub outcome: LaneOutcome,
            pub contract: Contract,
            pub scope: Scope,
            $($rest)*
        }
    };
}

about_a_run! {
    #[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
    #[serde(rename_all = "camelCase", deny_unknown_fields)]
    pub struct ReceiptDraft {
        #[schemars(with = "String")]
        pub schema_version: DraftSchema,
        /// The present, if left out.
        #[schemars(with = "Option<String>")]
        pub completed_at_utc: Option<Timestamp>,
        pub valid_for_hours: Count,
        /// Files, from the artifact root.
        #[schemars(with = "Vec<String>")]
        pub artifacts: Vec<InnerPath>,
    }
}

about_a_run! {
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    #[serde(rename_all = "camelCase")]
    pub struct ValidationReceipt {
        pub schema_version: ValidationSchema,
        pub validation_fingerprint: Fingerprint,
        pub scope_fingerprint: Fingerprint,
        pub validity: Validity,
        pub artifacts: ArtifactTable,
    }
}

/// What a receipt must match to stand for a run.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ValidationIdentity {
    pub repository: Name,
    pub tree: GitId,
    pub validation_fingerprint: Fingerprint,
    pub scope_fingerprint: Fingerprint,
}

impl ValidationReceipt {
    pub fn identity(&self) -> ValidationIdentity {
        ValidationIdentity {
            repository: self.repository.clone(),
            tree: self.tested_tree.clone(),
            validation_fingerprint: self.validation_fingerprint.clone(),
            scope_fingerprint: self.scope_fingerprint.clone(),
        }
    }
}

fn some_inputs<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Named<String>, D::Error> {
    let inputs = Some(Named::deserialize(deserializer)?).filter(|inputs| !inputs.0.is_empty());
    inputs.ok_or_else(|| Error::custom("`externalInputs` must name at least one input, such as the SDK's version"))
}

fn some_lanes<'de, D: Deserializer<'de>>(deserializer: D) -> Result<BTreeSet<Name>, D::Error> {
    let written = Vec::<Name>::deserialize(deserializer)?;
    let lanes = BTreeSet::from_iter(written.iter().cloned());
    if !lanes.is_empty() && lanes.len() == written.len() {
        Ok(lanes)
    } else {
        Err(Error::custom("`lanes` must name at least one job, and none twice"))
    }
}
