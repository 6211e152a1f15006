//! Undo and redo. What the person approves is exactly what is applied.

use std::cell::RefCell;
use std::fmt::Write;

use bailiwick_ledger::{Author, Conflict, Direction, OnConflict, Overlap, Reason, Reversal, Selection};

use super::{
    Filter, diff, find_commits, fitted, listed, name, permitted_intent, still_open, summary, takes_unconfirmed,
    unconfirmed_note,
};
use crate::commands::prelude::*;
use crate::session::{Caller, conversations, handshake};
use crate::workspace::access;

pub const UNDO: Command =
    Command::new::<Undo>(tools::UNDO, "Undo these changes", Kind::Run).for_anyone().risky().on_an_intent();
pub const REDO: Command =
    Command::new::<Undo>(tools::REDO, "Redo these changes", Kind::Run).for_anyone().risky().on_an_intent();

/// Each side of a conflict shows this many lines.
const SIDE_LINES: usize = 12;
/// Live sessions are told this many of the files.
const NEWS_FILES: usize = 12;

// A misspelt filter would widen the undo, so it is refused.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Undo {
    #[serde(flatten)]
    filter: Filter,
    /// For files with a conflict. By default a conflict stops everything
    on_conflict: Option<Way>,
    /// Only show what would happen
    dry_run: Option<bool>,
    /// Also take changes that may be someone else's
    unconfirmed: Option<bool>,
    #[serde(skip)]
    planned: RefCell<Option<Planned>>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(super) enum Way {
    Markers,
    Skip,
}

/// A reversal, with the words for it.
pub(super) struct Planned {
    reversal: Reversal,
    direction: Direction,
    way: Option<Way>,
    about: String,
    by: Author,
    /// What becomes of unconfirmed changes.
    unconfirmed_note: String,
}

impl Undo {
    fn plan(&self, call: &Call) -> Result<Planned, Refusal> {
        if let Some(planned) = self.planned.take() {
            return Ok(planned);
        }
        let intent = permitted_intent(call, self.filter.intent.as_ref())?;
        let filter =
            Filter { intent, session: self.filter.session.clone(), path: self.filter.path.clone(), ..self.filter };
        let direction = if call.command.id == REDO.id { Direction::Redo } else { Direction::Undo };
        // Whatever was undone can come back.
        let unconfirmed = direction == Direction::Redo || takes_unconfirmed(call, self.unconfirmed)?;
        let mut selection = Selection { unconfirmed, ..filter.named_selection(call)? };
        // Rewinding a fork also undoes the turns that it was made with, and they come back with its own.
        if let Some(fork) = filter.session.as_ref().filter(|_| direction == Direction::Redo && filter.turn.is_none()) {
            selection.inherited = conversations::inherited_turns(call.workspace, fork, 0, true)?;
        }
        Planned::new(call, direction, &selection, self.on_conflict, filter.describe())
    }
}

impl Action for Undo {
    fn needs_approval(&self, call: &Call) -> Result<bool, Refusal> {
        let planned = self.plan(call)?;
        let asks = self.dry_run != Some(true) && !planned.is_empty();
        self.planned.replace(Some(planned));
        Ok(asks)
    }

    fn topic(&self, call: &Call) -> Result<String, Refusal> {
        let path = self.filter.selection(call)?.path.filter(|path| path.file_name().is_some());
        let extent = path.map_or("all files".to_owned(), |path| name(&path));
        let intent = permitted_intent(call, self.filter.intent.as_ref())?;
        let whose = Filter { intent, session: self.filter.session.clone(), path: None, ..self.filter }.describe();
        let way = if matches!(self.on_conflict, Some(Way::Markers)) { ", with conflict markers," } else { "" };
        let more = if self.unconfirmed == Some(true) { ", unconfirmed changes included," } else { "" };
        Ok(format!("{} in {extent} of {whose}{more}{way}", call.command.id))
    }

    fn preview(&self, call: &Call) -> Result<Option<String>, Refusal> {
        self.planned.borrow().as_ref().map(|planned| planned.preview(call)).transpose()
    }

    fn run(&self, call: &Call) -> Outcome {
        let planned = self.plan(call)?;
        if self.dry_run == Some(true) {
            return planned.show(call);
        }
        let is_whole = self.filter.session.is_none() && self.filter.path.is_none();
        let gives_up = is_whole && planned.direction == Direction::Undo && !planned.is_empty();
        let mut output = planned.apply(call, "`bailiwick redo` with the same arguments brings it back.")?;
        if let Some(id) = self.filter.intent.as_ref().filter(|_| gives_up) {
            let note = still_open(call, id, &format!("`bailiwick intent edit {id} --status cancelled`"));
            output.text = format!("{}\n{note}", output.text).trim_end().to_owned();
        }
        Ok(output)
    }
}

