//! How things stand here, and what happened since the person last looked.

use std::fmt::Write;

use bailiwick_intent::Status;

use crate::base::git;
use crate::call::Directive;
use crate::commands::prelude::*;
use crate::features::lessons::open_failures;
use crate::run::policy;
use crate::session::{approvals, conversations, handshake};
use crate::workspace::intents::{self, describe_scope};
use crate::workspace::{Workspace, settings};

pub const STATUS: Command =
    Command::new::<ShowStatus>("status", "Show how things stand", Kind::Search).directs(Directive::Status);
pub const CATCHUP: Command =
    Command::new::<Catchup>("catchup", "Show what happened here since I last looked", Kind::Search).quiet();

const FIRST_LOOK_MS: i64 = 7 * 86_400_000;
const LAST_LOOK: &str = "caught_up";
const LISTED: usize = 12;

#[derive(Deserialize, JsonSchema)]
struct ShowStatus {}

#[derive(Deserialize, JsonSchema)]
struct Catchup {
    /// Look this far back instead
    hours: Option<u32>,
}

impl Action for ShowStatus {
    fn run(&self, call: &Call) -> Outcome {
        let (workspace, intents) = (call.workspace, intents::all(call.workspace)?);
        let own = handshake::open_intent(call.session)?
            .map(|intent| format!("{} {}, owns {}", intent.id, intent.name, describe_scope(&intent.scope)));
        let count = |wanted| intents.iter().filter(|intent| intent.status == wanted).count();
        let counts = [Status::Active, Status::Pending, Status::Blocked, Status::Done]
            .map(|status| format!("{} {status}", count(status)));
        let facts = [
            ("Workspace", workspace.root().display().to_string()),
            ("Session", call.session.conversation_id().to_string()),
            ("Intent", own.unwrap_or_else(|| "none".to_owned())),
            ("Intents", counts.join(", ")),
            ("Guard", policy::guard_mode().to_owned()),
            ("Approvals", format!("{} waiting", approvals::waiting(workspace)?.len())),
            ("Changed", format!("{} not committed", text::counted(git::changed_files(workspace.root()).len(), "file"))),
        ];
        Ok(Output::new(facts.map(|(name, fact)| format!("{name:10} {fact}")).join("\n")))
    }
}

impl Action for Catchup {
    fn run(&self, call: &Call) -> Outcome {
        let (workspace, now) = (call.workspace, bailiwick_store::now_ms());
        let last_look = settings::get(&workspace.store, LAST_LOOK)?.and_then(|at| at.parse().ok());
        let since =
            self.hours.map(|hours| now - i64::from(hours) * 3_600_000).or(last_look).unwrap_or(now - FIRST_LOOK_MS);

        let mut page = String::new();
        for (heading, lines) in happenings(workspace, since)?.into_iter().filter(|(_, lines)| !lines.is_empty()) {
            let _ = writeln!(page, "{heading}:");
            page.extend(lines.iter().take(LISTED).map(|line| format!("  {}\n", text::one_line(line, 200))));
            page.extend((lines.len() > LISTED).then(|| format!("  and {} more\n", lines.len() - LISTED)));
        }
        settings::set(workspace, LAST_LOOK, now)?;
        let since = text::ago(since);
        let page = if page.is_empty() { page } else { format!("Since {since}\n{page}") };
        Ok(Output::new(page).or(format!("Nothing has happened since {since}.")))
    }
}

fn happenings(workspace: &Workspace, since: i64) -> Result<[(&'static str, Vec<String>); 5], Refusal> {
    let changes = workspace.ledger().changes().paths_by_intent(since)?.into_iter();
    let changes = changes.map(|(intent, paths)| format!("{}: {paths}", intent.as_deref().unwrap_or("by hand")));
    let commits = git::commits(workspace.root(), 200).into_iter().filter(|commit| commit.at > since);
    let waiting = approvals::waiting(workspace)?.into_iter().map(|approval| approval.question.title);
    Ok([
        ("Waiting for you", waiting.collect()),
        ("Changes", changes.map(|line| line.replace(',', ", ")).collect()),
        ("Still failing", open_failures::since(workspace, since)?),
        ("Commits", commits.map(|commit| format!("{} {} ({})", commit.hash, commit.subject, commit.author)).collect()),
        ("Conversations", conversations::since(workspace, since)?.into_iter().map(|(_, title, _)| title).collect()),
    ])
}
