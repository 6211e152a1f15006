//! Following the upstream branch, with everybody's uncommitted work in place.

use bailiwick_git::{Git, Head};
use bailiwick_known::providers;
use bailiwick_ledger::{CommitOptions, OnSyncConflict, SyncConflict};

use super::{listed, name};
use crate::commands::prelude::*;
use crate::features::comments::lines::Quote;
use crate::features::comments::{self, Comment, Origin};
use crate::features::forge::feedback;

pub const SYNC: Command =
    Command::new::<Sync>("sync", "Follow the upstream branch, and keep all uncommitted work", Kind::Run).risky();

/// Of each side of a conflict that is handed over.
const SIDE_BYTES: usize = 3000;

#[derive(Deserialize, JsonSchema)]
struct Sync {
    /// By default a conflict stops it, and nothing is changed
    on_conflict: Option<OnConflict>,
    /// Take the upstream branch as it was last fetched
    no_fetch: Option<bool>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum OnConflict {
    Markers,
    HandOver,
}

impl Action for Sync {
    fn needs_approval(&self, call: &Call) -> Result<bool, Refusal> {
        Ok(call.session.is_on_screen())
    }

    fn run(&self, call: &Call) -> Outcome {
        let mut output = self.follow(call)?;
        if self.no_fetch != Some(true) {
            output.text =
                format!("{}\n{}", output.text.trim_end(), call.relay(feedback::fetch(call.workspace, None)?.report));
        }
        Ok(output)
    }
}

impl Sync {
    fn follow(&self, call: &Call) -> Outcome {
        let (ledger, (upstream, commit)) = (call.workspace.ledger(), self.upstream(call)?);
        let uncommitted = || Ok::<_, Refusal>(ledger.without(&ledger.changes().intents()?)?.intents);
        let (before, head, stop) =
            (uncommitted()?, Head::of(call.workspace.root()).commit, || call.session.is_interrupted());
        let on_conflict = match self.on_conflict {
            None => OnSyncConflict::Stop,
            Some(OnConflict::Markers) => OnSyncConflict::Markers,
            Some(OnConflict::HandOver) => OnSyncConflict::HandOver,
        };
        let synced = ledger.sync(
            &commit,
            on_conflict,
            &CommitOptions { hidden: providers::keys(), stop: &stop, ..CommitOptions::default() },
        )?;
        let conflicts = listed(synced.conflicts.iter().map(describe).collect());
        let as_json = |it: &SyncConflict| json!({"path": name(&it.path), "line": it.line, "intents": it.intents, "person": it.is_persons});
        let mut data =
            json!({"upstream": upstream, "conflicts": synced.conflicts.iter().map(as_json).collect::<Vec<_>>()});
        let Some(commit) = synced.commit else {
            let hand_over =
                "--hand-over takes the upstream's lines, and asks each intent's agent to make its change again. ";
            let hand_over = if synced.conflicts.iter().any(|conflict| conflict.is_persons) { "" } else { hand_over };
            let ways = call.advise(format!("{hand_over}--markers writes both sides into the files."));
            let message =
                format!("Nothing was changed: uncommitted work conflicts with {upstream}.\n{conflicts}{ways}");
            return Err(Refusal::plain(Code::ToolError, message).with_data(data));
        };
        data["commit"] = commit.as_str().into();
        if head.as_ref() == Some(&commit) {
            return Ok(Output::new(format!("The checkout has all of {upstream} already.")).with_data(data));
        }
        let mut output =
            format!("Moved to {upstream}, at {commit:.10}: {} changed.\n", text::counted(synced.files, "file"));
        if synced.replayed > 0 {
            output += &format!("On top of it: {} of your own.\n", text::counted(synced.replayed, "commit"));
        }
        let after = uncommitted()?;
        let is_handed_over = |id: &IntentId| synced.conflicts.iter().any(|conflict| conflict.intents.contains(id));
        let merged: Vec<_> = before.into_keys().filter(|id| !after.contains_key(id) && !is_handed_over(id)).collect();
        for (heading, intents) in
            [("Merged", &merged), ("Still uncommitted, and in place", &Vec::from_iter(after.into_keys()))]
        {
            if !intents.is_empty() {
                output += &format!("{heading}: {}.\n", text::one_line(&intents.join(", "), 1000));
            }
        }
        if !conflicts.is_empty() {
            output += &call.advise(match self.on_conflict {
                Some(OnConflict::Markers) => {
                    "Conflicts to resolve. Lines are between markers, and a whole file is as you had it:\n"
                }
                _ => "These have the upstream's version now, and `bailiwick kept` has the old one:\n",
            });
        }
        output += &conflicts;
        if on_conflict == OnSyncConflict::HandOver && !synced.conflicts.is_empty() {
            synced.conflicts.iter().try_for_each(|conflict| hand_over(call, conflict, &upstream))?;
            output += &call.advise(
                "Each intent has a comment that asks for its change again. `bailiwick fleet` has agents answer.\n",
            );
        }
        data["merged"] = json!(merged);
        Ok(Output::new(output).with_data(data))
    }