impl Planned {
    /// Refuses, showing the conflicts, if there are any and no way was chosen.
    pub fn new(
        call: &Call,
        direction: Direction,
        selection: &Selection,
        way: Option<Way>,
        about: String,
    ) -> Result<Self, Refusal> {
        let on_conflict = match way {
            None => OnConflict::Stop,
            Some(Way::Markers) => OnConflict::Markers,
            Some(Way::Skip) => OnConflict::Skip,
        };
        let by = call.session.author(None, call.command.id);
        let reversal = call.workspace.ledger().plan(direction, selection, on_conflict, &by)?;
        let unconfirmed_note = match direction {
            Direction::Undo => {
                unconfirmed_note(call, &call.workspace.ledger().unconfirmed_files(selection)?, selection.unconfirmed)
            }
            Direction::Redo => String::new(),
        };
        let planned = Self { reversal, direction, way, about, by, unconfirmed_note };
        if planned.reversal.is_stopped() {
            return Err(planned.refusal(call, selection));
        }
        if let Some(intent) = handshake::intent(call.session)?.filter(|_| call.caller != Caller::Person) {
            for path in planned.reversal.files.iter().flat_map(|file| [&file.old_path, &file.path]) {
                access::is_reachable(call.workspace, &intent, &call.workspace.root().join(path), &name(path))?;
            }
        }
        Ok(planned)
    }

    pub fn is_empty(&self) -> bool {
        self.reversal.changes == 0
    }

    pub fn has_work_of(&self, session: &SessionId) -> bool {
        self.reversal.sessions.contains(session)
    }

    pub fn preview(&self, call: &Call) -> Result<String, Refusal> {
        let shown = diff::excerpt(call, &self.reversal.files, "A dry run")?;
        Ok(format!("{}.\n{shown}\n{}", self.extent(), self.notes()))
    }

    fn show(&self, call: &Call) -> Outcome {
        let output = if self.is_empty() {
            self.nothing()
        } else {
            let patch = diff::readable(call, &self.reversal.files)?;
            format!("{patch}{}Would {} {}. Nothing was changed.", self.notes(), self.verb(), self.extent())
        };
        let files: Vec<String> = self.reversal.files.iter().map(summary).collect();
        let data = json!({"changes": self.reversal.changes, "files": files, "quiet": true});
        Ok(Output::new(fitted(call, output, "Give a path.")).with_data(data))
    }

    /// `way_back` follows an undo.
    pub fn apply(mut self, call: &Call, way_back: &str) -> Outcome {
        if self.is_empty() {
            return self.show(call);
        }
        call.workspace.ledger().apply(&mut self.reversal, &self.by)?;
        let (did, done) = if self.direction == Direction::Undo { ("Undid", "undone") } else { ("Redid", "redone") };
        let files: Vec<String> = self.reversal.files.iter().map(summary).collect();
        let list = listed(files.clone());
        let back = if self.direction == Direction::Undo {
            way_back
        } else if self.reversal.leaves_earlier {
            "What an earlier undo took back is still undone. Another redo brings that back too."
        } else {
            ""
        };
        let output = format!("{did} {}:\n{list}{}{}", self.extent(), self.notes(), call.advise(back));
        let more = if files.len() > NEWS_FILES { ", and more" } else { "" };
        let news = format!(
            "The work of {} was {done} on purpose; do not reverse that unasked. Read these again before you use them: {}{more}.",
            self.about,
            files[..files.len().min(NEWS_FILES)].join(", "),
        );
        let data =
            json!({"changes": self.reversal.changes, "files": files, "sessions": self.reversal.sessions, "news": news});
        Ok(Output::new(fitted(call, output, "`data` has every file.")).with_data(data))
    }

