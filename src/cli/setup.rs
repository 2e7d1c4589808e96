use clap::ValueEnum;
use clap_complete::Shell;
use schemars::{Schema, schema_for};
use serde_json::json;

use super::{Exit, help, output};
use crate::{
    formats::{
        certification, checkpoint, ci_evaluation, coverage_map, durations, evaluation, exceptions, green_tree, lanes,
        partition_settings, policy, records, validation,
    },
    report,
    sys::Result,
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print the script that completes etp's commands and flags in a shell
    Completions {
        /// The shell that will load it
        shell: Shell,
    },
    /// Print the JSON Schema of a file that people or their scripts write
    Schema {
        /// The kind of file
        name: WrittenFile,
    },
}

#[derive(Clone, Copy, ValueEnum)]
pub enum WrittenFile {
    /// The file of --input-policy
    InputPolicy,
    /// eng/etp-input-exceptions.json
    InputExceptions,
    /// eng/etp-input-ownership.json
    InputOwnership,
    /// The file of --partition-settings
    PartitionSettings,
    /// Durations for --history
    History,
    /// The file of --lane-manifest
    Lane,
    /// The file of `evaluate --corpus`
    Corpus,
    /// The file of `audit --coverage-map`
    CoverageMap,
    /// The file of `ci evaluate --corpus`
    ReplayCorpus,
    /// The input of `validation-contract fingerprint`
    ValidationContract,
    /// The input of `validation-scope fingerprint`
    ValidationScope,
    /// The input of `validation-receipt create`
    ValidationReceipt,
    /// The input of `green-tree obligation create`
    GreenTreeObligation,
    /// The input of `green-tree propose`
    GreenTreeProposal,
    /// The --authority of `green-tree verify`
    GreenTreeAuthority,
    /// The --proposal of `build-certification`
    BuildProposal,
    /// The --request of `build-impact-delta compose`
    ComposeRequest,
    /// The build and test receipts that it names
    ExternalExecution,
}

impl Command {
    pub fn run(self) -> Result<Exit> {
        match self {
            Self::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut help::command(), "etp", &mut script);
                report::print(script)
            }
            Self::Schema { name } => output::print(&with_editor_key(name.schema())),
        }
        .map(|()| Exit::Done)
    }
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

/// The reader skips `$schema`, so no type declares it.
fn with_editor_key(schema: Schema) -> serde_json::Value {
    let mut schema = schema.to_value();
    schema["properties"]["$schema"] = json!({ "type": "string" });
    schema
}
