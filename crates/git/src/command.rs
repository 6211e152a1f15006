//! One builder for git commands, on the real checkout or on an index and tree of our own.

use std::ffi::{OsStr, OsString};
use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};

/// Set when bailiwick itself runs inside a git hook, where they would lead to the wrong repository.
const INHERITED: [&str; 6] =
    ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY", "GIT_PREFIX"];
/// For a tree of our own, which is whole, and whose index is nobody's business.
const SCRATCH_SETTINGS: [&str; 5] = [
    "core.sparseCheckout=false",
    "core.splitIndex=false",
    "core.safecrlf=false",
    "core.hooksPath=/dev/null",
    "gc.auto=0",
];

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
#[error("`git {command}` failed:\n{output}")]
pub struct Error {
    command: String,
    /// All that it printed.
    pub output: String,
}

impl Error {
    pub fn new(command: &str, output: &Output) -> Self {
        let output = String::from_utf8_lossy(&[&output.stdout[..], &output.stderr].concat()).trim().to_owned();
        Self { command: command.to_owned(), output }
    }
}

#[derive(Clone)]
pub struct Git {
    pub dir: PathBuf,
    variables: Vec<(OsString, OsString)>,
    hidden: Vec<String>,
}

impl Git {
    pub fn new(dir: &Path) -> Self {
        Self { dir: dir.to_owned(), variables: Vec::new(), hidden: Vec::new() }
    }

    /// For questions: it takes no lock that it can do without, and a partial clone stays off the network.
    pub fn reader(dir: &Path) -> Self {
        Self::new(dir).with("GIT_OPTIONAL_LOCKS", "0").with("GIT_NO_LAZY_FETCH", "1")
    }

