use camino::Utf8PathBuf;
use clap::{Args, Subcommand};

use super::Exit;
use crate::{
    report,
    server::{self, Session},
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
        let (Self::Start(args) | Self::Stop(args) | Self::Serve(args)) = &self;
        let session = Session::find(&args.workspace, &args.session)?;
        let news = match self {
            Self::Serve(_) => return server::serve(&session, super::execute).map(|()| Exit::Done),
            Self::Start(_) if server::start(&session)? => "has started",
            Self::Start(_) => "was running already",
            Self::Stop(_) if server::stop(&session)? => "has stopped",
            Self::Stop(_) => "was not running",
        };
        report::print(format!("The server of session {:?} {news}\n", session.name)).map(|()| Exit::Done)
    }
}
