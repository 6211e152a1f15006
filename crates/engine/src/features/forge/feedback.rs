//! What reviewers and CI have said on pull requests, brought in as comments, once each.

use std::path::Path;

use bailiwick_git::Git;
use bailiwick_ids::IntentId;
use bailiwick_text as text;
use serde_json::Value;

use super::answers;
use super::gh::{Failure, Gh};
use super::pull_requests::{self, OPEN};
use crate::base::outcome::Refusal;
use crate::features::comments::lines::Quote;
use crate::features::comments::{self, Comment, Origin};
use crate::workspace::Workspace;

const TEXT_BYTES: usize = 5000;
const LOG_LINES: usize = 60;
const LOG_LINE_BYTES: usize = 300;
/// Of one pull request at a time. A broken matrix fails everywhere for one reason.
const FAILURES_AT_ONCE: usize = 5;

#[derive(Default)]
pub(crate) struct Fetched {
    /// A line for each pull request that had news or could not be read.
    pub report: String,
    pub has_failed: bool,
}

/// For the open pull request of one intent, or for all.
pub(crate) fn fetch(workspace: &Workspace, intent: Option<&IntentId>) -> Result<Fetched, Refusal> {
    let (gh, mut fetched) = (Gh::new(workspace.root()), Fetched::default());
    for shipped in pull_requests::list(workspace, intent)? {
        let Some(url) = shipped.url.as_deref().filter(|_| shipped.state.as_deref() == Some(OPEN)) else { continue };
        let mut feedback = Feedback { workspace, gh: &gh, intent: &shipped.intent, url, new: Vec::new() };
        let (state, id) = (feedback.gather(), text::one_line(&shipped.intent, 80));
        let mut is_reopened = false;
        for (outside_id, comment) in &feedback.new {
            is_reopened |= comments::add(workspace, comment, Some(outside_id))?;
        }
        if !feedback.new.is_empty() {
            let count = text::counted(feedback.new.len(), "new comment");
            let reopened = if is_reopened { ", so it is open again" } else { "" };
            fetched.report += &format!("{id} has {count} from {url}{reopened}. See `bailiwick comments {id}`.\n");
        }
        match state {
            Ok(OPEN) => {}
            Ok(state) => {
                pull_requests::set_state(workspace, url, state)?;
                fetched.report += &format!("The pull request of {id} is {state}.\n");
            }
            Err(Failure { cause, is_unavailable }) => {
                fetched.report += &format!("The comments on {url} could not all be fetched. {cause}\n");
                fetched.has_failed = true;
                if is_unavailable {
                    break;
                }
            }
        }
    }
    Ok(fetched)
}

struct Feedback<'a> {
    workspace: &'a Workspace,
    gh: &'a Gh,
    intent: &'a IntentId,
    url: &'a str,
    new: Vec<(String, Comment)>,
}

