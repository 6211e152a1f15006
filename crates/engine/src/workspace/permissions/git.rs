//! Keeping denied files out of what git prints from its own objects, where hiding the file does not help. Git is told
//! that they are binary, so a patch names them and shows no line.

use std::path::{Path, PathBuf};
use std::{env, fs};

use bailiwick_git::{Git, path_list};
use bailiwick_store::Hash;

use super::paths::PathRules;
use crate::base::files;
use crate::base::outcome::Refusal;
use crate::base::shell_words::{self, Command};

const SHOW_PATCHES: &str =
    "archive diff diff-files diff-index diff-tree grep log range-diff reflog show stash whatchanged";
/// With these, git prints a binary file all the same.
const AS_TEXT: [&str; 4] = ["-a", "--text", "--binary", "format-patch"];

/// The file to give as `core.attributesFile` to the git commands of `line`, if they need one. It is made in `folder`.
pub(crate) fn attributes_for(
    denied: &PathRules,
    root: &Path,
    line: &str,
    folder: &Path,
) -> Result<Option<PathBuf>, Refusal> {
    let shows = |word: &String| word == "format-patch" || SHOW_PATCHES.split(' ').any(|command| command == word);
    let is_viewer = |command: &Command| command.program() == "git" && command.words.iter().any(shows);
    let viewers = if denied.is_empty() { Vec::new() } else { shell_words::commands(line) };
    let viewers: Vec<_> = viewers.into_iter().filter(is_viewer).collect();
    if viewers.is_empty() {
        return Ok(None);
    }
    let git = Git::reader(bailiwick_git::top(root));
    let mut rules = fs::read(persons_attributes(&git)).unwrap_or_default();
    for pattern in denied.patterns_from(&git.dir) {
        let below = format!("{}{pattern}/**", if pattern.contains('/') { "" } else { "**/" });
        rules.extend([pattern, below].iter().flat_map(|it| format!("\n{it:?} -diff export-ignore").into_bytes()));
    }
    let file = folder.join(format!("attributes-{:.16}", Hash::of(&rules).to_string()));
    files::update_private(&file, |_| Ok(rules.clone()))?;

    // The repository's own attributes count for more than these.
    let mut tracked = git.paths(&["ls-files", "-z"]).unwrap_or_default();
    tracked.retain(|path| denied.covering(&git.dir.join(path)).is_some());
    let setting = format!("core.attributesFile={}", file.display());
    let told = git.run(&["-c", &setting, "check-attr", "-z", "--stdin", "diff"], &path_list(&tracked));
    let told = told.unwrap_or_default();
    let mut values = told.split(|&byte| byte == 0).skip(2).step_by(3);
    let is_forced = viewers.iter().flat_map(|command| &command.words).any(|word| AS_TEXT.contains(&word.as_str()));
    let is_left_out = |path: &Path| {
        let excludes = |word: &String| {
            let name = [":!", ":^", ":(exclude)"].iter().find_map(|sign| word.strip_prefix(sign));
            name.is_some_and(|name| path.starts_with(name))
        };
        viewers.iter().all(|command| command.words.iter().any(excludes))
    };
    let shown = tracked.iter().find(|path| (values.next() != Some(b"unset") || is_forced) && !is_left_out(path));
    match shown.and_then(|path| Some((path, denied.covering(&git.dir.join(path))?))) {
        Some((path, rule)) => {
            let name = path.display();
            Err(rule.refusal(&format!("git to show {name}, as it could without `-- ':!{name}'`")))
        }
        None => Ok(Some(file)),
    }
}

fn persons_attributes(git: &Git) -> PathBuf {
    git.line(&["config", "--path", "core.attributesFile"]).unwrap_or_else(|_| {
        let folder = env::var_os("XDG_CONFIG_HOME").map(PathBuf::from);
        folder.unwrap_or_else(|| env::home_dir().unwrap_or_default().join(".config")).join("git/attributes")
    })
}
