//! Git commands that act somewhere else, and so write nothing here first: what they risk, and where they lead.

use std::path::{Path, PathBuf};

use bailiwick_guard::Launch;

use super::arguments::Invocation;
use super::repository::Repository;

/// Commands other than a push, each with the actions that send. With none listed, it always does.
const SENDERS: &[(&str, &[&str])] = &[
    ("send-email", &[]),
    ("imap-send", &[]),
    ("cvsexportcommit", &[]),
    ("subtree", &["push"]),
    ("lfs", &["push", "lock", "unlock"]),
    ("svn", &["dcommit", "branch", "tag", "set-tree", "commit-diff"]),
    ("p4", &["submit", "commit"]),
];
const DESTROYING: &[&str] = &["--force", "--force-with-lease", "--mirror", "--delete", "--prune"];

/// Leave for one of these covers those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum SendRisk {
    /// A dry run, or a push between scratch repositories.
    Nothing,
    Publishes,
    /// Only the far end of a push was seen, and not what was typed.
    Unknown,
    DestroysHistory,
}

/// `None` unless the program sends something.
pub(super) fn risk(git: &Invocation, launch: &Launch, root: &Path) -> Option<SendRisk> {
    let command = git.command.as_str();
    if is_far_end(git, launch) {
        let target = git.operands.last().filter(|_| launch.name != "ssh").and_then(|target| target.to_str());
        return Some(if target.is_some_and(|it| is_scratch(launch, git, &[it], root)) {
            SendRisk::Nothing
        } else {
            SendRisk::Unknown
        });
    }
    if !["push", "send-pack", "http-push"].contains(&command) {
        let (_, actions) = SENDERS.iter().find(|(sender, _)| *sender == command)?;
        let sends = actions.is_empty() || git.operands.iter().any(|word| actions.iter().any(|action| word == action));
        return sends.then(|| if git.is_dry_run() { SendRisk::Nothing } else { SendRisk::Publishes });
    }
    if git.is_dry_run() {
        return Some(SendRisk::Nothing);
    }
    let remotes = Remotes::of(&Repository::of(launch, git));
    let named = git.operands.first().and_then(|word| word.to_str()).or(git.value("--repo"));
    let mut targets: Vec<_> = remotes.values(named, "url").chain(remotes.values(named, "pushurl")).collect();
    targets.extend(named.filter(|_| targets.is_empty()));
    if is_scratch(launch, git, &targets, root) {
        return Some(SendRisk::Nothing);
    }
    let is_configured = remotes.values(named, "mirror").any(|value| !["false", "no", "off", "0"].contains(&value))
        || git.operands.len() < 2 && remotes.values(named, "push").any(overwrites);
    Some(if is_configured || says_to_destroy(git) { SendRisk::DestroysHistory } else { SendRisk::Publishes })
}

/// Whether this is a step that a push takes by itself.
pub(super) fn is_step_of_a_push(git: &Invocation, launch: &Launch) -> bool {
    is_far_end(git, launch) || ["send-pack", "http-push", "lfs"].contains(&git.command.as_str())
}

fn is_far_end(git: &Invocation, launch: &Launch) -> bool {
    let last = launch.arguments.last().map(|word| word.to_string_lossy()).unwrap_or_default();
    if launch.name == "ssh" { last.starts_with("git-receive-pack ") } else { git.command == "receive-pack" }
}

fn says_to_destroy(git: &Invocation) -> bool {
    // Git takes any start of a long option that is not ambiguous.
    let is_long = |option: &String| {
        let name = option.split('=').next().unwrap_or_default();
        name.len() > 3 && DESTROYING.iter().any(|whole| whole.starts_with(name))
    };
    let mut words = git.operands.iter().chain(git.after_dashes.iter().flatten());
    git.options.iter().any(is_long)
        || ["-f", "-d", "-D"].iter().any(|option| git.has(option))
        || words.any(|word| overwrites(&word.to_string_lossy()))
}

fn overwrites(refspec: &str) -> bool {
    refspec.starts_with('+') || refspec.starts_with(':') && refspec != ":"
}

/// Test suites push from one repository of their own to another. Neither is this checkout or one of its remotes.
fn is_scratch(launch: &Launch, git: &Invocation, targets: &[&str], root: &Path) -> bool {
    let (source, checkout) = (Repository::of(launch, git), Repository::at(root));
    let (Some(from), own) = (source.git_folder(), checkout.git_folder()) else { return false };
    let top = from.parent().filter(|_| from.ends_with(".git")).unwrap_or(&from);
    if own.as_ref().is_some_and(|own| from.starts_with(own)) || targets.is_empty() {
        return false;
    }
    let remotes = Remotes::of(&checkout);
    let urls = remotes.values(None, "url").chain(remotes.values(None, "pushurl"));
    let shared: Vec<_> = urls.filter_map(|url| folder_of(url, root)).chain(own).collect();
    targets.iter().all(|url| folder_of(url, top).is_some_and(|target| !shared.contains(&target)))
}

/// The git folder that a URL names on this machine, if it does.
pub(super) fn folder_of(url: &str, base: &Path) -> Option<PathBuf> {
    let path = url.strip_prefix("file://").unwrap_or(url);
    if path.split('/').next()?.contains(':') {
        return None;
    }
    let found =
        ["/.git", "", ".git/.git", ".git"].iter().find_map(|end| base.join(format!("{path}{end}")).canonicalize().ok());
    found.or_else(|| Some(base.join(path)))
}

/// The settings below `remote.`, each as its key, a line break and its value.
struct Remotes(Vec<PathBuf>);

impl Remotes {
    fn of(repository: &Repository) -> Self {
        Self(repository.ask(&["config", "-z", "--get-regexp", r"^remote\."]).unwrap_or_default())
    }

    /// Of one remote, or of all.
    fn values<'a>(&'a self, remote: Option<&'a str>, wanted: &'a str) -> impl Iterator<Item = &'a str> {
        self.0.iter().filter_map(move |entry| {
            let entry = entry.to_str()?;
            let (key, value) = entry.split_once('\n').unwrap_or((entry, "true"));
            let (name, setting) = key.strip_prefix("remote.")?.rsplit_once('.')?;
            (setting == wanted && remote.is_none_or(|remote| remote == name)).then_some(value)
        })
    }
}
