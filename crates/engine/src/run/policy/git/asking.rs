//! Asking about git and `gh`, once for a command line. A yes holds for the commits and files that the question showed.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::{Path, PathBuf};

use bailiwick_git::{Git, Head};
use bailiwick_guard::Clock;
use bailiwick_text as text;

use super::arguments::Invocation;
use super::sending::SendRisk;
use super::whose;
use crate::base::git;
use crate::run::policy::report::list;
use crate::run::policy::writing::Stamp;
use crate::run::policy::{CommandPolicy, Refused};
use crate::run::wrapped_agent;
use crate::session::approvals::{self, Question, Risk};
use crate::workspace::Workspace;

pub(super) const ADVICE: &str = "Git's state is shared with the person and other agents. The `commit` tool commits \
    this intent's work alone; status, diff, log, fetch and new branches, and restore, add, mv and rm on files in \
    scope, need no approval.";
const NOT_SENT: &str = "That git command sent nothing.";
/// These look at no file and no index.
const BY_REFERENCES: [&str; 11] =
    ["push", "send-pack", "fetch", "branch", "tag", "update-ref", "reflog", "gc", "prune", "config", "remote"];
/// Stands between the topics of a question about several commands.
const AND: &str = " and ";

/// What one command puts at stake.
#[derive(Clone)]
pub(super) struct Stake {
    pub topic: String,
    pub title: String,
    /// What follows a no.
    pub advice: &'static str,
    pub risk: Risk,
    /// Whether it acts on this repository's branches, and whether on its uncommitted files too.
    pub is_here: bool,
    pub takes_files: bool,
    pub takes_only_staged: bool,
}

impl Stake {
    pub fn elsewhere(topic: &str, title: &str, advice: &'static str) -> Self {
        let (topic, title) = (text::one_line(topic, 80).replace(AND, " "), title.to_owned());
        Self { topic, title, advice, risk: Risk::Risky, is_here: false, takes_files: false, takes_only_staged: false }
    }

    /// `what` begins the title, and says what the command does to others.
    pub fn local(git: &Invocation, what: &str, typed: &str, root: &Path) -> Self {
        let takes_only_staged = git.command == "commit"
            && !["-a", "--all"].iter().any(|option| git.has(option))
            && git.after_dashes.is_none()
            && !git.operands.iter().any(|word| root.join(word).exists());
        let takes_files = !BY_REFERENCES.contains(&git.command.as_str());
        let plain = Self::elsewhere(&format!("git {}", git.command), &format!("{what} with `{typed}`"), ADVICE);
        Self { is_here: true, takes_files, takes_only_staged, ..plain }
    }

    /// A lasting yes to pushing must not cover a push that destroys, so each risk has a topic of its own.
    pub fn sending(risk: SendRisk, git: &Invocation, typed: &str) -> Self {
        let (topic, title) = match risk {
            SendRisk::Nothing | SendRisk::Publishes => {
                (format!("git {}", git.command), format!("Publish with `{typed}`"))
            }
            SendRisk::Unknown => return Self::unknown_push(typed),
            SendRisk::DestroysHistory => (
                "destroying remote history".into(),
                format!("Destroy remote history: `{typed}` overwrites or deletes what others may have pushed"),
            ),
        };
        Self { is_here: true, ..Self::elsewhere(&topic, &title, NOT_SENT) }
    }

    pub fn unknown_push(typed: &str) -> Self {
        let title = format!("Let a push go on to `{typed}`, which may destroy remote history");
        Self { is_here: true, ..Self::elsewhere("pushes of an unknown kind", &title, NOT_SENT) }
    }

    /// The parts of a question's topic. Only questions about git and `gh` have several.
    pub fn topics_in(topic: &str) -> impl Iterator<Item = &str> {
        let is_ours =
            ["git ", "gh ", "signing", "destroying remote", "pushes of"].iter().any(|it| topic.starts_with(it));
        topic.split(AND).filter(move |_| is_ours)
    }
}

/// What commands would act on.
#[derive(PartialEq)]
struct Subject {
    head: Head,
    references: Option<String>,
    staged: Option<String>,
    files: Vec<(PathBuf, Option<Stamp>)>,
}

