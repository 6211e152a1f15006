//! GitHub's command line. It chooses the host and the repository, and holds the person's sign-in.

use std::io::Write;
use std::path::Path;
use std::process::Stdio;

use bailiwick_git::Git;
use bailiwick_known::providers;
use bailiwick_text as text;
use serde_json::Value;

const SIGNED_OUT: i32 = 4;
/// With these, `gh` prints as for a terminal.
const TERMINAL_VARIABLES: [&str; 3] = ["GH_FORCE_TTY", "CLICOLOR_FORCE", "GH_DEBUG"];

pub(crate) struct Gh(Git);

pub(crate) struct Failure {
    /// It is missing or signed out, or the remote is on another forge.
    pub is_unavailable: bool,
    pub cause: String,
}

impl Gh {
    pub fn new(root: &Path) -> Self {
        let git = Git::new(root).hiding(&[providers::keys(), &TERMINAL_VARIABLES].concat());
        Self(git.with("GH_PROMPT_DISABLED", "1").with("GH_NO_UPDATE_NOTIFIER", "1"))
    }

    pub fn run(&self, args: &[&str], input: &str) -> Result<String, Failure> {
        let unavailable = |cause: &str| Failure { is_unavailable: true, cause: cause.to_owned() };
        let mut gh = self.0.program("gh");
        gh.args(args).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let output = gh.spawn().and_then(|mut gh| {
            // If it stops reading, its status says why.
            let _ = gh.stdin.take().map(|mut stdin| stdin.write_all(input.as_bytes()));
            gh.wait_with_output()
        });
        let output = output.map_err(|_| unavailable("`gh`, GitHub's command line, is not installed."))?;
        let said = String::from_utf8_lossy(&output.stderr);
        match output.status.code() {
            Some(0) => Ok(String::from_utf8_lossy(&output.stdout).into_owned()),
            _ if said.contains("git remotes") || said.contains("set the GH_HOST") => {
                Err(unavailable("`gh` knows no GitHub host among the remotes."))
            }
            code if code == Some(SIGNED_OUT) || said.contains("HTTP 401") => {
                Err(unavailable("`gh` is signed out. On GitHub, `gh auth login` signs it in."))
            }
            _ => Err(Failure { is_unavailable: false, cause: format!("`gh` said: {}", text::one_line(&said, 600)) }),
        }
    }

    /// Calls the REST API at `path`, below the repository of the pull request at `url`. `{number}` stands for its number.
    pub fn api(&self, url: &str, path: &str, flags: &[&str], input: &str) -> Result<String, Failure> {
        let [number, "pull", name, owner, host, ..] = url.rsplit('/').collect::<Vec<_>>()[..] else {
            let cause = format!("\"{}\" is not the address of a pull request.", text::one_line(url, 200));
            return Err(Failure { is_unavailable: false, cause });
        };
        let path = format!("repos/{owner}/{name}/{}", path.replace("{number}", number));
        // Unlike `gh pr`, `gh api` does not take its host from the remotes. Its `--hostname` would refuse a port.
        Self(self.0.clone().with("GH_HOST", host)).run(&[&["api", &path], flags].concat(), input)
    }

    /// Every entry of a list in pages. `key` names the list, where a page is an object.
    pub fn list(&self, url: &str, path: &str, key: &str) -> Result<Vec<Value>, Failure> {
        let pages = self.api(url, &format!("{path}?per_page=100"), &["--paginate"], "")?;
        let pages = serde_json::Deserializer::from_str(&pages).into_iter::<Value>().map_while(Result::ok);
        Ok(pages.flat_map(|page| page.get(key).unwrap_or(&page).as_array().cloned().unwrap_or_default()).collect())
    }
}