    /// Its name, and its commit once that is fetched.
    fn upstream(&self, call: &Call) -> Result<(String, String), Refusal> {
        let git = Git::new(call.workspace.root()).hiding(providers::keys()).with("GIT_TERMINAL_PROMPT", "0");
        let Some(branch) = Head::of(call.workspace.root()).branch else {
            return Err(Refusal::error(
                "Nothing was changed: no branch is checked out.",
                "Switch to the one that is to follow.",
            ));
        };
        let format = "--format=%(upstream)%0a%(upstream:short)%0a%(upstream:remotename)";
        let known = git.text(&["for-each-ref", format, &format!("refs/heads/{branch}")]).unwrap_or_default();
        let ([reference, short, remote], branch) = match known.lines().collect::<Vec<_>>()[..] {
            [reference, short, remote] if !reference.is_empty() => ([reference, short, remote], branch),
            _ => {
                let what = format!("Nothing was changed: {} has no upstream branch.", text::one_line(&branch, 200));
                return Err(Refusal::error(what, "`git branch --set-upstream-to=origin/NAME` gives it one."));
            }
        };
        if self.no_fetch != Some(true) && remote != "." {
            git.run(&["fetch", "--quiet", "--", remote], b"").map_err(|error| {
                let next = "If git must ask for a password, run `git fetch` and then sync with --no-fetch.";
                Refusal::error(format!("Nothing was changed: {remote} could not be fetched."), next)
                    .showing(&error.output)
            })?;
        }
        let gone = || {
            Refusal::error(
                format!("Nothing was changed: {short}, which {branch} follows, is gone."),
                "Switch to another branch.",
            )
        };
        Ok((text::one_line(short, 200), git.commit_named(reference).ok_or_else(gone)?))
    }
}

fn hand_over(call: &Call, conflict: &SyncConflict, upstream: &str) -> Result<(), Refusal> {
    let mut redactor = call.workspace.redactor();
    let [ours, theirs] = [&conflict.ours, &conflict.theirs]
        .map(|lines| text::fenced(&text::clip_middle(&redactor.redact_stored(&text::printable(lines)), SIDE_BYTES)));
    let theirs = match conflict.line {
        Some(_) => format!("The upstream has these in their place:\n{theirs}"),
        None => "The whole file is now as the upstream has it, or gone if it has none.".to_owned(),
    };
    let text = format!(
        "The checkout has moved to {upstream}, which conflicts with this work here. Read the file, and make the change \
         again on top of the upstream's. These were the work's lines:\n{ours}\n{theirs}"
    );
    for intent in &conflict.intents {
        let (path, quote) = (Some(name(&conflict.path)), Quote { line: conflict.line, ..Quote::default() });
        let (intent, text) = (intent.clone(), text.clone());
        comments::add(
            call.workspace,
            &Comment { intent, origin: Origin::Sync, path, quote, text, ..Comment::default() },
            None,
        )?;
    }
    Ok(())
}

fn describe(conflict: &SyncConflict) -> String {
    let owners = conflict.intents.iter().map(|id| &**id).chain(conflict.is_persons.then_some("your own edit"));
    let line = conflict.line.map(|line| format!(":{line}")).unwrap_or_default();
    format!("{}: {}{line}", text::one_line(&owners.collect::<Vec<_>>().join(", "), 300), name(&conflict.path))
}