    fn verb(&self) -> &'static str {
        if self.direction == Direction::Undo { "undo" } else { "redo" }
    }

    fn extent(&self) -> String {
        let (changes, files) = (self.reversal.changes, self.reversal.files.len());
        format!("{} of {}, in {}", text::counted(changes, "change"), self.about, text::counted(files, "file"))
    }

    fn nothing(&self) -> String {
        if !self.reversal.conflicts.is_empty() {
            let notes = self.notes();
            return format!("{notes}Nothing was changed for {}: only files with a conflict are left.", self.about);
        }
        if !self.unconfirmed_note.is_empty() {
            return format!(
                "{}Nothing was changed for {}: it has no other change in effect.",
                self.unconfirmed_note, self.about
            );
        }
        let state = if self.direction == Direction::Undo { "in effect" } else { "undone" };
        format!("Nothing to {} for {}: no such change is {state}.", self.verb(), self.about)
    }

    /// What becomes of the files with a conflict, once a way was chosen, and of unconfirmed changes.
    fn notes(&self) -> String {
        let note = |conflict: &Conflict| match (&conflict.reason, self.way) {
            (Reason::Lines(overlaps), Some(Way::Markers)) => {
                format!(
                    "{}: {} between markers, to be resolved by hand.\n",
                    name(&conflict.path),
                    text::counted(overlaps.len(), "conflict")
                )
            }
            (reason, _) => format!("Skipped {}: {}.\n", name(&conflict.path), explain(reason)),
        };
        self.reversal.conflicts.iter().map(note).collect::<String>() + &self.unconfirmed_note
    }

    fn refusal(&self, call: &Call, selection: &Selection) -> Refusal {
        let conflicts = &self.reversal.conflicts;
        let mut shown = String::new();
        for Conflict { path, reason } in conflicts {
            match reason {
                Reason::Lines(overlaps) => {
                    overlaps.iter().for_each(|overlap| shown += &self.show_overlap(&name(path), overlap))
                }
                reason => drop(writeln!(shown, "\n{}: {}.", name(path), explain(reason))),
            }
        }
        shown += &self.unconfirmed_note;
        let option = |way: &str| {
            if call.caller == Caller::Person { format!("--{way}") } else { format!("on_conflict \"{way}\"") }
        };
        let mut ways = vec![format!("{} leaves those files as they are, and does the rest", option("skip"))];
        if conflicts.iter().any(|conflict| matches!(conflict.reason, Reason::Lines(_))) {
            ways.insert(0, format!("{} writes both sides between conflict markers", option("markers")));
        }
        for conflict in conflicts {
            let other = match &conflict.reason {
                Reason::OtherBranch(branch) => Some(format!("`git switch {branch}` goes to where the work is")),
                Reason::Elsewhere(_) => {
                    Some(format!("`git revert` takes back work from another checkout. {}", find_commits(selection)))
                }
                Reason::Lines(overlaps) if self.direction == Direction::Undo => {
                    let mut intents = overlaps
                        .iter()
                        .flat_map(|overlap| &overlap.others)
                        .flatten()
                        .filter_map(|other| other.intent.as_ref());
                    intents.find(|intent| ***intent != self.about).map(|intent| {
                        format!("undoing {intent} first takes its lines out of the way: `bailiwick undo {intent}`")
                    })
                }
                _ => None,
            };
            ways.extend(other.filter(|other| !ways.contains(other)));
        }
        let ways: String = ways.iter().map(|way| format!("\n  {}", call.advise(text::one_line(way, 200)))).collect();
        let what =
            format!("Cannot {} {}: conflict in {}.", self.verb(), self.about, text::counted(conflicts.len(), "file"));
        let paths: Vec<_> = conflicts.iter().map(|conflict| conflict.path.to_string_lossy()).collect();
        let refusal =
            Refusal::error(what, "Nothing was changed.").with_data(json!({"conflicts": paths})).without_lesson();
        refusal.showing(&format!("{}\nWays forward:{ways}", fitted(call, shown, "`data` has every file.")))
    }

    fn show_overlap(&self, path: &str, overlap: &Overlap) -> String {
        let who = |other: &Option<Author>| {
            other.as_ref().and_then(|other| other.intent.as_deref()).unwrap_or("the person").to_owned()
        };
        let others = text::one_line(&overlap.others.iter().map(who).collect::<Vec<_>>().join(" and "), 200);
        let others = if others.is_empty() { "work that git merged in" } else { &others };
        let side = |label: &str, lines: &[u8]| {
            let lines = String::from_utf8_lossy(lines);
            let mut shown: Vec<String> =
                lines.lines().take(SIDE_LINES).map(|line| text::spelt_out(&text::clip(line, 200))).collect();
            shown.extend((lines.lines().count() > SIDE_LINES).then(|| "…".to_owned()));
            if shown.is_empty() {
                format!("  {label} nothing\n")
            } else {
                format!("  {label}\n    | {}\n", shown.join("\n    | "))
            }
        };
        let (now, wanted) = (side("now:", &overlap.now), side(&format!("after the {}:", self.verb()), &overlap.wanted));
        format!("\n{path}:{}: also changed by {others}\n{now}{wanted}", overlap.line)
    }
}

fn explain(reason: &Reason) -> String {
    match reason {
        Reason::Lines(_) => "someone else changed the same lines".to_owned(),
        Reason::Whole => "someone else changed it too, and it is not text that can be merged".to_owned(),
        Reason::Deleted => "one side deletes it while the other has lines in it".to_owned(),
        Reason::InTheWay(path) => format!("another file stands at {}; move that away", name(path)),
        Reason::OtherBranch(branch) => {
            format!("the work was done on branch {}, and this one lacks it", text::one_line(branch, 200))
        }
        Reason::Elsewhere(lines) => format!(
            "{} of it came from another clone or worktree, so what stood there before is not saved here",
            text::counted(*lines, "line")
        ),
        Reason::Collected => "its old content is no longer saved: it was dropped by `bailiwick gc`, or lost".to_owned(),
    }
}
