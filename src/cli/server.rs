use camino::Utf8PathBuf;
use clap::{Args, Subcommand};

use super::Exit;
use crate::{
    server::{self, Session, control},
    sys::Result,
};

#[derive(Subcommand)]
pub enum Command {
    /// Start the session's server in the background
    Start(SessionArgs),
    /// Stop it, once its current command has ended
    Stop(SessionArgs),
    /// Be the server; `start` runs this
    #[command(hide = true)]
    Serve(SessionArgs),
}

#[derive(Args)]
pub struct SessionArgs {
    /// A folder of the checkout that is served
    #[arg(long, value_name = "FOLDER", default_value = ".")]
    workspace: Utf8PathBuf,
    /// Tells several servers of one checkout apart
    #[arg(long, value_name = "NAME", env = "ETP_SERVER_SESSION", default_value = "default")]
    session: String,
}

impl Command {
    pub fn run(self) -> Result<Exit> {
        match self {
            Self::Start(args) => control::start(&args.session()?)?,
            Self::Stop(args) => control::stop(&args.session()?)?,
            Self::Serve(args) => server::serve(&args.session()?, super::execute)?,
        }
        Ok(Exit::Done)
    }
}

impl SessionArgs {
    fn session(&self) -> Result<Session> {
        Session::find(&self.workspace, &self.session)
    }
}
