//! What differs for results that leave the machine.
//!
//! Anyone who has a hash can try values until one fits, and a key that lay in the store would not stop them. So a
//! variable that may be secret is hashed only with a key that the jobs get as they get their other secrets. Without that
//! key it has no digest, and a test that read it leaves no result.

use std::{
    collections::BTreeSet,
    env,
    path::Path,
    sync::{Mutex, PoisonError},
};

use camino::{Utf8Path, Utf8PathBuf};

const KEY_VARIABLE: &str = "ETP_STORE_KEY";
const SHORTEST_KEY: usize = 16;

/// These say how the machine is set up. In upper case.
const PUBLIC_VARIABLES: [&str; 16] = [
    "ASPNETCORE_ENVIRONMENT",
    "ASPNETCORE_HTTP_PORTS",
    "COLORTERM",
    "CONFIGURATION",
    "DOTNET_CLI_UI_LANGUAGE",
    "DOTNET_ENVIRONMENT",
    "DOTNET_ROLL_FORWARD",
    "LANG",
    "LANGUAGE",
    "LD_LIBRARY_PATH",
    "LOGNAME",
    "PATH",
    "TERM",
    "TZ",
    "USER",
    "USERNAME",
];

pub struct Sharing {
    key: Option<String>,
    /// Where a build has put its outputs, if that is not the checkout.
    pub(super) build_root: Option<Utf8PathBuf>,
    tests_may_leave_output: bool,
    /// The variables that had no digest for want of a key.
    withheld: Mutex<BTreeSet<String>>,
}

impl Sharing {
    pub fn new(build_root: Option<&Utf8Path>, tests_may_leave_output: bool) -> Self {
        let key = env::var(KEY_VARIABLE).ok().filter(|key| key.len() >= SHORTEST_KEY);
        Self { key, build_root: build_root.map(Into::into), tests_may_leave_output, withheld: Mutex::default() }
    }

    /// The folder around a test assembly whose own path makes no difference to the tests.
    pub fn movable_folder<'a>(&'a self, module: &'a Utf8Path) -> Option<&'a Utf8Path> {
        if self.tests_may_leave_output { self.build_root.as_deref() } else { module.parent() }
    }

    pub(super) fn key(&self) -> Option<&[u8]> {
        self.key.as_deref().map(str::as_bytes)
    }

    /// What to mix into the hash of something that holds the values of these variables. Public values take no key, so
    /// that a fork or a developer can use their results too.
    pub(super) fn key_for<'n>(&self, variables: impl IntoIterator<Item = &'n str>) -> Option<&[u8]> {
        let secrets = Vec::from_iter(variables.into_iter().filter(|name| may_be_secret(name)));
        if secrets.is_empty() {
            return Some(&[]);
        }
        if self.key.is_none() {
            self.withheld.lock().unwrap_or_else(PoisonError::into_inner).extend(secrets.into_iter().map(Into::into));
        }
        self.key()
    }

    pub fn withheld_variables(&self) -> BTreeSet<String> {
        self.withheld.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}

pub fn may_be_secret(variable: &str) -> bool {
    let Some(value) = env::var_os(variable) else { return false };
    let name = variable.to_uppercase();
    let is_switch = ["", "0", "1", "false", "true"].iter().any(|plain| value.eq_ignore_ascii_case(plain));
    let is_place = Path::new(&value).is_absolute() && Path::new(&value).exists();
    !(is_switch || is_place || name.starts_with("LC_") || PUBLIC_VARIABLES.contains(&name.as_str()))
}
