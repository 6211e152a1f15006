//! Taking a conversation back to before one of its turns, with or without the changes made since.
//!
//! Messages are marked and not removed, so blame can still show the prompt behind a line that stayed.

use std::cell::RefCell;

use bailiwick_ledger::{Direction, Selection};

use super::undo::{Planned, Way};
use crate::commands::prelude::*;
use crate::session::conversations;
use crate::session::running::driver_lock;

pub const REWIND: Command =
    Command::new::<Rewind>("rewind", "Rewind a conversation", Kind::Run).risky().showing(|_, _| json!({}));

#[derive(Deserialize, JsonSchema)]
struct Rewind {
    #[schemars(extend("format" = "conversation"))]
    session: SessionId,
    /// The first turn to forget. Without it, the turns are listed
    #[schemars(extend("format" = "turn"))]
    turn: Option<i64>,
    /// Also undo the changes of the forgotten turns
    undo: Option<bool>,
    /// For files with a conflict. By default a conflict stops everything
    on_conflict: Option<Way>,
    #[serde(skip)]
    planned: RefCell<Option<Planned>>,
}

impl Rewind {
    /// Each turn that the conversation still has, with what the person typed.
    fn turns(&self, call: &Call) -> Result<Vec<(i64, String)>, Refusal> {
        let turns = conversations::turns(call.workspace, &self.session)?;
        let session = text::one_line(&self.session, 80);
        match self.turn {
            _ if turns.is_empty() => Err(Refusal::error(
                format!("Session \"{session}\" has no turns."),
                "`bailiwick sessions` lists the conversations.",
            )),
            Some(turn) if turns.iter().all(|(known, _)| *known != turn) => Err(Refusal::error(
                format!("Session {session} has no turn {turn}."),
                "Leave the turn out to list them.",
            )),
            _ => Ok(turns),
        }
    }

    /// The other conversations that still have turns whose changes are undone with this one's, oldest first.
    fn sharers(&self, call: &Call) -> Result<Vec<SessionId>, Refusal> {
        let inherited =
            conversations::inherited_turns(call.workspace, &self.session, self.turn.unwrap_or(i64::MAX), false)?;
        let mut sessions: Vec<_> = inherited.into_iter().map(|(session, _)| session).collect();
        sessions.dedup();
        sessions.retain(|session| self.planned.borrow().as_ref().is_some_and(|planned| planned.has_work_of(session)));
        Ok(sessions)
    }

    fn forgotten(&self, call: &Call) -> Result<Vec<(i64, String)>, Refusal> {
        Ok(self.turns(call)?.into_iter().filter(|(turn, _)| Some(*turn) >= self.turn).collect())
    }
}

impl Action for Rewind {
    fn needs_approval(&self, call: &Call) -> Result<bool, Refusal> {
        self.turns(call)?;
        if let (Some(turn), Some(true)) = (self.turn, self.undo) {
            let selection = Selection {
                session: Some(self.session.clone()),
                turns: Some(turn..=i64::MAX),
                inherited: conversations::inherited_turns(call.workspace, &self.session, turn, false)?,
                ..Selection::default()
            };
            let about = format!("session {} from turn {turn} on", text::one_line(&self.session, 200));
            self.planned.replace(Some(Planned::new(call, Direction::Undo, &selection, self.on_conflict, about)?));
        }
        Ok(self.turn.is_some())
    }

    fn preview(&self, call: &Call) -> Result<Option<String>, Refusal> {
        let files = match self.planned.borrow().as_ref().filter(|planned| !planned.is_empty()) {
            Some(planned) => format!("and undoes {}", planned.preview(call)?),
            None => "and leaves the files as they are.".to_owned(),
        };
        let (turns, shared) = (listed(&self.forgotten(call)?), fork_note(&self.sharers(call)?));
        Ok(Some(format!("{shared}It forgets these turns:\n{turns}{files}")))
    }

    fn run(&self, call: &Call) -> Outcome {
        let (forgotten, session) = (self.forgotten(call)?, &self.session);
        let Some(turn) = self.turn else {
            let turns: Vec<_> =
                forgotten.iter().map(|(turn, prompt)| json!({"turn": turn, "prompt": prompt})).collect();
            return Ok(Output::new(listed(&forgotten)).with_data(json!({"turns": turns, "quiet": true})));
        };
        let Some(_only_driver) = call.workspace.store.try_lock(&driver_lock(session))? else {
            return Err(Refusal::error(
                format!("Session {session} is running. Nothing was changed."),
                "Stop it first.",
            ));
        };
        let sharers = self.sharers(call)?;
        let undo = |planned: Planned| {
            planned.apply(call, &format!("To bring it back, use `bailiwick redo --session {session}`."))
        };
        let undone = self.planned.take().map(undo).transpose()?;
        conversations::rewind(call.workspace, session, turn)?;
        let kept =
            format!("Session {session} forgot its turns from {turn} on. What they changed is still in the files.");
        let (files, news) = match undone {
            Some(Output { text, data }) => (text + "\n", data.unwrap_or_default()["news"].take()),
            None => (String::new(), kept.into()),
        };
        let next = match call.session.conversation_id() == session {
            true => String::new(),
            false => call.advise(format!(" `bailiwick run --resume {session}` goes on from there.")),
        };
        let output = format!("{files}{}Session {session} is back before turn {turn}.{next}", fork_note(&sharers));
        let prompt = forgotten.first().map(|(_, prompt)| prompt);
        Ok(Output::new(output).with_data(json!({"session": session, "turn": turn, "prompt": prompt, "news": news})))
    }
}

fn fork_note(sharers: &[SessionId]) -> String {
    let note =
        |session| format!("This is a fork, so the undo includes work of session {session}, which keeps its turns.\n");
    sharers.iter().map(note).collect()
}

fn listed(turns: &[(i64, String)]) -> String {
    turns.iter().map(|(turn, prompt)| format!("{turn:>4}  {}\n", conversations::title_from(prompt))).collect()
}