impl CommandPolicy<'_> {
    /// Asks about `first`, and with it about whatever else the command line spells out.
    pub(super) fn ask_about_git(&mut self, first: &Stake, clock: &Clock) -> Result<(), Refused> {
        if first.risk != Risk::Risky {
            let question = Question::new(first.risk, &first.topic, &first.title, "");
            return self.ask(question, first.advice, clock).map(drop);
        } else if self.git_verdicts.covered.contains(&first.topic) {
            return Ok(());
        } else if self.declined.contains(&first.topic) {
            return Err(Refused);
        }
        let (session, intent) = (self.command.session, self.command.intent.as_ref().map(|intent| &intent.id));
        let mut lasting = approvals::given(session, intent).unwrap_or_default();
        lasting.retain(|yes| yes.lasts);
        let standing =
            |stake: &Stake| lasting.iter().find(|yes| Stake::topics_in(&yes.topic).any(|it| it == stake.topic));
        if let Some(yes) = standing(first) {
            // This only adds to the audit record.
            return self.ask_risky(&yes.topic, first.title.clone(), first.advice, clock);
        }
        let (mut stakes, mut spelt) = (vec![first.clone()], self.stakes_of_the_line());
        // The line has `first` too, with its variables not yet expanded.
        let itself =
            spelt.iter().position(|it| it.title == first.title).or(spelt.iter().position(|it| it.topic == first.topic));
        itself.map(|at| spelt.remove(at));
        for stake in spelt {
            let is_settled = self.git_verdicts.covered.contains(&stake.topic) || self.declined.contains(&stake.topic);
            let is_new = stakes.iter().all(|known| known.title != stake.title);
            if stake.risk == Risk::Risky && is_new && !is_settled && standing(&stake).is_none() {
                stakes.push(stake);
            }
        }
        let topics: Vec<_> = stakes.iter().map(|stake| stake.topic.clone()).collect();
        let answered = self.ask_until_unchanged(&stakes, clock);
        match answered {
            // A whole agent's one command line lasts for hours.
            Ok(()) if wrapped_agent::of(session).is_some() => {}
            Ok(()) => self.git_verdicts.covered.extend(topics),
            Err(Refused) => self.declined.extend(topics),
        }
        answered
    }

    fn ask_until_unchanged(&mut self, stakes: &[Stake], clock: &Clock) -> Result<(), Refused> {
        let (workspace, advice) = (self.zones.workspace, stakes[0].advice);
        let mut topics: Vec<&str> = Vec::new();
        for stake in stakes {
            topics.extend(Some(stake.topic.as_str()).filter(|topic| !topics.contains(topic)));
        }
        let titles: Vec<_> = stakes.iter().map(|stake| stake.title.as_str()).collect();
        let (topic, title) = (topics.join(AND), titles.join(". Then: "));
        if !approvals::can_ask(self.command.session) || !stakes.iter().any(|stake| stake.is_here) {
            return self.ask_risky(&topic, title, advice, clock);
        }
        let (mut subject, mut news) = (Subject::of(workspace.root(), stakes), "");
        loop {
            let question = Question::new(Risk::Risky, &topic, &title, format!("{news}{}", subject.describe(workspace)));
            if !self.ask(question, advice, clock)?.in_person {
                return Ok(());
            }
            let shown = std::mem::replace(&mut subject, Subject::of(workspace.root(), stakes));
            if shown == subject {
                return Ok(());
            }
            news = "The repository changed while you were asked. Now:\n";
        }
    }
}

impl Subject {
    fn of(root: &Path, stakes: &[Stake]) -> Self {
        let (git, head) = (Git::reader(root), Head::of(root));
        let references = git.text(&["for-each-ref", "refs/heads", "refs/tags", "refs/stash"]).ok();
        let mut taking = stakes.iter().filter(|stake| stake.takes_files).peekable();
        if taking.peek().is_none() {
            return Self { head, references, staged: None, files: Vec::new() };
        }
        let takes_only_staged = taking.all(|stake| stake.takes_only_staged);
        let mut files = match takes_only_staged {
            true => git.paths(&["diff", "--cached", "--name-only", "-z"]).unwrap_or_default(),
            false => git::changed_files(root),
        };
        files.retain(|file| !whose::is_record(file));
        let stamped = |file: PathBuf| (file.clone(), Stamp::of(&root.join(file)).filter(|_| !takes_only_staged));
        let staged = git.text(&["diff", "--cached", "--raw", "--no-abbrev"]).ok();
        Self { head, references, staged, files: files.into_iter().map(stamped).collect() }
    }

    fn describe(&self, workspace: &Workspace) -> String {
        let mut words = format!("On {}", text::one_line(self.head.branch.as_deref().unwrap_or("no branch"), 200));
        if let Some(commit) = git::commits(workspace.root(), 1).pop() {
            let _ = write!(words, ", at {} {}", commit.hash, text::one_line(&commit.subject, 100));
        }
        let mut by_author: BTreeMap<String, Vec<&PathBuf>> = BTreeMap::new();
        let files: Vec<_> = self.files.iter().map(|(file, _)| file.clone()).collect();
        for (file, authors) in files.iter().zip(whose::uncommitted(workspace, &files)) {
            let names: Vec<_> = authors.iter().map(|author| author.as_deref().unwrap_or("you")).collect();
            by_author.entry(names.join(AND)).or_default().push(file);
        }
        for (authors, files) in by_author {
            let by = if authors.is_empty() { authors } else { format!(", by {authors}") };
            let _ = write!(words, "\nUncommitted{by}: {}", list(files.into_iter()));
        }
        words
    }
}
