//! Takes the files that the user asked for, such as coverage reports, to where `dotnet test` leaves them.
//!
//! A runner always writes into its attempt's own folder, so that no old report can pass for a new one.

use std::fs;

use camino::{Utf8Path, Utf8PathBuf};
use walkdir::WalkDir;

use super::{dialect::TRX, trace};
use crate::sys::{IoContext, Result};

/// The stems of the files that etp writes for a runner, or has it write.
const OWN_FILES: [&str; 8] = ["stdout", "stderr", "report", "filter", "list", "cases", "picked", "controls"];

pub struct Delivery {
    /// If relative, it starts from the current directory.
    pub folder: Utf8PathBuf,
    /// The name for a copy of the TRX report.
    pub trx: Option<String>,
}

impl Delivery {
    /// Returns the new paths. The attempt's folder keeps its files, since its receipt may name them.
    pub fn copy_from(&self, attempt: &Utf8Path, nunit_report: &Utf8Path) -> Result<Vec<Utf8PathBuf>> {
        let mut delivered = Vec::new();
        for entry in WalkDir::new(attempt).sort_by_file_name().into_iter().flatten() {
            let file =
                Utf8Path::from_path(entry.path()).filter(|&file| entry.file_type().is_file() && file != nunit_report);
            let Some(file) = file else { continue };
            let Some(name) = file.strip_prefix(attempt).ok().and_then(|inner| self.name_for(inner)) else { continue };
            let target = self.folder.join(name);
            let parent = target.with_file_name("");
            fs::create_dir_all(&parent).doing("create", &parent)?;
            fs::copy(file, &target).doing("write", &target)?;
            delivered.push(target);
        }
        Ok(delivered)
    }

    /// VSTest gives its collectors a folder that is named by a GUID. The testing platform's extensions write at the top.
    fn name_for<'a>(&'a self, file: &'a Utf8Path) -> Option<&'a str> {
        let first = file.iter().next()?;
        if first != file {
            let is_guid = first.len() == 36 && first.chars().all(|c| c.is_ascii_hexdigit() || c == '-');
            return is_guid.then_some(file.as_str());
        }
        if file == TRX {
            return self.trx.as_deref();
        }
        let is_own = OWN_FILES.contains(&file.file_stem()?) || file.extension() == Some(trace::EXTENSION);
        (!is_own).then_some(file.as_str())
    }
}
