//! The kernel tells nobody but the program what it has refused. So this goes by what the command prints and names.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use bailiwick_guard::{Fence, Kind, Spec, Streams, is_within};
use bailiwick_known::ecosystems;
use rustix::fs::Access;

use super::compile::{existing_folder_of, is_free};
use super::{Fenced, is_open, lists, patterns};
use crate::base::outcome::{Code, Next, Refusal};
use crate::base::{paths, tools};
use crate::run::policy::files::Operation;
use crate::run::policy::report::list;
use crate::run::policy::zones::Zone;
use crate::run::policy::{CommandPolicy, git};
use crate::workspace::intents::describe_scope;

const MOST_COMPLAINTS: usize = 200;
/// Cargo and others give the cause on a line of its own, a little below the path.
const LINES_ABOVE: usize = 3;
const PRINTERS: [&str; 8] = ["awk", "cat", "git", "grep", "head", "rg", "sed", "tail"];
const NESTING: &str = "A program tried to start a sandbox of its own, and Seatbelt does not nest. Turn that one off, as \
    with `swift build --disable-sandbox`.";

impl CommandPolicy<'_> {
    pub(in crate::run::policy) fn explain_refusals(&mut self, spec: &Spec, printed: &str, failed: bool) {
        let Some(fenced) = self.fenced.take() else { return };
        let (workspace, demands) = (self.zones.workspace, &fenced.demands);
        self.report.notes.extend(printed.contains("sandbox_apply").then(|| NESTING.into()));
        let lines: Vec<_> = printed.lines().collect();
        let complaints: Vec<_> = (0..lines.len()).filter(|&at| is_complaint(lines[at])).take(MOST_COMPLAINTS).collect();
        // A `cd` may have been in a subshell.
        let mut folders: Vec<_> = demands.folders.iter().rev().collect();
        folders.retain(|folder| is_within(folder, workspace.root()) || **folder == demands.folders[0]);
        let near = |&at: &usize| {
            let above = lines[at.saturating_sub(LINES_ABOVE)..at].iter().rev().map(|line| quoted(line));
            let spans = [spans(lines[at])].into_iter().chain(above).find(|spans| !spans.is_empty())?;
            Some(spans.into_iter().filter_map(|span| locate(span, &folders)))
        };
        let is_hidden = |path: &PathBuf| self.zones.fence.hidden().iter().any(|hidden| is_within(path, hidden));
        let told: BTreeSet<_> = complaints.iter().filter_map(near).flatten().filter(|it| !is_hidden(it)).collect();
        // The shell opens the file of a redirection whatever becomes of its message.
        let redirected =
            demands.named.iter().filter(|path| demands.redirects_to(path) && is_within(path, workspace.root()));
        let redirected: Vec<_> = redirected.filter(|it| demands.means(it) && !failed).cloned().collect();
        let (mut needed, mut has_found) = (BTreeSet::new(), false);
        let could_be_refused = |path: &&PathBuf| {
            !demands.runs(path) && path.ancestors().take(2).any(|place| !is_open(&fenced.rules, place))
        };
        // After a success, the words may as well come from a log that was printed.
        let may_quote = PRINTERS.iter().any(|program| demands.starts(program));
        for path in told.iter().chain(&redirected).filter(could_be_refused) {
            let is_named = |it: &PathBuf| it == path || patterns::looks_temporary(path) && it.parent() == path.parent();
            let is_certain = failed || demands.named.iter().any(is_named) || !may_quote && path.exists();
            has_found |= is_certain && self.explain(path, &fenced, told.contains(path), &mut needed);
        }
        if !needed.is_empty() {
            self.learn(&fenced, needed);
        }
        let is_unheard = spec.streams == Streams::Inherited && failed;
        if let Some(intent) = self.zones.intent.as_ref().filter(|_| !has_found)
            && (is_unheard
                || !complaints.is_empty() && (failed || told.iter().any(|it| is_within(it, workspace.root()))))
        {
            self.report.notes.insert(format!(
                "The kernel refuses writes outside {}, which owns {}. If the task needs more, call {}, and run the command again.",
                intent.id,
                describe_scope(&intent.scope),
                tools::REQUEST_SCOPE
            ));
        }
        if failed && !complaints.is_empty() {
            lists::forget_ignored(workspace);
        }
    }

    /// False if the fence cannot be the cause.
    fn explain(&mut self, path: &Path, fenced: &Fenced, is_told: bool, needed: &mut BTreeSet<PathBuf>) -> bool {
        let (workspace, exists) = (self.zones.workspace, path.symlink_metadata().is_ok());
        let relative = workspace.shown(path).to_owned();
        if rustix::fs::access(if exists { path } else { existing_folder_of(path) }, Access::WRITE_OK).is_err() {
            return false;
        } else if let Some(now) = fenced.stale.get(path) {
            self.report.stale.insert(relative, *now);
            return true;
        }
        let zone = match self.zones.of(path, path.is_dir(), exists) {
            Zone::Foreign if !exists => self.zones.of(path, true, false),
            zone => zone,
        };
        match zone {
            Zone::Git => {
                let what = "Only `git`, called by that name, can write in git's folder. It was left unchanged.";
                self.report.refuse(Refusal::new(Code::Rejected, what, Next::say("Use it, or ask the person.")));
            }
            Zone::Protected(why) => self.report_protected(path, why),
            // A folder that is made for the command holds nobody's data.
            Zone::Data | Zone::Fenced if !exists && let Some(folder) = self.make_data_folder(path) => {
                _ = needed.insert(folder)
            }
            Zone::Fenced | Zone::Data => {
                let touch = self.touch(path, Kind::File, if exists { Operation::Alter } else { Operation::Make });
                let _ = self.refuse_outside_fence(&touch);
            }
            Zone::Free if exists || !is_within(workspace.root(), existing_folder_of(path)) => return false,
            Zone::Foreign if !exists && (patterns::looks_temporary(path) || path.with_extension("").is_file()) => {
                return self.explain_save(path, fenced, needed);
            }
            // A bare name may be relative to any folder that the program had open.
            Zone::Foreign
                if !exists
                    && relative.iter().count() == 1
                    && !self.command.line.contains(&*relative.to_string_lossy()) =>
            {
                return false;
            }
            Zone::Foreign if exists || !self.zones.leads_into_scope(path) => match self.zones.denial(path) {
                Some(denial) => self.report.refuse(denial),
                None => drop(self.report.outside.insert(relative)),
            },
            _ if !is_told || fenced.demands.learnt.iter().any(|known| known == path) => return false,
            // It may be only the other end of a move.
            _ if exists && fenced.demands.named.contains(path) => return false,
            _ => drop(needed.insert(path.to_owned())),
        }
        true
    }

    fn make_data_folder(&mut self, wanted: &Path) -> Option<PathBuf> {
        let is_file = wanted.extension().is_some() || patterns::looks_temporary(wanted);
        let folder = if is_file { wanted.parent()? } else { wanted };
        let is_new = |path: &Path| !path.exists();
        let may_be_made =
            is_new(folder) && self.zones.data_folders.hold(folder, true, false, self.zones.fence, &is_new);
        (may_be_made && std::fs::create_dir_all(folder).is_ok()).then(|| folder.to_owned())
    }

    /// A temporary file was refused, so what matters is the file that it was to replace.
    fn explain_save(&mut self, temporary: &Path, fenced: &Fenced, needed: &mut BTreeSet<PathBuf>) -> bool {
        let Some(folder) = temporary.parent() else { return false };
        let files: Vec<_> =
            folder.read_dir().into_iter().flatten().flatten().map(|it| it.path()).filter(|it| it.is_file()).collect();
        let (name, demands) = (temporary.to_string_lossy(), &fenced.demands);
        let is_meant = |file: &&PathBuf| {
            demands.named.contains(*file)
                || file.file_name().is_some_and(|own| name.contains(own.to_string_lossy().as_ref()))
        };
        let mut meant: Vec<_> = files.iter().filter(is_meant).collect();
        if meant.is_empty() {
            meant
                .extend(files.iter().find(|file| self.zones.owns(file)).or(files.first().filter(|_| files.len() == 1)));
        }
        for file in &meant {
            if !is_free(self.zones.of(file, false, true)) {
                self.explain(file, fenced, true, needed);
            } else if !demands.learnt.contains(file) {
                needed.insert((*file).clone());
            }
        }
        self.report.outside.extend(meant.is_empty().then(|| self.zones.workspace.shown(folder).to_owned()));
        true
    }

    fn learn(&mut self, fenced: &Fenced, mut needed: BTreeSet<PathBuf>) {
        let (workspace, root) = (self.zones.workspace, self.zones.workspace.root());
        let relatives: Vec<_> = needed.iter().map(|path| workspace.shown(path).to_owned()).collect();
        self.report.notes.insert(format!(
            "The kernel's rules are made before a command starts, and left out {}. They have it now: run the command again.",
            list(relatives.iter())
        ));
        // What one member of a workspace needs, the others will too.
        let manifests: BTreeSet<_> = ecosystems::each(|it| it.lockfiles).flat_map(|it| it.manifests).collect();
        for path in needed.clone().iter().filter(|path| is_within(path, root) && !self.zones.owns(path)) {
            let (folder, mut alike) = (existing_folder_of(path), Vec::new());
            for manifest in manifests.iter().filter(|name| folder != root && folder.join(name).exists()) {
                alike.extend(git::list(root, ["ls-files", "-z", &format!("*/{manifest}")]).unwrap_or_default());
            }
            let own = path.strip_prefix(folder).unwrap_or(path);
            needed.extend(alike.iter().filter_map(|manifest| Some(root.join(manifest.parent()?).join(own))));
        }
        lists::learn(workspace, &fenced.demands.programs(), needed.iter().map(PathBuf::as_path));
    }
}

