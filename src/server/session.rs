//! A session's private folder: the lock that its server holds, the descriptor that leads to it, and its log.

use std::fs;

use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};

use super::{os, wire::Protocol};
use crate::sys::{self, Digest, Error, IoContext, Lock, Result};

/// Sessions of one name in two checkouts are two sessions.
pub struct Session {
    pub name: String,
    pub checkout: Utf8PathBuf,
    folder: Utf8PathBuf,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(super) struct Descriptor {
    pub process_id: u32,
    pub session: String,
    pub workspace: Utf8PathBuf,
    pub version: String,
    pub protocol: Protocol,
    pub endpoint: String,
    pub token: String,
}

impl Session {
    /// Looks for the checkout without git, whose start would cost a client more than the server saves it.
    pub fn find(workspace: &Utf8Path, name: &str) -> Result<Self> {
        let workspace = sys::real_path(workspace)?;
        let checkout = workspace.ancestors().find(|folder| folder.join(".git").exists()).unwrap_or(&workspace);
        let cache = sys::require_user_cache_folder()?;
        let folder = cache.join(format!("servers/{:.16}", Digest::of_value(&(checkout, name))));
        Ok(Self { name: name.to_owned(), checkout: checkout.to_owned(), folder })
    }

    pub(super) fn create_folder(&self) -> Result<()> {
        fs::create_dir_all(&self.folder).and_then(|()| os::keep_private(&self.folder)).doing("create", &self.folder)
    }

    /// None while a server runs.
    pub(super) fn try_lock(&self) -> Result<Option<Lock>> {
        Lock::try_acquire(&self.lock_file())
    }

    pub(super) fn lock_file(&self) -> Utf8PathBuf {
        self.folder.join("lock")
    }

    pub(super) fn descriptor_file(&self) -> Utf8PathBuf {
        self.folder.join("server.json")
    }

    pub(super) fn log_file(&self) -> Utf8PathBuf {
        self.folder.join("server.log")
    }

    pub(super) fn is_gone(&self, what: &str) -> Error {
        Error::usage(format!(
            "the etp server of session {:?} in {} {what}; run `etp server start`, or unset ETP_EXECUTION_MODE",
            self.name, self.checkout
        ))
    }
}
