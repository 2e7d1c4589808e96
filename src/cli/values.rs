//! The enums of the lower layers that flags take. A value is the variant's code, and its help is the doc comment.

use clap::{ValueEnum, builder::PossibleValue};

use crate::{
    commands::schema::WrittenFile,
    formats::{
        build_outputs::ReuseMode, publication::Item, selection::AnalysisDepth, snapshot::Provider, trust::LaneOutcome,
        workflow::BuildMode,
    },
    git::ChangeScope,
    ownership::ListFormat,
};

macro_rules! flag_values {
    ($($name:ty),+) => {
        $(impl ValueEnum for $name {
            fn value_variants<'a>() -> &'a [Self] {
                Self::ALL
            }

            fn to_possible_value(&self) -> Option<PossibleValue> {
                Some(possible_value(self.code(), self.doc()))
            }
        })+
    };
}

flag_values!(AnalysisDepth, BuildMode, ChangeScope, Item, LaneOutcome, ListFormat, Provider, ReuseMode, WrittenFile);

fn possible_value(code: &'static str, help: &'static str) -> PossibleValue {
    let value = PossibleValue::new(code);
    if help.is_empty() { value } else { value.help(help) }
}
