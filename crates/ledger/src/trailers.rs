//! Blame from git alone: `git blame` names a line's commit, and that commit's `Intent:` trailer names the intent.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use bailiwick_git::{self as git, Git};
use bailiwick_ids::IntentId;

use crate::{Blame, Entry, Ledger, Result, Source};

const KEY: &str = "Intent:";

/// A commit with at least one trailer.
struct Trailed {
    id: String,
    at: Option<i64>,
    intents: Vec<IntentId>,
}

impl Ledger {
    /// Fills in the lines that neither the ledger nor the trace credits to a session. Where git fails, they stay as they are.
    pub(crate) fn blame_from_trailers(&self, blame: &mut Blame, path: &Path) -> Result<()> {
        let is_open = |blame: &Blame, line: usize| {
            let change = blame.lines.get(line).map(|line| blame.change_of(line));
            change.is_some_and(|change| change.is_none_or(|change| change.source == Source::Outside))
        };
        if !(0..blame.lines.len()).any(|line| is_open(blame, line)) {
            return Ok(());
        }
        let mut lines_of = self.lines_by_commit(path);
        let ids: String = lines_of.keys().map(|id| format!("{id}\n")).collect();
        let commits = if ids.is_empty() { Vec::new() } else { self.trailed(&["--no-walk", "--stdin"], &ids) };
        let traced = blame.changes.iter().filter(|change| change.source == Source::Trace);
        let traced: BTreeSet<IntentId> = traced.filter_map(|change| change.intent.clone()).collect();
        // The trace and the ledger know better: a commit also holds the person's corrections.
        for commit in commits.into_iter().filter(|commit| !commit.intents.iter().any(|it| traced.contains(it))) {
            let is_from_here = self.changes().exist(&commit.intents[0])?;
            for line in lines_of.remove(&commit.id).unwrap_or_default() {
                if is_open(blame, line) && !(is_from_here && blame.lines[line].change.is_some()) {
                    blame.lines[line].change = Some(blame.changes.len());
                }
            }
            blame.changes.push(Entry {
                source: Source::Commit,
                at: commit.at,
                verb: "changed".to_owned(),
                path: path.to_owned(),
                unconfirmed: commit.intents.len() > 1,
                intent: commit.intents.into_iter().next(),
                ..Entry::default()
            });
        }
        Ok(())
    }

    /// The files that the commits of `intent` have changed. This walks all of HEAD's history.
    pub(crate) fn committed_files(&self, intent: &IntentId) -> Vec<PathBuf> {
        let commits = self.trailed(&["--fixed-strings", "--grep", &format!("{KEY} {intent}"), "HEAD"], "");
        let own = commits.iter().filter(|commit| commit.intents.contains(intent));
        let files = |commit: &Trailed| {
            let list = ["diff-tree", "-r", "-z", "--root", "--relative", "--name-only", "--no-commit-id", &commit.id];
            Git::reader(&self.root).paths(&list).unwrap_or_default()
        };
        own.flat_map(files).collect()
    }

    /// Lines are counted from 0.
    fn lines_by_commit(&self, path: &Path) -> HashMap<String, Vec<usize>> {
        let Some(dir) = &self.git_dir else { return HashMap::new() };
        // The oldest commit of a shallow clone seems to have written all that came before it.
        let root = if git::common_dir(dir).join("shallow").exists() { "--no-root" } else { "--root" };
        let blame = ["blame", "--incremental", "--no-textconv", root, "--"];
        let printed = Git::reader(&self.root).run_on(&blame, &[path.as_os_str()], b"").unwrap_or_default();
        let (printed, mut lines_of) = (String::from_utf8_lossy(&printed), HashMap::<String, Vec<usize>>::new());
        // Lines that are not committed have an id of zeros.
        let (mut last, mut boundaries) = ("", Vec::new());
        for line in printed.lines() {
            match line.split(' ').collect::<Vec<_>>()[..] {
                ["boundary"] => boundaries.push(last),
                [id, _, start, count] if id.len() >= 40 && id.bytes().any(|digit| digit != b'0') => {
                    let [start, count] = [start, count].map(|number| number.parse::<usize>().unwrap_or(1));
                    lines_of.entry(id.to_owned()).or_default().extend(start - 1..start - 1 + count);
                    last = id;
                }
                _ => {}
            }
        }
        lines_of.retain(|id, _| !boundaries.contains(&id.as_str()));
        lines_of
    }

    fn trailed(&self, selection: &[&str], input: &str) -> Vec<Trailed> {
        let log = [&["log", "-z", "--no-show-signature", "--format=%H %at%n%B"], selection, &["--"]].concat();
        let printed = Git::reader(&self.root).run(&log, input.as_bytes()).unwrap_or_default();
        let commit = |text: &str| {
            let (head, message) = text.split_once('\n')?;
            let (id, seconds) = head.split_once(' ')?;
            // Anywhere in the message, since a squash moves trailers into the body and indents them.
            let named = message.lines().filter_map(|line| Some(line.trim_start().strip_prefix(KEY)?.trim()));
            let mut intents: Vec<IntentId> = named.filter(|id| !id.is_empty()).map(Into::into).collect();
            intents.dedup();
            let at = seconds.parse::<i64>().ok().map(|seconds| seconds.saturating_mul(1000));
            // The lines that a reversal brings back are older than the intent.
            (!intents.is_empty() && !message.starts_with("Revert \"")).then(|| Trailed { id: id.into(), at, intents })
        };
        String::from_utf8_lossy(&printed).split('\0').filter_map(commit).collect()
    }
}
