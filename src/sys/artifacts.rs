//! Tables of files with their sizes and hashes. No path in a table, and no link, leads out of the table's root.

use std::{fmt, fs, io::ErrorKind, ops::Deref};

use camino::{Utf8Path, Utf8PathBuf};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use super::{Digest, Error, IoContext, Result, read_at_most};

/// A path below some root, with forward slashes.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct InnerPath(String);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Artifact {
    #[schemars(with = "String")]
    pub path: InnerPath,
    pub size: u64,
    #[schemars(with = "String")]
    pub sha256: Digest,
}

/// Sorted by path, with no path twice.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "Vec<Artifact>")]
pub struct ArtifactTable(Vec<Artifact>);

/// How a folder differs from a table.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{path} {kind}")]
pub struct Mismatch {
    pub path: Utf8PathBuf,
    pub kind: MismatchKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum MismatchKind {
    #[error("is missing")]
    Missing,
    #[error("has changed since it was recorded")]
    Changed,
    #[error("was not recorded")]
    Unlisted,
    #[error("is a link or a special file")]
    Linked,
    #[error("cannot be read")]
    Unreadable,
}

impl InnerPath {
    pub fn new(path: &str) -> Result<Self, String> {
        let is_step = |step: &str| !matches!(step, "" | "." | "..") && !step.contains(['\\', '\0']);
        let has_drive = cfg!(windows) && path.contains(':') || path.get(1..3) == Some(":/");
        if path.split('/').all(is_step) && !has_drive {
            Ok(Self(path.to_owned()))
        } else {
            Err(format!("{path:?} is not a plain relative path with forward slashes"))
        }
    }

    /// Where it lies in `root`, if neither it nor a folder on the way is a link. The root itself may be one.
    pub fn find(&self, root: &Utf8Path) -> Result<Utf8PathBuf, Mismatch> {
        let mut path = root.to_owned();
        for step in self.0.split('/') {
            path.push(step);
            match fs::symlink_metadata(&path) {
                Ok(found) if found.is_file() || found.is_dir() => {}
                Ok(_) => return Err(MismatchKind::Linked.at(path)),
                Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
                    return Err(MismatchKind::Missing.at(root.join(&self.0)));
                }
                Err(_) => return Err(MismatchKind::Unreadable.at(path)),
            }
        }
        Ok(path)
    }

    /// These files, and the files in these folders, below `root`. `""` is the root. What is absent is left out.
    pub fn list(root: &Utf8Path, places: &[impl AsRef<str>]) -> Result<Vec<Self>, Mismatch> {
        list(root, places)
    }

    /// Whether it is `folder` or lies in it. Everything lies in the empty folder.
    pub fn is_in(&self, folder: &str) -> bool {
        Utf8Path::new(&self.0).starts_with(folder)
    }
}

impl Artifact {
    pub fn of(path: InnerPath, bytes: &[u8]) -> Self {
        Self { path, size: bytes.len() as u64, sha256: Digest::of(bytes) }
    }

    pub fn of_file(root: &Utf8Path, path: InnerPath) -> Result<Self> {
        let file = path.find(root)?;
        Ok(Self { path, size: file.metadata().doing("read", &file)?.len(), sha256: Digest::of_file(&file)? })
    }

    pub fn verify(&self, root: &Utf8Path) -> Result<(), Mismatch> {
        let file = self.find_with_size(root)?;
        self.compare(Digest::of_file(&file).map_err(|_| MismatchKind::Unreadable.at(&file))?, &file)
    }

    /// Reads the file once and checks those bytes, so that it cannot change between the check and its use.
    pub fn read(&self, root: &Utf8Path) -> Result<Vec<u8>, Mismatch> {
        let file = self.find_with_size(root)?;
        let bytes = read_at_most(&file, self.size).map_err(|_| MismatchKind::Unreadable.at(&file))?;
        self.compare(Digest::of(&bytes), &file)?;
        Ok(bytes)
    }

    fn find_with_size(&self, root: &Utf8Path) -> Result<Utf8PathBuf, Mismatch> {
        let file = self.path.find(root)?;
        let fits = file.metadata().is_ok_and(|found| found.is_file() && found.len() == self.size);
        if fits { Ok(file) } else { Err(MismatchKind::Changed.at(file)) }
    }

    fn compare(&self, found: Digest, file: &Utf8Path) -> Result<(), Mismatch> {
        if found == self.sha256 { Ok(()) } else { Err(MismatchKind::Changed.at(file)) }
    }
}

impl ArtifactTable {
    /// Of these files, and of the files in these folders, below `root`. `""` is the root. What is absent is left out.
    pub fn scan(root: &Utf8Path, places: &[impl AsRef<str>]) -> Result<Self> {
        let files = list(root, places)?.into_par_iter().map(|path| Artifact::of_file(root, path));
        files.collect::<Result<_>>().map(Self)
    }

    pub fn get(&self, path: &str) -> Option<&Artifact> {
        self.0.binary_search_by(|artifact| (*artifact.path).cmp(path)).ok().map(|index| &self.0[index])
    }

    /// The part that lies in these folders.
    pub fn within(&self, places: &[impl AsRef<str>]) -> Self {
        let is_within = |artifact: &&Artifact| places.iter().any(|place| artifact.path.is_in(place.as_ref()));
        Self(self.0.iter().filter(is_within).cloned().collect())
    }

    /// Checks each file of the table. The root may hold others.
    pub fn verify(&self, root: &Utf8Path) -> Result<(), Mismatch> {
        match self.0.par_iter().find_map_first(|artifact| artifact.verify(root).err()) {
            Some(mismatch) => Err(mismatch),
            None => Ok(()),
        }
    }

