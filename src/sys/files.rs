use std::{
    fs::{self, File},
    io::{ErrorKind, Read, Write},
};

use camino::{Utf8Path, Utf8PathBuf};
use tempfile::NamedTempFile;

use super::{Error, IoContext, Result};

pub fn read(path: &Utf8Path) -> Result<Vec<u8>> {
    fs::read(path).doing("read", path)
}

/// Reads a file, and refuses one of more than `limit` bytes without loading it.
pub fn read_at_most(path: &Utf8Path, limit: u64) -> Result<Vec<u8>> {
    let file = File::open(path).doing("read", path)?;
    let mut bytes = Vec::new();
    let fits = file.metadata().doing("read", path)?.len() <= limit
        && file.take(limit + 1).read_to_end(&mut bytes).doing("read", path)? as u64 <= limit;
    if !fits {
        return Err(Error::file(
            path,
            format!("larger than the limit of {limit} bytes; check that it is the right file"),
        ));
    }
    Ok(bytes)
}

/// Whether it is a folder that is not empty.
pub fn has_entries(folder: &Utf8Path) -> bool {
    folder.read_dir().is_ok_and(|mut entries| entries.next().is_some())
}

/// Makes a folder of a store. If it lies in a checkout, git is told to ignore it, so that it makes no run dirty.
/// A folder that exists may be the user's own, and is left as it is.
pub fn create_ignored(folder: &Utf8Path) -> Result<()> {
    if !folder.exists() && absolute(folder)?.ancestors().any(|above| above.join(".git").exists()) {
        write_new(&folder.join(".gitignore"), b"*\n")?;
    }
    Ok(())
}

/// Replaces a file so that a reader sees the old content or the new, never a part.
pub fn write_atomic(path: &Utf8Path, bytes: &[u8]) -> Result<()> {
    // Renaming over /dev/stdout, /dev/null or a pipe would destroy it.
    if path.metadata().is_ok_and(|found| !found.is_file() && !found.is_dir()) {
        return fs::write(path, bytes).doing("write", path);
    }
    let target = path.canonicalize_utf8().or_else(|_| in_real_folder(path))?;
    staged(&target, bytes)?.persist(&target).map(drop).map_err(|failed| failed.error).doing("write", path)
}

/// Creates a file whole. Returns false, and changes nothing, if it exists.
pub fn write_new(path: &Utf8Path, bytes: &[u8]) -> Result<bool> {
    keep_new(staged(path, bytes)?, path)
}

/// Gives a staged file its name. Returns false, and changes nothing, if the name is taken.
pub fn keep_new(file: NamedTempFile, path: &Utf8Path) -> Result<bool> {
    match file.persist_noclobber(in_real_folder(path)?) {
        Ok(_) => Ok(true),
        Err(failed) if failed.error.kind() == ErrorKind::AlreadyExists => Ok(false),
        Err(failed) => Err(failed.error).doing("write", path),
    }
}

/// Creates the file's folder. On Windows the result has the `\\?\` form, without which `persist` fails on a long path.
fn in_real_folder(path: &Utf8Path) -> Result<Utf8PathBuf> {
    let folder = path.parent().filter(|folder| !folder.as_str().is_empty()).unwrap_or(".".into());
    let real = fs::create_dir_all(folder).and_then(|()| folder.canonicalize_utf8()).doing("create", folder)?;
    Ok(real.join(path.file_name().unwrap_or_default()))
}

/// An empty file beside `path`, which is deleted unless it is kept.
pub fn stage(path: &Utf8Path) -> Result<NamedTempFile> {
    let folder = in_real_folder(path)?.with_file_name("");
    // `File::create_new` leaves the mode to the umask, as shared stores need.
    tempfile::Builder::new().prefix(".etp-").make_in(folder, |name| File::create_new(name)).doing("write", path)
}

fn staged(path: &Utf8Path, bytes: &[u8]) -> Result<NamedTempFile> {
    let mut file = stage(path)?;
    file.write_all(bytes).and_then(|()| file.as_file().sync_data()).doing("write", path)?;
    Ok(file)
}

/// The path from the current directory, without following links.
pub fn absolute(path: &Utf8Path) -> Result<Utf8PathBuf> {
    camino::absolute_utf8(path).map(plain).doing("resolve", path)
}

/// The path of something that exists, with links followed and in the disk's own letter case.
pub fn real_path(path: &Utf8Path) -> Result<Utf8PathBuf> {
    let real = fs::canonicalize(path).doing("find", path)?;
    real.try_into().map(plain).map_err(|_| Error::file(path, "its real path is not valid Unicode; move or rename it"))
}

/// Without Windows's `\\?\`, which git and MSBuild do not take, and which would give one folder two names.
/// The standard library puts it back where a path is long.
fn plain(path: Utf8PathBuf) -> Utf8PathBuf {
    match path.as_str().strip_prefix(r"\\?\") {
        Some(rest) if rest.starts_with(r"UNC\") => rest.replacen("UNC", r"\", 1).into(),
        Some(rest) if rest.get(1..3) == Some(r":\") => rest.into(),
        _ => path,
    }
}

/// The real path that something will have once it exists.
pub fn future_path(path: &Utf8Path) -> Result<Utf8PathBuf> {
    let path = absolute(path)?;
    let existing = path.ancestors().find(|above| above.exists()).unwrap_or(&path);
    let rest = path.strip_prefix(existing).unwrap_or("".into());
    if rest.iter().any(|step| step == "..") {
        return Err(Error::file(&path, "has `..` after a folder that does not exist; name it directly"));
    }
    Ok(rest.iter().fold(real_path(existing)?, |path, step| path.join(step)))
}

/// A private folder that is deleted on drop.
#[derive(Debug)]
pub struct TemporaryFolder {
    path: Utf8PathBuf,
    _guard: tempfile::TempDir,
}

impl TemporaryFolder {
    pub fn new() -> Result<Self> {
        let parent = std::env::temp_dir();
        let parent = real_path(Utf8Path::new(&parent.to_string_lossy()))?;
        let guard = tempfile::Builder::new().prefix("etp-").tempdir_in(&parent).doing("create a folder in", &parent)?;
        Ok(Self { path: guard.path().to_string_lossy().into_owned().into(), _guard: guard })
    }

    pub fn path(&self) -> &Utf8Path {
        &self.path
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn drives_and_shares_lose_the_extended_prefix() {
        let paths = [r"\\?\C:\src\shop", r"\\?\UNC\host\share\shop", r"\\?\Volume{1}\shop", "/src/shop"];
        let expected = [r"C:\src\shop", r"\\host\share\shop", r"\\?\Volume{1}\shop", "/src/shop"];
        assert_eq!(paths.map(|path| plain(path.into()).into_string()), expected);
    }

    #[test]
    fn files_are_written_beyond_the_old_limit_of_windows() {
        let folder = TemporaryFolder::new().unwrap();
        let file = folder.path().join(vec!["folder"; 45].join("/")).join("receipt.json");
        assert!(write_new(&file, b"first").unwrap() && !write_new(&file, b"second").unwrap());
        write_atomic(&file, b"third").unwrap();
        assert_eq!(read(&file).unwrap(), b"third");
        assert!(real_path(&file).unwrap().starts_with(folder.path()));
    }
}