fn is_complaint(line: &str) -> bool {
    let line = line.to_lowercase();
    Fence::REFUSALS.iter().any(|words| line.contains(&words.to_lowercase()))
}

fn quoted(line: &str) -> Vec<&str> {
    let between = |(open, close): (char, char)| {
        let starts = line.match_indices(open).map(|(at, _)| at);
        let after_a_gap = starts.filter(|&at| !line[..at].ends_with(|letter| !" ([=".contains(letter)));
        after_a_gap.filter_map(move |at| Some(line[at + open.len_utf8()..].split_once(close)?.0))
    };
    [('\'', '\''), ('"', '"'), ('`', '`'), ('‘', '’')].into_iter().flat_map(between).collect()
}

/// What may be a path in a program's complaint: what is quoted, or else what has a slash or stands just before the cause.
fn spans(line: &str) -> Vec<&str> {
    let (quoted, fields) = (quoted(line), line.split(": ").collect::<Vec<_>>());
    match fields[..] {
        _ if !quoted.is_empty() => quoted,
        [_, .., alone, cause] if is_complaint(cause) && !alone.split('/').next().unwrap_or(alone).contains(' ') => {
            vec![alone]
        }
        _ => {
            // A single word at the start is the program's name.
            let words = fields.iter().skip(usize::from(!fields[0].contains(' '))).flat_map(|field| field.split(' '));
            let is_file_name =
                |word: &str| word.rsplit_once('.').is_some_and(|it| it.1.starts_with(char::is_alphabetic));
            words.filter(|word| word.contains('/') || is_file_name(word) && !word.contains('@')).collect()
        }
    }
}

