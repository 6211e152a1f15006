//! Writing commits that nothing points to yet.

use bailiwick_git::Git;

use super::settings::Settings;
use crate::Result;

/// All that a commit has besides its tree and its message.
pub(super) struct Draft {
    git: Git,
    parents: String,
    /// Signing may ask the person for a password or a touch.
    pub is_signed: bool,
}

impl Draft {
    /// A commit that takes the place of another, `replaced`, keeps its author and date.
    pub fn new(real: &Git, parents: String, replaced: Option<&str>, settings: &Settings) -> Result<Self> {
        let is_signed = settings.value("commit.gpgsign").is_some()
            && real.text(&["config", "--type=bool", "commit.gpgsign"])? == "true";
        let author = replaced.map(|it| real.of_commit(it, "%an%n%ae%n@%ad")).transpose()?.unwrap_or_default();
        let names = ["GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_AUTHOR_DATE"];
        let git = names.into_iter().zip(author.lines()).fold(real.clone(), |git, (name, value)| git.with(name, value));
        Ok(Self { git, parents, is_signed })
    }

    /// Gives the commit's id.
    pub fn write(&self, tree: &str, message: &[u8]) -> Result<String> {
        let mut arguments = vec!["commit-tree", tree];
        arguments.extend(self.parents.split_whitespace().flat_map(|parent| ["-p", parent]));
        arguments.extend(self.is_signed.then_some("--gpg-sign"));
        Ok(String::from_utf8_lossy(&self.git.run(&arguments, message)?).trim().to_owned())
    }
}
