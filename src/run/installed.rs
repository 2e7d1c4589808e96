//! What a test project's output folder says of its runner. Only a build knows which versions were restored.

use std::{env::consts::EXE_EXTENSION, fs};

use camino::{Utf8Path, Utf8PathBuf};

use crate::{
    carrier::ecma::{Image, Table},
    model::project::TestFramework,
    sys,
};

const PLATFORM: &str = "Microsoft.Testing.Platform.dll";

#[derive(Clone, Copy)]
pub struct Installed<'a> {
    module: &'a Utf8Path,
    /// The major and minor version of Microsoft Testing Platform, if it is there and can be read.
    pub platform_version: Option<(u32, u32)>,
}

impl<'a> Installed<'a> {
    pub fn beside(module: &'a Utf8Path) -> Self {
        Self { module, platform_version: version_of(&module.with_file_name(PLATFORM)) }
    }

    pub fn has_platform(&self) -> bool {
        self.has(PLATFORM)
    }

    /// False for a version that is not known.
    pub fn has_platform_from(&self, version: (u32, u32)) -> bool {
        self.platform_version.is_some_and(|own| own >= version)
    }

    pub fn has_vstest_for(&self, framework: TestFramework) -> bool {
        self.has("testhost.dll")
            && (framework != TestFramework::XunitV3 || self.has("xunit.runner.visualstudio.testadapter.dll"))
    }

    pub fn has_trx_reporter(&self) -> bool {
        self.has("Microsoft.Testing.Extensions.TrxReport.dll")
    }

    /// The build's copy of testconfig.json.
    pub fn test_config(&self) -> Option<Utf8PathBuf> {
        Some(self.module.with_extension("testconfig.json")).filter(|file| file.is_file())
    }

    /// The project's own executable, if it was built with one that can be started here.
    pub fn executable(&self) -> Option<Utf8PathBuf> {
        let program = self.module.with_extension(EXE_EXTENSION);
        let found = fs::metadata(&program).ok().filter(fs::Metadata::is_file)?;
        let_run(&program, found.permissions()).then_some(program)
    }

    fn has(&self, file: &str) -> bool {
        self.module.with_file_name(file).is_file()
    }
}

/// The artifacts of a CI system reach the next job without their permission to run.
#[cfg(unix)]
fn let_run(program: &Utf8Path, permissions: fs::Permissions) -> bool {
    use std::os::unix::fs::PermissionsExt;
    const OWNER_MAY_RUN: u32 = 0o100;
    let mode = permissions.mode();
    mode & OWNER_MAY_RUN != 0 || fs::set_permissions(program, fs::Permissions::from_mode(mode | OWNER_MAY_RUN)).is_ok()
}

#[cfg(not(unix))]
fn let_run(_: &Utf8Path, _: fs::Permissions) -> bool {
    true
}

fn version_of(assembly: &Utf8Path) -> Option<(u32, u32)> {
    let bytes = sys::read(assembly).ok()?;
    let image = Image::parse(&bytes).ok()??;
    let row = image.metadata.rows(Table::Assembly).next()?;
    Some((row.number(1), row.number(2)))
}
