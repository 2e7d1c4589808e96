//! The execute stage: test commands to results.

use camino::Utf8Path;

use super::{
    Context,
    build::{BuildOptions, builder},
};
use crate::{
    build::{Assembly, Build, Builder},
    formats::partitions::PartitionManifest,
    report::events::Event,
    run::{self, Execution, Executor, recorder::Recorder},
    sys::Result,
};

/// What to run, and where.
pub struct Job<'a> {
    pub partitions: &'a PartitionManifest,
    /// The logs, the reports and the receipt get a new folder in this one.
    pub run_root: &'a Utf8Path,
    /// Absolute. What relative module paths start from, in place of the workspace.
    pub module_root: Option<&'a Utf8Path>,
    /// Assemblies that the command has just built. They replace those that the partitions name.
    pub assemblies: Vec<Assembly>,
    pub options: &'a run::Options,
    pub recorder: Option<&'a dyn Recorder>,
}

/// The one place where an [`Executor`] is put together. Failed tests are no error.
pub fn execute(context: &Context, job: Job) -> Result<Execution> {
    let _span = tracing::info_span!("execute").entered();
    context.events.tell(&Event::ExecutionStart {
        fragments: job.partitions.fragments_of(job.options.partition).count(),
        explicit_tests: job.partitions.explicit_selections.len(),
    });
    let prerequisites = BuildOptions::default();
    let dotnet = context.dotnet()?.installed_for(&context.workspace)?;
    let executor = Executor {
        dotnet: &dotnet,
        workspace: &context.workspace,
        run_root: job.run_root,
        module_root: job.module_root,
        built: Some(&Build { assemblies: job.assemblies, ..Build::default() }),
        builder: Builder {
            configuration: job.partitions.configuration.as_deref(),
            ..builder(context, &prerequisites)?
        },
        options: job.options,
        recorder: job.recorder,
        events: &|event| context.events.tell(&Event::Run(event)),
    };
    executor.execute(job.partitions)
}
