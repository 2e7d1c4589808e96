//! The store that `--store` names: a folder or a cloud bucket of named objects, which all jobs of a CI system share.
//!
//! An object's key is `green-states/REPOSITORY/SCOPE/NAME`. The [`Scope`] says who wrote it, so a permission on a prefix
//! can enforce that. The store knows nothing of what the objects hold, and a reader must expect any to be damaged.

mod cloud;
mod folder;
mod job;
mod scope;

use std::{
    collections::BTreeMap,
    fmt,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use camino::Utf8PathBuf;
use jiff::Timestamp;
pub use job::{CiJob, Origin, defines_ci};
pub use scope::Scope;

use self::{cloud::Cloud, folder::Folder};
use super::store::{key_step, unspell_step};
use crate::sys::{self, Error, Result};

/// No larger object is written or read.
pub const LARGEST_OBJECT: u64 = 256 << 20;
const TOP: &str = "green-states";

/// Sees an object's content, if it exists, and answers with the new content, or with none to leave it alone.
pub type Edit<'a> = &'a mut dyn FnMut(Option<&[u8]>) -> Result<Option<Vec<u8>>>;

/// The operations of [`Objects`], on whole keys.
trait Backend: Send + Sync {
    fn get(&self, key: &str) -> Result<Option<Vec<u8>>>;
    fn put(&self, key: &str, bytes: &[u8]) -> Result<()>;
    fn update(&self, key: &str, edit: Edit) -> Result<()>;
    /// All that lies below a prefix, at any depth, named from there.
    fn list(&self, prefix: &str) -> Result<Vec<Entry>>;
    fn delete(&self, key: &str) -> Result<()>;
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    pub name: String,
    pub size: u64,
    pub written_at: Timestamp,
}

/// Clones share one connection, and one warning.
#[derive(Clone)]
pub struct SharedStore {
    address: String,
    backend: Arc<dyn Backend>,
    has_failed: Arc<AtomicBool>,
}

impl SharedStore {
    /// Only an address that can never work is an error. Nothing is asked of the store yet.
    pub fn open(address: &str) -> Result<Self> {
        let backend: Arc<dyn Backend> = if address.contains("://") {
            Arc::new(Cloud::at(address)?)
        } else if address.is_empty() {
            return Err(Error::usage("the store's name is empty; give a folder, or an s3://, az:// or gs:// address"));
        } else {
            Arc::new(Folder::at(sys::absolute(address.into())?))
        };
        Ok(Self { address: address.trim_end_matches('/').to_owned(), backend, has_failed: Arc::default() })
    }

    pub fn objects(&self, repository: &str, scope: &Scope) -> Objects {
        Objects { store: self.clone(), prefix: format!("{TOP}/{}/{}", key_step(repository), scope.folder()) }
    }

    /// Every object, by its repository and scope.
    pub fn contents(&self) -> Result<BTreeMap<(String, Scope), Vec<Entry>>> {
        let mut contents = BTreeMap::<_, Vec<_>>::new();
        for entry in self.backend.list(TOP)? {
            if let Some((step, rest)) = entry.name.split_once('/')
                && let Some(repository) = unspell_step(step)
                && let Some((scope, name)) = Scope::split(rest)
            {
                contents.entry((repository, scope)).or_default().push(Entry { name: name.to_owned(), ..entry });
            }
        }
        Ok(contents)
    }

    /// True once. A store that fails mostly fails again for the same cause, so a command tells only its first fault.
    pub fn is_first_fault(&self) -> bool {
        !self.has_failed.swap(true, Ordering::Relaxed)
    }
}

impl fmt::Debug for SharedStore {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.address)
    }
}

/// The objects of one scope of one repository. A name is a relative path with forward slashes.
#[derive(Clone, Debug)]
pub struct Objects {
    store: SharedStore,
    prefix: String,
}

impl Objects {
    pub fn get(&self, name: &str) -> Result<Option<Vec<u8>>> {
        self.store.backend.get(&self.key(name))
    }

    /// A reader sees the old content or the new, never a part. Of several writers, the last wins.
    pub fn put(&self, name: &str, bytes: &[u8]) -> Result<()> {
        self.require_fit(name, bytes)?;
        self.store.backend.put(&self.key(name), bytes)
    }

    /// Changes an object so that no other writer's change is lost. `edit` is called again if one came between.
    pub fn update(&self, name: &str, edit: Edit) -> Result<()> {
        self.store.backend.update(&self.key(name), &mut |old| {
            let new = edit(old)?;
            self.require_fit(name, new.as_deref().unwrap_or_default())?;
            Ok(new)
        })
    }

    /// In no particular order.
    pub fn list(&self) -> Result<Vec<Entry>> {
        self.store.backend.list(&self.prefix)
    }

    /// An object that does not exist is no error.
    pub fn delete(&self, name: &str) -> Result<()> {
        self.store.backend.delete(&self.key(name))
    }

    /// Names an object in a message.
    pub fn address(&self, name: &str) -> Utf8PathBuf {
        format!("{}/{}", self.store.address, self.key(name)).into()
    }

    fn key(&self, name: &str) -> String {
        format!("{}/{name}", self.prefix)
    }

    fn require_fit(&self, name: &str, bytes: &[u8]) -> Result<()> {
        if bytes.len() as u64 > LARGEST_OBJECT {
            return Err(Error::file(self.address(name), format!("would take more than {} MB", LARGEST_OBJECT >> 20)));
        }
        Ok(())
    }
}
