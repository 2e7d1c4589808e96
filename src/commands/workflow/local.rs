//! The stable root that local runs build into, and the lease that lets one run at a time use a build's outputs.

use std::{cell::OnceCell, time::Duration};

use camino::{Utf8Path, Utf8PathBuf};

use super::{
    Run, build,
    roots::{self, RootKind},
};
use crate::{
    formats::partition_settings::PartitionSettings,
    report,
    run::lock_checkout,
    sys::{self, Error, Lock, Result},
};

pub(super) const LEASE: &str = ".etp-lease.lock";
/// Names the last holder of the lease. Its time tells when the root was last used.
pub(super) const HOLDER: &str = ".etp-lease-holder";

/// Another run kept the lease for longer than this one would wait.
#[derive(Debug, thiserror::Error)]
#[error("local-build-root-busy: {0}")]
pub struct RootBusy(Error);

/// A local run certifies nothing, so in CI it would be a green job that proves nothing.
pub(super) fn refuse_in_ci() -> Result<()> {
    match sys::ci_variable() {
        Some(name) => Err(Error::usage(format!("{name} is set, and a local run certifies nothing; leave out --local"))),
        None => Ok(()),
    }
}

/// Taken when a stage first needs it, and held until this is dropped.
///
/// Between two commands another run may build in the root. The test stage then finds other hashes, and refuses.
pub struct Lease {
    patience: Duration,
    held: OnceCell<Lock>,
    checkout: OnceCell<Option<Lock>>,
}

impl Lease {
    pub fn new(patience: Duration) -> Self {
        Self { patience, held: OnceCell::new(), checkout: OnceCell::new() }
    }

    /// Before a build in the checkout's own `bin` and `obj`.
    pub(super) fn hold_checkout(&self, run: &Run) -> Result<()> {
        if self.checkout.get().is_none() {
            let lock = lock_checkout(run.workspace())?;
            self.checkout.get_or_init(|| lock);
        }
        Ok(())
    }

    /// Leases the root of the run's build, if that was local.
    pub(super) fn hold(&self, run: &Run) -> Result<()> {
        let root = run.root.state.build.as_ref().and_then(|build| build.output_root.as_deref());
        match root {
            Some(root) if RootKind::LocalBuild.marks(root) => self.take(root, run),
            _ => Ok(()),
        }
    }

    pub(super) fn claim_root(
        &self,
        run: &Run,
        options: &build::BuildStageOptions,
        settings: &PartitionSettings,
    ) -> Result<Utf8PathBuf> {
        let root = match &options.output_root {
            Some(root) => sys::future_path(root)?,
            None => roots::work_root(options.work_root.as_deref(), run.workspace())?
                .join(roots::LOCAL_BUILDS)
                .join(roots::workspace_key(run.workspace()))
                .join(configuration(run, settings)),
        };
        let overlaps = |other: &&Utf8Path| root.starts_with(other) || other.starts_with(&root);
        if let Some(other) = [run.workspace(), &run.root.path].into_iter().find(overlaps) {
            return Err(Error::file(&root, format!("a local build's root must lie apart from {other}; name another")));
        }
        RootKind::LocalBuild.claim(&root)?;
        self.take(&root, run)?;
        Ok(root)
    }

    fn take(&self, root: &Utf8Path, run: &Run) -> Result<()> {
        if self.held.get().is_some() {
            return Ok(());
        }
        let wait = || {
            let holder = sys::read_at_most(&root.join(HOLDER), 256).unwrap_or_default();
            report::tell(format!("waiting for lease held by {}", sys::decode_text(&holder)));
            Lock::acquire(&root.join(LEASE), self.patience).map_err(|error| Error::refused(RootBusy(error)))
        };
        let lock = Lock::try_acquire(&root.join(LEASE))?.map_or_else(wait, Ok)?;
        self.held.get_or_init(|| lock);
        let holder = format!("{} ({})", run.root.state.run.run_id, std::process::id());
        sys::write_atomic(&root.join(HOLDER), holder.as_bytes())
    }
}

/// As a folder's name.
fn configuration(run: &Run, settings: &PartitionSettings) -> String {
    let mut properties = run.root.state.build_properties.iter();
    let property = properties.find_map(|(name, value)| name.eq_ignore_ascii_case("Configuration").then_some(value));
    let name = settings.configuration.as_ref().or(property).filter(|name| !name.is_empty());
    name.map_or("debug".into(), |name| name.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "-"))
}