/// The path that `span` stands for, in the first of `folders` where that makes the most sense.
fn locate(span: &str, folders: &[&PathBuf]) -> Option<PathBuf> {
    let candidates = || folders.iter().filter_map(|folder| paths::resolve(folder, span).ok());
    let has_folder = |path: &PathBuf| path.parent().is_some_and(Path::is_dir);
    let could_be_new = !span.contains(' ') || span.contains(['/', '.']);
    let new = || candidates().find(has_folder).or_else(|| candidates().next()).filter(|_| could_be_new);
    candidates().find(|path| path.exists()).or_else(new).filter(|_| !span.is_empty() && !span.starts_with("/proc/"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_path_is_found_in_each_program_s_words() {
        for (line, paths) in [
            ("bash: line 1: docs/a.md: Permission denied", &["docs/a.md"][..]),
            ("bash: Makefile: Operation not permitted", &["Makefile"]),
            ("sed: couldn't open temporary file docs/sedAbC123: Permission denied", &["docs/sedAbC123"]),
            ("mv: cannot move 'a b' to 'docs/c': Read-only file system", &["a b", "docs/c"]),
            ("PermissionError: [Errno 13] Permission denied: 'docs/a.md'", &["docs/a.md"]),
            ("Error: EACCES: permission denied, open '/w/a'", &["/w/a"]),
            ("bash: my-notes/a b: Permission denied", &["my-notes/a b"]),
            ("open /w/a.go: permission denied", &["/w/a.go"]),
            ("/bin/sh: 1: cannot create a.md: Permission denied", &["a.md"]),
            ("Can't do inplace edit on docs/a.md: Cannot make temp name: Permission denied.", &["docs/a.md"]),
            ("git@example.com: Permission denied (publickey).", &[]),
            ("error: Permission denied (os error 13)", &[]),
        ] {
            assert_eq!(spans(line), paths, "{line}");
        }
    }
}