    /// With one more environment variable.
    pub fn with(mut self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> Self {
        self.variables.push((name.as_ref().into(), value.as_ref().into()));
        self
    }

    /// Without these environment variables.
    pub fn hiding(self, names: &[&str]) -> Self {
        Self { hidden: names.iter().map(|&name| name.to_owned()).collect(), ..self }
    }

    /// On the repository in `git_dir`, with `tree` for its working tree and the index that is in there.
    pub fn scratch(&self, git_dir: &Path, tree: &Path) -> Self {
        let git = Self { dir: tree.to_owned(), ..self.with_index(&tree.join(".git/index")) };
        git.with("GIT_DIR", git_dir).with("GIT_WORK_TREE", tree)
    }

    /// The same checkout, with another index file.
    pub fn with_index(&self, index: &Path) -> Self {
        self.clone().with("GIT_INDEX_FILE", index)
    }

    /// Any program, in the folder and with the variables that git gets.
    pub fn program(&self, name: impl AsRef<OsStr>) -> Command {
        let mut program = Command::new(name);
        for name in INHERITED.into_iter().chain(self.hidden.iter().map(String::as_str)) {
            program.env_remove(name);
        }
        program.current_dir(&self.dir).envs(self.variables.iter().cloned());
        program
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut git = self.program("git");
        git.args(["-c", "core.fsmonitor=false"]);
        if self.variables.iter().any(|(name, _)| name == "GIT_WORK_TREE") {
            git.args(SCRATCH_SETTINGS.iter().flat_map(|setting| ["-c", setting]));
        }
        git.args(args);
        git
    }

    /// What it printed, if it succeeded.
    pub fn run(&self, args: &[&str], input: &[u8]) -> Result<Vec<u8>> {
        self.run_on(args, &[], input)
    }

    /// As [`Git::run`], with further arguments that need not be UTF-8.
    pub fn run_on(&self, args: &[&str], more: &[&OsStr], input: &[u8]) -> Result<Vec<u8>> {
        let output = self.output(args, more, input)?;
        if output.status.success() { Ok(output.stdout) } else { Err(Error::new(args[0], &output)) }
    }

    /// Fails only if git cannot be started.
    pub fn output(&self, args: &[&str], more: &[&OsStr], input: &[u8]) -> Result<Output> {
        let mut child = self.start(args, more)?;
        let stdin = child.stdin.take().filter(|_| !input.is_empty());
        std::thread::scope(|scope| {
            // If git stops reading, its status says why.
            let _feeder = stdin.map(|mut stdin| scope.spawn(move || stdin.write_all(input)));
            child.wait_with_output().map_err(missing)
        })
    }

    /// Lets it work while the caller goes on.
    pub fn begin(&self, args: &[&str], more: &[&OsStr], input: Vec<u8>) -> Result<Running> {
        let mut git = self.start(args, more)?;
        let stdin = git.stdin.take().filter(|_| !input.is_empty());
        // If git stops reading, its status says why.
        let _feeder = stdin.map(|mut stdin| std::thread::spawn(move || stdin.write_all(&input)));
        Ok(Running { command: args[0].to_owned(), git: Some(git) })
    }

    /// For a command that answers each question with one line.
    pub(crate) fn converse(&self, args: &[&str]) -> Result<Conversation> {
        Ok(Conversation { command: args[0].to_owned(), git: self.start(args, &[])? })
    }

    fn start(&self, args: &[&str], more: &[&OsStr]) -> Result<Child> {
        let mut git = self.command(args);
        git.args(more).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().map_err(missing)
    }

    pub fn text(&self, args: &[&str]) -> Result<String> {
        Ok(self.line(args)?.to_string_lossy().into_owned())
    }

    pub fn line(&self, args: &[&str]) -> Result<PathBuf> {
        let output = self.run(args, b"")?;
        Ok(path(output.strip_suffix(b"\n").unwrap_or(&output)))
    }

    /// For a command that ends each path with NUL.
    pub fn paths(&self, args: &[&str]) -> Result<Vec<PathBuf>> {
        let output = self.run(args, b"")?;
        let names = output.split(|&byte| byte == 0).filter(|name| !name.is_empty());
        Ok(names.map(path).collect())
    }
}

/// Dropping it waits for its end.
pub struct Running {
    command: String,
    git: Option<Child>,
}

impl Running {
    /// What it printed, if it succeeded.
    pub fn end(&mut self) -> Result<Vec<u8>> {
        let Some(git) = self.git.take() else { return Ok(Vec::new()) };
        let output = git.wait_with_output().map_err(missing)?;
        if output.status.success() { Ok(output.stdout) } else { Err(Error::new(&self.command, &output)) }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.end();
    }
}

pub(crate) struct Conversation {
    command: String,
    git: Child,
}

impl Conversation {
    pub fn ask(&mut self, question: &[u8]) -> Result<String> {
        let mut answer = String::new();
        if let Some((input, output)) = self.git.stdin.as_mut().zip(self.git.stdout.as_mut()) {
            // Nothing follows the line, so nothing is lost with the buffer.
            let _ = input.write_all(question).and_then(|()| BufReader::new(output).read_line(&mut answer));
        }
        if answer.pop().is_some() {
            return Ok(answer);
        }
        let output = self.git.stderr.as_mut().and_then(|errors| io::read_to_string(errors).ok()).unwrap_or_default();
        Err(Error { command: self.command.clone(), output })
    }
}

impl Drop for Conversation {
    fn drop(&mut self) {
        // This closes its input first.
        let _ = self.git.wait();
    }
}

fn missing(cause: io::Error) -> Error {
    Error { command: "--version".into(), output: format!("{cause}. Install git, or put it on the PATH.") }
}

/// Input for a command that takes paths which end with NUL.
pub fn path_list<'a>(paths: impl IntoIterator<Item = &'a PathBuf>) -> Vec<u8> {
    paths.into_iter().flat_map(|path| path.as_os_str().as_bytes().iter().copied().chain([0])).collect()
}

pub(crate) fn path(bytes: &[u8]) -> PathBuf {
    OsStr::from_bytes(bytes).into()
}