    /// Like `verify`, and these places hold no other file.
    pub fn verify_exactly(&self, root: &Utf8Path, places: &[impl AsRef<str>]) -> Result<(), Mismatch> {
        self.verify(root)?;
        let unlisted = list(root, places)?.into_iter().find(|path| self.get(path).is_none());
        if let Some(path) = unlisted {
            return Err(MismatchKind::Unlisted.at(root.join(&*path)));
        }
        Ok(())
    }
}

fn list(root: &Utf8Path, places: &[impl AsRef<str>]) -> Result<Vec<InnerPath>, Mismatch> {
    let mut files = Vec::new();
    for place in places.iter().map(AsRef::as_ref) {
        let found = if place.is_empty() {
            Ok(root.to_owned())
        } else {
            InnerPath::new(place).map_err(|_| MismatchKind::Unreadable.at(root.join(place)))?.find(root)
        };
        let start = match found {
            Err(Mismatch { kind: MismatchKind::Missing, .. }) => continue,
            found => found?,
        };
        for entry in WalkDir::new(&start).min_depth(start.is_dir().into()) {
            let entry = entry.map_err(|_| MismatchKind::Unreadable.at(&start))?;
            let fault = |kind: MismatchKind| kind.at(entry.path().to_string_lossy().as_ref());
            if entry.file_type().is_file() {
                let below = entry.path().strip_prefix(root).ok().and_then(|below| below.to_str());
                let path = below.and_then(|below| InnerPath::new(&below.replace(std::path::MAIN_SEPARATOR, "/")).ok());
                files.push(path.ok_or_else(|| fault(MismatchKind::Unreadable))?);
            } else if !entry.file_type().is_dir() {
                return Err(fault(MismatchKind::Linked));
            }
        }
    }
    files.sort();
    files.dedup();
    Ok(files)
}

impl MismatchKind {
    pub fn at(self, path: impl Into<Utf8PathBuf>) -> Mismatch {
        Mismatch { path: path.into(), kind: self }
    }
}

impl Mismatch {
    /// The error, with what the user should do next.
    pub fn advise(self, next_step: &str) -> Error {
        Error::file(self.path, format!("{}; {next_step}", self.kind))
    }
}

impl From<Mismatch> for Error {
    fn from(mismatch: Mismatch) -> Self {
        mismatch.advise("restore the folder from its source, or make it again")
    }
}

impl TryFrom<String> for InnerPath {
    type Error = String;

    fn try_from(path: String) -> Result<Self, String> {
        Self::new(&path)
    }
}

impl Deref for InnerPath {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for InnerPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

impl TryFrom<Vec<Artifact>> for ArtifactTable {
    type Error = String;

    fn try_from(mut artifacts: Vec<Artifact>) -> Result<Self, String> {
        artifacts.sort_by(|a, b| a.path.cmp(&b.path));
        match artifacts.windows(2).find(|pair| pair[0].path == pair[1].path) {
            Some(pair) => Err(format!("{} is listed twice", pair[0].path)),
            None => Ok(Self(artifacts)),
        }
    }
}

/// Of two artifacts with one path, the later one stays.
impl FromIterator<Artifact> for ArtifactTable {
    fn from_iter<I: IntoIterator<Item = Artifact>>(artifacts: I) -> Self {
        let by_path = artifacts.into_iter().map(|artifact| (artifact.path.clone(), artifact));
        Self(std::collections::BTreeMap::from_iter(by_path).into_values().collect())
    }
}

impl Deref for ArtifactTable {
    type Target = [Artifact];

    fn deref(&self) -> &[Artifact] {
        &self.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sys::{TemporaryFolder, write_atomic};

    #[test]
    fn no_path_leaves_its_root() {
        for path in ["", "/etc/passwd", "../a", "a/../../b", "a//b", "./a", "a\\b", "C:/a", "a/"] {
            assert!(InnerPath::new(path).is_err(), "{path}");
        }
        let row = format!(r#"{{"path": "a", "size": 0, "sha256": "{}"}}"#, Digest::default());
        assert!(serde_json::from_str::<ArtifactTable>(&format!("[{row}]")).is_ok());
        assert!(serde_json::from_str::<ArtifactTable>(&format!("[{row}, {row}]")).is_err());
    }

    #[test]
    fn each_kind_of_difference_is_named() {
        let folder = TemporaryFolder::new().unwrap();
        let root = folder.path();
        let write = |path: &str, text: &str| write_atomic(&root.join(path), text.as_bytes()).unwrap();
        write("in/a.txt", "one");
        write("inner.txt", "not listed");
        let table = ArtifactTable::scan(root, &["in", "absent"]).unwrap();
        let fault = || table.verify_exactly(root, &["in"]).err().map(|mismatch| mismatch.kind);
        assert_eq!((table.len(), fault()), (1, None));

        write("in/b.txt", "");
        assert_eq!((table.verify(root), fault()), (Ok(()), Some(MismatchKind::Unlisted)));
        write("in/a.txt", "two");
        assert_eq!(fault(), Some(MismatchKind::Changed));
        write("in/a.txt", "one");
        fs::rename(root.join("in"), root.join("out")).unwrap();
        assert_eq!(fault(), Some(MismatchKind::Missing));
        #[cfg(unix)]
        {
            std::os::unix::fs::symlink("out", root.join("in")).unwrap();
            assert_eq!(fault(), Some(MismatchKind::Linked));
            assert!(ArtifactTable::scan(root, &[""]).is_err());
        }
    }
}
