//! `etp schema`: the JSON Schemas of the files that people or their scripts write.

use schemars::{Schema, schema_for};
use serde_json::json;

use super::output;
use crate::{
    formats::{
        certification, checkpoint, ci_evaluation, coverage_map, durations, evaluation, exceptions, green_tree, lanes,
        partition_settings, policy, records, validation,
    },
    model::codes,
    sys::Result,
};

codes! {
    pub enum WrittenFile {
        /// The file of --input-policy
        InputPolicy = "input-policy",
        /// eng/etp-input-exceptions.json
        InputExceptions = "input-exceptions",
        /// eng/etp-input-ownership.json
        InputOwnership = "input-ownership",
        /// The file of --partition-settings
        PartitionSettings = "partition-settings",
        /// Durations for --history
        History = "history",
        /// The file of --lane-manifest
        Lane = "lane",
        /// The file of `evaluate --corpus`
        Corpus = "corpus",
        /// The file of `audit --coverage-map`
        CoverageMap = "coverage-map",
        /// The file of `ci evaluate --corpus`
        ReplayCorpus = "replay-corpus",
        /// The input of `validation-contract fingerprint`
        ValidationContract = "validation-contract",
        /// The input of `validation-scope fingerprint`
        ValidationScope = "validation-scope",
        /// The input of `validation-receipt create`
        ValidationReceipt = "validation-receipt",
        /// The input of `green-tree obligation create`
        GreenTreeObligation = "green-tree-obligation",
        /// The input of `green-tree propose`
        GreenTreeProposal = "green-tree-proposal",
        /// The --authority of `green-tree verify`
        GreenTreeAuthority = "green-tree-authority",
        /// The --proposal of `build-certification`
        BuildProposal = "build-proposal",
        /// The --request of `build-impact-delta compose`
        ComposeRequest = "compose-request",
        /// The build and test receipts that it names
        ExternalExecution = "external-execution",
    }
}

pub fn print(file: WrittenFile) -> Result<()> {
    output::print(&with_editor_key(file.schema()))
}

impl WrittenFile {
    fn schema(self) -> Schema {
        match self {
            Self::InputPolicy => schema_for!(policy::InputPolicy),
            Self::InputExceptions => schema_for!(exceptions::InputExceptions),
            Self::InputOwnership => schema_for!(records::OwnershipRecords),
            Self::PartitionSettings => schema_for!(partition_settings::PartitionSettings),
            Self::History => schema_for!(durations::History),
            Self::Lane => schema_for!(lanes::LaneManifest),
            Self::Corpus => schema_for!(evaluation::Corpus),
            Self::CoverageMap => schema_for!(coverage_map::CoverageMap),
            Self::ReplayCorpus => schema_for!(ci_evaluation::ReplayCorpus),
            Self::ValidationContract => schema_for!(validation::Contract),
            Self::ValidationScope => schema_for!(validation::Scope),
            Self::ValidationReceipt => schema_for!(validation::ReceiptDraft),
            Self::GreenTreeObligation => schema_for!(green_tree::ObligationDraft),
            Self::GreenTreeProposal => schema_for!(green_tree::ProposalDraft),
            Self::GreenTreeAuthority => schema_for!(green_tree::Authority),
            Self::BuildProposal => schema_for!(certification::BuildProposal),
            Self::ComposeRequest => schema_for!(checkpoint::ComposeRequest),
            Self::ExternalExecution => schema_for!(checkpoint::ExternalExecution),
        }
    }
}

/// Allows the `$schema` key by which editors find the schema. etp's reader skips that key, so no type declares it.
fn with_editor_key(schema: Schema) -> serde_json::Value {
    let mut schema = schema.to_value();
    schema["properties"]["$schema"] = json!({ "type": "string" });
    schema
}
