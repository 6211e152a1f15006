//! Approvals in the chat: the session's own come up by themselves, and other sessions' wait for Tab.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use bailiwick_agent::{Agent, attended};
use bailiwick_engine::commands::{APPROVAL_ANSWER, BUS};
use bailiwick_engine::session::{approvals, inbox};
use bailiwick_engine::workspace::approval_wakeup;
use bailiwick_engine::{Approval, Caller, Workspace};
use serde_json::Value;

use super::App;
use crate::approval::{ApprovalPrompt, Reaction};
use crate::overlay::palette::Stage;
use crate::render::{self, DIM, GOOD, PLAIN, row, wrap};

#[derive(Default)]
pub(super) struct Approvals {
    /// Oldest first.
    pub waiting: Vec<Approval>,
    /// Those answered here, which a list read a moment earlier may still hold.
    answered: Vec<i64>,
    /// The one that has the keyboard.
    pub prompt: Option<ApprovalPrompt>,
    watching: Option<(Arc<Workspace>, Arc<AtomicBool>)>,
}

impl Approvals {
    pub fn stop_watching(&mut self) {
        if let Some((workspace, is_over)) = self.watching.take() {
            is_over.store(true, Ordering::Relaxed);
            approval_wakeup::wake_all(&workspace);
        }
    }
}

impl App {
    pub(super) fn watch_approvals(&mut self) {
        self.approvals.stop_watching();
        let (workspace, is_over) = (Arc::clone(&self.workspace), Arc::<AtomicBool>::default());
        self.approvals =
            Approvals { watching: Some((Arc::clone(&workspace), Arc::clone(&is_over))), ..Approvals::default() };
        self.post.spawn(move |post| {
            let wakeup = approval_wakeup::listen(&workspace);
            while !is_over.load(Ordering::Relaxed) {
                let waiting = approvals::waiting(&workspace).unwrap_or_default();
                post.send(|app| app.approvals_changed(waiting));
                wakeup.wait();
            }
        });
    }

    pub(super) fn is_own(&self, approval: &Approval) -> bool {
        approval.session == *self.runner.session.id() || approval.session == self.runner.session.companion_id()
    }

    pub(super) fn agent_is_waiting(&self) -> bool {
        self.approvals.waiting.iter().any(|approval| approval.session == *self.runner.session.id())
    }

    fn approvals_changed(&mut self, mut waiting: Vec<Approval>) {
        waiting.retain(|approval| !self.approvals.answered.contains(&approval.id));
        let waits = |id: i64| waiting.iter().any(|approval| approval.id == id);
        if let Some(settled) = self.approvals.prompt.take_if(|prompt| !waits(prompt.approval.id)) {
            settled.unsent().inspect(|words| self.composer.put_back(words));
            if !self.runner.session.is_interrupted() {
                self.screen.print([row([("  It was settled elsewhere.", DIM)])]);
            }
        }
        let is_new = |approval: &&Approval| self.approvals.waiting.iter().all(|known| known.id != approval.id);
        let fresh: Vec<_> = waiting.iter().filter(is_new).cloned().collect();
        self.approvals.waiting = waiting;
        for approval in fresh {
            let is_persons = approval.session == self.runner.session.companion_id();
            if let Some(palette) =
                self.palette().filter(|palette| is_persons && matches!(palette.stage, Stage::Running))
            {
                palette.enter(Stage::Permission(Box::new(ApprovalPrompt::new(approval))));
                continue;
            }
            let is_in_sight =
                self.overlay.is_none() && self.calls.shell_line().is_none() && self.approvals.prompt.is_none();
            if self.is_own(&approval) && self.composer.draft.is_empty() && is_in_sight {
                self.focus_approval(Some(approval.id));
            }
            if !is_persons {
                let is_open = approval.question.is_open();
                self.notify(if is_open { "bailiwick has a question" } else { "bailiwick needs your approval" });
            }
        }
        // The same bell rings when someone steers this conversation from elsewhere.
        if self.busy.is_none() && inbox::has_words(&self.runner.session) {
            self.set_to_work(Agent::chat);
        }
    }

    /// Gives the keyboard to the approval `id`, or else to the first that waits, the session's own before others'.
    pub(super) fn focus_approval(&mut self, id: Option<i64>) {
        let candidates = self.approvals.waiting.iter().filter(|approval| id.is_none_or(|id| id == approval.id));
        let Some(approval) = candidates.min_by_key(|approval| !self.is_own(approval)).cloned() else { return };
        let origin = (!self.is_own(&approval)).then(|| {
            let intent = approval.intent.as_ref().map(|intent| format!(", under {intent}")).unwrap_or_default();
            row([(&format!("  From session {}{intent}", approval.session), DIM)])
        });
        let prompt = ApprovalPrompt::new(approval);
        let evidence: Vec<_> = origin.into_iter().chain(wrap::wrap_all(&prompt.evidence(), render::size().0)).collect();
        if !evidence.is_empty() {
            self.screen.print_block(evidence);
        }
        self.approvals.prompt = Some(prompt);
    }

    /// Answers at once rather than on a thread, so that a refused answer can leave its question where it is.
    pub(super) fn answer(&mut self, args: Value) {
        let (id, is_yes) = (args["id"].as_i64().unwrap_or_default(), args["verdict"] != "no");
        let session = self.runner.session.companion(attended(|_| {}));
        let problem = match session.map(|session| BUS.call(&session, Caller::Person, APPROVAL_ANSWER.id, args)) {
            Ok(result) => result.error,
            Err(refusal) => Some(refusal.to_string()),
        };
        if let Some(problem) = problem {
            self.fail(&problem);
            return approval_wakeup::wake_all(&self.workspace);
        }
        // The conversation's own question stands in it already, and its answer will.
        let is_shown = |approval: &Approval| approval.question.is_open() && self.is_own(approval);
        if let Some(approval) = self.approvals.waiting.iter().find(|approval| approval.id == id && !is_shown(approval))
        {
            let (verdict, style) = match is_yes {
                _ if approval.question.is_open() => ("  ✓ Answered: ", GOOD),
                true => ("  ✓ Approved: ", GOOD),
                false => ("  – Refused: ", PLAIN),
            };
            self.screen.print([row([(verdict, style), (&approval.question.title, DIM)])]);
        }
        self.approvals.answered.push(id);
        self.approvals.waiting.retain(|approval| approval.id != id);
        self.approvals.prompt.take_if(|prompt| prompt.approval.id == id);
        if let Some(palette) = self.palette() {
            palette.enter(Stage::Running);
        }
    }

    /// Gives some input to the approval that has the keyboard.
    pub(super) fn tell_prompt(&mut self, input: impl FnOnce(&mut ApprovalPrompt) -> Reaction) {
        match self.approvals.prompt.as_mut().map_or(Reaction::Stays, input) {
            Reaction::Stays => {}
            Reaction::Answers(args) => self.answer(args),
            Reaction::Types(typed) => {
                self.approvals.prompt = None;
                self.composer.paste(&typed);
            }
            Reaction::Escapes => match self.approvals.prompt.take().map(|prompt| prompt.approval.session) {
                Some(session) if session == *self.runner.session.id() && self.busy.is_some() => {
                    self.runner.set_interrupt(true)
                }
                Some(session) if session == self.runner.session.companion_id() => self.calls.stop_commands(),
                _ => {}
            },
        }
    }
}
