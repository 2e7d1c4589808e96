use std::{
    fs::{self, File, TryLockError},
    thread,
    time::{Duration, Instant},
};

use camino::Utf8Path;

use super::{Error, IoContext, Result};

/// An exclusive lock on a file, released on drop or when the process dies.
#[derive(Debug)]
pub struct Lock {
    _file: File,
}

impl Lock {
    pub fn acquire(path: &Utf8Path, patience: Duration) -> Result<Self> {
        let start = Instant::now();
        loop {
            if let Some(lock) = Self::try_acquire(path)? {
                return Ok(lock);
            }
            if start.elapsed() >= patience {
                let waited = patience.as_secs();
                return Err(Error::file(
                    path,
                    format!("another etp still holds this lock after {waited} s; let it finish, then try again"),
                ));
            }
            thread::sleep(Duration::from_millis(25));
        }
    }

    pub fn try_acquire(path: &Utf8Path) -> Result<Option<Self>> {
        if let Some(folder) = path.parent() {
            fs::create_dir_all(folder).doing("create", folder)?;
        }
        let file = File::options().create(true).append(true).read(true).open(path).doing("open", path)?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Self { _file: file })),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error).doing("lock", path),
        }
    }
}
