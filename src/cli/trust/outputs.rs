use camino::Utf8PathBuf;
use clap::{Args, Subcommand};

use super::Exit;
use crate::{
    build::reuse::{self, DEFAULT_CAPACITY},
    commands::protocols::{Answer, build_outputs},
    formats::build_outputs::ReuseMode,
    reuse::build_outputs::Destination,
    sys::{Error, Result},
};

#[derive(Subcommand)]
pub enum Command {
    /// Add the compiler outputs of a certified run; exit 2 if the run may not publish
    Publish {
        /// A run that was built with --build-output-reuse, and finalized with --defer-publication
        #[arg(long, value_name = "FOLDER")]
        run_root: Utf8PathBuf,
        /// The store [default: the one that the run was built with]
        #[arg(long, visible_alias = "store", value_name = "FOLDER")]
        build_output_store: Option<Utf8PathBuf>,
        /// Accept a certified run that has no publication intent. For developers; CI should not
        #[arg(long)]
        allow_unbound_publication: bool,
        #[command(flatten)]
        capacity: CapacityArg,
    },
    /// Check and list the entries
    Inspect(StoreArg),
    /// Remove the entries that were used longest ago, until the rest fit
    Prune {
        #[command(flatten)]
        store: StoreArg,
        #[command(flatten)]
        capacity: CapacityArg,
    },
}

#[derive(Args)]
pub struct StoreArg {
    /// The store
    #[arg(long, visible_alias = "store", value_name = "FOLDER")]
    build_output_store: Utf8PathBuf,
}

#[derive(Args)]
pub struct CapacityArg {
    /// The most that the build-output store may hold
    #[arg(long, value_name = "BYTES", default_value_t = DEFAULT_CAPACITY)]
    pub max_bytes: u64,
}

#[derive(Args)]
pub struct ReuseArgs {
    /// Whether the C# compiler is skipped for inputs that it has compiled before
    #[arg(long, value_enum, value_name = "MODE", default_value = "off")]
    build_output_reuse: ReuseMode,
    /// The store of compiler outputs
    #[arg(long, value_name = "FOLDER")]
    build_output_store: Option<Utf8PathBuf>,
}

/// None unless MSBuild started this process in place of the compiler.
pub fn compile_for_msbuild() -> Option<Result<Exit>> {
    let compiled = reuse::stand_in()?;
    Some(compiled.map(|succeeded| if succeeded { Exit::Done } else { Exit::Failed }))
}

impl Command {
    pub fn run(self) -> Result<Answer> {
        match self {
            Self::Publish { run_root, build_output_store, allow_unbound_publication, capacity } => {
                let destination = Destination { store: build_output_store.as_deref(), capacity: capacity.max_bytes };
                build_outputs::publish(&run_root, destination, allow_unbound_publication)
            }
            Self::Inspect(store) => build_outputs::inspect(&store.build_output_store),
            Self::Prune { store, capacity } => build_outputs::prune(&store.build_output_store, capacity.max_bytes),
        }
    }
}

impl ReuseArgs {
    pub fn options(&self) -> Result<Option<reuse::Options>> {
        match (self.build_output_reuse, self.build_output_store.clone()) {
            (ReuseMode::Off, _) => Ok(None),
            (mode, Some(store)) => Ok(Some(reuse::Options { mode, store })),
            (mode, None) => Err(Error::usage(format!("--build-output-reuse {mode} needs --build-output-store"))),
        }
    }
}