impl Feedback<'_> {
    /// Gives the state of the pull request.
    fn gather(&mut self) -> Result<&'static str, Failure> {
        let (gh, url) = (self.gh, self.url);
        let pull: Value = serde_json::from_str(&gh.api(url, "pulls/{number}", &[], "")?).unwrap_or_default();
        if pull["state"] == "closed" {
            return Ok(if pull["merged"] == true { "merged" } else { "closed" });
        }
        for review in self.unknown("review", gh.list(url, "pulls/{number}/reviews", "")?) {
            let origin = if review["state"] == "APPROVED" { Origin::Approval } else { Origin::Forge };
            if !["PENDING", "DISMISSED"].contains(&words(&review["state"])) {
                let comment = self.comment(&review["user"]["login"], words(&review["body"]));
                self.take("review", &review, Comment { origin, ..comment });
            }
        }
        for remark in self.unknown("comment", gh.list(url, "pulls/{number}/comments", "")?) {
            let path = Path::new(words(&remark["path"]));
            let path = path.strip_prefix(bailiwick_git::prefix(self.workspace.root())).unwrap_or(path);
            let comment = self.comment(&remark["user"]["login"], words(&remark["body"]));
            let (path, quote) = (Some(path.to_string_lossy().into()), self.quote(&remark, path).unwrap_or_default());
            self.take("comment", &remark, Comment { path, quote, ..comment });
        }
        // The conversation tab. Bots report there on every push, as with coverage and previews, so theirs reopen nothing.
        let mut remarks = gh.list(url, "issues/{number}/comments", "")?;
        remarks.retain(|remark| !words(&remark["body"]).starts_with(answers::MARK));
        for remark in self.unknown("remark", remarks) {
            let origin = if remark["user"]["type"] == "Bot" { Origin::Approval } else { Origin::Forge };
            let comment = self.comment(&remark["user"]["login"], words(&remark["body"]));
            self.take("remark", &remark, Comment { origin, ..comment });
        }
        let commit = format!("commits/{}", words(&pull["head"]["sha"]));
        let mut runs = gh.list(url, &format!("{commit}/check-runs"), "check_runs")?;
        runs.retain(|run| ["failure", "timed_out"].contains(&words(&run["conclusion"])));
        for run in self.unknown("check", runs).into_iter().take(FAILURES_AT_ONCE) {
            let summary = || ["title", "summary", "text"].map(|part| words(&run["output"][part])).join("\n");
            let said =
                format!("The check \"{}\" failed.\n{}", words(&run["name"]), self.log(&run).unwrap_or_else(summary));
            self.take("check", &run, self.comment(&"CI".into(), &said));
        }
        let mut statuses = gh.list(url, &format!("{commit}/status"), "statuses")?;
        statuses.retain(|status| ["failure", "error"].contains(&words(&status["state"])));
        for status in self.unknown("status", statuses).into_iter().take(FAILURES_AT_ONCE) {
            let [name, about, link] = ["context", "description", "target_url"].map(|part| words(&status[part]));
            self.take(
                "status",
                &status,
                self.comment(&"CI".into(), &format!("The check \"{name}\" failed.\n{about}\n{link}")),
            );
        }
        Ok(OPEN)
    }

    fn unknown(&self, kind: &str, mut entries: Vec<Value>) -> Vec<Value> {
        let id = |entry: &Value| format!("{kind} {}", entry["id"]);
        entries.retain(|entry| !comments::has_come_in(self.workspace, self.intent, &id(entry)).unwrap_or(false));
        entries
    }

    fn take(&mut self, kind: &str, entry: &Value, comment: Comment) {
        self.new.extend((!comment.text.is_empty()).then(|| (format!("{kind} {}", entry["id"]), comment)));
    }

    fn comment(&self, author: &Value, said: &str) -> Comment {
        // A secret that is cut in two would no longer be known for one.
        let said = self.workspace.redactor().redact_stored(&text::printable(said));
        let author = text::one_line(author.as_str().unwrap_or("someone"), 100);
        Comment {
            intent: self.intent.clone(),
            author,
            text: text::clip_middle(said.trim(), TEXT_BYTES),
            ..Comment::default()
        }
    }

    /// From the commit that was commented on. After a force-push the clone may lack that, which leaves the piece of diff
    /// that ends at the comment's last line.
    fn quote(&self, remark: &Value, path: &Path) -> Option<Quote> {
        let number = |name: &str| remark[name].as_u64().map(|number| number as usize);
        let last = number("original_line").or(number("line")).filter(|_| remark["subject_type"] != "file")?;
        let (first, is_old) = (number("original_start_line").unwrap_or(last).min(last), remark["side"] == "LEFT");
        let from_git = || {
            let git = Git::reader(self.workspace.root());
            let commit = git.commit_named(words(&remark["original_commit_id"])).filter(|_| !is_old)?;
            let file = git.blob(&format!("{commit}:{}", words(&remark["path"]))).ok()?;
            Quote::of(self.workspace, self.workspace.store.blobs().put(&file).ok()?, &(first..=last))
        };
        from_git().or_else(|| {
            let side = words(&remark["diff_hunk"])
                .lines()
                .filter_map(|line| line.strip_prefix([' ', if is_old { '-' } else { '+' }]));
            Some(Quote::of_excerpt(self.workspace, path, &side.collect::<Vec<_>>(), &(first..=last)))
        })
    }

    /// Only GitHub Actions has logs, and there a check run is a job.
    fn log(&self, run: &Value) -> Option<String> {
        let job = run["id"].as_u64().filter(|_| run["app"]["slug"] == "github-actions")?;
        let get = |flags: &[&str]| self.gh.api(self.url, &format!("actions/jobs/{job}/logs"), flags, "");
        // A newer `gh` refuses a coloured log without this flag, and an older one does not know it.
        let log = get(&["--allow-escape-sequences"]).or_else(|_| get(&[])).ok()?;
        Some(useful_tail(&self.workspace.redactor().redact_stored(&text::printable(&log))))
    }
}

fn words(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// The lines up to a job's last error, without their times. What follows that is the runner tidying up.
fn useful_tail(log: &str) -> String {
    let is_time = |word: &str| word.trim_start_matches('\u{feff}').parse::<jiff::Timestamp>().is_ok();
    let lines =
        log.lines().map(|line| line.split_once(' ').filter(|(time, _)| is_time(time)).map_or(line, |(_, rest)| rest));
    let lines: Vec<_> = lines.filter(|line| !line.trim().is_empty() && *line != "##[endgroup]").collect();
    let end = lines.iter().rposition(|line| line.starts_with("##[error]")).map_or(lines.len(), |last| last + 1);
    lines[end.saturating_sub(LOG_LINES)..end].iter().map(|line| text::clip(line, LOG_LINE_BYTES) + "\n").collect()
}
