use std::fmt;

use serde::{Deserialize, Serialize};

use super::RepoPath;

/// One test method of one project. All rows of a parameterised test, and all target frameworks, share one id.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct TestId {
    pub project: RepoPath,
    /// The CLR name of the class that runs the test: `Outer+Inner`, and for an inherited test the derived class.
    pub class: String,
    pub method: String,
}

impl TestId {
    pub fn new(project: &RepoPath, class: &str, method: &str) -> Self {
        Self { project: project.clone(), class: class.to_owned(), method: method.to_owned() }
    }

    /// `Class.Method`, which is how test runners name a test within its project.
    pub fn qualified_name(class: &str, method: &str) -> String {
        format!("{class}.{method}")
    }
}

/// The qualified name, without the project.
impl fmt::Display for TestId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&Self::qualified_name(&self.class, &self.method))
    }
}
