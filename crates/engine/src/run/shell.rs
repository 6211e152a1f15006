//! Running an agent's command lines: no input, no pager, no provider keys, and output that is safe to keep.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use bailiwick_guard::{End, Finished, Spec};
use bailiwick_intent::Intent;
use bailiwick_text as text;

use super::policy::{Guarded, Span, Summary, ViewUse};
use super::ports;
use super::views::{self, InView};
use crate::base::outcome::Refusal;
use crate::call::Call;
use crate::session::Session;
use crate::workspace::secrets::OutputRedactor;

/// How the report of a command that ran to its end begins.
pub(crate) const EXIT_STATUS: &str = "Exit status";

/// Nothing may wait for a person who is not there.
const UNATTENDED: &[(&str, &str)] = &[
    ("EDITOR", "false"),
    ("GH_PAGER", "cat"),
    ("GIT_EDITOR", "true"),
    ("GIT_PAGER", "cat"),
    ("GIT_SEQUENCE_EDITOR", "true"),
    ("GIT_TERMINAL_PROMPT", "0"),
    ("MANPAGER", "cat"),
    ("PAGER", "cat"),
    // Python trusts cached bytecode by size and second, so it would miss a quick edit of the same length.
    ("PYTHONDONTWRITEBYTECODE", "1"),
    ("TERM", "dumb"),
    ("VISUAL", "false"),
];

/// One command line, with all that is needed to run it on any thread.
pub(crate) struct Launch {
    pub session: Arc<Session>,
    pub intent: Option<Intent>,
    pub line: String,
    pub timeout: Option<Duration>,
    pub view: Option<InView>,
    /// A check must pass without the scratch files that earlier commands made.
    pub has_scratch_files: bool,
}

impl Launch {
    pub fn new(call: &Call, line: &str, timeout: Option<Duration>) -> Self {
        Self {
            session: Arc::clone(call.session),
            intent: call.intent.clone(),
            line: line.to_owned(),
            timeout,
            view: None,
            has_scratch_files: false,
        }
    }

    /// Runs the line to its end, under the guard. `output` gets what it prints, with secrets redacted.
    pub fn run(
        &self,
        span: Span,
        output: &mut dyn FnMut(&[u8]),
        stop: &dyn Fn() -> bool,
    ) -> Result<(Finished, Summary), Refusal> {
        self.run_as(self.spec(), span, output, stop)
    }

    /// The same, where the caller says how the line is started.
    pub fn run_as(
        &self,
        mut spec: Spec,
        span: Span,
        output: &mut dyn FnMut(&[u8]),
        stop: &dyn Fn() -> bool,
    ) -> Result<(Finished, Summary), Refusal> {
        ports::set_environment(&self.session, self.intent.as_ref().map(|intent| &intent.id), &mut spec);
        let mut run = |spec| match &self.view {
            Some(wanted) => views::run(self, wanted, spec, span, output, stop),
            None => self.run_in(None, spec, span, output, stop),
        };
        // A stash that appears in the hours that a job runs is likelier to be the person's.
        if span == Span::Job { run(spec) } else { self.session.workspace().ledger().noting_stashes(|| run(spec)) }
    }

    pub(super) fn run_in(
        &self,
        view: Option<&ViewUse>,
        spec: Spec,
        span: Span,
        output: &mut dyn FnMut(&[u8]),
        stop: &dyn Fn() -> bool,
    ) -> Result<(Finished, Summary), Refusal> {
        let mut redactor = OutputRedactor::new(self.session.workspace(), &self.line, &spec.cwd);
        let mut redacting = |bytes: &[u8]| output(&redactor.push(bytes));
        let (intent, has_scratch_files) = (self.intent.as_ref(), self.has_scratch_files && self.view.is_none());
        let command = Guarded { session: &self.session, intent, line: &self.line, span, view, has_scratch_files };
        let ran = command.run(spec, &mut redacting, stop);
        output(&redactor.finish());
        ran
    }

    pub fn spec(&self) -> Spec {
        let mut spec = Spec::new(program(), ["-c", &self.line], self.session.workspace().root());
        spec.timeout = self.timeout;
        leave_unattended(&mut spec);
        spec
    }

    /// How the command ended, as a sentence.
    pub fn describe(&self, end: End) -> String {
        match end {
            End::Exited(status) => format!("{EXIT_STATUS} {status}."),
            End::Signalled(signal) => format!("Ended by signal {signal}."),
            End::Stopped => "Interrupted: the command and all that it started were ended.".to_owned(),
            End::TimedOut => format!(
                "The command timed out after {} s, and all that it started was ended. Raise timeout_s, or set background.",
                self.timeout.unwrap_or_default().as_secs_f64()
            ),
        }
    }
}

pub(crate) fn leave_unattended(spec: &mut Spec) {
    for (name, value) in UNATTENDED {
        spec.set_env(name, value);
    }
    // It is in no pane. A program that thought so would call the person's tmux, and that takes a question.
    spec.remove_env("TMUX").remove_env("TMUX_PANE");
}

pub(crate) fn program() -> &'static str {
    ["/bin/bash", "/usr/bin/bash"].into_iter().find(|bash| Path::new(bash).exists()).unwrap_or("sh")
}

/// Says what became of the processes that outlived a command.
pub(crate) fn describe_leftovers(count: usize) -> Option<String> {
    let tasks = text::counted(count, "background task");
    (count > 0).then(|| format!("[Ended {tasks} that the command left running. Set background to keep one alive.]"))
}
