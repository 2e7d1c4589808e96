use camino::{Utf8Path, Utf8PathBuf};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a command could not reach a verdict. Verdicts, such as a failed test, are values and not errors.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Flags or surroundings that the user can mend. The text ends with the next step.
    #[error("{0}")]
    Usage(String),
    /// A refusal whose reason is a type of the layer that refused. It prints as that value does, and a caller that
    /// must tell refusals apart asks [`Error::reason`] and never looks at the text.
    #[error("{0}")]
    Refused(Box<dyn std::error::Error + Send + Sync>),
    /// A file whose content is at fault. The text ends with the next step.
    #[error("{path}: {problem}")]
    File { path: Utf8PathBuf, problem: String },
    #[error("cannot {action} {path}: {source}")]
    Io { action: &'static str, path: Utf8PathBuf, source: std::io::Error },
    /// git, dotnet or another program failed.
    #[error("{program}: {problem}")]
    Program { program: &'static str, problem: String },
    #[error("interrupted")]
    Interrupted,
}

impl Error {
    pub fn usage(message: impl Into<String>) -> Self {
        Self::Usage(message.into())
    }

    pub fn refused(reason: impl std::error::Error + Send + Sync + 'static) -> Self {
        Self::Refused(Box::new(reason))
    }

    /// The reason of a refusal, if it has this type.
    pub fn reason<T: std::error::Error + 'static>(&self) -> Option<&T> {
        match self {
            Self::Refused(reason) => reason.downcast_ref(),
            _ => None,
        }
    }

    pub fn file(path: impl AsRef<Utf8Path>, problem: impl ToString) -> Self {
        Self::File { path: path.as_ref().to_owned(), problem: problem.to_string() }
    }

    pub fn program(program: &'static str, problem: impl ToString) -> Self {
        Self::Program { program, problem: problem.to_string() }
    }
}

/// Names the action and the path in an I/O error: `fs::read(path).doing("read", path)`.
pub trait IoContext<T> {
    fn doing(self, action: &'static str, path: impl AsRef<Utf8Path>) -> Result<T>;
}

impl<T> IoContext<T> for std::io::Result<T> {
    fn doing(self, action: &'static str, path: impl AsRef<Utf8Path>) -> Result<T> {
        self.map_err(|source| Error::Io { action, path: path.as_ref().to_owned(), source })
    }
}
