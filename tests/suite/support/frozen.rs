//! Lets many tests start from one state that is slow to reach, such as a finished build.

use std::{fs, path::PathBuf};

use super::Repo;

/// A repository and all that lies beside it. It is held in memory, because a static is never dropped and so would
/// leave its folder behind.
pub struct Frozen {
    /// Each folder comes before what it holds.
    entries: Vec<(PathBuf, Entry)>,
}

enum Entry {
    Folder,
    File { content: Vec<u8>, permissions: fs::Permissions },
}

impl Frozen {
    pub fn of(repo: &Repo) -> Self {
        let root = repo.scratch("");
        let mut entries = Vec::new();
        for found in walkdir::WalkDir::new(&root).min_depth(1) {
            let found = found.unwrap();
            let entry = if found.file_type().is_dir() {
                Entry::Folder
            } else {
                let permissions = fs::metadata(found.path()).unwrap().permissions();
                Entry::File { content: fs::read(found.path()).unwrap(), permissions }
            };
            entries.push((found.path().strip_prefix(&root).unwrap().to_owned(), entry));
        }
        Self { entries }
    }

    /// A copy in a new folder, which a test may change.
    pub fn thaw(&self) -> Repo {
        let repo = Repo::bare_folder();
        fs::remove_dir_all(repo.path()).unwrap();
        for (path, entry) in &self.entries {
            let path = repo.scratch("").as_std_path().join(path);
            match entry {
                Entry::Folder => fs::create_dir(&path).unwrap(),
                Entry::File { content, permissions } => {
                    fs::write(&path, content).unwrap();
                    fs::set_permissions(&path, permissions.clone()).unwrap();
                }
            }
        }
        repo
    }
}
