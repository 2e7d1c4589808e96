use std::{env, ffi::OsString};

use camino::Utf8PathBuf;
use clap::Args;

use super::{
    Exit,
    run::{TestCommand, exit},
};
use crate::{
    commands::watch,
    sys::{Error, Result},
};

#[derive(Args)]
#[command(mut_arg("list", |flag| flag.hide(true)))]
pub struct WatchCommand {
    /// Be one run of the watch that made this folder
    #[arg(long, value_name = "FOLDER", hide = true)]
    run_once: Option<Utf8PathBuf>,
    #[command(flatten)]
    test: TestCommand,
}

impl WatchCommand {
    pub fn run(self) -> Result<Exit> {
        let options = self.test.options()?;
        if options.list {
            return Err(Error::usage("a watch runs tests; to list them, use `etp test --list`"));
        }
        match self.run_once {
            Some(folder) => watch::run_once(options, &folder).and_then(exit),
            None => watch::watch(&options, own_arguments()).map(|()| Exit::Done),
        }
    }
}

/// Only `--verbose`, which takes no value, can stand before the name of the command.
fn own_arguments() -> Vec<OsString> {
    env::args_os().skip(1).skip_while(|word| word != "watch").skip(1).collect()
}
